"""The service that Claude is handed: the brief, the lab, the queue and the purse."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from runner.agent_host import lookup
from runner.agent_host.brief_page import brief_parts
from runner.agent_host.briefing import research_in
from runner.agent_host.discovery_tools import AgentView, DiscoveryTools
from runner.agents.service import Answer, Closed, OutOfMoney
from runner.contract.units import format_seconds
from runner.inbox.entry import Entry
from runner.journal.recorder import Recorder
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.workspace import RunPaths, append_line
from runner.referee import plateau
from runner.rounds.limits import RunLimits


class RunService:
    def __init__(
        self, view: AgentView, tools: DiscoveryTools, recorder: Recorder, limits: RunLimits, paths: RunPaths
    ) -> None:
        self.view = view
        """The loop replaces it once all that follows from an event, such as a quarantine, is on record."""
        self._tools, self._recorder, self._state, self._limits, self._paths = (
            tools,
            recorder,
            recorder.state,
            limits,
            paths,
        )
        self._in_flight: set[int] = set()
        self._closing = False

    def close(self) -> None:
        """From now on nothing new begins. Calls that are under way may still be settled."""
        with self._recorder.lock:
            self._closing = True
            self._recorder.lock.notify_all()
        self._tools.close()

    def brief(self) -> Brief:
        with self._recorder.lock:
            return dataclasses.replace(self.view.brief, **research_in(self._state))

    def pages(self, brief: Brief, size: float) -> tuple[str, str]:
        lasting, current = brief_parts(brief, size)
        return lasting, f"{current}{format_seconds(max(self._limits.spare(brief.contract), 0))} of it is left.\n"

    def room(self) -> int:
        with self._recorder.lock:
            state = self._state
            # Until the loop has shown the latest round and nudge, a plan would be made without them.
            brief = self.view.brief
            is_behind = (len(brief.rounds), len(brief.nudges)) != (len(state.rounds), len(state.nudges))
            return 0 if state.paused or is_behind else plateau.room(state) - len(state.queue)

    def waiting(self) -> int:
        return len(self._state.queue)

    def profile(self, table: str, expression: str) -> Answer:
        return self._tools.profile(self.view, table, expression)

    def dry_run(self, proposal: dict[str, Any]) -> Answer:
        return self._tools.dry_run(self.view, Entry(proposal, "claude"))

    def screen(self, proposal: dict[str, Any]) -> Answer:
        return self._tools.screen(self.view, Entry(proposal, "claude"))

    def rounds(self, numbers: Sequence[int], text: str) -> Answer:
        return Answer(lookup.rounds(self.view.brief.rounds, numbers, text))

    def library(self) -> Answer:
        return Answer(lookup.tools(self.view.brief))

    def record(self, event: ev.Usage | ev.Reading | ev.Lessons | ev.Searched | ev.Noted | ev.Warned) -> None:
        with self._recorder.lock:
            if isinstance(event, ev.Usage):
                self._in_flight.discard(event.call)
            self._recorder.commit(event)

    def submit(self, drafted: Callable[[int], ev.Drafted]) -> None:
        with self._recorder.lock:
            self._recorder.commit(drafted(self._state.drafts + 1))

    def reserve(self, role: str, least: float, most: float) -> ev.Call:
        with self._recorder.lock:
            while not self._closing:
                spending = self._state.spending
                left = self._state.contract.resources.max_cost_usd - spending.total
                least, most = max(least, spending.dearest), max(most, spending.dearest)
                if most <= max(left, 0) or (least <= left and not self._in_flight):
                    call = ev.Call(call=spending.calls + 1, role=role, reserved_usd=max(min(most, left), 0))
                    self._recorder.commit(call)
                    self._in_flight.add(call.call)
                    return call
                if not self._in_flight:
                    raise OutOfMoney
                self._recorder.lock.wait()  # A call under way will most likely cost far less than it reserves.
            raise Closed

    def log(self, line: str) -> None:
        with self._recorder.lock:
            append_line(self._paths.sent, line)
