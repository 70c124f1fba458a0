"""Where large tables are kept once they have been converted. Anything here may be deleted between runs."""

import atexit
import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.records.storage import digest

MOST_THREADS = 4
"""Each holds a batch as it is typed, so more would cost memory."""
_NAME_CHARACTERS = 20


def say_nothing(activity: str) -> None:
    """Take a report of progress, where no one is watching."""


@dataclass(frozen=True)
class TableStore:
    """A folder of converted tables, how many threads may convert one, and who is told how far that has come."""

    folder: Path
    threads: int = 1
    report: Callable[[str], None] = say_nothing

    def entry(self, source: str, version: object, make: Callable[[Path], None]) -> Path:
        """Return the folder that holds this version of something, and have `make` fill it if there is none.

        A new version takes the place of the others of its `source`, but for those that a process is using.
        """
        versions = self.folder / digest(source)[:_NAME_CHARACTERS]
        entry = versions / digest(version)[:_NAME_CHARACTERS]
        if entry.exists():
            return entry
        versions.mkdir(parents=True, exist_ok=True)
        for other in versions.iterdir():
            with contextlib.suppress(OSError), _locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(other)
        # It is renamed into place, so that a half-written folder is never taken for the table.
        with tempfile.TemporaryDirectory(prefix=".", dir=versions) as partial, _locked(Path(partial), fcntl.LOCK_SH):
            make(Path(partial))
            if not entry.exists():
                Path(partial).rename(entry)
        return entry


@functools.cache
def passing_store() -> TableStore:
    """Return a store that only this user may read, and that goes when this process ends."""
    folder = tempfile.TemporaryDirectory(prefix="runner-tables-")
    atexit.register(folder.cleanup)
    return TableStore(Path(folder.name))


@contextlib.contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
