"""A table of an SQLite file or of a server, opened for writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from runner.contract.addresses import DatabaseAddress
from runner.data.databases.connections import Database, schema_and_table
from runner.data.databases.spool import rows_in_a_batch


class SqlAlchemyTable:
    """What `writing.OpenTable` describes, in any database that SQLAlchemy knows."""

    def __init__(self, connection: sa.Connection, address: DatabaseAddress) -> None:
        self._connection = connection
        self._schema, self._name = schema_and_table(address)

    def columns(self) -> list[str] | None:
        inspector = sa.inspect(self._connection)
        if not inspector.has_table(self._name, self._schema):
            return None
        return [column["name"] for column in inspector.get_columns(self._name, self._schema)]

    def create(self, schema: pl.Schema) -> None:
        self._table([sa.Column(name, _sql_type(dtype)) for name, dtype in schema.items()]).create(self._connection)

    def delete_rows(self) -> None:
        self._connection.execute(self._table([]).delete())

    def insert(self, frame: pl.DataFrame) -> None:
        # Without types, the database fits each value to the column that it has. The keys keep names out of parameters.
        keys = {name: f"c{position}" for position, name in enumerate(frame.columns)}
        statement = self._table([sa.Column(name, key=key) for name, key in keys.items()]).insert()
        for batch in frame.rename(keys).iter_slices(rows_in_a_batch(frame.width)):
            self._connection.execute(statement, batch.to_dicts())

    def commit(self) -> None:
        self._connection.commit()

    def _table(self, columns: list[sa.Column[Any]]) -> sa.Table:
        return sa.Table(self._name, sa.MetaData(), *columns, schema=self._schema)


@contextmanager
def open_sqlalchemy_table(address: DatabaseAddress) -> Iterator[SqlAlchemyTable]:
    """Yield the table at an address in a transaction, and put any failure in words."""
    database = Database(address, Path())
    with database.transaction(read_only=False) as connection, database.explaining(address, "nothing was written"):
        yield SqlAlchemyTable(connection, address)


def _sql_type(dtype: pl.DataType) -> sa.types.TypeEngine[Any]:
    if dtype.is_integer():
        return sa.BigInteger()
    if dtype.is_float():
        return sa.Double()
    return sa.Boolean() if dtype == pl.Boolean else sa.Text()
