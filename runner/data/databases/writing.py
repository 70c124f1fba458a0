"""Writes predictions to a table in one transaction, so that a failure leaves the database as it was."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import polars as pl

from runner.contract.addresses import DatabaseAddress
from runner.data.databases import check_extra
from runner.data.databases.duckdb_tables import open_duckdb_table
from runner.data.layout import match_column
from runner.errors import RunnerError, listed


class OpenTable(Protocol):
    """A table, which may not exist yet, in a transaction that is undone unless it is committed."""

    def columns(self) -> list[str] | None:
        """Return the names of its columns, or None if there is no such table."""

    def create(self, schema: pl.Schema) -> None:
        """Create it with these columns."""

    def delete_rows(self) -> None:
        """Delete all its rows. Its indexes, its grants and the views on it stay."""

    def insert(self, frame: pl.DataFrame) -> None:
        """Add a frame's rows, to the columns of the same names."""

    def commit(self) -> None:
        """Make all of that last."""


def check_table_is_free(address: DatabaseAddress, if_exists: str) -> None:
    """Raise if the database cannot be reached, or if it has the table and `if_exists` is `fail`."""
    if address.kind != "server" and not Path(address.location).exists():
        return
    with _open_table(address) as table:
        _refuse_existing_table(address, table.columns(), if_exists)


def write_table(frame: pl.DataFrame, address: DatabaseAddress, if_exists: str) -> None:
    """Write a frame as a new table. `if_exists` is `fail`, or else says to `append` to one or to `replace` its rows."""
    with _making_file(address), _open_table(address) as table:
        columns = table.columns()
        _refuse_existing_table(address, columns, if_exists)
        if columns is None:
            table.create(frame.schema)
        else:
            frame = frame.rename(_names_in_table(frame.columns, columns, address, if_exists))
            if if_exists == "replace":
                table.delete_rows()
        table.insert(frame)
        table.commit()


@contextmanager
def _open_table(address: DatabaseAddress) -> Iterator[OpenTable]:
    if address.kind == "duckdb":
        with open_duckdb_table(address) as duckdb_table:
            yield duckdb_table
        return
    check_extra(address)
    from runner.data.databases.sqlalchemy_tables import open_sqlalchemy_table

    with open_sqlalchemy_table(address) as table:
        yield table


@contextmanager
def _making_file(address: DatabaseAddress) -> Iterator[None]:
    """Make room for a database's file if it is new, and remove that file again if the block fails."""
    path = Path(address.location)
    if address.kind == "server" or path.exists():
        yield
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _refuse_existing_table(address: DatabaseAddress, columns: list[str] | None, if_exists: str) -> None:
    if columns is not None and if_exists == "fail":
        raise RunnerError(
            f"{address.label}: the table exists already. Choose another, or pass --if-exists append or "
            "--if-exists replace."
        )


def _names_in_table(
    names: Sequence[str], columns: Sequence[str], address: DatabaseAddress, if_exists: str
) -> dict[str, str]:
    """Return how an existing table spells each of the predictions' columns, or raise if it is no table for them."""
    matches = {name: match_column(name, columns) for name in names}
    if absent := [name for name, column in matches.items() if column is None]:
        raise RunnerError(
            f"{address.label}: the table lacks {listed(absent)}. Add the column, or choose another table."
        )
    others = [column for column in columns if column not in matches.values()]
    if others and if_exists == "replace":
        raise RunnerError(
            f"{address.label}: the table also holds {listed(others)}, which replacing its rows would destroy. "
            "Choose another table, or empty it yourself and pass --if-exists append."
        )
    return {name: str(column) for name, column in matches.items()}
