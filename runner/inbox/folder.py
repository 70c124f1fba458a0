"""The folder that people and outside agents drop files in. A file is claimed by renaming it, and never deleted."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from runner.errors import RunnerError
from runner.inbox.controls import command_of
from runner.records.open_files import is_open_for_writing
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths, Workspace

NUDGES = (".md", ".txt")
PROPOSALS = (".yaml", ".yml", ".sql", ".py")
MAX_NUDGE = 10_000
"""The most characters in a nudge."""
MAX_FILES = 200
"""The most files that are looked at in one go, so that a flood of them does not hold up the run."""

_HIDDEN_BEGINNINGS = (".", "~", "#")
_TEMPORARY_ENDINGS = ("~", ".tmp", ".temp", ".swp", ".swx", ".part", ".partial", ".crdownload", ".download", ".bak")
_SECONDS_TO_SETTLE = 1.0
_SECONDS_TO_SETTLE_IF_EMPTY = 10.0
"""An empty file has most likely just been created, and is yet to be saved."""
_MOST_BYTES_IN_A_NAME = 200
_ADDRESSED_NUDGE = re.compile(r"nudge-\d{8}T\d{12}-for-(?P<run>.+)\.md")


@dataclass(frozen=True)
class _DroppedFile:
    path: Path
    stat: os.stat_result

    @property
    def control(self) -> str | None:
        """Which of `stop`, `pause` and `resume` the file is, if any."""
        return command_of(self.path, self.stat.st_size)

    @property
    def has_settled(self) -> bool:
        needed = _SECONDS_TO_SETTLE if self.stat.st_size else _SECONDS_TO_SETTLE_IF_EMPTY
        return abs(time.time() - self.stat.st_mtime) >= needed


class Inbox:
    """A workspace's inbox, from which one run claims files into its own folder."""

    def __init__(self, paths: RunPaths) -> None:
        self._folder = paths.workspace.inbox
        self._run_name = paths.name
        self._taken_folder = paths.taken_from_inbox
        self._awaiting_event: list[Path] | None = None
        self._last_number = 0

    def waiting(self, nudges: bool | None = None) -> list[Path]:
        """Return the files that have stopped changing, in name order: all of them, the nudges, or the others."""
        files = self._list(lambda name: nudges is None or name.lower().endswith(NUDGES) == nudges)
        return [file.path for file in files if not file.control and file.has_settled]

    def unread_nudges(self) -> list[Path]:
        """Return the nudges that this run would take, with those that were dropped only a moment ago."""
        return [file.path for file in self._list(lambda name: name.lower().endswith(NUDGES)) if not file.control]

    def await_arrivals(self) -> None:
        """Give files that were just dropped a moment to settle, so that they go ahead of the agent and in order."""
        if any(not file.control and file.stat.st_size and not file.has_settled for file in self._list()):
            time.sleep(_SECONDS_TO_SETTLE)

    def claim(self, path: Path) -> Path | None:
        """Move a file to the run's folder and return its new path, or None if it is still being written or has gone."""
        if is_open_for_writing(path):
            return None
        self._taken_folder.mkdir(parents=True, exist_ok=True)
        awaiting_event = self._claimed_files()
        name = path.name.encode(errors="replace")[-_MOST_BYTES_IN_A_NAME:].decode(errors="ignore")
        try:
            claimed = path.rename(self._taken_folder / f"{self._last_number + 1:04d}-{name}")
        except FileNotFoundError:
            return None
        awaiting_event.append(claimed)
        self._last_number += 1
        return claimed

    def unjournaled(self, journaled: Collection[str]) -> list[Path]:
        """Return the files that were claimed, and whose event a crash or a pause kept from being written."""
        self._awaiting_event = [
            path for path in self._claimed_files() if path.name not in journaled and os.path.lexists(path)
        ]
        return list(self._awaiting_event)

    def give_back(self, claimed: Path) -> None:
        """Put a claimed file back in the inbox, unless another has taken its name there."""
        original = self._folder / original_name(claimed)
        if not original.exists():
            claimed.rename(original)

    def _claimed_files(self) -> list[Path]:
        """Return the claimed files that may still lack an event. Their folder grows all night, and is listed once."""
        if self._awaiting_event is None:
            numbers = {}
            for path in self._taken_folder.glob("*-*"):
                prefix = path.name.partition("-")[0]
                if prefix.isdecimal():
                    numbers[path] = int(prefix)
            self._awaiting_event = sorted(numbers, key=numbers.__getitem__)
            self._last_number = max(numbers.values(), default=0)
        return self._awaiting_event

    def _list(self, is_wanted: Callable[[str], bool] = lambda name: True) -> list[_DroppedFile]:
        """Return the first `MAX_FILES` wanted files by name. Any more are seen once those are taken."""
        if not self._folder.is_dir():
            return []
        files = []
        for name in sorted(filter(is_wanted, os.listdir(self._folder))):
            path = self._folder / name
            if addressee_of(path) not in (None, self._run_name):
                continue
            if name.startswith(_HIDDEN_BEGINNINGS) or name.lower().endswith(_TEMPORARY_ENDINGS) or path.is_dir():
                continue
            with contextlib.suppress(FileNotFoundError):
                files.append(_DroppedFile(path, path.lstat()))
            if len(files) == MAX_FILES:
                break
        return files


def original_name(claimed: Path) -> str:
    """Return the name that a claimed file had in the inbox, without the number that claiming put before it."""
    return claimed.name.partition("-")[2]


def addressee_of(path: Path) -> str | None:
    """Return the run that a file in the inbox waits for, or None if it is for whichever run comes next."""
    match = _ADDRESSED_NUDGE.fullmatch(path.name)
    return match["run"] if match else None


def drop_nudge(workspace: Workspace, text: str, run_name: str | None = None) -> None:
    """Put a nudge in a workspace's inbox, for the run of this name or else for whichever is live or starts next."""
    if not text.strip() or len(text) > MAX_NUDGE:
        raise RunnerError(f'A nudge is 1 to {MAX_NUDGE:,} characters, such as "look at recent payments".')
    address = f"-for-{run_name}" if run_name else ""
    name = f"nudge-{datetime.now(UTC):%Y%m%dT%H%M%S%f}{address}.md"
    write_whole(workspace.inbox / name, text.strip().encode(errors="replace") + b"\n")
