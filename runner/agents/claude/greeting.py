"""The first request of a start, which tells a bad key or model from an outage."""

import threading
from collections.abc import Callable
from contextlib import closing

from runner.agents.claude import pricing
from runner.agents.claude.messages import ApiUnavailable, CallResult, RequestRejected, smallest_request
from runner.agents.claude.transport import (
    STATUS_OF_AN_UNKNOWN_MODEL,
    STATUSES_OF_A_BAD_KEY,
    CallLabel,
    Transport,
    key_in_environment,
)
from runner.contract.agent_section import KEY_VARIABLE, AgentSection
from runner.errors import ContractError
from runner.records.events import Usage

_SHORTEST_WAIT = 2
_LONGEST_WAIT = 20
_OR_USE_BUILTIN = "or run with --agent builtin."


def greet(
    settings: AgentSection, call: int, dollars: float, seconds: float, log: Callable[[str], None]
) -> Usage | None:
    """Check the key and the model by one tiny request, and return its usage, or None if `dollars` do not cover it.

    It asks for a message, since gateways and local servers need not list their models. An outage is no error.
    """
    _check_key(settings)
    prices = settings.charged_prices
    request = {"model": settings.model, **smallest_request()}
    if pricing.worst_case(request, request["max_tokens"], prices) > dollars:
        return None
    seconds_to_wait = min(max(seconds, _SHORTEST_WAIT), _LONGEST_WAIT, settings.timeout)
    with closing(Transport(settings, log)) as transport:
        outcome = transport.send(request, CallLabel(call=call, role="greeting"), seconds_to_wait, threading.Event())
    _check_result(outcome.result, settings)
    cost_usd = pricing.cost(outcome.tokens, prices)
    return Usage(call=call, cost_usd=cost_usd, tokens=outcome.tokens, estimated=outcome.estimated)


def _check_key(settings: AgentSection) -> None:
    """Raise an error if there is no key where one is needed, or if it cannot be one."""
    key = key_in_environment()
    if not key and not settings.base_url:
        raise ContractError(("agent", "kind"), f"the claude agent needs a key. Set {KEY_VARIABLE}, {_OR_USE_BUILTIN}")
    if not (key.isascii() and key.isprintable()):
        raise ContractError(("agent", "kind"), f"{KEY_VARIABLE} holds characters that no key has. Copy it again.")


def _check_result(result: CallResult, settings: AgentSection) -> None:
    """Raise an error if the server did not accept the key, or does not serve the model."""
    status = result.status if isinstance(result, ApiUnavailable) else None
    if status in STATUSES_OF_A_BAD_KEY:
        fault = f"{settings.host} does not accept the key: {result}."
        raise ContractError(("agent", "kind"), f"{fault} Check {KEY_VARIABLE} and its account, {_OR_USE_BUILTIN}")
    if status == STATUS_OF_AN_UNKNOWN_MODEL or isinstance(result, RequestRejected):
        fault = f'{settings.host} does not serve the model "{settings.model}": {result}.'
        keys = "`agent.model` and `agent.base_url`" if settings.base_url else "`agent.model`"
        raise ContractError(("agent", "model"), f"{fault} Check {keys}, {_OR_USE_BUILTIN}")
