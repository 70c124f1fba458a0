"""The contract's `agent` section: who proposes, where its requests go, and what they may hold and cost."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from runner.contract.faults import fault_at
from runner.contract.prices import DEAREST, Prices, list_price
from runner.contract.providers import (
    ANY_REGION,
    KEY_VARIABLE,
    PROVIDERS,
    REGIONAL_PREMIUM,
    VERTEX_REGION_VARIABLE,
    bedrock_area,
    environment_names_credentials,
    variable,
)
from runner.contract.sections import Seconds, Section, Text
from runner.errors import suggestion

_KINDS = ("auto", "builtin", "claude", "files", "outside")


class AgentSection(Section):
    """The agent that proposes. All keys but `kind` and `search` are settings for Claude."""

    kind: Text = "auto"
    provider: Text = "anthropic"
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
    with_builtin: bool | None = None
    """Whether the built-in search works while Claude thinks. Unset, it does where rounds are not limited."""

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        if kind not in _KINDS:
            raise ValueError(f'"{kind}" is not an agent. {suggestion(kind, _KINDS)}')
        return kind

    @field_validator("provider")
    @classmethod
    def _check_provider(cls, provider: str) -> str:
        if provider not in PROVIDERS:
            raise ValueError(f'"{provider}" is not a provider. {suggestion(provider, PROVIDERS)}')
        return provider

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

    @model_validator(mode="after")
    def _check_web_search(self) -> Self:
        provider = PROVIDERS[self.provider]
        if self.web_search and provider.web_search_tool is None:
            raise fault_at("web_search", message=f"{provider.title} has no web search. Remove `web_search`.")
        return self

    @model_validator(mode="after")
    def _check_bedrock_id(self) -> Self:
        """Refuse Anthropic's id on Bedrock. It is not translated, since Bedrock's says where the data may go."""
        if self.provider == "bedrock" and self.model.startswith("claude-") and not self.base_url:
            message = (
                f'Bedrock has no model "{self.model}": its ids say where requests may be routed. Set `model` to one '
                f"such as {ANY_REGION}.anthropic.{self.model}, or to that of an inference profile for your area."
            )
            raise fault_at("provider", message=message)
        return self

    @property
    def resolved_kind(self) -> str:
        """The kind of agent that runs. `auto` is Claude where a cloud or the environment's credentials are named."""
        if self.kind != "auto":
            return self.kind
        return "claude" if self.provider != "anthropic" or environment_names_credentials() else "builtin"

    @property
    def has_known_prices(self) -> bool:
        """Whether the contract or the price list says what the model costs."""
        return self.prices is not None or list_price(self.model) is not None

    def charged_prices(self, prompt_tokens: int = 0) -> Prices:
        """Return the prices at which a call counts. An unpriced model is the dearest, or the cap would mean nothing."""
        if self.prices:
            return self.prices
        premium = REGIONAL_PREMIUM if self._is_regional() else 1
        return (list_price(self.model) or DEAREST).for_call(prompt_tokens, premium)

    def _is_regional(self) -> bool:
        if self.provider == "bedrock":
            return bedrock_area(self.model) != ANY_REGION
        return self.provider == "vertex" and variable(VERTEX_REGION_VARIABLE) != ANY_REGION
