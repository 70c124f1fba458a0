"""Tells what a table's address names: files, a table or a query in a database, or a frame that was given in Python."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator

from runner.contract.sections import Text

FRAME_PREFIX = "frame:"
"""The address of a frame is this and the name that it was given under."""

_ON_A_SERVER = re.compile(r"env:([A-Za-z_][A-Za-z0-9_]*):\s*(\S.*)", re.DOTALL)
_IN_A_FILE = re.compile(r"([^\n]*?\.(sqlite3?|db|duckdb)):\s*(\S.*)", re.DOTALL | re.IGNORECASE)
_URL = re.compile(r"\s*[\w+:]{2,}://")
_START_OF_A_QUERY = re.compile(r"(select|with|values)[\s(*]|\(|--|/\*", re.IGNORECASE)
_LONGEST_QUERY_IN_A_LABEL = 40
_HOW_TO_NAME_A_SERVER = (
    "Put a database's URL in an environment variable, and write env:VARIABLE:table or env:VARIABLE:SELECT …"
)


class DatabaseAddress(NamedTuple):
    """A table or a query, and the database that it is in."""

    kind: Literal["server", "sqlite", "duckdb"]
    location: str
    """The environment variable that holds a server's URL, or else the path of the database's file."""
    part: str
    """The name of the table, or the text of the query."""

    @property
    def is_query(self) -> bool:
        """Whether `part` is a query, and not the name of a table."""
        return _START_OF_A_QUERY.match(self.part) is not None

    @property
    def label(self) -> str:
        """The address on one line, as messages name it."""
        part = " ".join(self.part.split())
        if self.is_query and len(part) > _LONGEST_QUERY_IN_A_LABEL:
            part = f"{part[:_LONGEST_QUERY_IN_A_LABEL]}…"
        prefix = "env:" if self.kind == "server" else ""
        return f"{prefix}{self.location}:{part}"


class Snapshot(NamedTuple):
    """A Parquet file with the rows that a database or a frame held at one time."""

    path: Path
    sha256: str


def database_at(address: str) -> DatabaseAddress | None:
    """Return the table or the query that an address names, or None if it names no database."""
    if match := _ON_A_SERVER.fullmatch(address):
        return DatabaseAddress("server", match[1], match[2].strip())
    if match := _IN_A_FILE.fullmatch(address):
        return DatabaseAddress("duckdb" if match[2].lower() == "duckdb" else "sqlite", match[1], match[3].strip())
    return None


def is_frame(address: str) -> bool:
    """Return whether an address stands for a frame."""
    return address.startswith(FRAME_PREFIX)


def needs_snapshot(address: str) -> bool:
    """Return whether an address is read through a snapshot. A DuckDB table is read where it is, as a file is."""
    database = database_at(address)
    return is_frame(address) or (database is not None and database.kind != "duckdb")


def files_at(address: str) -> str | None:
    """Return the path or the pattern of the files behind an address, or None for a server or a frame."""
    if database := database_at(address):
        return None if database.kind == "server" else database.location
    return None if is_frame(address) else address


def label_of(address: str) -> str:
    """Return an address as messages name it."""
    if is_frame(address):
        return f'data["{address.removeprefix(FRAME_PREFIX)}"]'
    database = database_at(address)
    return database.label if database else address


def check_address(address: Any) -> Any:
    """Return an address, or raise `ValueError`. The message never quotes it, since it may hold a password."""
    if isinstance(address, dict | list):
        raise ValueError(f"write one path, or a table such as loans.sqlite:loans. {_HOW_TO_NAME_A_SERVER}")
    if not isinstance(address, str):
        return address
    if _URL.match(address):
        raise ValueError(f"a URL is not taken here, since it may hold a password. {_HOW_TO_NAME_A_SERVER}")
    if address.startswith("env:") and not _ON_A_SERVER.fullmatch(address):
        raise ValueError(f"this names no variable, or no table. {_HOW_TO_NAME_A_SERVER}")
    if address.lower().endswith((".sqlite", ".sqlite3")) and not database_at(address):
        raise ValueError("this is a whole database. Name its table, as in loans.sqlite:loans.")
    return address


Address = Annotated[Text, BeforeValidator(check_address)]
"""Where a table is: a path, a pattern, or a table or a query in a database."""
