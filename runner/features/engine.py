"""Runs feature code in workers, on rows that trusted code has already cut at their decision times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.data.columns import DTYPES
from runner.data.labels import Floats, Rows
from runner.data.point_in_time import Related
from runner.features import python_calls
from runner.features.outputs import aligned
from runner.records.recipe import FeatureSet, qualified
from runner.workers.messages import LABELS, Message, label_columns
from runner.workers.pool import Limits, Tasks, out_of_memory
from runner.workers.sandbox.host import Sandbox

Columns = Mapping[str, pl.Series]

_CHUNK_ROWS, _FEWEST_ROWS = 48_000, 200


@dataclass(frozen=True)
class Batch:
    """Some of the rows, and the `_row` that feature code sees for each."""

    rows: Rows
    numbers: Rows
    shuffle: int | None = None
    """A seed, if each row's events are to come in another order."""
    state: Any = None
    """What a fitted feature has learned."""


class Engine:
    def __init__(self, rows: pl.DataFrame, related: Related, pool: Tasks, sandbox: Sandbox) -> None:
        self.rows, self.data = rows, related.layout.data
        self.related, self.pool, self.sandbox = related, pool, sandbox
        self.cohorts: Rows = np.arange(rows.height)
        if self.data.cohort:
            ranks = rows[self.data.cohort].rank("dense").cast(pl.Int64).to_numpy()
            self.cohorts = np.where(np.isnan(ranks), -1 - self.cohorts, ranks).astype(np.int64)

    def rows_at_once(self, group: FeatureSet, most: int) -> int:
        return self.related.rows_at_once(self.rows, group.reads.keys(), most, group.oldest)

    def compute(self, group: FeatureSet, features: Columns, limits: Limits, state: Any = None) -> pl.DataFrame:
        """Every output, for every row."""
        return self.compute_parts(group, features, [(np.arange(self.rows.height), state)], limits)[0]

    def compute_parts(
        self, group: FeatureSet, features: Columns, parts: Sequence[tuple[Rows, Any]], limits: Limits
    ) -> list[pl.DataFrame]:
        """A frame for each part's rows under that part's state, worked out in chunks that keep each cohort whole."""
        most = self.rows_at_once(group, _CHUNK_ROWS)
        if group.sql and len(parts) == 1 and group.reads.keys() & self.data.tables.keys():
            most = min(most, max(len(parts[0][0]) // 2 + 1, _FEWEST_ROWS))  # So that no worker does it alone.
        chunks = [self._chunks(rows, most) for rows, _ in parts]
        batches = [
            Batch(rows[at], rows[at], state=state)
            for (rows, state), own in zip(parts, chunks, strict=True)
            for at in own
        ]
        results = iter(self.run(group, features, batches, limits))
        return [
            pl.concat([next(results) for _ in own], how="vertical_relaxed")[np.argsort(np.concatenate(own))]
            for own in chunks
        ]

    def run(self, group: FeatureSet, features: Columns, batches: list[Batch], limits: Limits) -> list[pl.DataFrame]:
        """A frame for each batch, in the order of its rows."""
        if group.python:
            calls = ((self.tables(group, features, batch), batch.state) for batch in batches)
            results = [python_calls.conformed(r, group) for r in python_calls.apply(self.sandbox, group, calls, limits)]
        else:
            values = {"task": "compute", "sql": group.sql, "memory": limits.memory}
            tasks = (Message(values | {"rows": len(b.rows)}, self.tables(group, features, b)) for b in batches)
            replies = self.pool.run(tasks, limits)
            if any(reply.values.get("out_of_memory") for reply in replies):
                raise out_of_memory(limits.memory or 0)
            results = [pl.DataFrame(reply.tables["result"]) for reply in replies]
        language = "python" if group.python else "sql"
        return [aligned(result, batch.numbers, language) for result, batch in zip(results, batches, strict=True)]

    def fit(
        self,
        group: FeatureSet,
        features: Columns,
        parts: Sequence[Rows],
        labels: Floats,
        weights: Floats,
        limits: Limits,
    ) -> list[Any]:
        """The state that a fitted feature learns from each part's rows. It is sent no other row and no other label."""

        def tables(rows: Rows) -> dict[str, pa.Table]:
            rows = np.sort(rows)
            if not np.isfinite(labels[rows]).all():
                raise ValueError("a sealed label reached a fit")
            outcomes = pa.table({ROW: rows, **label_columns(labels[rows]), "weight": weights[rows]})
            return self.tables(group, features, Batch(rows, rows)) | (
                {LABELS: outcomes} if group.learns == "labels" else {}
            )

        return python_calls.fit(self.sandbox, group.python, map(tables, parts), limits)

    def tables(self, group: FeatureSet, features: Columns, batch: Batch) -> dict[str, pa.Table]:
        order = np.argsort(batch.numbers)
        picked, numbers = batch.rows[order], pl.Series(ROW, batch.numbers[order], pl.Int64)
        rows = self.rows[picked].with_columns(numbers)
        tables = {}
        for table, names in group.reads.items():
            open_names = group.open_reads(table)
            if table in (BASE, FEATURES):
                cells = [rows[name] if table == BASE else features[name].gather(picked) for name in open_names]
                cut = pl.DataFrame([numbers, *cells]).to_arrow()
            else:
                cut = self.related.cut(rows, table, open_names, group.oldest)
                cut = cut if batch.shuffle is None else _shuffled(cut, batch.shuffle)
            for name in set(names) - set(open_names):
                blanks = pl.Series([None] * cut.num_rows, dtype=DTYPES[group.withheld[qualified(table, name)]])
                cut = cut.append_column(name, blanks.to_arrow())
            tables[table] = cut.select([name for name in (ROW, AGE) if name in cut.column_names] + list(names))
        return tables

    def _chunks(self, rows: Rows, most: int) -> list[Rows]:
        """Positions among these rows."""
        _, cohort, sizes = np.unique(self.cohorts[rows], return_inverse=True, return_counts=True)
        chunk = ((np.cumsum(sizes) - sizes) * -(-len(rows) // most) // len(rows))[cohort]
        return [np.flatnonzero(chunk == number) for number in np.unique(chunk)]


def _shuffled(cut: pa.Table, seed: int) -> pa.Table:
    # Events of the same instant keep their order, which their content fixes, so `arg_max(x, time)` stays honest.
    row, age = cut[ROW].to_numpy(), cut[AGE].to_numpy()
    instant = np.cumsum((np.diff(row, prepend=-1) != 0) | (np.diff(age, prepend=np.nan) != 0))
    return cut.take(np.argsort(np.random.RandomState(seed).permutation(len(row) + 1)[instant], kind="stable"))
