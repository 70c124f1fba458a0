"""Where large tables are kept once they have been converted. Anything here may be deleted between runs."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.records.storage import digest

_NAME_CHARACTERS = 20


def _say_nothing(activity: str) -> None:
    """Take a report of progress, where no one is watching."""


@dataclass(frozen=True)
class TableStore:
    """A folder of converted tables, how many threads may convert one, and who is told how far that has come."""

    folder: Path
    threads: int = 1
    report: Callable[[str], None] = _say_nothing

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


@contextlib.contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
