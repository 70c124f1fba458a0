"""The driver of Claude, which drafts proposals in threads of its own while rounds run."""

import math
from collections.abc import Sequence
from dataclasses import replace

from runner.agent_host.drivers.base import AgentDriver
from runner.agent_host.drivers.immediate import entry_for_agent_proposal, entry_for_screen_winners
from runner.agent_host.drivers.meanwhile import SearchMeanwhile
from runner.agent_host.laboratory.discovery_tools import DiscoveryTools
from runner.agent_host.run_service import AUTHOR, RunService
from runner.agent_host.view import AgentView
from runner.agents import AgentProposal
from runner.agents.builtin import model_arm
from runner.evaluation.evaluator import Evaluator
from runner.inbox.entry import Entry, Provenance
from runner.journal.recorder import Recorder
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.clock import awake_time
from runner.records.workspace import RunPaths
from runner.referee import plateau, stopping
from runner.rounds.context import RoundContext
from runner.rounds.limits import RunLimits
from runner.workers.run_workers import RunWorkers

_LONGEST_WAIT = 300
"""The most seconds for which the workers wait for Claude before the built-in agent stands in."""
_LONGEST_WAIT_SHARE = 0.25
"""The share of `max_time` after which the built-in agent stands in, in a run that is short."""
_LONGEST_IDLE_SECONDS = 1
"""Of the time between two requests for an entry, no more than this counts as waiting. The rest went on other work."""


