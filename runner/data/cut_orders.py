"""A cut that is written down but not yet made, so that a worker can make it. Only trusted code may hold one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from runner.data.progress_bar import hide_progress_bar


@dataclass(frozen=True)
class CutOrder:
    """The SQL of a cut, and all that it reads: some decisions, and the rows of their keys, the future included."""

    sql: str
    tables: Mapping[str, pa.Table]
    files: Mapping[str, list[str]]
    """The Parquet files of each table that is on disk."""


def cutting_database(threads: int) -> duckdb.DuckDBPyConnection:
    """Return a database that makes cuts. It joins as the SQL is written, so events come in their stored order."""
    database = duckdb.connect(config={"threads": threads, "temp_directory": ""})
    database.execute("SET GLOBAL disabled_optimizers = 'join_order,build_side_probe_side'")
    return database


@contextmanager
def unsorted_cut(order: CutOrder, database: duckdb.DuckDBPyConnection) -> Iterator[duckdb.DuckDBPyRelation]:
    """Yield the cut as a query that has not run yet."""
    with database.cursor() as cursor:
        hide_progress_bar(cursor)
        for name, table in order.tables.items():
            cursor.register(name, table)
        for name, files in order.files.items():
            register_files(cursor, name, files)
        yield cursor.sql(order.sql)


def sorted_cut(order: CutOrder, database: duckdb.DuckDBPyConnection) -> pa.Table:
    """Return the cut in the order of its content, so that the order of a file reaches no feature."""
    with unsorted_cut(order, database) as cut:
        return cut.order("ALL").to_arrow_table()


def register_files(database: duckdb.DuckDBPyConnection, name: str, files: list[str]) -> None:
    """Make some Parquet files one table. Whatever their folders are called adds no column."""
    database.register(name, database.read_parquet(files, hive_partitioning=False))
