"""A table of a DuckDB file, opened for writing."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import polars as pl

from runner.contract.addresses import DatabaseAddress
from runner.errors import RunnerError
from runner.records.text import one_line, sql_name


class DuckDbTable:
    """What `writing.OpenTable` describes, in DuckDB."""

    def __init__(self, database: duckdb.DuckDBPyConnection, name: str) -> None:
        self._database = database
        self._name = ".".join(sql_name(part) for part in name.split("."))

    def columns(self) -> list[str] | None:
        try:
            return self._database.sql(f"FROM {self._name}").columns
        except duckdb.CatalogException:
            return None

    def create(self, schema: pl.Schema) -> None:
        self._database.register("_runner_rows", schema.to_frame().to_arrow())
        self._database.execute(f"CREATE TABLE {self._name} AS FROM _runner_rows")

    def delete_rows(self) -> None:
        self._database.execute(f"DELETE FROM {self._name}")

    def insert(self, frame: pl.DataFrame) -> None:
        self._database.register("_runner_rows", frame.to_arrow())
        self._database.execute(f"INSERT INTO {self._name} BY NAME FROM _runner_rows")

    def commit(self) -> None:
        self._database.commit()


@contextmanager
def open_duckdb_table(address: DatabaseAddress) -> Iterator[DuckDbTable]:
    """Yield the table at an address in a transaction, and put any failure in words."""
    # Otherwise a table's name could be taken for that of a file, a Python variable or an extension.
    settings: dict[str, str | bool | int | float | list[str]] = {
        "enable_external_access": False,
        "python_enable_replacements": False,
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(address.location, config=settings) as database:
            database.begin()
            yield DuckDbTable(database, address.part)
    except duckdb.Error as error:
        cause = one_line(str(error).partition("\n")[0]).rstrip(".")
        raise RunnerError(f"{address.label}: nothing was written ({cause}).") from None
