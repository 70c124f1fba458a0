"""One supervisor holds a workspace at a time."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from runner.errors import RunnerError
from runner.records.storage import is_full, write_json
from runner.records.workspace import Workspace

_SECONDS_TO_WAIT = 0.5
_SAME_START_SECONDS = 2
"""A process that started further than this from the noted time has only been given the same id."""


@dataclass(frozen=True)
class Holder:
    """The run that holds a workspace, and the process of its supervisor."""

    name: str
    pid: int


def holder(workspace: Workspace) -> Holder | None:
    """Return who holds a workspace. This does not touch the lock, so asking never keeps a supervisor from starting."""
    try:
        note = json.loads(_note_path(workspace).read_bytes())
        process = psutil.Process(note["pid"])
        is_alive = process.status() != psutil.STATUS_ZOMBIE
        is_same_process = abs(_start_time(process) - note["since"]) < _SAME_START_SECONDS
    except (OSError, ValueError, KeyError, TypeError, psutil.Error):
        return None
    return Holder(note["name"], note["pid"]) if is_alive and is_same_process else None


@contextmanager
def holding(workspace: Workspace, name: str) -> Iterator[None]:
    """Hold a workspace for the run of this name, or raise an error that says who holds it."""
    # The system drops the lock when its process dies, so a stale one cannot exist.
    lock = FileLock(workspace.experiments / ".lock")
    try:
        workspace.inbox.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=_SECONDS_TO_WAIT)
    except Timeout:
        other = holder(workspace)
        who = f'run "{other.name}" (process {other.pid})' if other else "another run"
        raise RunnerError(
            f"{workspace.root}: {who} holds this workspace. Stop it, or use another --workspace."
        ) from None
    except OSError as error:
        if is_full(error):
            raise
        raise RunnerError(f"{workspace.root}: it cannot be a workspace ({error.strerror}). Pass --workspace.") from None
    try:
        write_json(_note_path(workspace), {"name": name, "pid": os.getpid(), "since": _start_time(psutil.Process())})
        yield
    finally:
        _note_path(workspace).unlink(missing_ok=True)
        lock.release()


def _note_path(workspace: Workspace) -> Path:
    return workspace.experiments / ".holder.json"


def _start_time(process: psutil.Process) -> float:
    """Return when a process started in seconds since the boot, which a change of the clock does not alter."""
    return process.create_time() - psutil.boot_time()
