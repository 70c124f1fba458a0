"""Runs a feature's SQL in workers, on rows that trusted code has already cut at their decision times."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.data.columns import DTYPES
from runner.data.labels import Rows
from runner.data.point_in_time import Related
from runner.errors import RoundEnded
from runner.records.recipe import Feature, FeatureSet, Kind, Recipe, qualified
from runner.records.workspace import digest
from runner.workers.messages import Message
from runner.workers.pool import Limits, Pool, out_of_memory

Columns = Mapping[str, pl.Series]

SQL_TASKS = "runner.features.confined"
_CHUNK_ROWS = 12_000
_NOISE_FLOOR = 1e-10
_CALENDAR = (-719_162, 2_932_896)  # The years 1 to 9999, in days from 1970.


class UnknownName(RoundEnded):
    """The query does not bind. The supervisor knows whether one of `names` is a column that it hides."""

    def __init__(self, message: str) -> None:
        super().__init__("failed", "sql", " ".join(message.split())[:500], message)
        self.names = {name.lower() for name in re.findall(r'"([^"]+)"', message.splitlines()[0])}


@dataclass(frozen=True)
class Batch:
    """Some of the rows, and the `_row` that feature code sees for each."""

    rows: Rows
    numbers: Rows
    shuffle: int | None = None
    """A seed, if each row's events are to come in another order."""


