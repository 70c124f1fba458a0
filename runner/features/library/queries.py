"""The tools that need no fitting, as SQL. The text of a query is part of a recipe's hash, so it must not change."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from runner.contract.data_section import BASE, FEATURES
from runner.errors import RoundEnded
from runner.features.confined import MAX_OUTPUTS
from runner.features.sql_sets import TableKinds
from runner.records.text import number_in, sql_name, sql_value

_OPERATOR_BY_WORD = {"plus": "+", "minus": "-", "times": "*", "per": "/"}


class _Column(NamedTuple):
    """A column that a tool is applied to."""

    name: str
    table: str
    is_text: bool

    @property
    def sql(self) -> str:
        return f"{self.table}.{sql_name(self.name)}"


class _Output(NamedTuple):
    name: str
    sql: str


def tool_query(tool: str, args: dict[str, Any], tables: TableKinds) -> str:
    """Return the query that a SQL tool stands for, with these arguments."""
    columns = [_find_column(name, tables) for name in dict.fromkeys(args["columns"])]
    # One output too many is enough for the query to be refused, and a tool can have millions.
    outputs = list(itertools.islice(_OUTPUTS_BY_TOOL[tool](columns, args), MAX_OUTPUTS + 1))
    if not outputs:
        raise RoundEnded("failed", "proposal", f"{tool} needs at least two columns.")
    selected = ["_row", *(f"{output.sql} AS {sql_name(output.name)}" for output in outputs)]
    reads_features = any(column.table == FEATURES for column in columns)
    source = "base JOIN features USING (_row)" if reads_features else "base"
    return "SELECT " + ",\n  ".join(selected) + f"\nFROM {source}\n"


def _find_column(name: str, tables: TableKinds) -> _Column:
    table = FEATURES if name in tables[FEATURES] else BASE
    return _Column(name, table, is_text=tables[table].get(name) == "text")


def _parse_dates(columns: list[_Column], args: dict[str, Any]) -> Iterator[_Output]:
    for column in columns:
        yield _Output(column.name, f"try_strptime(trim({column.sql}::VARCHAR), {sql_value(args['format'])})")


def _convert_types(columns: list[_Column], args: dict[str, Any]) -> Iterator[_Output]:
    for column in columns:
        if args["to"] != "number":
            yield _Output(column.name, rf"regexp_replace({column.sql}::VARCHAR, '\.0$', '')")
        elif column.is_text:
            yield _Output(column.name, number_in(column.sql))
        else:
            yield _Output(column.name, f"{column.sql}::DOUBLE")


def _polynomials(columns: list[_Column], args: dict[str, Any]) -> Iterator[_Output]:
    for degree in range(2, args["degree"] + 1):
        for factors in itertools.combinations_with_replacement(columns, degree):
            name = "_times_".join(factor.name for factor in factors)
            yield _Output(name, " * ".join(f"{factor.sql}::DOUBLE" for factor in factors))


def _combinations(columns: list[_Column], args: dict[str, Any]) -> Iterator[_Output]:
    for first, second in itertools.combinations(columns, 2):
        if first.is_text or second.is_text:
            yield _Output(f"{first.name}_and_{second.name}", f"concat({first.sql}, ' & ', {second.sql})")
        else:
            for word, operator in _OPERATOR_BY_WORD.items():
                yield _Output(f"{first.name}_{word}_{second.name}", f"{first.sql}::DOUBLE {operator} {second.sql}")


_OUTPUTS_BY_TOOL: dict[str, Callable[[list[_Column], dict[str, Any]], Iterator[_Output]]] = {
    "parse_dates": _parse_dates,
    "convert_types": _convert_types,
    "polynomials": _polynomials,
    "combinations": _combinations,
}
