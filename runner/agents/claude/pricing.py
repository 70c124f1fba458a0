"""From tokens to dollars, after a call and before it."""

from runner.agents.claude.messages import Request, size_in_bytes
from runner.contract.agent_section import AgentSection
from runner.records.events import Tokens

_FEWEST_BYTES_PER_TOKEN = 2
_TOKENS_OF_TOOL_OVERHEAD = 1000
_TOKENS_PER_SEARCH = 15_000


def cost(tokens: Tokens, settings: AgentSection) -> float:
    """Return the dollars that the tokens and searches of one call cost."""
    prices = settings.charged_prices(prompt_tokens=tokens.input + tokens.cache_write + tokens.cache_read)
    millionths_for_tokens = (
        tokens.input * prices.input
        + tokens.output * prices.output
        + tokens.cache_write * prices.charged_cache_write
        + tokens.cache_read * prices.charged_cache_read
    )
    return millionths_for_tokens / 1e6 + tokens.searches * prices.search / 1e3


def worst_case(request: Request, max_tokens: int, settings: AgentSection) -> float:
    """Return the most that a request can cost: with every search used, and nothing read from the cache."""
    searches = sum(tool.get("max_uses", 0) for tool in request.get("tools", ()))
    prompt_tokens = size_in_bytes(request) // _FEWEST_BYTES_PER_TOKEN
    if "tools" in request:
        prompt_tokens += _TOKENS_OF_TOOL_OVERHEAD
    # The server runs the model again after each search, on the prompt and all the results so far.
    model_runs = searches + 1
    tokens_read = sum(prompt_tokens + searches_done * _TOKENS_PER_SEARCH for searches_done in range(model_runs))
    answers = Tokens(output=max_tokens * model_runs, searches=searches)
    as_plain_input = cost(answers + Tokens(input=tokens_read), settings)
    as_cache_writes = cost(answers + Tokens(cache_write=tokens_read), settings)
    return max(as_plain_input, as_cache_writes)
