"""Opens a database for one transaction, and puts its errors in words that hold no password."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from runner.contract.addresses import DatabaseAddress
from runner.data.databases import INSTALL_THE_EXTRA
from runner.errors import RunnerError
from runner.records.text import one_line

_SECONDS_TO_CONNECT = 20
_LONGEST_CAUSE = 300
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|credential|odbc_connect", re.IGNORECASE)
_EXAMPLE_URL = "postgresql://user:password@host/database"


class Database:
    """The database at an address. Its URL is read from the environment, and is never shown."""

    def __init__(self, address: DatabaseAddress, folder: Path) -> None:
        """The path of an SQLite file is relative to `folder`."""
        self._address = address
        if address.kind == "server":
            self._url = _url_in_environment(address)
        else:
            self._url = sa.URL.create("sqlite", database=str(folder / address.location))

    @contextmanager
    def transaction(self, read_only: bool) -> Iterator[sa.Connection]:
        """Yield a connection whose work is undone unless it is committed. All its reads see the same moment."""
        connection = self._connect(read_only)
        try:
            with self.explaining(self._address, "the database cannot be used"):
                _begin(connection, read_only)
            yield connection
        finally:
            # This closes it without a word to a server that may have gone, which then rolls back by itself.
            connection.invalidate()
            connection.close()

    @contextmanager
    def explaining(self, address: DatabaseAddress, failure: str) -> Iterator[None]:
        """Turn the database's errors into one message, which says `failure` of the table at this address."""
        try:
            yield
        except sa.exc.SQLAlchemyError as error:
            if isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated:
                message = f"the connection was lost ({self._cause(error)}). Run this again once the server is back."
            else:
                message = f"{failure} ({self._cause(error)})."
            raise RunnerError(f"{address.label}: {message}") from None

    def _connect(self, read_only: bool) -> sa.Connection:
        label = self._address.label
        try:
            return self._engine(read_only).connect()
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            advice = INSTALL_THE_EXTRA if self._url.drivername == "postgresql+psycopg" else "Install it."
            message = f'there is no driver for "{self._url.drivername}" ({self._cause(error)}). {advice}'
        except (sa.exc.SQLAlchemyError, TypeError, ValueError) as error:
            # A driver refuses an option of the URL with an error of any of these types.
            advice = "Check the path."
            if self._address.kind == "server":
                advice = f"Check that the server is up, and the host, user and password in {self._address.location}."
            message = f"no connection could be made ({self._cause(error)}). {advice}"
        # Raised out here, it does not carry the driver's error, which may hold the password.
        raise RunnerError(f"{label}: {message}")

    def _engine(self, read_only: bool) -> sa.Engine:
        if self._url.get_backend_name() != "sqlite":
            return sa.create_engine(self._url, poolclass=sa.NullPool, hide_parameters=True)
        path = Path(self._url.database or "").absolute()
        if read_only and not path.is_file():
            raise RunnerError(f"{self._address.label}: there is no file {path}. Check the path.")
        uri = f"{path.as_uri()}?mode={'ro' if read_only else 'rwc'}"
        # Left to itself, sqlite3 begins no transaction for a SELECT or a CREATE TABLE.
        return sa.create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True, isolation_level=None), poolclass=sa.NullPool
        )

    def _cause(self, error: Exception) -> str:
        """Return the first line of the driver's own message, without the URL's secrets."""
        original = getattr(error, "orig", None) or error
        message = str(original)
        for secret in sorted(self._secrets(), key=len, reverse=True):
            message = message.replace(secret, "***")
        first_line = message.strip().partition("\n")[0]
        return one_line(first_line)[:_LONGEST_CAUSE].rstrip(".") or type(original).__name__

    def _secrets(self) -> set[str]:
        secrets = {self._url.password or ""}
        for option, values in self._url.normalized_query.items():
            if _SECRET_OPTION.search(option):
                secrets.update(values)
        return {spelling for secret in secrets if secret for spelling in (secret, quote(secret, safe=""))}


def schema_and_table(address: DatabaseAddress) -> tuple[str | None, str]:
    """Return the schema that an address names before a dot, if any, and the name of its table."""
    schema, _, table = address.part.rpartition(".")
    return schema or None, table


def _url_in_environment(address: DatabaseAddress) -> sa.URL:
    variable = address.location
    text = os.environ.get(variable, "").strip()
    if not text:
        raise RunnerError(
            f"{address.label}: the environment variable {variable} is not set. Set it to a URL such as {_EXAMPLE_URL}."
        )
    url = _parsed_url(text)
    if url is None:
        raise RunnerError(
            f"{address.label}: {variable} does not hold a URL such as {_EXAMPLE_URL}. Correct it, and write an @ in "
            "the password as %40."
        )
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.drivername == "postgresql+psycopg" and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_SECONDS_TO_CONNECT)})
    return url


def _parsed_url(text: str) -> sa.URL | None:
    """Return a URL, or None if it is none or is ambiguous. The parser's own errors may quote the password."""
    from_password_on = text.partition("://")[2].partition(":")[2]
    if from_password_on.count("@") > 1:
        # The end of the password would be taken for the host: it would be looked up, and named in the error.
        return None
    try:
        return sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        return None


def _begin(connection: sa.Connection, read_only: bool) -> None:
    """Begin a transaction that refuses writes if it is `read_only`, in the databases where we know how to ask."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN" if read_only else "BEGIN IMMEDIATE")
    elif connection.dialect.name == "postgresql" and read_only:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # The driver reads zoned times in no other style.
        connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
        if connection.dialect.driver == "psycopg":
            from runner.data.databases.endless_times import read_endless_times_as_null

            read_endless_times_as_null(connection.connection.driver_connection)
