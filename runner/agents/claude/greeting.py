"""The first request of a start, which tells bad credentials, a bad model or an empty account from an outage."""

import threading
from collections.abc import Callable
from contextlib import closing

from runner.agents.claude import pricing
from runner.agents.claude.connection import OR_USE_BUILTIN, host_of
from runner.agents.claude.failures import failure_of_account
from runner.agents.claude.messages import ApiUnavailable, Obstacle, RequestRejected, smallest_request
from runner.agents.claude.transport import CallLabel, Transport
from runner.contract.agent_section import AgentSection
from runner.contract.providers import PROVIDERS
from runner.errors import ContractError
from runner.records.events import Usage

_SHORTEST_WAIT = 2
_LONGEST_WAIT = 20


def greet(
    settings: AgentSection, call: int, dollars: float, seconds: float, log: Callable[[str], None]
) -> Usage | None:
    """Check the account and the model by a tiny request, and return its usage, or None if `dollars` do not cover it.

    It asks for a message, since gateways and local servers need not list their models. An outage is no error.
    """
    request = {"model": settings.model, **smallest_request()}
    seconds_to_wait = min(max(seconds, _SHORTEST_WAIT), _LONGEST_WAIT, settings.timeout)
    with closing(Transport(settings, log)) as transport:
        host = host_of(transport.open())
        if pricing.worst_case(request, request["max_tokens"], settings) > dollars:
            return None
        outcome = transport.send(request, CallLabel(call=call, role="greeting"), seconds_to_wait, threading.Event())
    result = outcome.result
    if isinstance(result, RequestRejected):
        result = failure_of_account(result)
    if isinstance(result, ApiUnavailable) and result.obstacle:
        raise _error_for(result, settings, host)
    cost_usd = pricing.cost(outcome.tokens, settings)
    return Usage(call=call, cost_usd=cost_usd, tokens=outcome.tokens, estimated=outcome.estimated)


def _error_for(failure: ApiUnavailable, settings: AgentSection, host: str) -> ContractError:
    """Return the error that says what a person must mend, at the key of the contract that has most to do with it."""
    credentials = PROVIDERS[settings.provider].credentials
    key = "kind" if settings.provider == "anthropic" else "provider"
    match failure.obstacle:
        case Obstacle.SETUP:
            message = f"nothing can be sent to {host}: {failure}. Check {credentials}"
        case Obstacle.CREDENTIALS:
            message = f"{host} does not accept the key: {failure}. Check {credentials}, and what its account may use"
        case Obstacle.FUNDS:
            message = f"at {host}, {failure}. Raise the limit or add credit"
        case Obstacle.RETENTION:
            key = "model"
            message = (
                f"at {host}, {failure}. Allow 30-day retention for the account or its workspace, "
                f'set `agent.model` to a model that needs none in place of "{settings.model}"'
            )
        case Obstacle.MODEL:
            key = "model"
            keys = "`agent.model` and `agent.base_url`" if settings.base_url else "`agent.model`"
            message = f'{host} does not serve the model "{settings.model}": {failure}. Check {keys}'
        case _:
            message = f"{host} refuses even the smallest request: {failure}. Check the account and its settings"
    return ContractError(("agent", key), f"{message}, {OR_USE_BUILTIN}")
