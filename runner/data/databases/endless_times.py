"""Reads PostgreSQL's `infinity`, with which warehouses mark what has not ended. Python has no such date."""

from typing import Any

from psycopg import adapters
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format


class _EndlessAsNull(Loader):
    """Loads a date or a time as psycopg would, but gives None for an endless one."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual_loader = adapters.get_loader(oid, Format.TEXT)
        assert usual_loader is not None
        self._load = usual_loader(oid, context).load

    def load(self, data: Buffer) -> Any:
        return None if data in (b"infinity", b"-infinity") else self._load(data)


def read_endless_times_as_null(connection: Any) -> None:
    """Have one connection of psycopg's give None for `infinity` and `-infinity`, where it would raise."""
    for type_name in ("date", "timestamp", "timestamptz"):
        connection.adapters.register_loader(type_name, _EndlessAsNull)
