"""What a model costs: the contract's `agent.prices`, and the list prices that stand in for them."""

import re
from dataclasses import dataclass
from datetime import date

from pydantic import Field

from runner.contract.sections import Section

LIST_DATE = date(2027, 1, 1)
"""The day on which the list prices below were last looked up."""
LONG_PROMPT_TOKENS = 100_000
"""Some models charge more for the whole of a call whose prompt is longer than this."""

# Where no prices are given for the cache, they are these multiples of the price of input.
_CACHE_WRITE_MULTIPLE = 1.25
_CACHE_READ_MULTIPLE = 0.1

_DOT_IN_A_VERSION = re.compile(r"(?<=\d)\.(?=\d)")
_NAME_IN_AN_ID = re.compile(r"claude-[a-z0-9-]+")
_SNAPSHOT = re.compile(r"(-0|-latest|-\d{8})?(-v\d+)?$")


class Prices(Section):
    """What a model costs, in dollars for a million tokens of each kind and for a thousand searches."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    search: float = Field(default=10, ge=0)

    @property
    def charged_cache_write(self) -> float:
        """The price of writing to the cache, whether or not it is stated."""
        return _CACHE_WRITE_MULTIPLE * self.input if self.cache_write is None else self.cache_write

    @property
    def charged_cache_read(self) -> float:
        """The price of reading from the cache, whether or not it is stated."""
        return _CACHE_READ_MULTIPLE * self.input if self.cache_read is None else self.cache_read

    def undercuts(self, other: "Prices") -> bool:
        """Return whether anything costs less at these prices than at the other ones."""
        return (
            self.input < other.input
            or self.output < other.output
            or self.charged_cache_write < other.charged_cache_write
            or self.charged_cache_read < other.charged_cache_read
            or self.search < other.search
        )


@dataclass(frozen=True)
class ListPrice:
    """What Anthropic asks for a million tokens of one model, in dollars."""

    input: float
    output: float
    cache_read: float | None = None
    """It is stated only where it is known to be below the usual share of the price of input."""
    long_prompt_multiple: float = 1

    def for_call(self, prompt_tokens: int, premium: float) -> Prices:
        """Return the prices of a call with a prompt of this length, where the provider multiplies them by `premium`."""
        multiple = premium * self.long_prompt_multiple if prompt_tokens > LONG_PROMPT_TOKENS else premium
        cache_read = None if self.cache_read is None else self.cache_read * multiple
        return Prices(input=self.input * multiple, output=self.output * multiple, cache_read=cache_read)


LIST_PRICES = {
    "claude-fable-5-2": ListPrice(8, 40, cache_read=0.2),
    "claude-fable-5-1": ListPrice(10, 50, cache_read=0.25),
    "claude-fable-5": ListPrice(10, 50),
    "claude-mythos-5-2": ListPrice(8, 40, cache_read=0.2),
    "claude-mythos-5-1": ListPrice(10, 50, cache_read=0.25),
    "claude-mythos-5": ListPrice(10, 50),
    "claude-opus-5-6": ListPrice(4, 20),
    "claude-opus-5-5": ListPrice(4, 20, cache_read=0.2),
    "claude-opus-5": ListPrice(5, 25),
    "claude-opus-4-8": ListPrice(5, 25),
    "claude-opus-4-7": ListPrice(5, 25),
    "claude-opus-4-6": ListPrice(5, 25),
    "claude-opus-4-5": ListPrice(5, 25),
    "claude-opus-4-1": ListPrice(15, 75),
    "claude-opus-4": ListPrice(15, 75),
    "claude-sonnet-5-6": ListPrice(2, 10),
    "claude-sonnet-5-5": ListPrice(2, 10, cache_read=0.1),
    "claude-sonnet-5": ListPrice(2, 10),
    "claude-sonnet-4-6": ListPrice(3, 15),
    "claude-sonnet-4-5": ListPrice(3, 15),
    "claude-sonnet-4": ListPrice(3, 15),
    "claude-haiku-5-5": ListPrice(0.1, 0.5, long_prompt_multiple=5),
    "claude-haiku-4-5": ListPrice(1, 5),
    "claude-3-5-haiku": ListPrice(0.8, 4),
}
DEAREST = max(LIST_PRICES.values(), key=lambda price: price.output)


def list_price(model_id: str) -> ListPrice | None:
    """Return the list price of a model, however a provider spells its id. No model borrows the price of a relative."""
    found = _NAME_IN_AN_ID.search(_DOT_IN_A_VERSION.sub("-", model_id.lower()))
    if found is None:
        return None
    return LIST_PRICES.get(_SNAPSHOT.sub("", found[0]))
