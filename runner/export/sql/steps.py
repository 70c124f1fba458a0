"""The CTEs of the query, and columns that are worked out from one another within a row."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from runner.contract.data_section import ROW
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.refusal import Inexpressible
from runner.records.recipe import Kind

SQL_TYPES: dict[Kind, str] = {
    "integer": "bigint",
    "number": "float8",
    "boolean": "boolean",
    "text": "text",
    "date": "date",
    "datetime": "timestamp",
}
"""The type of each kind of column, in words that both databases know."""

_LONGEST_LABEL = 36
"""PostgreSQL cuts a name at 63 bytes."""
_MADE_UP_NAME = re.compile(r"\b_c[0-9]+_\w*")


class SqlColumn(NamedTuple):
    """An expression, which is mostly a column's name, and what it holds."""

    sql: str
    kind: Kind


class SqlTable(NamedTuple):
    """A CTE, with its columns under the names by which feature code knows them."""

    name: str
    columns: Mapping[str, SqlColumn]
    is_sorted: bool = False
    """Whether feature code gets its rows in the order of their content, which decides between events that tie."""


class QuerySteps:
    """Gathers the CTEs. Their names and those of their columns are made up, so no name of a user's can collide."""

    def __init__(self, dialect: SqlDialect) -> None:
        self.dialect = dialect
        self._ctes: list[str] = []
        self._column_numbers = count(1)

    def column_name(self, label: str) -> str:
        """Return a new name for a column, in which a reader can recognise the label."""
        return f"_c{next(self._column_numbers)}_{_plain(label)}"

    def add(self, label: str, select: str, is_kept: bool = True) -> str:
        """Add a CTE, and return its name. One that `is_kept` is computed whole and once."""
        name = f"_runner_{len(self._ctes) + 1}_{_plain(label)}"
        self._ctes.append(f"{name} AS {'MATERIALIZED ' if is_kept else ''}(\n{select}\n)")
        return name

    def select(self, items: Sequence[str], source: str) -> str:
        """Return a SELECT with each item on a line, or refuse if the database allows no list so long."""
        if len(items) > self.dialect.most_columns:
            raise Inexpressible(
                f"one step needs {len(items):,} columns, and {self.dialect.title} allows {self.dialect.most_columns:,}"
            )
        return "  SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {source}"

    def joined(self, tables: Iterable[str]) -> str:
        """Return a FROM clause that joins CTEs on `_row`. The first has every row, and the others some of them."""
        first, *others = dict.fromkeys(tables)
        joins = [
            f"{self.dialect.join_on_rows} {self.dialect.one_for_each_row(table)} USING ({ROW})" for table in others
        ]
        return "\n  ".join([first, *joins])

    def query(self, last_select: str, columns: Sequence[str]) -> str:
        """Return the whole query, which has no semicolon, so that it can stand inside another."""
        query = "WITH " + ",\n".join(self._ctes) + f"\n{last_select}\n"
        return self.dialect.whole_query(query, [self.dialect.name(name) for name in columns])


class RowSteps:
    """Columns that may name earlier ones. Each goes in the first CTE that can have it, and only if it is needed."""

    def __init__(self, query: QuerySteps, label: str, source: str) -> None:
        self.dialect = query.dialect
        self._query = query
        self._label = label
        self._source = source
        self._names_by_sql: dict[str, str] = {}
        self._definitions: dict[str, _Definition] = {}

    def read(self, label: str, sql: str) -> str:
        """Return the name of a column that is computed from the source."""
        return self._name(label, sql, ())

    def define(self, label: str, sql: str) -> str:
        """Return the name of a column that is computed from those that `read` and `define` have named."""
        if sql in self._definitions:
            return sql
        named = tuple(name for name in dict.fromkeys(_MADE_UP_NAME.findall(sql)) if name in self._definitions)
        return self._name(label, sql, named)

    def total(self, label: str, terms: Sequence[str]) -> str:
        """Return the name of a column that is the sum of any number of large expressions."""
        return self.define(label, self.dialect.sum_of(terms, lambda term: self.define("term", term)))

    def finish(self, outputs: Iterable[str], row: str | None = None) -> str:
        """Write the CTEs, and return the name of the last. It has these columns, and any `row` as `_row`."""
        needed = dict.fromkeys(outputs)
        last_depth = max((self._definitions[name].depth for name in needed), default=0)
        lists: list[list[str]] = []
        for depth in range(last_depth, -1, -1):
            items = [f"{row} AS {ROW}" if depth == 0 and row != ROW else ROW] if row else []
            before: dict[str, None] = {}
            for name in needed:
                definition = self._definitions[name]
                is_new = definition.depth == depth
                items.append(f"{definition.sql} AS {name}" if is_new else name)
                before |= dict.fromkeys(definition.named if is_new else [name])
            lists.insert(0, items)
            needed = before
        source = self._source
        for depth, items in enumerate(lists):
            is_last = depth == last_depth
            select = self._query.select(items, source) + ("" if is_last else self.dialect.step_ending)
            source = self._query.add(self._label, select, is_kept=is_last)
        return source

    def _name(self, label: str, sql: str, named: tuple[str, ...]) -> str:
        if sql not in self._names_by_sql:
            name = self._names_by_sql[sql] = self._query.column_name(label)
            depth = max((self._definitions[earlier].depth + 1 for earlier in named), default=0)
            self._definitions[name] = _Definition(sql, named, depth)
        return self._names_by_sql[sql]


class _Definition(NamedTuple):
    sql: str
    named: tuple[str, ...]
    depth: int


def case(branches: Iterable[tuple[str, str]], otherwise: str | None = None) -> str:
    """Return the value of the first of some pairs of a condition and a value whose condition holds."""
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    if not whens:
        return otherwise or "NULL"
    return f"CASE {whens} ELSE {otherwise} END" if otherwise else f"CASE {whens} END"


def _plain(label: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", label.lower())[:_LONGEST_LABEL].strip("_")
