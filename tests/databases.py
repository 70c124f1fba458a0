"""Real databases for tests: SQLite files, and a PostgreSQL server of their own on loopback."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import polars as pl
import psycopg
import pytest
from projects import wait_for

PASSWORD = "s3cret/horse@staple"
_SQL_TYPES = {
    pl.Float64: "double precision",
    pl.String: "text",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Boolean: "boolean",
}


class Postgres:
    def __init__(self, port):
        self.port = port
        self.url = f"postgresql://lender:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"

    def run(self, statements):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def store(self, table, frame):
        self.run(f"DROP TABLE IF EXISTS {table}; {_creation_of(table, frame)}")
        with psycopg.connect(self.url) as connection, connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)

    def is_up(self):
        try:
            return self.run("SELECT 1")
        except psycopg.OperationalError:
            return False


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def postgres_server():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
    # The server refuses to run as root, and another user cannot enter pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        options = {"user": user, "cwd": folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL}
        settings = ["--username=lender", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run([initdb, "--pgdata=data", *settings], check=True, **options)
        server = Postgres(free_port())
        program = Path(initdb).resolve().with_name("postgres")
        command = [program, "-D", "data", "-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
            try:
                wait_for(lambda: process.poll() is not None or server.is_up())
                assert process.poll() is None, "PostgreSQL did not start"
                yield server
            finally:
                process.send_signal(signal.SIGINT)


def in_sqlite(path, statement, *rows):
    with closing(sqlite3.connect(path)) as connection, connection:
        cursor = connection.executemany(statement, rows) if rows else connection.execute(statement)
        return cursor.fetchall()


def store_in_sqlite(path, table, frame):
    in_sqlite(path, f"DROP TABLE IF EXISTS {table}")
    in_sqlite(path, _creation_of(table, frame))
    rows = frame.with_columns(pl.col(pl.Date).cast(pl.String)).rows()
    in_sqlite(path, f"INSERT INTO {table} VALUES ({', '.join('?' * frame.width)})", *rows)


def _creation_of(table, frame):
    columns = [f'"{name}" {_SQL_TYPES.get(dtype.base_type(), "bigint")}' for name, dtype in frame.schema.items()]
    return f"CREATE TABLE {table} ({', '.join(columns)})"
