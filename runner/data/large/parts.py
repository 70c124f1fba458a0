"""A related table that stays on disk, as Parquet files in which all the rows of a key lie together."""

import fcntl
import glob
import os
import weakref
from pathlib import Path

import numpy as np
import polars as pl

from runner.data.frames import KEY, POSITION
from runner.data.key_index import key_hashes
from runner.errors import RunnerError

EXTRACT = "extract.parquet"
PART = "_runner_part"
"""The column of the extract that says which part each row is from."""


def part_path(folder: Path, number: int) -> Path:
    """Return the file of one part."""
    return folder / f"part-{number:05d}.parquet"


class TableParts:
    """The parts of one table. While this exists, no other process clears their folder away as out of date."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        weakref.finalize(self, os.close, descriptor)
        extract = pl.read_parquet(folder / EXTRACT, glob=False, hive_partitioning=False)
        self.extract = extract.drop(PART)
        """A sample of the rows, and then a row for each further key, be that its own or one to a child table."""
        directory = extract.select(pl.col(KEY).hash(), PART).unique().sort(KEY)
        self._hashes = directory[KEY].to_numpy()
        self._part_of_hash = directory[PART].to_numpy()
        self._paths = sorted(folder.glob("part-*.parquet"))

    def files(self, keys: pl.Series | None = None) -> list[str]:
        """Return the files that hold any of these keys, or else all, as patterns. There is always at least one."""
        paths = self._paths
        if keys is not None:
            wanted = np.unique(key_hashes(keys))
            places = np.searchsorted(self._hashes, wanted)
            is_inside = places < len(self._hashes)
            held = places[is_inside][self._hashes[places[is_inside]] == wanted[is_inside]]
            paths = [paths[number] for number in np.unique(self._part_of_hash[held])] or paths[:1]
        if not all(path.exists() for path in paths):
            raise RunnerError(f"{self.folder}: this copy of a large table was deleted. Start again, to make it anew.")
        return [glob.escape(str(path)) for path in paths]

    def rows_of(self, keys: pl.Series, columns: list[str]) -> pl.DataFrame:
        """Return these columns of every row that has one of the keys."""
        wanted = pl.col(KEY).is_in(keys.drop_nulls().unique().implode())
        return self._scan(keys).filter(wanted).select(columns).collect(engine="streaming")

    def count_rows(self) -> int:
        """Return the number of rows in the whole table."""
        return int(self._scan(None).select(pl.len()).collect().item())

    def undated(self, clock: str) -> pl.DataFrame:
        """Return the position in the file, and the blank time, of each row that has no time, in the file's order."""
        return self._scan(None).filter(pl.col(clock).is_null()).select(clock, POSITION).sort(POSITION).collect()

    def _scan(self, keys: pl.Series | None) -> pl.LazyFrame:
        return pl.scan_parquet(self.files(keys), hive_partitioning=False)
