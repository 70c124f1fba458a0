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
from runner.evaluation.evaluator import Evaluator, load, protected_paths
from runner.evaluation.same_data import check_same_data
from runner.features.library import own_tools
from runner.inbox.entry import Entry
from runner.inbox.folder import PROPOSALS, original_name
from runner.inbox.parsing import parse_proposal
from runner.journal.replay import load_state, recorded_contract
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.events import Round, Warned
from runner.records.tools import OwnTool
from runner.records.workspace import RunPaths, write_whole
from runner.rounds.files import RoundFiles
from runner.supervisor.lock import holder
from runner.workers.crew import Workers


def read_entry(path: Path) -> Entry:
    if path.suffix.lower() not in PROPOSALS:
        raise RunnerError(f"{path}: a proposal is a .sql, .py or .yaml file.")
    if not (text := read_text(path, str(path))).strip():
        raise RunnerError(f"{path}: the file is empty.")
    return parse_proposal(text, path.name.encode(errors="replace").decode())


@contextmanager
def open_discovery_tools(paths: RunPaths) -> Iterator[tuple[DiscoveryTools, AgentView]]:
    state = load_state(paths)
    if not state.rounds:
        raise RunnerError(f'Run "{paths.name}" has no baseline yet. Try again after its round 0.')
    file, contract = recorded_contract(paths, state), state.contract
    with ExitStack() as stack:
        workers = stack.enter_context(closing(Workers(contract, protected_paths(file, paths.workspace), 1)))
        evaluator = Evaluator(*load(file, paths.workspace, stack), contract.evaluation, workers)
        with file.locating():
            check_same_data(evaluator, state.started)
        evaluator.own_tools = tools_of(paths)
        visibility = Visibility(evaluator.dataset, contract, standing_warnings(state, contract))
        recipe = visibility.permitted(RoundFiles(paths).recipe(state.champion))
        view = AgentView(make_brief(evaluator, state, visibility, recipe, RoundFiles(paths)), visibility)
        yield stack.enter_context(closing(DiscoveryTools(evaluator, contract, workers, paths))), view


def tools_of(paths: RunPaths) -> dict[str, OwnTool]:
    file = recorded_contract(paths, load_state(paths))
    with file.locating():
        return own_tools(file)


def send(paths: RunPaths, entry: Entry) -> str:
    """Puts it in the inbox under a name of its own, which is returned."""
    try:
        entry.proposal()
    except RoundEnded as ended:
        raise RunnerError(ended.reason) from None
    if not _is_live(paths):
        raise RunnerError(f'Run "{paths.name}" is not live, so nothing would judge it. Start it with `runner start`.')
    name = f"proposal-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.yaml"
    write_whole(paths.workspace.inbox / name, json.dumps(entry.proposal().as_json(), indent=1))
    return name


def await_round(paths: RunPaths, name: str) -> Round:
    seen = -1
    while True:
        is_live = _is_live(paths)  # Asked first, so that a verdict just before the end is still found.
        if seen != (seen := paths.journal.stat().st_size):
            state = load_state(paths)
            events: list[Round | Warned] = [*state.rounds, *state.warnings]
            for event in events:
                if event.file and original_name(Path(event.file)) == name:
                    if not isinstance(event, Round):
                        raise RunnerError(event.reason)
                    return event
        if not is_live:
            raise RunnerError(f'Run "{paths.name}" ended before this had its round. It is judged if the run goes on.')
        time.sleep(0.1)


def _is_live(paths: RunPaths) -> bool:
    return (live := holder(paths.workspace)) is not None and live.name == paths.name
