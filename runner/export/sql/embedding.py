"""Makes a CTE of a query in DuckDB's SQL, such as a set of features or a cut, in either dialect."""

from collections.abc import Mapping

from runner.export.sql.dialects import DUCKDB
from runner.export.sql.duckdb_queries import with_tables
from runner.export.sql.postgres.selects import translated
from runner.export.sql.steps import QuerySteps, SqlColumn, SqlTable
from runner.records.recipe import Kind


def embedded(
    query: QuerySteps,
    label: str,
    sql: str,
    tables: Mapping[str, SqlTable],
    outputs: Mapping[str, Kind],
    is_kept: bool = True,
) -> SqlTable:
    """Add a query that reads these tables, and return those of its `outputs` that are wanted, as their kinds."""
    columns = {name: SqlColumn(query.column_name(name), kind) for name, kind in outputs.items()}
    embed = with_tables if query.dialect is DUCKDB else translated
    return SqlTable(query.add(label, embed(sql, tables, columns), is_kept), columns)
