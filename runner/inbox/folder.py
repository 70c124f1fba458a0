"""The folder that people and outside agents drop files in. A file is claimed by renaming it, and never deleted."""

import contextlib
import os
import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path

import psutil

from runner.errors import RunnerError
from runner.records.workspace import RunPaths, Workspace, write_whole

NUDGES = (".md", ".txt")
PROPOSALS = (".yaml", ".yml", ".sql", ".py")
MAX_NUDGE, MAX_FILES = 10_000, 200

_CONTROLS = ("stop", "pause", "resume")
_TEMPORARY = ("~", ".tmp", ".temp", ".swp", ".swx", ".part", ".partial", ".crdownload", ".download", ".bak")
_SETTLE_SECONDS, _EMPTY_SECONDS = 1.0, 10.0


class Inbox:
    def __init__(self, paths: RunPaths) -> None:
        self._folder, self._taken = paths.workspace.inbox, paths.taken
        self._open: list[Path] | None = None
        self._count = 0

    def controls(self) -> dict[str, Path]:
        files = self._files(lambda name: name.lower().startswith(_CONTROLS))
        return {name: path for path, stat in files if (name := _control(path, stat))}

    def waiting(self, nudges: bool | None = None) -> list[Path]:
        """The files that have stopped changing, in name order: all, the nudges, or the others."""
        files = self._files(lambda name: nudges in (None, name.lower().endswith(NUDGES)))
        return [path for path, stat in files if not _control(path, stat) and _has_settled(stat)]

    def await_arrivals(self) -> None:
        """Gives files that were just dropped a moment to settle, so that they go ahead of the agent and in order."""
        if any(not _control(path, stat) and stat.st_size and not _has_settled(stat) for path, stat in self._files()):
            time.sleep(_SETTLE_SECONDS)

    def claim(self, path: Path) -> Path | None:
        """None if the file is still being written, or has gone."""
        if _is_open_for_writing(path):
            return None
        self._taken.mkdir(parents=True, exist_ok=True)
        claimed = self._claimed()
        name = path.name.encode(errors="replace").decode()
        with contextlib.suppress(FileNotFoundError):
            short = name.encode()[-200:].decode(errors="ignore")
            claimed.append(path.rename(self._taken / f"{self._count + 1:04d}-{short}"))
            self._count += 1
            return claimed[-1]
        return None

    def unjournaled(self, journaled: Collection[str]) -> list[Path]:
        """Files that were claimed, and whose event a crash or a pause kept from being written."""
        self._open = [path for path in self._claimed() if path.name not in journaled and os.path.lexists(path)]
        return list(self._open)

    def give_back(self, claimed: Path) -> None:
        if not (self._folder / original_name(claimed)).exists():
            claimed.rename(self._folder / original_name(claimed))

    def _claimed(self) -> list[Path]:
        """Those that may still lack an event. The folder is listed once, since it grows all night."""
        if self._open is None:
            numbers = {p: int(n) for p in self._taken.glob("*-*") if (n := p.name.partition("-")[0]).isdecimal()}
            self._open, self._count = sorted(numbers, key=numbers.__getitem__), max(numbers.values(), default=0)
        return self._open

    def _files(self, is_wanted: Callable[[str], bool] = bool) -> list[tuple[Path, os.stat_result]]:
        """The first of them by name. Any more are seen once those are taken."""
        files = []
        for name in sorted(filter(is_wanted, os.listdir(self._folder))) if self._folder.is_dir() else ():
            path = self._folder / name
            with contextlib.suppress(FileNotFoundError):
                if not (name.startswith((".", "~", "#")) or name.lower().endswith(_TEMPORARY) or path.is_dir()):
                    files.append((path, path.lstat()))
            if len(files) == MAX_FILES:
                break
        return files


def original_name(claimed: Path) -> str:
    return claimed.name.partition("-")[2]


def drop_nudge(workspace: Workspace, text: str) -> None:
    if not text.strip() or len(text) > MAX_NUDGE:
        raise RunnerError(f'A nudge is 1 to {MAX_NUDGE:,} characters, such as "look at recent payments".')
    name = f"nudge-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.md"
    write_whole(workspace.inbox / name, text.strip().encode(errors="replace") + b"\n")


def _control(path: Path, stat: os.stat_result) -> str | None:
    # Notepad adds .txt to whatever it saves.
    name = path.name.lower().removesuffix(".txt") if stat.st_size == 0 else path.name.lower()
    return name if name in _CONTROLS else None


def _has_settled(stat: os.stat_result) -> bool:
    return abs(time.time() - stat.st_mtime) >= (_SETTLE_SECONDS if stat.st_size else _EMPTY_SECONDS)


def _is_open_for_writing(path: Path) -> bool:
    real = os.path.realpath(path)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if any(file.path == real and getattr(file, "mode", "r") != "r" for file in process.open_files()):
                return True
    return False
