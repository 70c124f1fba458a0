"""Feature code in the query for DuckDB. It stays as it was written, if it gives the same in every session."""

import re
from collections.abc import Mapping
from functools import cache

import duckdb
import polars as pl
import sqlglot

from runner.data.column_types import DTYPES
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import SQL_TYPES, SqlColumn, SqlTable
from runner.features import confined, parse_tree
from runner.records.text import sql_name

_OF_THE_SESSIONS_ZONE = {"make_timestamptz", "timezone", "to_timestamp", "uuid_extract_timestamp"}
_OF_THE_VERSION = {"hash", "approx_count_distinct", "approx_quantile", "approx_top_k", "reservoir_quantile"}
_PARTS_OF_THE_GRAMMAR = {"coalesce", "ifnull", "if", "unnest", "error"}
_CONSISTENT_FUNCTIONS = """
SELECT lower(function_name) FROM duckdb_functions()
WHERE function_type IN ('scalar', 'aggregate', 'window', 'macro') AND coalesce(stability, 'CONSISTENT') = 'CONSISTENT'
"""
_ZONE_IN_A_FORMAT = r"%[zZ]"
_ZONED_TYPE = r"(?i)time(stamp)?(tz| with time zone)"


def with_tables(sql: str, tables: Mapping[str, SqlTable], outputs: Mapping[str, SqlColumn]) -> str:
    """Return a SELECT of some outputs of a query, in which its tables have the names by which it knows them."""
    empty = {
        name: pl.DataFrame(schema={column: DTYPES[kind] for column, (_, kind) in table.columns.items()}).to_arrow()
        for name, table in tables.items()
    }
    with confined.connect(empty, None) as database:
        _check_functions(parse_tree.parse(database, sql), sql)
        result = database.sql(sql)
        types = {name.lower(): column_type.id for name, column_type in zip(result.columns, result.types, strict=True)}
    views = [f"{sql_name(name)} AS ({_view_of(table)})" for name, table in tables.items()]
    items = []
    for name, column in outputs.items():
        value = f"epoch({sql_name(name)}) / 86400" if types[name.lower()] == "interval" else sql_name(name)
        items.append(f"CAST({value} AS {SQL_TYPES[column.kind]}) AS {column.sql}")
    start = "  WITH " + ",\n    ".join(views) if views else ""
    return f"{start}\n  SELECT {', '.join(items)}\n  FROM (\n{_without_semicolons(sql)}\n  )"


def _view_of(table: SqlTable) -> str:
    items = ", ".join(f"{column.sql} AS {sql_name(name)}" for name, column in table.columns.items())
    return f"SELECT {items} FROM {table.name}" + (" ORDER BY ALL" if table.is_sorted else "")


def _without_semicolons(sql: str) -> str:
    tokens = [token for token in sqlglot.tokenize(sql, "duckdb") if token.token_type != sqlglot.TokenType.SEMICOLON]
    return sql[tokens[0].start : tokens[-1].end + 1]


def _check_functions(tree: parse_tree.Node, sql: str) -> None:
    for node in parse_tree.walk(tree):
        function = node.get("function_name", "").lower()
        reads_a_zone = function.endswith("strptime") and re.search(_ZONE_IN_A_FORMAT, sql)
        if function in _OF_THE_SESSIONS_ZONE or reads_a_zone:
            raise Inexpressible(f"calls {function}(), whose result depends on the session's time zone")
        if node.get("class") == "CAST" and re.search(_ZONED_TYPE, str(parse_tree.without(node, "child"))):
            raise Inexpressible("casts to TIMESTAMPTZ, which depends on the session's time zone")
        if function and function not in _allowed_functions():
            raise Inexpressible(f"calls {function}(), whose result may differ with DuckDB's version or its threads")


@cache
def _allowed_functions() -> frozenset[str]:
    """Return the functions that DuckDB itself calls consistent, but for hashes and estimates."""
    with duckdb.connect() as database:
        consistent = {name for (name,) in database.execute(_CONSISTENT_FUNCTIONS).fetchall()}
    return frozenset((consistent | _PARTS_OF_THE_GRAMMAR | {"range", "generate_series", "json_each"}) - _OF_THE_VERSION)
