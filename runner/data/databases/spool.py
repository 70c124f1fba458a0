"""Holds a table's rows on disk until each column's type is known, and then writes them as one Parquet file."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from runner.data.databases.cells import common_type, converted, typed_cells
from runner.data.progress_bar import hide_progress_bar

_CELLS_IN_A_BATCH = 500_000
"""As Python's objects, so many take some tens of megabytes."""
_BATCHES_IN_A_ROW_GROUP = 4
_MEMORY_TO_SORT = "1GB"
"""A larger table is sorted on disk."""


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

    def write(self, path: Path, sort_first_by: Sequence[str] | None) -> None:
        """Write the rows sorted by these columns and then by all the others or, given None, in the order they came.

        Sorted, the same rows give the same bytes, whatever order they came in.
        """
        types = [common_type(types) for types in self._types]
        schema = pa.schema(zip(self._names, types, strict=True))
        batches = self._typed_batches(schema)
        if sort_first_by is not None:
            batches = self._sorted(pa.RecordBatchReader.from_batches(schema, batches), sort_first_by)
        with pq.ParquetWriter(path, pa.schema(zip(self.header, types, strict=True)), compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch.cast(schema).rename_columns(self.header))

    def _typed_batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for part in self._parts:
            with pq.ParquetFile(part) as file:
                columns = [converted(cells, to) for cells, to in zip(file.read().columns, schema.types, strict=True)]
            part.unlink()
            yield from pa.table(columns, schema=schema).combine_chunks().to_batches()

    def _sorted(self, batches: pa.RecordBatchReader, first_by: Sequence[str]) -> Iterator[pa.RecordBatch]:
        order = dict.fromkeys([*(self._names[self.header.index(name)] for name in first_by), *self._names])
        # DuckDB reads a file only as fast as it sorts, where a stream from Python might be read ahead.
        unsorted = self._folder / "unsorted.parquet"
        with pq.ParquetWriter(unsorted, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        settings: dict[str, Any] = {"memory_limit": _MEMORY_TO_SORT, "temp_directory": str(self._folder), "threads": 2}
        with duckdb.connect(config=settings) as database:
            hide_progress_bar(database)
            rows = database.read_parquet(glob.escape(str(unsorted)), hive_partitioning=False).order(", ".join(order))
            yield from rows.to_arrow_reader(_BATCHES_IN_A_ROW_GROUP * rows_in_a_batch(len(self.header)))
        unsorted.unlink()
