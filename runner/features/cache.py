"""Computed features in DuckDB, keyed by definition and data. Only the supervisor opens it.

Nothing depends on it. One that is damaged is emptied, and one that cannot be written is done without.
"""

import contextlib
import json
from collections.abc import Collection, Iterator
from pathlib import Path

import duckdb
import polars as pl

from runner.data.progress_bar import hide_progress_bar
from runner.errors import RoundEnded, RunnerError
from runner.records.recipe import FeatureSet

_CREATE_INDEX = """
CREATE TABLE IF NOT EXISTS feature_sets (key VARCHAR, name VARCHAR, sql VARCHAR, refusal VARCHAR, bytes BIGINT)
"""
_MOST_ENTRIES = 200
_MEMORY_LIMIT = "1GB"
_BYTES_KEPT_IN_MEMORY = 100_000_000
# Each entry is charged for one of DuckDB's blocks, beside its values.
_BLOCK_BYTES = 2**18
# The entries may fill this share of the limit on the files.
_SHARE_FOR_ENTRIES = 1 / 2
# A checkpoint is made once entries of this share of the limit have been dropped.
_SHARE_DROPPED_BEFORE_CHECKPOINT = 1 / 8


class FeatureCache:
    """The outputs of feature sets, and the refusals of those that failed the subset test, kept on disk.

    The table `feature_sets` lists the entries. An entry's values are in the table `f_KEY`, in the order of the rows.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._files = (path, path.with_name(f"{path.name}.wal"))
        self._bytes_by_key: dict[str, int] = {}
        """The size of each entry, the least recently used first."""
        self._bytes_dropped = 0
        """The size of the entries that were dropped since the last checkpoint."""
        try:
            self._open(path)
        except (duckdb.Error, UnicodeError) as error:
            if _tells_of_a_lock(error):
                raise RunnerError(f"{path}: another program has the feature cache open. Close it there.") from None
            self._start_afresh()

    def get(self, key: str) -> pl.DataFrame | None:
        """Return the outputs that a key holds, or None if it holds none. If it holds a refusal, raise that."""
        if key not in self._bytes_by_key:
            return None
        self._mark_as_used(key)
        with self._emptying_on_error():
            ((refusal,),) = self._database.execute("SELECT refusal FROM feature_sets WHERE key = ?", [key]).fetchall()
            if refusal:
                raise RoundEnded(*json.loads(refusal))
            return pl.DataFrame(self._database.sql(f"FROM f_{key}").pl())
        return None

    def put(self, key: str, feature_set: FeatureSet, result: pl.DataFrame | RoundEnded) -> None:
        """Store a set's outputs or its refusal, in place of whatever the key held."""
        if isinstance(result, RoundEnded):
            refusal = json.dumps([result.verdict, result.rule, result.reason])
            size = _BLOCK_BYTES
        else:
            refusal = None
            size = _BLOCK_BYTES + int(result.estimated_size())
        with self._emptying_on_error():
            self._database.begin()
            if key in self._bytes_by_key:
                self._drop(key)
            if isinstance(result, pl.DataFrame):
                self._database.from_arrow(result.to_arrow()).create(f"f_{key}")
            entry = [key, feature_set.name, feature_set.code, refusal, size]
            self._database.execute("INSERT INTO feature_sets VALUES (?, ?, ?, ?, ?)", entry)
            self._database.commit()
            self._bytes_by_key[key] = size
            if size > _BYTES_KEPT_IN_MEMORY:
                # DuckDB would keep what it has written in memory, beside the caller's own copy.
                self._database.execute(f"CHECKPOINT; SET memory_limit = '{_BYTES_KEPT_IN_MEMORY}B'")
                self._database.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'")

    def trim(self, limit: int, in_use: Collection[str]) -> None:
        """Keep the cache's files within so many bytes. The keys `in_use` are the last to go."""
        for key in in_use:
            if key in self._bytes_by_key:
                self._mark_as_used(key)
        with self._emptying_on_error():
            self._database.begin()
            for key in self._keys_to_drop(limit, in_use):
                self._drop(key)
            self._database.commit()
            # DuckDB reuses a dropped table's room, but only after a checkpoint.
            if self._bytes_dropped > limit * _SHARE_DROPPED_BEFORE_CHECKPOINT or self._bytes_on_disk() > limit:
                self._database.execute("CHECKPOINT")
                self._bytes_dropped = 0
        if self._bytes_on_disk() > limit:
            self._start_afresh()

    def close(self) -> None:
        """Release the file, so that another process may open it."""
        with contextlib.suppress(duckdb.Error):
            self._database.close()

    def _mark_as_used(self, key: str) -> None:
        self._bytes_by_key[key] = self._bytes_by_key.pop(key)

    def _keys_to_drop(self, limit: int, in_use: Collection[str]) -> list[str]:
        """Return the least recently used keys, until the rest are small and few enough."""
        bytes_left = sum(self._bytes_by_key.values())
        entries_left = len(self._bytes_by_key)
        keys = []
        for key, size in self._bytes_by_key.items():
            if bytes_left > limit * _SHARE_FOR_ENTRIES or (entries_left > _MOST_ENTRIES and key not in in_use):
                keys.append(key)
                bytes_left -= size
                entries_left -= 1
        return keys

    def _bytes_on_disk(self) -> int:
        return sum(path.stat().st_size for path in self._files if path.exists())

    def _drop(self, key: str) -> None:
        self._database.execute(f"DROP TABLE IF EXISTS f_{key}; DELETE FROM feature_sets WHERE key = ?", [key])
        self._bytes_dropped += self._bytes_by_key.pop(key)

    @contextlib.contextmanager
    def _emptying_on_error(self) -> Iterator[None]:
        """Swallow any error of DuckDB's in the block, and go on with an empty cache."""
        try:
            yield
        except duckdb.Error:
            self._start_afresh()

    def _open(self, location: Path | str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._database = duckdb.connect(location, config={"memory_limit": _MEMORY_LIMIT, "checkpoint_threshold": "4MB"})
        hide_progress_bar(self._database)
        self._database.execute(_CREATE_INDEX)
        self._bytes_by_key = dict(self._database.sql("SELECT key, bytes FROM feature_sets ORDER BY rowid").fetchall())

    def _start_afresh(self) -> None:
        """Delete the cache and open an empty one, in memory if no file can be written."""
        if hasattr(self, "_database"):  # There is none if the file could not even be opened.
            self.close()
        for path in self._files:
            path.unlink(missing_ok=True)
        try:
            self._open(self._path)
        except duckdb.Error:
            self._open(":memory:")


def _tells_of_a_lock(error: Exception) -> bool:
    # The error for a damaged file may speak of a "block".
    return "lock" in str(error).lower().replace("block", "")
