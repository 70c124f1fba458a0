"""A run while a supervisor holds it: the parts that the loop's steps share."""

from collections.abc import Iterable

from runner.agent_host.brief_text import render_brief
from runner.agent_host.briefing import make_brief
from runner.agent_host.drivers import AgentDriver, start_driver
from runner.agent_host.view import AgentView
from runner.contract.schema import Contract
from runner.evaluation.evaluator import Evaluator
from runner.inbox.folder import Inbox
from runner.journal.recorder import Recorder
from runner.leaks.releases import standing_warnings
from runner.leaks.screening import LeakScreen
from runner.leaks.visibility import Visibility
from runner.records import events as ev
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths
from runner.rounds.champion import ReigningChampion
from runner.rounds.context import RoundContext
from runner.rounds.files import RoundFiles
from runner.rounds.limits import RunLimits


class LiveRun:
    """Holds a run's data, journal, champion and agent, and keeps the agent's view of them up to date."""

    def __init__(
        self, paths: RunPaths, evaluator: Evaluator, recorder: Recorder, limits: RunLimits, files: RoundFiles
    ) -> None:
        self.paths = paths
        self.evaluator = evaluator
        self.recorder = recorder
        self.limits = limits
        self.state = recorder.state
        self.inbox = Inbox(paths)
        self.files = files
        self.leak_screen = LeakScreen(evaluator)
        self.champion = ReigningChampion(evaluator, self.state, self.files, limits)
        self._view: AgentView | None = None
        self._driver: AgentDriver | None = None

    def commit(self, event: ev.Event) -> None:
        """Append an event to the journal and apply it to the state."""
        self.recorder.commit(event)
        self._view = None

    def warn(self, warnings: Iterable[ev.Warned]) -> None:
        """Commit each warning once, however often a resume or an amendment comes upon it."""
        for warning in warnings:
            if warning not in self.state.warnings:
                self.commit(warning)

    def visibility(self, contract: Contract | None = None) -> Visibility:
        """Return which columns may be seen under the contract in force, or under one that is about to replace it."""
        contract = contract or self.state.contract
        return Visibility(self.evaluator.dataset, contract, standing_warnings(self.state, contract))

    @property
    def has_changed(self) -> bool:
        """Whether the supervisor has committed an event since the agent's view was last made."""
        return self._view is None

    def view(self) -> AgentView:
        """Return what an agent may see of the run as it stands."""
        return self._view or self.refresh_view()

    def refresh_view(self) -> AgentView:
        """Make the agent's view anew, and write its brief to the run's folder."""
        visibility = self.visibility()
        with self.recorder.lock:
            brief = make_brief(self.evaluator, self.state, visibility, self.champion.recipe, self.files)
        self._view = AgentView(brief, visibility)
        write_whole(self.paths.brief, render_brief(brief))
        return self._view

    def round_context(self) -> RoundContext:
        """Return what the next round draws on."""
        return RoundContext(
            evaluator=self.evaluator,
            contract=self.state.contract,
            rounds=self.state.rounds,
            files=self.files,
            visibility=self.visibility(),
            limits=self.limits,
            state=self.state,
            champion=self.champion,
            leak_screen=self.leak_screen,
        )

    def driver(self) -> AgentDriver:
        """Return the driver of the contract's agent, and start it if none is running."""
        if self._driver is None:
            self._driver = start_driver(self.view(), self.evaluator, self.recorder, self.limits, self.paths)
        return self._driver

    def dismiss_driver(self) -> None:
        """Stop the agent's driver, if one is running."""
        if self._driver is not None:
            self._driver.close()
            self._driver = None
