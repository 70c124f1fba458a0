"""Who can serve Claude, and what differs between them. Nothing here loads the SDK, which takes seconds."""

import os
import re
from dataclasses import dataclass

KEY_VARIABLE = "ANTHROPIC_API_KEY"
TOKEN_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
BEDROCK_KEY_VARIABLE = "AWS_BEARER_TOKEN_BEDROCK"
FOUNDRY_KEY_VARIABLE = "ANTHROPIC_FOUNDRY_API_KEY"
VERTEX_REGION_VARIABLE = "CLOUD_ML_REGION"

REGIONAL_PREMIUM = 1.1
"""Bedrock and Vertex multiply the list prices by this for requests that are kept within a region."""
ANY_REGION = "global"

BASIC_WEB_SEARCH = "web_search_20250305"
_AREA_IN_A_BEDROCK_ID = re.compile(r"(?:^|/)([a-z-]+)\.anthropic\.")


@dataclass(frozen=True)
class Provider:
    """A service through which Claude is reached."""

    title: str
    credentials: str
    """Where its client looks for credentials, in words that follow "Check"."""
    web_search_tool: str | None
    """The type of the search tool that it takes, if it has one."""
    caches_by_itself: bool = True
    """Whether one mark on a request caches all of it. Otherwise its last block must be marked."""
    extra: str | None = None
    """The extra that installs what its client needs beyond the SDK."""
    module_of_extra: str | None = None


PROVIDERS = {
    "anthropic": Provider(
        title="Anthropic",
        credentials=f"{KEY_VARIABLE}, {TOKEN_VARIABLE} or the SDK's profile",
        web_search_tool="web_search_20260318",
    ),
    "bedrock": Provider(
        title="Amazon Bedrock",
        credentials=f"{BEDROCK_KEY_VARIABLE}, or the AWS keys, profile or role",
        web_search_tool=None,
        caches_by_itself=False,
        extra="bedrock",
        module_of_extra="boto3",
    ),
    "vertex": Provider(
        title="Google Vertex AI",
        credentials="GOOGLE_APPLICATION_CREDENTIALS, or Google's other application default credentials",
        web_search_tool=BASIC_WEB_SEARCH,
        extra="vertex",
        module_of_extra="google.auth.transport.requests",
    ),
    "foundry": Provider(
        title="Microsoft Foundry",
        credentials=FOUNDRY_KEY_VARIABLE,
        web_search_tool=BASIC_WEB_SEARCH,
    ),
}


def variable(name: str) -> str:
    """Return the value of an environment variable without the spaces around it, or an empty text."""
    return os.environ.get(name, "").strip()


def environment_names_credentials() -> bool:
    """Return whether the environment gives Anthropic's client a key, a token, a profile or a federated identity.

    A profile that merely lies on the disk does not count: nobody chose it for this run.
    """
    if variable(KEY_VARIABLE) or variable(TOKEN_VARIABLE) or variable("ANTHROPIC_PROFILE"):
        return True
    identity = variable("ANTHROPIC_IDENTITY_TOKEN") or variable("ANTHROPIC_IDENTITY_TOKEN_FILE")
    return bool(identity and variable("ANTHROPIC_FEDERATION_RULE_ID") and variable("ANTHROPIC_ORGANIZATION_ID"))


def bedrock_area(model_id: str) -> str | None:
    """Return the area to which a Bedrock id lets requests be routed, such as `eu` or `global`, if it names one."""
    found = _AREA_IN_A_BEDROCK_ID.search(model_id)
    return found[1] if found else None
