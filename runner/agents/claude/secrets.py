"""The credentials that must reach no log, journal or error, and how they are taken out of a text."""

import re
from collections.abc import Iterable, Mapping

from runner.contract.providers import (
    BEDROCK_KEY_VARIABLE,
    FOUNDRY_KEY_VARIABLE,
    KEY_VARIABLE,
    TOKEN_VARIABLE,
    variable,
)

_SECRET_VARIABLES = (
    KEY_VARIABLE,
    TOKEN_VARIABLE,
    BEDROCK_KEY_VARIABLE,
    FOUNDRY_KEY_VARIABLE,
    "ANTHROPIC_IDENTITY_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
)
_NAME_OF_A_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)
_SHORTEST_SECRET_TO_HIDE = 8
"""A shorter one is a placeholder such as `none`, and hiding it would mangle ordinary words."""


def custom_headers() -> dict[str, str]:
    """Return the headers that the environment adds to every request of the SDK, by their names in lower case."""
    lines = [line.partition(":") for line in variable("ANTHROPIC_CUSTOM_HEADERS").split("\n")]
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}


def without_secrets(text: str, headers_sent: Mapping[str, str] | None = None) -> str:
    """Return a text without the environment's credentials, or any that were sent in these headers.

    A token that the SDK fetched or read from a file is known only from the request that carried it.
    """
    secrets = [variable(name) for name in _SECRET_VARIABLES]
    secrets += _secrets_in_headers(custom_headers().items())
    secrets += _secrets_in_headers((headers_sent or {}).items())
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET_TO_HIDE:
            text = text.replace(secret, "[the key]")
    return text


def _secrets_in_headers(headers: Iterable[tuple[str, str]]) -> list[str]:
    """Return the values of the headers that hold credentials, whole and without a scheme such as `Bearer`."""
    values = [value for name, value in headers if _NAME_OF_A_SECRET_HEADER.search(name)]
    return values + [value.rpartition(" ")[2] for value in values]
