"""The tables and columns that a part of a query can name."""

from dataclasses import dataclass, field
from typing import NamedTuple

from runner.export.sql.postgres.values import SqlValue
from runner.export.sql.refusal import Inexpressible


class NamedValue(NamedTuple):
    """A column of a table or of a query's result."""

    name: str
    """In lower case, since DuckDB tells no two names apart by their case."""
    value: SqlValue | Inexpressible
    """A column that cannot be translated is refused only if something reads it."""

    def read(self) -> SqlValue:
        """Return the value, or raise the refusal."""
        if isinstance(self.value, Inexpressible):
            raise self.value
        return self.value


@dataclass
class NameScope:
    """What the expressions of one SELECT can name."""

    outer: "NameScope | None"
    tables: dict[str, list[NamedValue]] = field(default_factory=dict)
    columns: list[NamedValue] = field(default_factory=list)
    """Those that `*` stands for, among which a column of USING is once."""
    aliases: dict[str, NamedValue] = field(default_factory=dict)
    """The items of the select list so far."""
    tie_breakers: list[str] = field(default_factory=list)
    """The order in which DuckDB would meet the rows, if the first table is a related one."""

    def find(self, table: str, name: str) -> SqlValue:
        """Return the column that a name means, with or without a table."""
        candidates = self.tables.get(table, []) if table else [*self.columns, *self.aliases.values()]
        for column in candidates:
            if column.name == name:
                return column.read()
        if self.outer is None:
            raise Inexpressible(f'names "{name}" in a way that has no translation for PostgreSQL')
        return self.outer.find(table, name)
