"""From tokens to dollars, after a call and before it."""

from runner.agents.claude.wire import Request, size_of
from runner.contract.agent_section import Prices
from runner.records.events import Tokens

_BYTES_PER_TOKEN, _TOKENS_OF_OVERHEAD, _TOKENS_PER_SEARCH = 2, 1000, 15_000


def cost(tokens: Tokens, prices: Prices) -> float:
    write = 1.25 * prices.input if prices.cache_write is None else prices.cache_write
    read = 0.1 * prices.input if prices.cache_read is None else prices.cache_read
    text = tokens.input * prices.input + tokens.output * prices.output + tokens.cache_write * write
    return (text + tokens.cache_read * read) / 1e6 + tokens.searches * prices.search / 1e3


def worst_case(request: Request, max_tokens: int, prices: Prices) -> float:
    """With nothing read from the cache. The server runs the model again after each search."""
    searches = sum(tool.get("max_uses", 0) for tool in request.get("tools", ()))
    prompt = size_of(request) // _BYTES_PER_TOKEN + _TOKENS_OF_OVERHEAD * ("tools" in request)
    read = sum(prompt + done * _TOKENS_PER_SEARCH for done in range(searches + 1))
    rest = Tokens(output=max_tokens * (searches + 1), searches=searches)
    return max(cost(rest + Tokens(input=read), prices), cost(rest + Tokens(cache_write=read), prices))
