"""The first request of a start, which tells a bad key or model from an outage."""

import os
import threading
from collections.abc import Callable
from contextlib import closing

from runner.agents.claude import pricing
from runner.agents.claude.wire import Rejected, Unavailable, Wire
from runner.contract.agent_section import KEY_VARIABLE, AgentSection
from runner.errors import ContractError
from runner.records.events import Usage

_SECONDS, _TOKENS = 20, 16
_INSTEAD = "or run with --agent builtin."


def greet(
    settings: AgentSection, call: int, dollars: float, seconds: float, log: Callable[[str], None]
) -> Usage | None:
    """Gateways and local servers need not list their models, so it asks for a message. An outage is no error."""
    key, prices = os.environ.get(KEY_VARIABLE, "").strip(), settings.charged_prices
    if not key and not settings.base_url:
        raise ContractError(("agent", "kind"), f"the claude agent needs a key. Set {KEY_VARIABLE}, {_INSTEAD}")
    if not (key.isascii() and key.isprintable()):
        raise ContractError(("agent", "kind"), f"{KEY_VARIABLE} holds characters that no key has. Copy it again.")
    request = {"model": settings.model, "max_tokens": _TOKENS, "messages": [{"role": "user", "content": "Say OK."}]}
    if pricing.worst_case(request, _TOKENS, prices) > dollars:
        return None
    with closing(Wire(settings, log)) as wire:
        limit = min(max(seconds, 2), _SECONDS, settings.timeout)
        outcome = wire.send(request, {"call": call, "role": "greeting"}, 0, limit, threading.Event())
    result = outcome.result
    status = result.status if isinstance(result, Unavailable) else None
    if status in (401, 402, 403):
        message = f"{settings.host} does not accept the key: {result}. Check {KEY_VARIABLE} and its account, {_INSTEAD}"
        raise ContractError(("agent", "kind"), message)
    if status == 404 or isinstance(result, Rejected):
        check = "`agent.model` and `agent.base_url`" if settings.base_url else "`agent.model`"
        message = f'{settings.host} does not serve the model "{settings.model}": {result}. Check {check}, {_INSTEAD}'
        raise ContractError(("agent", "model"), message)
    cost = pricing.cost(outcome.tokens, prices)
    return Usage(call=call, cost_usd=cost, tokens=outcome.tokens, estimated=outcome.estimated)