class ClaudeDriver(AgentDriver):
    """Takes entries from Claude's queue. The built-in agent searches meanwhile, or at least while Claude is away."""

    activity = "waiting for Claude"

    def __init__(
        self, view: AgentView, evaluator: Evaluator, recorder: Recorder, limits: RunLimits, paths: RunPaths
    ) -> None:
        # Imported here, since the SDK takes seconds to load.
        from runner.agents.claude.researcher import Researcher

        contract = recorder.state.contract
        self._recorder = recorder
        self._state = recorder.state
        self._limits = limits
        self._search = SearchMeanwhile(recorder.state, limits, evaluator.fitter.side_fits)
        self._builtin = self._search.builtin
        workers = RunWorkers(contract, evaluator.workers.sandbox.protected, 1)
        tools = DiscoveryTools(evaluator, contract, workers, paths)
        self._service = RunService(view, tools, recorder, limits, paths)
        self._researcher = Researcher(self._service, contract.agent)
        self._is_screening_handover = False
        """Whether the latest screen was for work that Claude handed over, and not one of the search's own."""
        self._seconds_waited = 0.0
        self._last_asked_at = 0.0

    def update_view(self, view: AgentView) -> None:
        if demand := plateau.new_demand(self._state):
            self._recorder.commit(demand)
        self._service.view = view
        self._service.dollars_due = self._dollars_due(view.brief)
        self._search.update_view(view)
        self._researcher.start()

    def least_seconds(self) -> float:
        return self._search.least_seconds() if self._state.contract.searches_meanwhile else self._limits.round_seconds

    def next_entry(self, brief: Brief) -> Entry | AgentProposal | None:
        self._researcher.raise_fault()
        has_own_winners = self._state.pending_screen is not None and not self._is_screening_handover
        if brief.contract.searches_meanwhile and has_own_winners and (winners := self._search.next_entry(brief)):
            return winners
        entry = self._next_from_queue(brief)
        self._is_screening_handover = isinstance(entry, AgentProposal)
        if entry:
            self._seconds_waited = 0
            return entry
        if brief.contract.searches_meanwhile:
            return self._search.next_entry(brief)
        if absence := self._researcher.absence():
            return self._next_from_stand_in(brief, absence)
        if self._has_waited_long(brief):
            return self._next_from_stand_in(brief, "Claude was slow to bring a proposal")
        return None

    def placed(self, entry: Entry, brief: Brief) -> Entry:
        return self._search.placed(entry, brief) if brief.contract.searches_meanwhile else entry

    def fill_spare_cores(self, brief: Brief, context: RoundContext) -> None:
        if brief.contract.searches_meanwhile:
            self._search.fill_spare_cores(brief, context)

    def reason_to_stop(self, brief: Brief) -> stopping.Stop | None:
        if self._researcher.is_out_of_money() and not self._service.waiting():
            return stopping.out_of_money(self._state)
        return None  # However long Claude is away, it may come back before `max_time`.

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        recognised, _ = self._builtin.read_nudge(text, brief)
        return recognised, "Claude plans with it next, and its answers go first."

    def close(self) -> None:
        self._search.close()
        self._researcher.stop()
        self._service.close()
        self._researcher.join()

    def _dollars_due(self, brief: Brief) -> float:
        """Return what Claude may have spent by now. It is held back only while the search has a use for the time."""
        if not brief.contract.searches_meanwhile or self._search.has_run_dry:
            return math.inf
        return model_arm.dollars_due(brief, self._limits.elapsed / brief.contract.stopping.max_time)

    def _next_from_queue(self, brief: Brief) -> Entry | AgentProposal | None:
        """Return the oldest draft that can have a round. Answers to nudges go first."""
        with self._recorder.lock:
            queue = sorted(self._state.queue.values(), key=lambda drafted: not drafted.proposal.get("answers"))
        for drafted in queue:
            if drafted.handed is None:
                return self.placed(_entry_for_draft(drafted, brief), brief)
            if entry := self._entry_for_handover(drafted, drafted.handed, brief):
                return entry
            text = f'Claude handed over "{drafted.handed}", and the built-in agent has no such idea left.'
            self._recorder.commit(ev.Noted(text=text, draft=drafted.draft))
            self._researcher.came_to_nothing("its work for the built-in agent was done already")
        return None

    def _entry_for_handover(self, drafted: ev.Drafted, work: str, brief: Brief) -> Entry | AgentProposal | None:
        """Return the built-in agent's proposal for work that Claude handed over to it, if it has one."""
        entry: Entry | AgentProposal | None = entry_for_screen_winners(self._state)
        if entry is None:
            entry = entry_for_agent_proposal(self._builtin.take_over(work, brief), self._builtin.name)
        if not isinstance(entry, Entry):
            return entry
        written = entry.written | {"answers": drafted.proposal.get("answers", [])}
        notes = [*entry.provenance.notes, f'Claude handed over "{work}".']
        return Entry(written, self._builtin.name, provenance=_provenance(drafted, notes))

    def _next_from_stand_in(self, brief: Brief, absence: str) -> Entry | AgentProposal | None:
        """Return the built-in agent's next entry, with a note of `absence`, which says why Claude has none."""
        entry = self._search.next_entry(brief)
        if not isinstance(entry, Entry):
            return entry
        notes = (*entry.provenance.notes, f"The built-in agent stood in, since {absence}.")
        return replace(entry, provenance=replace(entry.provenance, notes=notes))

    def _has_waited_long(self, brief: Brief) -> bool:
        """Count the time since it was last asked, and return whether the wait for Claude has grown too long.

        A model that answers all the time, but slowly and to no purpose, must not leave the workers idle.
        """
        now = awake_time()
        self._seconds_waited += min(now - self._last_asked_at, _LONGEST_IDLE_SECONDS)
        self._last_asked_at = now
        return self._seconds_waited > min(brief.contract.stopping.max_time * _LONGEST_WAIT_SHARE, _LONGEST_WAIT)


def _entry_for_draft(drafted: ev.Drafted, brief: Brief) -> Entry:
    notes = []
    if drafted.against != brief.champion.round:
        notes.append(f"Drafted against round {drafted.against}, and judged against round {brief.champion.round}.")
    return Entry(drafted.proposal, AUTHOR, provenance=_provenance(drafted, notes))


def _provenance(drafted: ev.Drafted, more_notes: Sequence[str]) -> Provenance:
    notes = (*drafted.notes, *more_notes)
    return Provenance(drafted.family, notes, draft=drafted.draft, cost_usd=drafted.cost_usd, tokens=drafted.tokens)
