"""What Claude may call: read the brief, run experiments, queue proposals and spend its budget.

Claude's threads reach the run through this service and in no other way. Every answer is already safe to send.
"""

import math
from collections.abc import Callable

from runner.agent_host.brief_text import render_brief_in_parts
from runner.agent_host.briefing import with_latest_research
from runner.agent_host.laboratory.discovery_tools import DiscoveryTools
from runner.agent_host.toolbox import Toolbox
from runner.agent_host.view import AgentView
from runner.agents.service import OutOfMoney, ServiceClosed
from runner.contract.units import format_seconds
from runner.journal.recorder import Recorder
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.storage import append_line
from runner.records.workspace import RunPaths
from runner.referee import plateau
from runner.rounds.limits import RunLimits

AUTHOR = "claude"
"""The author that the journal names for Claude's proposals."""


class RunService(Toolbox):
    """The supervisor's side of `runner.agents.service.AgentService`. Any thread may call it while rounds run."""

    def __init__(
        self, view: AgentView, tools: DiscoveryTools, recorder: Recorder, limits: RunLimits, paths: RunPaths
    ) -> None:
        super().__init__(tools, AUTHOR)
        self.view = view
        """The loop replaces it once all that follows from an event, such as a quarantine, is on record."""
        self.dollars_due = math.inf
        """No new plan is made once more than this is spent. The loop raises it as the run goes on."""
        self._recorder = recorder
        self._state = recorder.state
        self._limits = limits
        self._paths = paths
        self._calls_under_way: set[int] = set()
        self._is_closing = False

    def close(self) -> None:
        """Let nothing new begin. Calls that are under way may still be settled."""
        with self._recorder.lock:
            self._is_closing = True
            self._recorder.lock.notify_all()
        self.discovery.close()

    def current_view(self) -> AgentView:
        return self.view

    def _note_experiment(self, variants: int, seconds: float) -> None:
        event = ev.Experimented(author=AUTHOR, variants=variants, seconds=round(seconds, 3))
        with self._recorder.lock:
            self._recorder.commit(event)

    # What Claude may read.

    def brief(self) -> Brief:
        """Return the latest brief, with what Claude's own work has added since it was made."""
        with self._recorder.lock:
            return with_latest_research(self.view.brief, self._state)

    def pages(self, brief: Brief, size: float) -> tuple[str, str]:
        """Return the brief in words: the part that seldom changes, and the rest, which ends with the time left."""
        text = render_brief_in_parts(brief, size)
        time_left = format_seconds(max(self._limits.spare(brief.contract) - self._limits.ensemble_seconds, 0))
        return text.lasting, f"{text.current}{time_left} of it is left.\n"

    # The queue of proposals.

    def room(self) -> int:
        """Return how many more proposals could get a round, beyond those that wait."""
        with self._recorder.lock:
            state = self._state
            brief = self.view.brief
            # Until the loop has shown the latest round and nudge, a plan would be made without them.
            is_behind = len(brief.rounds) != len(state.rounds) or len(brief.nudges) != len(state.nudges)
            if state.paused or is_behind:
                return 0
            return plateau.rounds_left(state) - len(state.queue)

    def has_its_turn(self) -> bool:
        """Return whether Claude, as an arm of the search, is due another plan."""
        return self._state.spending.total <= self.dollars_due

    def waiting(self) -> int:
        """Return how many of Claude's proposals wait for a round."""
        return len(self._state.queue)

    def submit(self, drafted: Callable[[int], ev.Drafted]) -> None:
        """Queue a proposal. `drafted` makes its event, given its number in the queue."""
        with self._recorder.lock:
            self._recorder.commit(drafted(self._state.drafts + 1))

    # The budget, and the record of Claude's work.

    def reserve(self, role: str, least: float, most: float) -> ev.Call:
        """Set dollars aside for a call before it is made: `most`, or what the cap leaves if that is at least `least`.

        It waits for the calls that are under way before it settles for less, or raises `OutOfMoney`.
        """
        with self._recorder.lock:
            while not self._is_closing:
                spending = self._state.spending
                left = self._state.contract.resources.max_cost_usd - spending.total
                least = max(least, spending.dearest)
                most = max(most, spending.dearest)
                if most <= max(left, 0):
                    return self._begin_call(role, max(min(most, left), 0))
                if self._calls_under_way:
                    self._recorder.lock.wait()  # A call under way will most likely cost far less than it reserves.
                elif least <= left:
                    return self._begin_call(role, max(left, 0))
                else:
                    raise OutOfMoney
            raise ServiceClosed

    def _begin_call(self, role: str, reserved_usd: float) -> ev.Call:
        call = ev.Call(call=self._state.spending.calls + 1, role=role, reserved_usd=reserved_usd)
        self._recorder.commit(call)
        self._calls_under_way.add(call.call)
        return call

    def record(self, event: ev.Usage | ev.Reading | ev.Lessons | ev.Searched | ev.Noted | ev.Warned) -> None:
        """Write an event of Claude's work to the journal. A `Usage` settles its call."""
        with self._recorder.lock:
            if isinstance(event, ev.Usage):
                self._calls_under_way.discard(event.call)
            self._recorder.commit(event)

    def log(self, line: str) -> None:
        """Keep a request that is about to be sent, so that a person can see all that left the machine."""
        with self._recorder.lock:
            append_line(self._paths.sent_requests, line)
