"""Streams the rows of tables and queries out of their databases."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from runner.contract.addresses import DatabaseAddress
from runner.data.databases.connections import Database, schema_and_table
from runner.data.databases.spool import Spool, rows_in_a_batch
from runner.data.headers import name_columns
from runner.errors import RunnerError, counted, suggestion


class DatabaseReader(ExitStack):
    """Reads all that it is asked for of one database in one transaction, so that the tables agree with each other."""

    def __init__(self, folder: Path, report: Callable[[str], None]) -> None:
        """SQLite files are relative to `folder`, and `report` is told how many rows have been read."""
        super().__init__()
        self._folder = folder
        self._report = report
        self._opened: dict[tuple[str, str], tuple[Database, sa.Connection]] = {}

    def read(self, address: DatabaseAddress, scratch: Path) -> Spool:
        """Return the rows of a table or a query, spooled into a new folder. There must be at least one."""
        database, connection = self._open(address)
        failure = "the query failed" if address.is_query else "the table cannot be read"
        with database.explaining(address, failure):
            query = address.part if address.is_query else _query_of_table(connection, address)
            # Without parameters, a % or a :name in the query stays as it is written.
            options = {"stream_results": True, "no_parameters": True}
            with connection.exec_driver_sql(query, execution_options=options) as result:
                spool = Spool(_checked_header(list(result.keys()), address), scratch)
                for rows in result.partitions(rows_in_a_batch(len(spool.header))):
                    spool.add(rows)
                    self._report(f"copying {address.label}: {counted(spool.height, 'row')}")
        if not spool.height:
            fault = "the query gives no rows. Correct it" if address.is_query else "the table has no rows. Fill it"
            raise RunnerError(f"{address.label}: {fault}, and run this again.")
        return spool

    def _open(self, address: DatabaseAddress) -> tuple[Database, sa.Connection]:
        place = (address.kind, address.location)
        if place not in self._opened:
            database = Database(address, self._folder)
            self._opened[place] = (database, self.enter_context(database.transaction(read_only=True)))
        return self._opened[place]


def _query_of_table(connection: sa.Connection, address: DatabaseAddress) -> str:
    """Return the query for all of a table or a view, or raise if there is none of that name."""
    schema, name = schema_and_table(address)
    inspector = sa.inspect(connection)
    if not inspector.has_table(name, schema):
        names = sorted([*inspector.get_table_names(schema), *inspector.get_view_names(schema)])
        raise RunnerError(f'{address.label}: there is no table "{address.part}". {suggestion(name, names)}')
    query = sa.select(sa.text("*")).select_from(sa.table(name, schema=schema))
    # A dialect whose parameters are marked with % would double that sign in a name.
    return str(query.compile(dialect=type(connection.dialect)(paramstyle="named")))  # type: ignore[call-arg]


def _checked_header(header: list[str], address: DatabaseAddress) -> list[str]:
    """Refuse the names that a file's header may not have either, before any time is spent on the rows."""
    if not header:
        raise RunnerError(f"{address.label}: it has no columns. Name some.")
    no_cells = pl.DataFrame(schema={str(position): pl.Int64 for position in range(len(header))})
    name_columns(header, no_cells, address.label)
    return header