class Engine:
    def __init__(self, rows: pl.DataFrame, related: Related, pool: Pool) -> None:
        self.rows, self.data = rows, related.layout.data
        self._related, self._pool = related, pool
        self.cohorts: Rows = np.arange(rows.height)
        if self.data.cohort:
            ranks = rows[self.data.cohort].rank("dense").cast(pl.Int64).to_numpy()
            self.cohorts = np.where(np.isnan(ranks), -1 - self.cohorts, ranks).astype(np.int64)

    def describe(
        self, sql: str, visible: Mapping[str, Mapping[str, Kind]], parent: Recipe, limits: Limits
    ) -> FeatureSet:
        """What a query reads and returns. `visible` holds the columns of `base` and the related tables."""
        computed = parent.computed()
        kinds = {**visible, FEATURES: {name: computed[name][1].kind for name in parent.features}}
        empty = {}
        for table, columns in kinds.items():
            fixed = {ROW: pl.Int64()} | ({} if table in (BASE, FEATURES) else {AGE: pl.Float64()})
            empty[table] = pl.DataFrame(
                schema=fixed | {name: DTYPES[kind] for name, kind in columns.items()}
            ).to_arrow()
        found = self._pool.run([Message({"task": "describe", "sql": sql, "memory": limits.memory}, empty)], limits)[
            0
        ].values
        if "error" in found:
            raise UnknownName(found["error"])

        def sources(position: int) -> tuple[str, ...]:
            names: set[str] = set()
            for table, columns in found["reads"].items():
                behind = found["behind"] and found["behind"][position]
                used = [column for column in columns if behind is None or column.lower() in behind]
                if table == FEATURES:
                    names.update(source for column in used for source in computed[column][1].sources)
                else:
                    # That a row has events at all, or when, can leak without any column being named.
                    names.update(qualified(table, column) for column in used or ([] if table == BASE else ["*"]))
            return tuple(sorted(names))

        features = [
            Feature(name=name, kind=kind, sources=sources(position))
            for position, (name, kind) in enumerate(found["outputs"])
            if name.lower() != ROW
        ]
        beneath = [computed[name][0].definition for name in found["reads"].get(FEATURES, ())]
        definition = digest([sql.strip(), found["reads"], beneath])
        return FeatureSet(
            definition=definition,
            name="",
            hypothesis="",
            round=0,
            sql=sql,
            reads=found["reads"],
            features=tuple(features),
        )

    def rows_at_once(self, group: FeatureSet, most: int) -> int:
        return self._related.rows_at_once(self.rows, group.reads.keys(), most)

    def compute(self, group: FeatureSet, features: Columns, limits: Limits) -> pl.DataFrame:
        """Every output of the query, for every row, in chunks that keep each cohort whole."""
        _, cohort, sizes = np.unique(self.cohorts, return_inverse=True, return_counts=True)
        chunks = -(-self.rows.height // self.rows_at_once(group, _CHUNK_ROWS))
        chunk = ((np.cumsum(sizes) - sizes) * chunks // self.rows.height)[cohort]
        batches = [Batch(rows := np.flatnonzero(chunk == number), rows) for number in np.unique(chunk)]
        values = pl.concat(self.run(group, features, batches, limits), how="vertical_relaxed")
        return values[np.argsort(np.concatenate([batch.rows for batch in batches]))]

    def run(self, group: FeatureSet, features: Columns, batches: list[Batch], limits: Limits) -> list[pl.DataFrame]:
        """A frame for each batch, in the order of its rows."""
        values = {"task": "compute", "sql": group.sql, "memory": limits.memory}
        tasks = (Message(values | {"rows": len(b.rows)}, self._tables(group, features, b)) for b in batches)
        replies = self._pool.run(tasks, limits)
        if any(reply.values.get("out_of_memory") for reply in replies):
            raise out_of_memory(limits.memory or 0)
        return [_aligned(pl.DataFrame(reply.tables["result"]), b) for reply, b in zip(replies, batches, strict=True)]

    def _tables(self, group: FeatureSet, features: Columns, batch: Batch) -> dict[str, pa.Table]:
        order = np.argsort(batch.numbers)
        picked, numbers = batch.rows[order], pl.Series(ROW, batch.numbers[order], pl.Int64)
        rows = self.rows[picked].with_columns(numbers)
        tables = {}
        for table, names in group.reads.items():
            blank = {name: group.withheld[q] for name in names if (q := qualified(table, name)) in group.withheld}
            open_names = [name for name in names if name not in blank]
            if table in (BASE, FEATURES):
                cells = [rows[name] if table == BASE else features[name].gather(picked) for name in open_names]
                cut = pl.DataFrame([numbers, *cells]).to_arrow()
            else:
                cut = self._related.cut(rows, table, open_names)
                cut = cut if batch.shuffle is None else _shuffled(cut, batch.shuffle)
            for name, kind in blank.items():
                cut = cut.append_column(name, pl.Series([None] * cut.num_rows, dtype=DTYPES[kind]).to_arrow())
            tables[table] = cut.select([name for name in (ROW, AGE) if name in cut.column_names] + list(names))
        return tables


def _shuffled(cut: pa.Table, seed: int) -> pa.Table:
    # Events of the same instant keep their order, which their content fixes, so `arg_max(x, time)` stays honest.
    row, age = cut[ROW].to_numpy(), cut[AGE].to_numpy()
    instant = np.cumsum((np.diff(row, prepend=-1) != 0) | (np.diff(age, prepend=np.nan) != 0))
    return cut.take(np.argsort(np.random.RandomState(seed).permutation(len(row) + 1)[instant], kind="stable"))


def _aligned(result: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    numbers = next(column for column in result if column.name.lower() == ROW)
    if numbers.is_duplicated().any():
        raise RoundEnded(
            "failed", "sql", "The query returns several rows for one _row. Aggregate them with GROUP BY _row."
        )
    if not numbers.is_in(pl.Series(batch.numbers, dtype=pl.Int64).implode()).fill_null(False).all():
        raise RoundEnded("refused", "integrity", "The query returns a _row that it was not given.")
    at = pl.Series(batch.numbers, dtype=pl.Int64).replace_strict(
        numbers, range(len(numbers)), default=None, return_dtype=pl.UInt32
    )
    return pl.DataFrame(_settled(column.gather(at) for column in result if column.name != numbers.name))


def _settled(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Keeps only the digits that the subset test compares exactly, so nothing can hide in the rest."""
    settled = []
    for column in columns:
        if column.dtype.is_float():
            with np.errstate(over="ignore"):
                values = column.to_numpy().astype(np.float32).astype(np.float64)
            values = np.where(np.abs(values) < _NOISE_FLOOR, 0, np.where(np.isfinite(values), values, np.nan))
            column = pl.Series(column.name, values, nan_to_null=True)
        elif column.dtype.is_temporal():
            days = column.to_physical() // (1 if column.dtype == pl.Date else 86_400_000_000)
            column = column.clone().scatter((~days.is_between(*_CALENDAR)).arg_true(), None)  # Such as 'infinity'.
        settled.append(column)
    return settled
