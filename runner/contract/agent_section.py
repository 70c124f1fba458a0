"""The contract's `agent` section: who proposes, where its requests go, and what they may hold and cost."""

import os
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from runner.contract.documents import fault_at
from runner.contract.sections import Seconds, Section, Text
from runner.errors import suggestion

KEY_VARIABLE = "ANTHROPIC_API_KEY"
_KINDS = ("auto", "builtin", "claude", "files")
_HOSTED = "https://api.anthropic.com"


class Prices(Section):
    """Dollars for a million tokens, and for a thousand searches."""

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
    kind: Text = "auto"
    model: Text = Field(default="claude-opus-5-6", min_length=1)
    base_url: Text | None = None
    web_search: bool = False
    privacy: Literal["schema", "aggregates", "rows"] = "aggregates"
    prices: Prices | None = None
    max_tokens: int = Field(default=16_000, ge=256, le=128_000)
    timeout: Seconds = 600.0
    force_tools: bool = False
    search: Literal["tree", "greedy"] = "tree"

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        if kind not in _KINDS:
            raise ValueError(f'"{kind}" is not an agent. {suggestion(kind, _KINDS)}')
        return kind

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.username or parts.password or parts.query:
            raise ValueError(f"the address is journaled, so it cannot hold a secret. Put the key in {KEY_VARIABLE}.")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError(f'"{url}" is not an address. Write one such as http://127.0.0.1:8080.')
        return url.rstrip("/").removesuffix("/v1")  # The client adds it.

    @model_validator(mode="after")
    def _forces_only_elsewhere(self) -> Self:
        if self.force_tools and not self.base_url:
            message = "`force_tools` is for a local model: Claude refuses it. Remove it, or set `base_url`."
            raise fault_at("force_tools", message=message)
        return self

    @property
    def resolved(self) -> str:
        """The kind that runs here and now."""
        return self.kind if self.kind != "auto" else "claude" if os.environ.get(KEY_VARIABLE, "").strip() else "builtin"

    @property
    def address(self) -> str:
        return self.base_url or os.environ.get("ANTHROPIC_BASE_URL") or _HOSTED

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc.rpartition("@")[2]

    @property
    def listed_prices(self) -> Prices | None:
        return self.prices or next((prices for name, prices in _LIST_PRICES.items() if name in self.model), None)

    @property
    def charged_prices(self) -> Prices:
        """A model that nobody has priced is counted as the dearest, or the cap would mean nothing."""
        return self.listed_prices or max(_LIST_PRICES.values(), key=lambda prices: prices.output)
