"""An outside agent's tools. They load the run's data for themselves and take no lock, so a run may be live or not."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from runner.agent_host.briefing import make_brief
from runner.agent_host.laboratory.discovery_tools import DiscoveryTools
from runner.agent_host.laboratory.experiments import ExperimentReport, VariantResult
from runner.agent_host.toolbox import Toolbox
from runner.agent_host.view import AgentView
from runner.agents.service import ToolAnswer
from runner.commands.outside_agents import is_live, own_tools_of, read_entry, state_with_a_baseline
from runner.errors import RunnerError, listed
from runner.evaluation.evaluator import Evaluator, load_data_and_splits, protected_paths
from runner.evaluation.same_data import check_same_data
from runner.inbox.entry import Entry
from runner.journal.following import RunFollower
from runner.journal.replay import recorded_contract
from runner.leaks.permitted import permitted_recipe
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records import experiment_log
from runner.records.events import INBOX_AUTHOR
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles
from runner.workers.run_workers import RunWorkers


class OutsideToolbox(Toolbox):
    """Follows a run through its journal. One thread may use it at a time."""

    def __init__(self, paths: RunPaths, evaluator: Evaluator, tools: DiscoveryTools) -> None:
        super().__init__(tools, INBOX_AUTHOR)
        self._paths = paths
        self._evaluator = evaluator
        self._follower = RunFollower(paths)
        self._views_by_journal_size: dict[int, AgentView] = {}

    def current_view(self) -> AgentView:
        size = self._paths.journal.stat().st_size
        if size not in self._views_by_journal_size:
            self._views_by_journal_size = {size: self._new_view()}
        return self._views_by_journal_size[size]

    def _new_view(self) -> AgentView:
        state = self._follower.state()
        files = RoundFiles(self._paths)
        self._evaluator.workers.sandbox.contract = state.contract
        self._evaluator.own_tools = own_tools_of(self._paths, state)
        visibility = Visibility(self._evaluator.dataset, state.contract, standing_warnings(state, state.contract))
        recipe = permitted_recipe(files.recipe(state.champion), visibility)
        return AgentView(make_brief(self._evaluator, state, visibility, recipe, files), visibility)

    def _note_experiment(self, variants: int, seconds: float) -> None:
        # A live run's clock has been running meanwhile.
        is_charged = not is_live(self._paths)
        experiment_log.note_experiment(self._paths.experiment_log, variants, seconds, is_charged)


@contextmanager
def open_toolbox(paths: RunPaths) -> Iterator[OutsideToolbox]:
    """Load a run's data, and yield the tools that work on its discovery rows."""
    state = state_with_a_baseline(paths)
    file = recorded_contract(paths, state)
    contract = state.contract
    with ExitStack() as stack:
        workers = stack.enter_context(closing(RunWorkers(contract, protected_paths(file, paths.workspace), 1)))
        evaluator = Evaluator(*load_data_and_splits(file, paths.workspace, stack), contract.evaluation, workers)
        with file.locating():
            check_same_data(evaluator, state.started)
        tools = stack.enter_context(closing(DiscoveryTools(evaluator, contract, workers, paths)))
        yield OutsideToolbox(paths, evaluator, tools)


def experiment_with_files(paths: RunPaths, files: Sequence[Path]) -> tuple[ExperimentReport, ToolAnswer]:
    """Run an experiment with these files' proposals, and return it in words too. A bad file is a variant's error."""
    if missing := [str(file) for file in files if not file.is_file()]:
        raise RunnerError(f"{listed(missing)}: there is no such file. Check the path.")
    entries: list[Entry | VariantResult] = []
    for file in files:
        try:
            entries.append(read_entry(file))
        except RunnerError as error:
            entries.append(VariantResult(file.stem, error=str(error)))
    with open_toolbox(paths) as toolbox:
        report = toolbox.run_experiment(entries)
        return report, toolbox.in_words(report)
