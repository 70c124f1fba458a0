"""Computed features in DuckDB, keyed by definition and data. Only the supervisor opens it."""

import json
from pathlib import Path

import duckdb
import polars as pl

from runner.errors import RoundEnded, RunnerError
from runner.records.recipe import FeatureSet

_INDEX = "CREATE TABLE IF NOT EXISTS feature_sets (key VARCHAR PRIMARY KEY, name VARCHAR, sql VARCHAR, refusal VARCHAR)"


class Cache:
    """`feature_sets` lists what was computed. The values are in the table `f_KEY`, one row for each row in order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._open()
        except duckdb.Error as error:
            if "lock" in str(error).lower().replace("block", ""):
                raise RunnerError(f"{path}: another program has the feature cache open. Close it there.") from None
            self._rebuild()

    def get(self, key: str) -> pl.DataFrame | None:
        """Raises the verdict of a query that failed the subset test before."""
        try:
            found = self._database.execute("SELECT refusal FROM feature_sets WHERE key = ?", [key]).fetchall()
            if found and found[0][0]:
                raise RoundEnded(*json.loads(found[0][0]))
            return self._database.sql(f"FROM f_{key}").pl() if found else None
        except duckdb.Error:
            self._database.close()
            self._rebuild()
            return None

    def put(self, key: str, group: FeatureSet, result: pl.DataFrame | RoundEnded) -> None:
        refusal = json.dumps([result.verdict, result.rule, result.reason]) if isinstance(result, RoundEnded) else None
        self._database.begin()
        self._database.execute(f"DROP TABLE IF EXISTS f_{key}")
        if isinstance(result, pl.DataFrame):
            self._database.from_arrow(result.to_arrow()).create(f"f_{key}")
        self._database.execute(
            "INSERT OR REPLACE INTO feature_sets VALUES (?, ?, ?, ?)",
            [key, group.name, group.sql or group.python, refusal],
        )
        self._database.commit()

    def close(self) -> None:
        self._database.close()

    def _open(self) -> None:
        self._database = duckdb.connect(self._path, config={"memory_limit": "1GB"})
        self._database.execute(f"SET enable_progress_bar = false; {_INDEX}")

    def _rebuild(self) -> None:
        for path in (self._path, self._path.with_name(f"{self._path.name}.wal")):
            path.unlink(missing_ok=True)
        self._open()
