"""What feature code is given for some rows: the columns that it reads, and only events of the past."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract import editions
from runner.contract.data_section import AGE, BASE, FEATURES, HISTORY, ROW
from runner.data.column_types import DTYPES
from runner.data.frames import LINK_PREFIX
from runner.data.history import ORIGIN
from runner.data.labels import Rows
from runner.data.whole_tables import WholeTables
from runner.features import worker_cuts
from runner.features.python_calls import ArrowTables
from runner.records.recipe import FeatureSet, qualified
from runner.workers.messages import Message

# The values of features by name, each with one for every row of the engine.
Columns = Mapping[str, pl.Series]


@dataclass(frozen=True)
class Batch:
    """The rows that feature code is given in one call."""

    rows: Rows
    """Their positions among the engine's rows."""
    numbers: Rows
    """The `_row` that the code sees for each."""
    shuffle: int | None = None
    """A seed, if each row's events are to come in another order."""
    state: Any = None
    """What a fitted feature has learned."""

    def in_order(self) -> tuple[Rows, pl.Series]:
        """Return the rows' positions and their `_row`, both in the order of `_row`."""
        order = np.argsort(self.numbers)
        return self.rows[order], pl.Series(ROW, self.numbers[order], pl.Int64)


class BatchWriter:
    """Gathers the tables of a batch from one frame of rows, or writes the task by which a worker will."""

    def __init__(self, rows: pl.DataFrame, related: WholeTables) -> None:
        self._rows = rows
        self._related = related
        self._data = related.layout.data

    def tables(self, feature_set: FeatureSet, features: Columns, batch: Batch) -> ArrowTables:
        """Return all that a set's code is given for a batch: the columns that it reads, and only events of the past."""
        return {table: self.table(feature_set, table, features, batch) for table in feature_set.reads}

    def table(self, feature_set: FeatureSet, table: str, features: Columns, batch: Batch) -> pa.Table:
        """Return one of the tables that a set's code is given for a batch."""
        positions, numbers = batch.in_order()
        open_columns = feature_set.open_reads(table)
        if table == BASE:
            cut = pl.DataFrame([numbers, *(self._rows[name].gather(positions) for name in open_columns)]).to_arrow()
        elif table == FEATURES:
            cut = pl.DataFrame([numbers, *(features[name].gather(positions) for name in open_columns)]).to_arrow()
        else:
            cut = self._related.cut(self._decisions(batch), table, open_columns, feature_set.oldest)
            if batch.shuffle is not None:
                cut = worker_cuts.shuffled(cut, batch.shuffle)
        columns = feature_set.reads[table]
        for name in set(columns) - set(open_columns):
            withheld_kind = feature_set.withheld[qualified(table, name)]
            cut = cut.append_column(name, pl.Series([None] * cut.num_rows, dtype=DTYPES[withheld_kind]).to_arrow())
        fixed_columns = [name for name in (ROW, AGE) if name in cut.column_names]
        return cut.select([*fixed_columns, *columns])

    def _decisions(self, batch: Batch) -> pl.DataFrame:
        """Return what a cut needs of a batch's rows, under the numbers that the code sees."""
        positions, numbers = batch.in_order()
        needed = [
            name for name in self._rows.columns if name == self._data.time or name.startswith((LINK_PREFIX, ORIGIN))
        ]
        return self._rows[needed][positions].with_columns(numbers)

    def sql_task(
        self, feature_set: FeatureSet, features: Columns, batch: Batch, memory: int | None, names_files: bool
    ) -> Message:
        """Return the task that computes a query for a batch. It `names_files` only for a worker that can read them."""
        values = {"sql": feature_set.sql, "memory": memory, "rows": len(batch.rows), "shuffle": batch.shuffle}
        left_to_the_worker = [table for table in feature_set.reads if self.is_cut_by_workers(feature_set, table)]
        tables = {
            table: self.table(feature_set, table, features, batch)
            for table in feature_set.reads
            if table not in left_to_the_worker
        }
        task = Message({"task": "compute", **values}, tables)
        for table in left_to_the_worker:
            order = self._related.cut_order(
                self._decisions(batch), table, feature_set.reads[table], feature_set.oldest, names_files
            )
            task = worker_cuts.with_cut(task, table, order)
        return task

    def is_cut_by_workers(self, feature_set: FeatureSet, table: str) -> bool:
        """Return whether a worker may be sent a table uncut. None is sent outcomes, or a column that is withheld."""
        if table not in self._data.tables or HISTORY in self._data.lineage(table):
            return False
        has_withheld_columns = len(feature_set.open_reads(table)) < len(feature_set.reads[table])
        return self._related.layout.edition >= editions.WORKERS_CUT_TABLES and not has_withheld_columns
