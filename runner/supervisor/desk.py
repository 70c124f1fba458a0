"""The service that Claude is handed: the brief, the lab, the queue and the purse."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from runner.agents.service import Answer, Closed, OutOfMoney
from runner.contract.units import format_seconds
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.workspace import RunPaths, append_line
from runner.referee import plateau
from runner.supervisor import lookup
from runner.supervisor.brief_page import brief_parts
from runner.supervisor.briefing import research_in
from runner.supervisor.entries import Entry
from runner.supervisor.lab import Lab, View
from runner.supervisor.recorder import Recorder
from runner.supervisor.watch import Watch


class Desk:
    def __init__(self, view: View, lab: Lab, recorder: Recorder, watch: Watch, paths: RunPaths) -> None:
        self.view = view
        """The loop replaces it once all that follows from an event, such as a quarantine, is on record."""
        self._lab, self._recorder, self._state, self._watch, self._paths = lab, recorder, recorder.state, watch, paths
        self._in_flight: set[int] = set()
        self._closing = False

    def close(self) -> None:
        """From now on nothing new begins. Calls that are under way may still be settled."""
        with self._recorder.lock:
            self._closing = True
            self._recorder.lock.notify_all()
        self._lab.close()

    def brief(self) -> Brief:
        with self._recorder.lock:
            return dataclasses.replace(self.view.brief, **research_in(self._state))

    def pages(self, brief: Brief, size: float) -> tuple[str, str]:
        lasting, current = brief_parts(brief, size)
        return lasting, f"{current}{format_seconds(max(self._watch.spare(brief.contract), 0))} of it is left.\n"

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
        return self._lab.profile(self.view, table, expression)

    def dry_run(self, proposal: dict[str, Any]) -> Answer:
        return self._lab.dry_run(self.view, Entry(proposal, "claude"))

    def screen(self, proposal: dict[str, Any]) -> Answer:
        return self._lab.screen(self.view, Entry(proposal, "claude"))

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
