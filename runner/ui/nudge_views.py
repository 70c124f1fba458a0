"""What the page is told of nudges: those that a run has read, with their rounds, and those that wait for it."""

import contextlib
from collections import defaultdict
from typing import Any

from runner.errors import RunnerError
from runner.inbox.folder import Inbox, addressee_of
from runner.inbox.parsing import read_nudge
from runner.journal.run_account import RunPhase
from runner.records.state import RunState
from runner.records.workspace import RunPaths


def journaled_nudges(state: RunState) -> list[dict[str, Any]]:
    """Return every nudge with its reply, the rounds that answer it, and the candidates screened for it in vain."""
    rounds = defaultdict(list)
    for round_ in state.rounds:
        for number in round_.answers:
            rounds[number].append(round_.round)
    in_vain = [screen for screen in state.screens if screen.answers and not screen.proposal]
    return [
        {
            "number": nudge.nudge,
            "text": nudge.text,
            "reply": nudge.reply,
            "rounds": rounds[nudge.nudge],
            "screened": sum(screen.candidates for screen in in_vain if nudge.nudge in screen.answers),
        }
        for nudge in state.nudges
    ]


def waiting_nudges(paths: RunPaths, phase: RunPhase) -> list[dict[str, str]]:
    """Return the nudges in the inbox that this run may take, each with when that will be."""
    waiting = []
    for path in Inbox(paths).unread_nudges():
        when = when_it_is_read(paths.name, phase)
        if addressee_of(path) is None and phase not in ("running", "paused"):
            when = "It is for whichever run is live or starts next."
        # A run may take the file meanwhile, and journals a warning if it is no nudge.
        with contextlib.suppress(RunnerError, OSError):
            waiting.append({"text": read_nudge(path), "when": when})
    return waiting


def when_it_is_read(run_name: str, phase: RunPhase) -> str:
    """Say when a run will read a nudge that is addressed to it."""
    if phase == "finished":
        return f'Run "{run_name}" reads it if it is extended, and no other run will.'
    if phase == "suspended":
        return f'Run "{run_name}" reads it when it is resumed, and no other run will.'
    return f'Run "{run_name}" reads it before its next round.'
