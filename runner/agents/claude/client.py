"""A call to the model that is paid for before it is made, and retried through an outage."""

import threading
import time
from dataclasses import dataclass, field

from runner.agents.claude import pricing
from runner.agents.claude.availability import Availability
from runner.agents.claude.wire import Reply, Request, Unavailable, Wire
from runner.agents.service import Closed, Service
from runner.contract.agent_section import AgentSection
from runner.records.events import Tokens, Usage

_ATTEMPTS, _FEWEST_TOKENS = 6, 2000
_PROBE = {"max_tokens": 16, "messages": [{"role": "user", "content": "Say OK."}]}


@dataclass
class Tab:
    """What a piece of work has cost."""

    cost_usd: float = 0.0
    tokens: Tokens = field(default_factory=Tokens)

    def add(self, cost_usd: float, tokens: Tokens) -> None:
        self.cost_usd, self.tokens = self.cost_usd + cost_usd, self.tokens + tokens

    def clear(self) -> None:
        self.cost_usd, self.tokens = 0.0, Tokens()


@dataclass
class Thread:
    """The calls of one conversation."""

    role: str
    tab: Tab
    last_call: int | None = None
    logged: int = 0


class Client:
    def __init__(self, service: Service, settings: AgentSection, closed: threading.Event) -> None:
        self.settings, self._service, self._closed = settings, service, closed
        self.wire, self.availability = Wire(settings, service.log), Availability(service, closed)

    def call(self, request: Request, thread: Thread) -> Reply:
        """Raises Rejected, OutOfMoney, Closed, or Unavailable once it has tried for a while."""
        for _ in range(_ATTEMPTS):
            self.availability.await_turn()
            began = time.monotonic()
            # A stream that hangs is charged as a whole answer, so an outage is probed with a tiny request.
            result = self._once(_PROBE, Thread("greeting", thread.tab)) if self.availability.is_out() else None
            if not isinstance(result, Unavailable):
                result = self._once(request, thread)
            if not isinstance(result, Unavailable):
                self.availability.answered()
                break
            if self._closed.is_set():
                raise Closed
            self.availability.failed(result, began)
        if isinstance(result, Exception):
            raise result
        assert result is not None
        return result

    def _once(self, request: Request, thread: Thread) -> Reply | Exception:
        settings, prices = self.settings, self.settings.charged_prices
        most = request.get("max_tokens", settings.max_tokens)
        fewest = min(_FEWEST_TOKENS, most)
        low, high = (pricing.worst_case(request, tokens, prices) for tokens in (fewest, most))
        call = self._service.reserve(thread.role, low, high)
        # The last dollars buy a shorter answer.
        tokens = (
            most
            if call.reserved_usd >= high
            else fewest + int((most - fewest) * (call.reserved_usd - low) / (high - low))
        )
        about = {"call": call.call, "role": thread.role, "continues": thread.last_call}
        whole = {"model": settings.model, "max_tokens": tokens, **request}
        outcome = self.wire.send(whole, about, thread.logged, settings.timeout, self._closed)
        thread.last_call, thread.logged = call.call, len(request["messages"])
        cost = pricing.cost(outcome.tokens, prices)
        self._service.record(Usage(call=call.call, cost_usd=cost, tokens=outcome.tokens, estimated=outcome.estimated))
        thread.tab.add(cost, outcome.tokens)
        return outcome.result
