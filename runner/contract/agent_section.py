"""The contract's `agent` section: who proposes, where its requests go, and what they may hold and cost."""

import os
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from runner.contract.faults import fault_at
from runner.contract.sections import Seconds, Section, Text
from runner.errors import suggestion

KEY_VARIABLE = "ANTHROPIC_API_KEY"
_KINDS = ("auto", "builtin", "claude", "files")
_HOSTED_ADDRESS = "https://api.anthropic.com"


class Prices(Section):
    """What a model costs, in dollars for a million tokens of each kind and for a thousand searches."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    search: float = Field(default=10, ge=0)


# The highest list price among each family's recent models, so that a cap errs on the safe side.
_LIST_PRICES = {
    "haiku": Prices(input=1, output=5),
    "sonnet": Prices(input=3, output=15),
    "opus": Prices(input=5, output=25),
    "fable": Prices(input=10, output=50),
    "mythos": Prices(input=10, output=50),
}


class AgentSection(Section):
    """The agent that proposes. All keys but `kind` and `search` are settings for Claude."""

    kind: Text = "auto"
    model: Text = Field(default="claude-opus-5-6", min_length=1)
    base_url: Text | None = None
    web_search: bool = False
    privacy: Literal["schema", "aggregates", "rows"] = "aggregates"
    prices: Prices | None = None
    max_tokens: int = Field(default=16_000, ge=256, le=128_000)
    timeout: Seconds = 600.0
    """The longest that one call may take."""
    force_tools: bool = False
    """Whether every answer must be a tool call."""
    search: Literal["tree", "greedy"] = "tree"

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        if kind not in _KINDS:
            raise ValueError(f'"{kind}" is not an agent. {suggestion(kind, _KINDS)}')
        return kind

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.username or parts.password or parts.query:
            raise ValueError(f"the address is journaled, so it cannot hold a secret. Put the key in {KEY_VARIABLE}.")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError(f'"{url}" is not an address. Write one such as http://127.0.0.1:8080.')
        # The client adds /v1 itself.
        return url.rstrip("/").removesuffix("/v1")

    @model_validator(mode="after")
    def _check_force_tools(self) -> Self:
        if self.force_tools and not self.base_url:
            message = "`force_tools` is for a local model: Claude refuses it. Remove it, or set `base_url`."
            raise fault_at("force_tools", message=message)
        return self

    @property
    def resolved_kind(self) -> str:
        """The kind of agent that runs. For `auto`, that depends on whether the environment holds a key."""
        if self.kind != "auto":
            return self.kind
        has_key = bool(os.environ.get(KEY_VARIABLE, "").strip())
        return "claude" if has_key else "builtin"

    @property
    def address(self) -> str:
        """The URL that requests go to: the contract's, or else the environment's, or else Anthropic's."""
        return self.base_url or os.environ.get("ANTHROPIC_BASE_URL") or _HOSTED_ADDRESS

    @property
    def host(self) -> str:
        """The address's host and port, without any user name or password."""
        return urlsplit(self.address).netloc.rpartition("@")[2]

    @property
    def listed_prices(self) -> Prices | None:
        """The contract's prices, or else the list prices of the model's family, if it is a known one."""
        if self.prices:
            return self.prices
        for family, prices in _LIST_PRICES.items():
            if family in self.model:
                return prices
        return None

    @property
    def charged_prices(self) -> Prices:
        """The prices that count toward the cap. An unpriced model is the dearest, or the cap would mean nothing."""
        return self.listed_prices or max(_LIST_PRICES.values(), key=lambda prices: prices.output)
