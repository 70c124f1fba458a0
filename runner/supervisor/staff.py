"""Who brings the next proposal: the built-in agent, Claude, or the first standing in for the second."""

from typing import Any

from runner.agents import Agent, agent_for
from runner.agents.builtin.agent import BuiltinAgent
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.workspace import RunPaths
from runner.referee import plateau, stopping
from runner.supervisor.bench import Bench, Workers
from runner.supervisor.desk import Desk
from runner.supervisor.entries import Entry
from runner.supervisor.lab import Lab, View
from runner.supervisor.recorder import Recorder
from runner.supervisor.watch import Watch


class Staff:
    """An agent that answers at once."""

    activity = "waiting for the inbox"

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def see(self, view: View) -> None:
        """Told of the run whenever it has changed."""

    def next_entry(self, brief: Brief) -> Entry | None:
        proposal = self._agent.propose(brief)
        return Entry(proposal.as_json(), self._agent.name) if proposal else None

    def given_up(self) -> stopping.Stop | None:
        """Asked when there is no entry: why none is to be expected, if that is so."""
        return None if self._agent.waits else stopping.NO_IDEAS

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        return self._agent.read_nudge(text, brief)

    def close(self) -> None: ...


class ClaudeStaff(Staff):
    activity = "waiting for Claude"

    def __init__(self, view: View, bench: Bench, recorder: Recorder, watch: Watch, paths: RunPaths) -> None:
        # Imported here, since the SDK takes seconds to load.
        from runner.agents.claude.researcher import Researcher

        contract, self._builtin = recorder.state.contract, BuiltinAgent()
        super().__init__(self._builtin)
        self._recorder, self._state = recorder, recorder.state
        workers = Workers(contract, bench.workers.sandbox.protected, 1)
        self._desk = Desk(view, Lab(bench.dataset, bench.splits, contract, workers, paths), recorder, watch, paths)
        self._researcher = Researcher(self._desk, contract.agent)
        self._out_of_ideas: Brief | None = None

    def see(self, view: View) -> None:
        if demand := plateau.demand(self._state):
            self._recorder.commit(demand)
        self._desk.view = view
        self._researcher.start()

    def next_entry(self, brief: Brief) -> Entry | None:
        self._researcher.raise_fault()
        with self._recorder.lock:
            queue = sorted(self._state.queue.values(), key=lambda drafted: not drafted.proposal.get("answers"))
        for drafted in queue:
            if entry := self._as_entry(drafted, brief):
                return entry
            text = f'Claude handed over "{drafted.handed}", and the built-in agent has no such idea left.'
            self._recorder.commit(ev.Noted(text=text, draft=drafted.draft))
            self._researcher.came_to_nothing("its work for the built-in agent was done already")
        absence = self._researcher.absence()
        if (
            not absence
            or brief is self._out_of_ideas
            or self._state.stale_stand_ins >= brief.contract.stopping.patience
        ):
            return None
        if (proposal := self._builtin.propose(brief)) is None:
            self._out_of_ideas = brief
            return None
        about = {"stand_in": True, "notes": (f"The built-in agent stood in, since {absence}.",)}
        return Entry(proposal.as_json(), self._builtin.name, about=about)

    def given_up(self) -> stopping.Stop | None:
        if self._researcher.is_out_of_money() and not self._desk.waiting():
            return stopping.out_of_money(self._state)
        return None  # However long Claude is away, it may come back before `max_time`.

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        return self._builtin.read_nudge(text, brief)[0], "Claude plans with it next, and its answers go first."

    def close(self) -> None:
        self._researcher.stop()
        self._desk.close()
        self._researcher.join()

    def _as_entry(self, drafted: ev.Drafted, brief: Brief) -> Entry | None:
        written, author, notes = drafted.proposal, "claude", list(drafted.notes)
        if drafted.handed is not None:
            if (proposal := self._builtin.take_over(drafted.handed, brief)) is None:
                return None
            written, author = proposal.as_json() | {"answers": written.get("answers", [])}, self._builtin.name
            notes.append(f'Claude handed over "{drafted.handed}".')
        elif drafted.against != brief.champion.round:
            notes.append(f"Drafted against round {drafted.against}, and judged against round {brief.champion.round}.")
        about: dict[str, Any] = {name: getattr(drafted, name) for name in ("draft", "family", "cost_usd", "tokens")}
        return Entry(written, author, about=about | {"notes": notes})


def hire(view: View, bench: Bench, recorder: Recorder, watch: Watch, paths: RunPaths) -> Staff:
    contract = recorder.state.contract
    if contract.agent.resolved == "claude":
        return ClaudeStaff(view, bench, recorder, watch, paths)
    return Staff(agent_for(contract.agent.resolved))
