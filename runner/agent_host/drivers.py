"""Who brings the next proposal: the built-in agent, Claude, or the first standing in for the second."""

import math
import time
from dataclasses import replace

from runner.agent_host.discovery_tools import AgentView, DiscoveryTools
from runner.agent_host.run_service import RunService
from runner.agents import Agent, Wish
from runner.agents.builtin.agent import BuiltinAgent
from runner.agents.files import FilesAgent
from runner.evaluation.evaluator import Evaluator
from runner.inbox.entry import Entry, Provenance
from runner.journal.recorder import Recorder
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.referee import plateau, stopping
from runner.rounds.limits import RunLimits
from runner.workers.crew import Workers

_LONGEST_WAIT, _SHORTEST_ROUND = 300, 0.3


class AgentDriver:
    """An agent that answers at once."""

    activity = "waiting for the inbox"

    def __init__(self, agent: Agent, state: RunState, limits: RunLimits) -> None:
        self._agent, self._state, self._limits = agent, state, limits

    def see(self, view: AgentView) -> None:
        """Told of the run whenever it has changed."""

    def least_seconds(self) -> float:
        """What a round needs. The built-in agent knows better what each of its own does."""
        return self._limits.round_seconds if self._agent.waits else _SHORTEST_ROUND

    def next_entry(self, brief: Brief) -> Entry | Wish | None:
        """A wish is returned as it is if it has candidates to screen first."""
        return self._screen_winners() or self._from(self._agent.propose(brief, self._limits.spare(brief.contract)))

    def given_up(self, brief: Brief) -> stopping.Stop | None:
        """Asked when there is no entry: why none is to be expected, if that is so."""
        if self._agent.waits:
            return None
        is_short_of_time = not stopping.on_plateau(self._state) and self._agent.propose(brief, math.inf)
        return stopping.out_of_time(self._state) if is_short_of_time else stopping.NO_IDEAS

    def _screen_winners(self) -> Entry | None:
        if (screen := self._state.chosen) is None or screen.proposal is None:
            return None
        note = f"The best of {screen.candidates:,} candidates on discovery rows."
        return Entry(screen.proposal, BuiltinAgent.name, provenance=Provenance(screen.family, (note,)))

    def _from(self, wish: Wish | None) -> Entry | Wish | None:
        if wish is None or wish.candidates:
            return wish
        ahead = tuple(proposal.as_json() for proposal in wish.ahead)
        return Entry(wish.proposal.as_json(), self._agent.name, provenance=Provenance(wish.family), ahead=ahead)

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        return self._agent.read_nudge(text, brief)

    def close(self) -> None: ...


class ClaudeDriver(AgentDriver):
    activity = "waiting for Claude"

    def __init__(
        self, view: AgentView, evaluator: Evaluator, recorder: Recorder, limits: RunLimits, paths: RunPaths
    ) -> None:
        # Imported here, since the SDK takes seconds to load.
        from runner.agents.claude.researcher import Researcher

        contract, self._builtin = recorder.state.contract, BuiltinAgent()
        super().__init__(self._builtin, recorder.state, limits)
        self._recorder = recorder
        workers = Workers(contract, evaluator.workers.sandbox.protected, 1)
        self._service = RunService(view, DiscoveryTools(evaluator, contract, workers, paths), recorder, limits, paths)
        self._researcher = Researcher(self._service, contract.agent)
        self._out_of_ideas: Brief | None = None
        self._waited = self._last_asked = 0.0

    def see(self, view: AgentView) -> None:
        if demand := plateau.demand(self._state):
            self._recorder.commit(demand)
        self._service.view = view
        self._researcher.start()

    def least_seconds(self) -> float:
        return self._limits.round_seconds

    def next_entry(self, brief: Brief) -> Entry | Wish | None:
        self._researcher.raise_fault()
        with self._recorder.lock:
            queue = sorted(self._state.queue.values(), key=lambda drafted: not drafted.proposal.get("answers"))
        for drafted in queue:
            if entry := self._as_entry(drafted, brief):
                self._waited = 0
                return entry
            text = f'Claude handed over "{drafted.handed}", and the built-in agent has no such idea left.'
            self._recorder.commit(ev.Noted(text=text, draft=drafted.draft))
            self._researcher.came_to_nothing("its work for the built-in agent was done already")
        absence = self._researcher.absence() or "Claude was slow to bring a proposal" * self._has_waited_long(brief)
        if (
            not absence
            or brief is self._out_of_ideas
            or self._state.stale_stand_ins >= brief.contract.stopping.patience
        ):
            return None
        if not isinstance(entry := super().next_entry(brief), Entry):
            self._out_of_ideas = None if entry else brief
            return entry
        notes = (*entry.provenance.notes, f"The built-in agent stood in, since {absence}.")
        return replace(entry, provenance=replace(entry.provenance, stand_in=True, notes=notes))

    def given_up(self, brief: Brief) -> stopping.Stop | None:
        if self._researcher.is_out_of_money() and not self._service.waiting():
            return stopping.out_of_money(self._state)
        return None  # However long Claude is away, it may come back before `max_time`.

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        return self._builtin.read_nudge(text, brief)[0], "Claude plans with it next, and its answers go first."

    def close(self) -> None:
        self._researcher.stop()
        self._service.close()
        self._researcher.join()

    def _has_waited_long(self, brief: Brief) -> bool:
        """A model that answers all the time, but slowly and to no purpose, must not leave the workers idle."""
        now = time.monotonic()
        self._waited, self._last_asked = self._waited + min(now - self._last_asked, 1), now
        return self._waited > min(brief.contract.stopping.max_time / 4, _LONGEST_WAIT)

    def _as_entry(self, drafted: ev.Drafted, brief: Brief) -> Entry | Wish | None:
        written, author, notes = drafted.proposal, "claude", list(drafted.notes)
        if drafted.handed is not None:
            entry = self._screen_winners() or self._from(self._builtin.take_over(drafted.handed, brief))
            if not isinstance(entry, Entry):
                return entry
            written, author = entry.written | {"answers": written.get("answers", [])}, self._builtin.name
            notes += entry.provenance.notes
            notes.append(f'Claude handed over "{drafted.handed}".')
        elif drafted.against != brief.champion.round:
            notes.append(f"Drafted against round {drafted.against}, and judged against round {brief.champion.round}.")
        provenance = Provenance(
            drafted.family, tuple(notes), draft=drafted.draft, cost_usd=drafted.cost_usd, tokens=drafted.tokens
        )
        return Entry(written, author, provenance=provenance)


def start_driver(
    view: AgentView, evaluator: Evaluator, recorder: Recorder, limits: RunLimits, paths: RunPaths
) -> AgentDriver:
    contract = recorder.state.contract
    if contract.agent.resolved == "claude":
        return ClaudeDriver(view, evaluator, recorder, limits, paths)
    return AgentDriver(FilesAgent() if contract.agent.resolved == "files" else BuiltinAgent(), recorder.state, limits)
