"""DuckDB and a real PostgreSQL behind one interface, in sessions whose settings are not the defaults."""

from contextlib import closing

import duckdb
import pandas as pd
import psycopg
import pytest
import sqlalchemy
from databases import postgres_server

from runner.export.sql.dialects import DUCKDB, POSTGRES
from runner.records.text import sql_name


class DuckdbEngine:
    dialect = DUCKDB
    error = duckdb.Error

    def __init__(self):
        self.database = duckdb.connect()
        self.database.execute("SET TimeZone = 'America/Los_Angeles'")

    def run(self, sql):
        self.database.execute(sql)

    def query(self, sql):
        return self.database.sql(sql).df()

    def load(self, table, path, as_text=False):
        """Load a CSV with the types that the database's usual loader guesses, or as text."""
        options = ", all_varchar = true" if as_text else ", sample_size = -1"
        self.run(f"CREATE OR REPLACE TABLE {sql_name(table)} AS FROM read_csv('{path}', header = true{options})")

    def store(self, table, frame):
        self.database.register("given", frame.to_arrow())
        self.run(f"CREATE OR REPLACE TABLE {sql_name(table)} AS FROM given")

    def close(self):
        self.database.close()


class PostgresEngine:
    dialect = POSTGRES
    error = (psycopg.Error, sqlalchemy.exc.DBAPIError, pd.errors.DatabaseError)

    def __init__(self, server):
        self.server = server
        settings = "-c TimeZone=Asia/Kathmandu -c DateStyle=German -c standard_conforming_strings=off"
        self.connection = psycopg.connect(server.url, autocommit=True, options=settings)
        self.engine = sqlalchemy.create_engine(server.url.replace("postgresql:", "postgresql+psycopg:"))

    def run(self, sql):
        self.connection.execute(sql)

    def query(self, sql):
        # Parameters make the driver look for placeholders, as it does under pandas.
        cursor = self.connection.execute(sql, [], binary=True)
        return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])

    def load(self, table, path, as_text=False):
        """Load a CSV through pandas, or as text by COPY."""
        self.run(f"DROP TABLE IF EXISTS {sql_name(table)} CASCADE")
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
        if not as_text:
            frame.head(0).to_sql(table, self.engine, index=False)
        else:
            self.run(f"CREATE TABLE {sql_name(table)} ({', '.join(f'{sql_name(name)} text' for name in frame)})")
        with self.connection.cursor().copy(f"COPY {sql_name(table)} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(path.read_bytes() if as_text else frame.to_csv(index=False))

    def store(self, table, frame):
        self.server.store(table, frame)

    def close(self):
        self.connection.close()
        self.engine.dispose()


@pytest.fixture(scope="session")
def postgres_engine():
    with postgres_server() as server, closing(PostgresEngine(server)) as engine:
        yield engine


@pytest.fixture(params=["duckdb", "postgres"])
def engine(request):
    if request.param == "postgres":
        yield request.getfixturevalue("postgres_engine")
    else:
        with closing(DuckdbEngine()) as engine:
            yield engine
