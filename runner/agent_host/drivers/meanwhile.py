"""The built-in search, in the time that Claude or an outside agent leaves it."""

from dataclasses import replace

from runner.agent_host.drivers.immediate import ImmediateDriver
from runner.agent_host.view import AgentView
from runner.agents import AgentProposal
from runner.agents.builtin.agent import BuiltinAgent
from runner.agents.builtin.plan import TimePlan
from runner.fitting.side_fits import SideFits
from runner.inbox.entry import Entry
from runner.records.brief import Brief
from runner.records.state import RunState
from runner.referee import stopping
from runner.rounds.limits import RunLimits


class SearchMeanwhile(ImmediateDriver):
    """Brings the built-in agent's proposals while no other waits. They use none of the other agent's `patience`."""

    def __init__(self, state: RunState, limits: RunLimits, side_fits: SideFits) -> None:
        self.builtin = BuiltinAgent()
        super().__init__(self.builtin, state, limits, side_fits)
        self._brief_without_ideas: Brief | None = None
        """The brief for which it had nothing to propose, so that it is not asked about it again."""
        self._latest_view: AgentView | None = None

    def update_view(self, view: AgentView) -> None:
        """Also note the time that the last ensemble will need, so that the other agent is not promised it."""
        super().update_view(view)
        if view is self._latest_view:
            return
        self._latest_view = view
        self._limits.ensemble_seconds = 0.0
        if view.brief.contract.searches_meanwhile:
            self._limits.ensemble_seconds = self._seconds_for_the_last_ensemble(view.brief)

    def _seconds_for_the_last_ensemble(self, brief: Brief) -> float:
        return TimePlan(brief, self._limits.spare(brief.contract)).reserve

    @property
    def has_run_dry(self) -> bool:
        """Whether it had nothing to propose when it was last asked."""
        return self._brief_without_ideas is not None

    def next_entry(self, brief: Brief) -> Entry | AgentProposal | None:
        if brief is self._brief_without_ideas:
            return None
        has_patience = self._state.stale_stand_ins < brief.contract.stopping.patience
        entry = super().next_entry(brief) if has_patience else None
        self._brief_without_ideas = brief if entry is None else None
        if not isinstance(entry, Entry):
            return entry
        return replace(entry, provenance=replace(entry.provenance, stand_in=True))

    def placed(self, entry: Entry, brief: Brief) -> Entry:
        """Put the other agent's entry on the search's best round, and keep the time of the last ensemble from it."""
        is_an_ensemble = entry.written.get("action") == "ensemble"
        reserve = 0.0 if is_an_ensemble else self._seconds_for_the_last_ensemble(brief)
        return replace(entry, written=brief.with_default_parent(entry.written), reserve=reserve)

    def reason_to_stop(self, brief: Brief) -> stopping.Stop | None:
        return None  # The other agent may yet bring a proposal.

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        topics, reply = super().read_nudge(text, brief)
        return topics, f"It is in the brief for the outside agent. As for the built-in search: {reply}"
