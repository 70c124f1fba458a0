"""What an outside agent's commands do. They need no lock, so they work beside a live run."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from runner.agent_host.briefing import make_brief
from runner.agent_host.discovery_tools import AgentView, DiscoveryTools
from runner.contract.documents import read_text
from runner.errors import RoundEnded, RunnerError
from runner.evaluation.evaluator import Evaluator, load_data_and_splits, protected_paths
from runner.evaluation.same_data import check_same_data
from runner.features.user_tools import own_tools
from runner.inbox.entry import Entry
from runner.inbox.folder import PROPOSALS, original_name
from runner.inbox.parsing import parse_proposal
from runner.journal.replay import load_state, recorded_contract
from runner.leaks.permitted import permitted_recipe
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.events import Round
from runner.records.state import RunState
from runner.records.storage import write_whole
from runner.records.tools import OwnTool
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles
from runner.supervisor.lock import holder
from runner.workers.run_workers import RunWorkers

_SECONDS_BETWEEN_LOOKS = 0.1


def read_entry(path: Path) -> Entry:
    """Read a proposal's file as the inbox would."""
    if path.suffix.lower() not in PROPOSALS:
        raise RunnerError(f"{path}: a proposal is a .sql, .py or .yaml file.")
    text = read_text(path, str(path))
    if not text.strip():
        raise RunnerError(f"{path}: the file is empty.")
    # A file's name may hold bytes that are not UTF-8, which no journal could store.
    file_name = path.name.encode(errors="replace").decode()
    return parse_proposal(text, file_name)


@contextmanager
def open_discovery_tools(paths: RunPaths) -> Iterator[tuple[DiscoveryTools, AgentView]]:
    """Load a run's data, and yield the tools that work on its discovery rows with what an agent may see at present."""
    state = load_state(paths)
    if not state.rounds:
        raise RunnerError(f'Run "{paths.name}" has no baseline yet. Try again after its round 0.')
    file = recorded_contract(paths, state)
    contract = state.contract
    with ExitStack() as stack:
        workers = stack.enter_context(closing(RunWorkers(contract, protected_paths(file, paths.workspace), 1)))
        evaluator = Evaluator(*load_data_and_splits(file, paths.workspace, stack), contract.evaluation, workers)
        with file.locating():
            check_same_data(evaluator, state.started)
        evaluator.own_tools = own_tools_of(paths)
        view = _agent_view(paths, state, evaluator)
        tools = stack.enter_context(closing(DiscoveryTools(evaluator, contract, workers, paths)))
        yield tools, view


def _agent_view(paths: RunPaths, state: RunState, evaluator: Evaluator) -> AgentView:
    round_files = RoundFiles(paths)
    visibility = Visibility(evaluator.dataset, state.contract, standing_warnings(state, state.contract))
    recipe = permitted_recipe(round_files.recipe(state.champion), visibility)
    return AgentView(make_brief(evaluator, state, visibility, recipe, round_files), visibility)


def own_tools_of(paths: RunPaths) -> dict[str, OwnTool]:
    """Return the user's own tools that a run's contract names."""
    file = recorded_contract(paths, load_state(paths))
    with file.locating():
        return own_tools(file)


def send_proposal(paths: RunPaths, entry: Entry) -> str:
    """Put a valid proposal in the live run's inbox, and return the new name that its file has there."""
    try:
        proposal = entry.proposal()
    except RoundEnded as ended:
        raise RunnerError(ended.reason) from None
    if not _is_live(paths):
        raise RunnerError(f'Run "{paths.name}" is not live, so nothing would judge it. Start it with `runner start`.')
    file_name = f"proposal-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.yaml"
    write_whole(paths.workspace.inbox / file_name, json.dumps(proposal.as_json(), indent=1))
    return file_name


def await_round(paths: RunPaths, file_name: str) -> Round:
    """Wait for the round of the proposal that was sent under this name. Raise if it will get none for the present."""
    size_when_read = None
    while True:
        is_live = _is_live(paths)  # Asked first, so that a verdict just before the end is still found.
        journal_size = paths.journal.stat().st_size
        if journal_size != size_when_read:
            size_when_read = journal_size
            if round_ := _round_of_file(load_state(paths), file_name):
                return round_
        if not is_live:
            raise RunnerError(f'Run "{paths.name}" ended before this had its round. It is judged if the run goes on.')
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _round_of_file(state: RunState, file_name: str) -> Round | None:
    """Return the round that an inbox file has had, if any. Raise if the supervisor refused the file with a warning."""
    for round_ in state.rounds:
        if round_.file and original_name(Path(round_.file)) == file_name:
            return round_
    for warning in state.warnings:
        if warning.file and original_name(Path(warning.file)) == file_name:
            raise RunnerError(warning.reason)
    return None


def _is_live(paths: RunPaths) -> bool:
    live_run = holder(paths.workspace)
    return live_run is not None and live_run.name == paths.name
