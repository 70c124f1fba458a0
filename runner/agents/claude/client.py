"""A call to the model that is paid for before it is made, and retried through an outage."""

import threading
from dataclasses import dataclass, field

from runner.agents.claude import pricing
from runner.agents.claude.availability import Availability
from runner.agents.claude.failures import failure_of_account
from runner.agents.claude.messages import ApiUnavailable, CallResult, Reply, Request, RequestRejected, smallest_request
from runner.agents.claude.transport import CallLabel, Transport
from runner.agents.service import AgentService, ServiceClosed
from runner.contract.agent_section import AgentSection
from runner.records.clock import awake_time
from runner.records.events import Call, Tokens, Usage

_ATTEMPTS = 6
_FEWEST_TOKENS_WORTH_A_CALL = 2000


@dataclass
class WorkCost:
    """What a piece of work has cost so far."""

    cost_usd: float = 0.0
    tokens: Tokens = field(default_factory=Tokens)

    def add(self, cost_usd: float, tokens: Tokens) -> None:
        self.cost_usd += cost_usd
        self.tokens += tokens

    def take_from(self, other: "WorkCost") -> None:
        """Move all of another cost to this one, so that it is counted once."""
        self.add(other.cost_usd, other.tokens)
        other.cost_usd = 0.0
        other.tokens = Tokens()


@dataclass
class CallChain:
    """What links the calls of one conversation: whose they are, what they cost, and how much of them is logged."""

    role: str
    cost: WorkCost
    last_call: int | None = None
    messages_logged: int = 0


class ClaudeClient:
    """The one way in which the roles call the model. It keeps them under the cap, and journals what they use."""

    def __init__(self, service: AgentService, settings: AgentSection, closed: threading.Event) -> None:
        self.settings = settings
        self.transport = Transport(settings, service.log)
        self.availability = Availability(service, closed)
        self._service = service
        self._closed = closed

    def call(self, request: Request, chain: CallChain) -> Reply:
        """Return the model's reply to a request.

        Raise RequestRejected, OutOfMoney or ServiceClosed at once, and ApiUnavailable after trying for a while.
        """
        for _ in range(_ATTEMPTS):
            self.availability.await_turn()
            began = awake_time()
            result = self._attempt(request, chain)
            if not isinstance(result, ApiUnavailable):
                self.availability.note_answer()
                break
            if self._closed.is_set():
                raise ServiceClosed
            self.availability.note_failure(result, began)
        if isinstance(result, Exception):
            raise result
        return result

    def _attempt(self, request: Request, chain: CallChain) -> CallResult:
        # A stream that hangs is charged as a whole answer, so an outage is probed with a tiny request.
        if self.availability.is_in_outage() and (failure := self._probe(chain.cost)):
            return failure
        result = self._send(request, chain)
        if isinstance(result, RequestRejected) and not result.too_long:
            # Many faults of an account come with the status of a bad request, and no idea should be dropped for one.
            return self._probe(chain.cost) or result
        return result

    def _probe(self, cost: WorkCost) -> ApiUnavailable | None:
        """Send the smallest request, and return why it failed, if it did."""
        result = self._send(smallest_request(), CallChain("greeting", cost))
        if isinstance(result, RequestRejected):
            return failure_of_account(result)
        return result if isinstance(result, ApiUnavailable) else None

    def _send(self, request: Request, chain: CallChain) -> CallResult:
        """Reserve the money for one request, send it, and journal what it used."""
        settings = self.settings
        call, max_tokens = self._reserve(request, chain.role)
        outcome = self.transport.send(
            {"model": settings.model, "max_tokens": max_tokens, **request},
            CallLabel(call=call.call, role=chain.role, continues=chain.last_call),
            settings.timeout,
            self._closed,
            chain.messages_logged,
        )
        if outcome.is_logged:
            chain.last_call = call.call
            chain.messages_logged = len(request["messages"])
        cost_usd = pricing.cost(outcome.tokens, settings)
        usage = Usage(call=call.call, cost_usd=cost_usd, tokens=outcome.tokens, estimated=outcome.estimated)
        self._service.record(usage)
        chain.cost.add(cost_usd, outcome.tokens)
        return outcome.result

    def _reserve(self, request: Request, role: str) -> tuple[Call, int]:
        """Reserve the most that a request can cost, and return the call and the tokens of answer that it pays for."""
        most_tokens = request.get("max_tokens", self.settings.max_tokens)
        fewest_tokens = min(_FEWEST_TOKENS_WORTH_A_CALL, most_tokens)
        least_usd = pricing.worst_case(request, fewest_tokens, self.settings)
        most_usd = pricing.worst_case(request, most_tokens, self.settings)
        call = self._service.reserve(role, least_usd, most_usd)
        if call.reserved_usd >= most_usd:
            return call, most_tokens
        # The last dollars buy a shorter answer.
        further_tokens = (most_tokens - fewest_tokens) * (call.reserved_usd - least_usd) / (most_usd - least_usd)
        return call, fewest_tokens + int(further_tokens)
