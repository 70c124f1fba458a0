"""What an outside agent can do without the data: read the brief, send a proposal and wait for its verdict."""

import json
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from runner.agent_host import description
from runner.agent_host.brief_text import round_line
from runner.agent_host.diagnosis_text import diagnosis_lines
from runner.agents.service import ToolAnswer
from runner.commands.status import status_of
from runner.contract.documents import read_text
from runner.contract.units import format_seconds
from runner.data.dictionary import read_dictionary
from runner.data.sources import read_description
from runner.errors import RoundEnded, RunnerError
from runner.features.user_tools import own_tools
from runner.inbox.entry import Entry
from runner.inbox.folder import PROPOSALS, original_name
from runner.inbox.parsing import parse_proposal
from runner.journal.following import RunFollower
from runner.journal.replay import load_state, recorded_contract
from runner.records.events import Round
from runner.records.pulse import read_pulse
from runner.records.state import RunState
from runner.records.storage import write_whole
from runner.records.text import figure
from runner.records.tools import OwnTool
from runner.records.workspace import RunPaths
from runner.supervisor.lock import holder

SECONDS_TO_WAIT = 120.0
"""How long an agent waits for news, unless it says otherwise."""

_SECONDS_BETWEEN_LOOKS = 0.1
_LONGEST_REASON = 2000
_MOST_NEWS = 8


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


def state_with_a_baseline(paths: RunPaths) -> RunState:
    """Return a run's state, or raise if it has no champion yet."""
    state = load_state(paths)
    if not state.rounds:
        raise RunnerError(f'Run "{paths.name}" has no baseline yet. Try again after its round 0.')
    return state


def own_tools_of(paths: RunPaths, state: RunState) -> dict[str, OwnTool]:
    """Return the user's own tools that a run's contract names."""
    file = recorded_contract(paths, state)
    with file.locating():
        return own_tools(file)


def read_brief(paths: RunPaths) -> str:
    """Return the brief as the supervisor last wrote it, and how the run stands."""
    state = state_with_a_baseline(paths)
    if not paths.brief.exists():
        raise RunnerError(f'Run "{paths.name}" has written no brief yet. Try again in a moment, or start it again.')
    return f"{paths.brief.read_text(encoding='utf-8')}{standing(paths, state)}"


def standing(paths: RunPaths, state: RunState) -> str:
    """Say whether a run is live and how much of its time is left, and nothing of the holdout."""
    status = status_of(paths, state)
    if status["state"] == "finished":
        champion = state.rounds[-1].champion
        return f"The champion is round {champion.round}, at {figure(champion.score)} in CV. The run has finished."
    pulse = read_pulse(paths.pulse)
    kept_back = (pulse.final_seconds or 0) + pulse.ensemble_seconds
    seconds_left = max(status["max_time"] - status["elapsed"] - kept_back, 0)
    sentence = f"The run is {status['state']}, with about {format_seconds(seconds_left)} left for rounds."
    if not seconds_left and status["state"] == "running":
        to_the_end = format_seconds(max(status["max_time"] - status["elapsed"], 0))
        sentence = f"No time is left for proposals. The run ends, with its final model, in about {to_the_end}."
    if state.rounds:
        sentence += f" Its latest round is {state.rounds[-1].round}."
    return sentence


def read_about_data(paths: RunPaths, search: str, page: int) -> ToolAnswer:
    """Return a page of the data's description and dictionary, or of their passages that mention a text."""
    file = recorded_contract(paths, load_state(paths))
    data = file.contract.data
    with file.locating():
        texts = read_description(data, file.data_dir), read_dictionary(data, file.data_dir).text
    return description.read(*texts, search, page)


def send_proposal(paths: RunPaths, entry: Entry) -> str:
    """Put a valid proposal in the live run's inbox, and return the new name that its file has there."""
    try:
        proposal = entry.proposal()
    except RoundEnded as ended:
        raise RunnerError(ended.reason) from None
    if not is_live(paths):
        raise RunnerError(f'Run "{paths.name}" is not live, so nothing would judge it. Start it with `runner start`.')
    file_name = f"proposal-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.yaml"
    write_whole(paths.workspace.inbox / file_name, json.dumps(proposal.as_json(), indent=1))
    return file_name


def await_round(paths: RunPaths, file_name: str, given_up: threading.Event | None = None) -> tuple[Round, RunState]:
    """Wait for the round of the proposal that was sent under this name. Raise if it will get none for the present."""
    given_up = given_up or threading.Event()
    follower = RunFollower(paths)
    while True:
        was_live = is_live(paths)  # Asked first, so that a verdict just before the end is still found.
        state = follower.state()
        if round_ := _round_of_file(state, file_name):
            return round_, state
        if not was_live:
            raise RunnerError(f'Run "{paths.name}" ended before this had its round. It is judged if the run goes on.')
        if given_up.wait(_SECONDS_BETWEEN_LOOKS):
            raise RunnerError("The wait was given up. The proposal still gets its round.")


def await_news(paths: RunPaths, after: int | None, seconds: float, given_up: threading.Event | None = None) -> str:
    """Wait at most so long for a verdict on an agent's proposal, or for a promotion, and return those in words.

    Only rounds after the round `after` count, or else those that have not ended yet.
    """
    given_up = given_up or threading.Event()
    deadline = time.monotonic() + seconds
    follower = RunFollower(paths)
    first_round = len(follower.state().rounds) if after is None else after + 1
    while True:
        was_live = is_live(paths)
        state = follower.state()
        news = [one for one in state.rounds[first_round:] if one.is_from_outside or one.verdict == "promoted"]
        if news or not was_live or time.monotonic() >= deadline or given_up.wait(_SECONDS_BETWEEN_LOOKS):
            break
    lines = [verdict_in_words(round_, state) for round_ in news[-_MOST_NEWS:]]
    if len(news) > _MOST_NEWS:
        lines.insert(0, f"These are the latest {_MOST_NEWS} of {len(news)}. `rounds` has the others.")
    if not news:
        lines.append("No proposal from outside has had a verdict meanwhile, and nothing was promoted.")
    return "\n".join([*lines, standing(paths, state)])


def verdict_in_words(round_: Round, state: RunState) -> str:
    """Return a round's verdict, its time and its diagnosis."""
    verdict = round_line(round_, _LONGEST_REASON).removeprefix("- ")
    return "\n".join([f"{verdict} It took {format_seconds(round_.seconds)}.", *diagnosis_lines(round_, state)])


def _round_of_file(state: RunState, file_name: str) -> Round | None:
    """Return the round that an inbox file has had, if any. Raise if the supervisor refused the file with a warning."""
    for round_ in state.rounds:
        if round_.file and original_name(Path(round_.file)) == file_name:
            return round_
    for warning in state.warnings:
        if warning.file and original_name(Path(warning.file)) == file_name:
            raise RunnerError(warning.reason)
    return None


def is_live(paths: RunPaths) -> bool:
    """Return whether a supervisor holds this run."""
    live_run = holder(paths.workspace)
    return live_run is not None and live_run.name == paths.name
