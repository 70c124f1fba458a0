"""Reads and writes the tables of SQLite files and of servers, through SQLAlchemy.

`connections` opens a database and words its errors, `reading` streams a table's rows into a `spool`, which types and
sorts them on disk, and `writing` stores predictions. Only what a contract or a command names as a database imports
these, since SQLAlchemy is an extra.
"""

from importlib.util import find_spec

from runner.contract.addresses import DatabaseAddress
from runner.errors import RunnerError

INSTALL_THE_EXTRA = "Run: pip install 'governed-runner[databases]'."


def check_extra(address: DatabaseAddress) -> None:
    """Raise unless SQLAlchemy is installed. Call this before importing a module that needs it."""
    if find_spec("sqlalchemy") is None:
        raise RunnerError(f"{address.label}: a database needs SQLAlchemy. {INSTALL_THE_EXTRA}")
