"""Holds a table's rows on disk until each column's type is known, and then writes them as one Parquet file."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from runner.data.databases.cells import common_type, converted, typed_cells
from runner.data.databases.row_order import RowOrder
from runner.data.layout import match_column
from runner.data.progress_bar import hide_progress_bar

_CELLS_IN_A_BATCH = 500_000
"""As Python's objects, so many take some tens of megabytes."""
_BATCHES_IN_A_ROW_GROUP = 4
_MEMORY_TO_SORT = "1GB"
"""A larger table is sorted on disk."""
_LARGEST_MEAN_STEP_OF_A_ROW_NUMBER = 10


def rows_in_a_batch(width: int) -> int:
    """Return how many rows of so many columns are held in memory at once."""
    return max(_CELLS_IN_A_BATCH // width, 1)


class Spool:
    """The batches of one table, each in a file of a scratch folder."""

    def __init__(self, header: list[str], folder: Path) -> None:
        self.header = header
        self.height = 0
        self._folder = folder
        self._parts: list[Path] = []
        self._types: list[set[pa.DataType]] = [set() for _ in header]
        # Inside the spool a column is called by its position, so that no user's name reaches SQL.
        self._names = [f"c{position}" for position in range(len(header))]
        folder.mkdir()

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        """Store a batch of rows as the driver gave them."""
        columns = [typed_cells(values) for values in zip(*rows, strict=True)]
        for types, column in zip(self._types, columns, strict=True):
            types.update(column.types)
        self._parts.append(self._folder / f"{len(self._parts)}.parquet")
        pq.write_table(pa.table([column.cells for column in columns], self._names), self._parts[-1])
        self.height += len(rows)

    def write(self, path: Path, order: RowOrder, id_column: str | None) -> None:
        """Write the rows in this order. Where they have no id, or share one, all the other columns decide.

        Sorted, the same rows give the same bytes, whatever order they came in.
        """
        types = [common_type(types) for types in self._types]
        schema = pa.schema(zip(self._names, types, strict=True))
        batches = self._typed_batches(schema)
        if order != "as read":
            batches = self._sorted(pa.RecordBatchReader.from_batches(schema, batches), order, id_column)
        with pq.ParquetWriter(path, pa.schema(zip(self.header, types, strict=True)), compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch.cast(schema).rename_columns(self.header))

    def _typed_batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for part in self._parts:
            with pq.ParquetFile(part) as file:
                columns = [converted(cells, to) for cells, to in zip(file.read().columns, schema.types, strict=True)]
            part.unlink()
            yield from pa.table(columns, schema=schema).combine_chunks().to_batches()

    def _sorted(
        self, batches: pa.RecordBatchReader, order: RowOrder, id_column: str | None
    ) -> Iterator[pa.RecordBatch]:
        id_in_header = match_column(id_column, self.header) if id_column else None
        ids = [self._names[self.header.index(id_in_header)]] if id_in_header else []
        integers = [field.name for field in batches.schema if field.type == pa.int64() and field.name not in ids]
        # DuckDB reads a file only as fast as it sorts, where a stream from Python might be read ahead.
        unsorted = self._folder / "unsorted.parquet"
        with pq.ParquetWriter(unsorted, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        settings: dict[str, Any] = {"memory_limit": _MEMORY_TO_SORT, "temp_directory": str(self._folder), "threads": 2}
        with duckdb.connect(config=settings) as database:
            hide_progress_bar(database)
            rows = database.read_parquet(glob.escape(str(unsorted)), hive_partitioning=False)
            row_numbers = self._row_numbers_among(integers, rows) if order == "by row number" else []
            rows = rows.order(", ".join(dict.fromkeys([*row_numbers, *ids, *self._names])))
            yield from rows.to_arrow_reader(_BATCHES_IN_A_ROW_GROUP * rows_in_a_batch(len(self.header)))
        unsorted.unlink()

    def _row_numbers_among(self, names: list[str], rows: duckdb.DuckDBPyRelation) -> list[str]:
        """Return those of these columns of integers that have another value in each row, with only small gaps."""
        widest = _LARGEST_MEAN_STEP_OF_A_ROW_NUMBER * self.height
        test = "count(DISTINCT {0}) = count(*) AND max({0})::HUGEINT - min({0}) < {1}"
        return [name for name in names if rows.aggregate(test.format(name, widest)).fetchall() == [(True,)]]
