"""The SDK's client for the contract's provider, which finds its own credentials. Making one sends nothing."""

import importlib
from contextlib import closing
from typing import Any

import anthropic

from runner.agents.claude.secrets import custom_headers, without_secrets
from runner.contract.agent_section import AgentSection
from runner.contract.providers import (
    BEDROCK_KEY_VARIABLE,
    FOUNDRY_KEY_VARIABLE,
    KEY_VARIABLE,
    PROVIDERS,
    TOKEN_VARIABLE,
    VERTEX_REGION_VARIABLE,
    environment_names_credentials,
    variable,
)
from runner.errors import ContractError
from runner.records.text import one_line

SdkClient = anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex

OR_USE_BUILTIN = "or run with --agent builtin."
_SECONDS_TO_CONNECT = 10
_HOSTED_ADDRESS = "https://api.anthropic.com"
_VERTEX_PROJECT_VARIABLE = "ANTHROPIC_VERTEX_PROJECT_ID"
_FOUNDRY_RESOURCE_VARIABLE = "ANTHROPIC_FOUNDRY_RESOURCE"
_FOUNDRY_ADDRESS_VARIABLE = "ANTHROPIC_FOUNDRY_BASE_URL"


class SetupFault(ContractError):
    """This machine lacks something without which no request can be sent to the provider."""

    def __init__(self, settings: AgentSection, lack: str, remedy: str) -> None:
        key = "kind" if settings.provider == "anthropic" else "provider"
        super().__init__(("agent", key), f"{lack}. {remedy}, {OR_USE_BUILTIN}")
        self.lack = lack
        self.remedy = remedy


def connect(settings: AgentSection) -> SdkClient:
    """Return a client for the contract's provider, or raise a SetupFault."""
    _check_extra(settings)
    # The SDK's retries would not be counted against the cap, and would obey a Retry-After of weeks.
    options = {
        "max_retries": 0,
        "timeout": anthropic.Timeout(settings.timeout, connect=_SECONDS_TO_CONNECT),
        "open_telemetry": False,
    }
    try:
        sdk = _CLIENT_MAKERS[settings.provider](settings, options)
    except SetupFault:
        raise
    except Exception as error:
        # Only the SDK's own errors are known to quote no secret, such as the password in an address.
        why = str(error) if isinstance(error, anthropic.AnthropicError) else type(error).__name__
        provider = PROVIDERS[settings.provider]
        lack = f"the client for {provider.title} cannot be set up ({one_line(without_secrets(why)).rstrip('.')})"
        raise SetupFault(settings, lack, f"Check its address and {provider.credentials}") from None
    if not sdk.base_url.host:
        sdk.close()
        remedy = "Mend or unset the variable whose name begins with ANTHROPIC_ and ends in BASE_URL"
        raise SetupFault(settings, "the address in the environment has no host", remedy)
    return sdk


def host_of(sdk: SdkClient) -> str:
    """Return the host and port that a client sends to, without any user name or password."""
    return sdk.base_url.netloc.decode()


def find_host(settings: AgentSection) -> str:
    """Return the host that the contract's requests would go to from this machine, or raise a SetupFault."""
    with closing(connect(settings)) as sdk:
        return host_of(sdk)


def destination(settings: AgentSection) -> tuple[str, SetupFault | None]:
    """Return the host that requests would go to. If this machine can send none, name the provider, and say why."""
    try:
        return find_host(settings), None
    except SetupFault as fault:
        return settings.base_url or PROVIDERS[settings.provider].title, fault


def _anthropic_client(settings: AgentSection, options: dict[str, Any]) -> SdkClient:
    if settings.base_url and not environment_names_credentials():
        # Given no key, the SDK would take a profile from the disk, and send its tokens to the contract's server.
        headers: dict[str, Any] = {} if "authorization" in custom_headers() else {"Authorization": anthropic.omit}
        return anthropic.Anthropic(api_key="unsent", base_url=settings.base_url, default_headers=headers, **options)
    _check_characters(settings, KEY_VARIABLE if variable(KEY_VARIABLE) else TOKEN_VARIABLE)
    sdk = anthropic.Anthropic(base_url=settings.base_url, **options)
    if not str(sdk.base_url).strip("/"):
        # The SDK takes an empty ANTHROPIC_BASE_URL for an address.
        sdk.base_url = _HOSTED_ADDRESS
    if not (sdk.credentials or (sdk.api_key or sdk.auth_token or "").strip()):
        sdk.close()
        raise SetupFault(settings, "the claude agent needs a key", f"Set {KEY_VARIABLE} or {TOKEN_VARIABLE}")
    return sdk


def _bedrock_client(settings: AgentSection, options: dict[str, Any]) -> SdkClient:
    _check_characters(settings, BEDROCK_KEY_VARIABLE)
    try:
        sdk = anthropic.AnthropicBedrock(base_url=settings.base_url, **options)
    except ValueError:
        raise SetupFault(settings, "Bedrock needs a region", "Set AWS_REGION or give the AWS profile one") from None
    # An empty variable would be sent as the key, in place of a signature.
    sdk.api_key = variable(BEDROCK_KEY_VARIABLE) or None
    return sdk


def _vertex_client(settings: AgentSection, options: dict[str, Any]) -> SdkClient:
    if not variable(VERTEX_REGION_VARIABLE):
        raise SetupFault(settings, "Vertex needs a region", f"Set {VERTEX_REGION_VARIABLE} to one such as eu or global")
    # The client needs the project before it loads the credentials, so theirs cannot stand in.
    if not variable(_VERTEX_PROJECT_VARIABLE):
        raise SetupFault(settings, "Vertex needs a project", f"Set {_VERTEX_PROJECT_VARIABLE}")
    # This client alone does not add /v1 to its address.
    base_url = f"{settings.base_url}/v1" if settings.base_url else None
    return anthropic.AnthropicVertex(base_url=base_url, **options)


def _foundry_client(settings: AgentSection, options: dict[str, Any]) -> SdkClient:
    if not variable(FOUNDRY_KEY_VARIABLE):
        raise SetupFault(settings, "Foundry needs a key", f"Set {FOUNDRY_KEY_VARIABLE}")
    _check_characters(settings, FOUNDRY_KEY_VARIABLE)
    # The client refuses a resource beside an address, unless the address is passed to it.
    if base_url := settings.base_url or variable(_FOUNDRY_ADDRESS_VARIABLE):
        return anthropic.AnthropicFoundry(base_url=base_url, **options)
    if not variable(_FOUNDRY_RESOURCE_VARIABLE):
        raise SetupFault(settings, "Foundry needs a resource", f"Set {_FOUNDRY_RESOURCE_VARIABLE} or `agent.base_url`")
    return anthropic.AnthropicFoundry(**options)


_CLIENT_MAKERS = {
    "anthropic": _anthropic_client,
    "bedrock": _bedrock_client,
    "vertex": _vertex_client,
    "foundry": _foundry_client,
}


def _check_extra(settings: AgentSection) -> None:
    provider = PROVIDERS[settings.provider]
    if provider.module_of_extra is None:
        return
    try:
        importlib.import_module(provider.module_of_extra)
    except ImportError:
        remedy = f"Run pip install 'governed-runner[{provider.extra}]'"
        raise SetupFault(settings, f"{provider.title} needs an extra", remedy) from None


def _check_characters(settings: AgentSection, name: str) -> None:
    """Raise if a variable holds what cannot be a key. Sending it would fail as if the server were down."""
    key = variable(name)
    if not (key.isascii() and key.isprintable()):
        raise SetupFault(settings, f"{name} holds characters that no key has", "Copy it again")
