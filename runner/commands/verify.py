"""`runner verify`: the chain, every verdict and the champion, worked out again with no agent and no cache."""

from collections.abc import Callable

from runner.commands.verify_champion import rebuild_champion
from runner.commands.verify_verdicts import VerdictReplay
from runner.errors import RunnerError, counted
from runner.evaluation.evaluator import open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.journal.replay import recorded_contract
from runner.journal.store import read_chain
from runner.records.state import RunState
from runner.records.workspace import RunPaths


def verify(paths: RunPaths, say: Callable[[str], None]) -> None:
    """Say each thing that holds as it is found, and raise at the first thing that does not."""
    events = read_chain(paths).events
    if not events:
        raise RunnerError(f"{paths.journal}, line 1: the journal is empty. Restore it from a copy.")
    state = RunState.replay(events)
    say(f"The hash chain holds over {counted(len(events), 'line')}.")

    for stop in state.stops:
        paths.check_model(stop.model, stop.files)

    file = recorded_contract(paths, state)
    with open_evaluator(file, paths.workspace) as evaluator:
        with file.locating():
            check_same_data(evaluator, state.started)
        say("The data and the folds are those that the run started with.")

        replay = VerdictReplay(paths, evaluator, state)
        for line, event in enumerate(events[1:], start=2):
            replay.apply(event, line)
        say(replay.summary())

        if state.rounds:
            say(rebuild_champion(paths, evaluator, state, replay.champion))
