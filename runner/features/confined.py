"""What a SQL worker does. Each query gets a new DuckDB that holds its own inputs and can reach nothing else.

The worker's tasks are `describe`, `compute` and `evaluate`. Each has the value `memory`, a limit in bytes or None.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import lru_cache
from typing import NamedTuple, TypedDict

import duckdb
import pyarrow as pa

from runner.errors import RoundEnded
from runner.features import parse_tree, sql_checks, sql_clock, sql_reads, sql_streaming, worker_cuts
from runner.records.text import is_reserved
from runner.workers.messages import Message

MAX_OUTPUTS = 1000

_CONFINING_SETTINGS = """
SET GLOBAL TimeZone = 'UTC';
SET enable_progress_bar = false;
SET autoinstall_known_extensions = false;
SET autoload_known_extensions = false;
SET GLOBAL python_enable_replacements = false;
SET temp_directory = '';
SET enable_external_access = false;
"""
_SQL_TYPE_BY_KIND = {
    "integer": "BIGINT",
    "number": "DOUBLE",
    "boolean": "BOOLEAN",
    "text": "VARCHAR",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "tensor": "STRUCT(i INTEGER, j INTEGER, value FLOAT)[]",
}
# The DuckDB types that an output may have, by the kind of feature that it becomes.
_TYPE_IDS_BY_KIND = {
    "integer": {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"},
    "number": {"float", "double", "decimal", "hugeint", "uhugeint", "ubigint", "bignum", "null", "interval"},
    "boolean": {"boolean"},
    "text": {"varchar", "enum"},
    "date": {"date"},
    "datetime": {"timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamp with time zone"},
}
_SECONDS_IN_A_DAY = 86_400
# DuckDB's words for running out of memory count only so near the start of an error's message.
_ERROR_HEAD_CHARACTERS = 60


class QueryDescription(TypedDict):
    """The values of the reply to `describe`, for a query that is sound."""

    reads: dict[str, list[str]]
    """The columns that it may use, by table."""
    outputs: list[tuple[str, str]]
    """The name and the kind of each column that it returns, `_row` among them."""
    oldest: float | None
    """An age in days beyond which it looks at no event."""
    behind: list[list[str]] | None
    """For each output, the lower-case names that it may depend on, where that can be told."""


class _Output(NamedTuple):
    name: str
    kind: str


def sql_type(kind: str) -> str:
    """Return the DuckDB type in which a column of this kind is held."""
    return _SQL_TYPE_BY_KIND[kind]


def connect(tables: Mapping[str, pa.Table], memory: int | None, read_only: bool = True) -> duckdb.DuckDBPyConnection:
    """Return a new database that holds these tables, reaches no file, and lets no query change its settings."""
    # One thread, because a parallel sum differs from run to run in its last bits.
    if memory:
        database = duckdb.connect(config={"threads": 1, "memory_limit": f"{memory}B"})
    else:
        database = duckdb.connect(config={"threads": 1})
    database.execute(_CONFINING_SETTINGS)
    for name, table in tables.items():
        database.register(name, table)
    database.execute("SET lock_configuration = true")
    if read_only:
        database.execute("BEGIN TRANSACTION READ ONLY")
    return database


def describe(task: Message) -> Message:
    """Check the query `sql` against the task's tables, and reply with a `QueryDescription` or with an `error`.

    The tables are empty, so an error cannot quote a cell and may be shown whole.
    """
    sql = task.values["sql"]
    columns = {}
    for name, table in task.tables.items():
        columns[name] = [column for column in table.column_names if column not in ("_row", "_age_days")]
    with connect(task.tables, task.values["memory"]) as database:
        query = parse_tree.parse(database, sql)
        sql_checks.check_query(query, columns)
        try:
            outputs = _checked_outputs(database.sql(sql))
        except duckdb.Error as error:
            return _binding_error_reply(error)
        sql_clock.check_bound_query(database, sql)
    names_behind = sql_reads.names_behind_outputs(query, len(outputs))
    description = QueryDescription(
        reads=sql_reads.columns_read_by(query, columns),
        outputs=list(outputs),
        oldest=sql_reads.oldest_event(query),
        behind=None if names_behind is None else [sorted(names) for names in names_behind],
    )
    return Message(dict(description))


def compute(task: Message) -> Message:
    """Run the query `sql`, which may return so many `rows`. Reply with the table `result`, or with `out_of_memory`.

    The task may order `cuts`, which are made here first, or while the query reads them if it allows that.
    """
    sql = task.values["sql"]
    memory = task.values["memory"]
    with ExitStack() as streams, _database_of(sql, memory).cursor() as database:
        tables: dict[str, object] = dict(worker_cuts.ready_tables(task))
        for table in task.values.get("cuts", ()):
            if task.values["shuffle"] is None and _can_stream(sql, memory, table):
                tables[table] = streams.enter_context(worker_cuts.streamed_cut(task, table))
            else:
                tables[table] = worker_cuts.whole_cut(task, table)
        for name, rows in tables.items():
            database.register(name, rows)
        database.execute("BEGIN TRANSACTION READ ONLY")
        return _result_of(database, sql, task.values["rows"])


@lru_cache(maxsize=1)
def _database_of(sql: str, memory: int | None) -> duckdb.DuckDBPyConnection:
    """Return an empty database for one query. Each batch has a connection of its own, and its tables end with that."""
    return connect({}, memory)


@lru_cache(maxsize=8)
def _can_stream(sql: str, memory: int | None, table: str) -> bool:
    return sql_streaming.can_stream(parse_tree.parse(_database_of(sql, memory), sql), table)


def _result_of(database: duckdb.DuckDBPyConnection, sql: str, rows: int) -> Message:
    try:
        # One row too many is enough to tell that it returned too many.
        table = in_feature_types(database.sql(sql), rows + 1)
    except (duckdb.OutOfMemoryException, MemoryError):
        return Message({"out_of_memory": True})
    except (duckdb.Error, OSError) as error:
        if "Out of Memory Error" in str(error)[:_ERROR_HEAD_CHARACTERS]:
            return Message({"out_of_memory": True})
        reason = f"The query raised {type(error).__name__} on the data; the round's log has the message."
        raise RoundEnded("failed", "sql", reason, str(error)) from None
    return Message({}, {"result": table})


def evaluate(task: Message) -> Message:
    """Reply with the value of `expression` for each row of the table `rows`, in order, or with an `error`.

    The expression may use only its own row, or one cell could look common. It is checked against the table `empty`,
    so that an error cannot quote a cell.
    """
    sql = f"SELECT _row, (\n{task.values['expression']}\n) AS value FROM t"
    empty = task.tables["empty"]
    with connect({"t": empty}, task.values["memory"]) as database:
        query = parse_tree.parse(database, sql)
        sql_checks.check_query(query, {"t": empty.column_names})
        sql_checks.check_row_expression(query)
        try:
            _checked_outputs(database.sql(sql))
        except duckdb.Error as error:
            return _binding_error_reply(error)
        sql_clock.check_bound_query(database, sql)
    rows = task.tables["rows"]
    reply = compute(Message({"sql": sql, "memory": task.values["memory"], "rows": rows.num_rows}, {"t": rows}))
    if "result" not in reply.tables or reply.tables["result"].num_rows != rows.num_rows:
        return Message({"error": "It must give one value for each row, within the memory limit."})
    return Message({}, {"result": reply.tables["result"].select([1])})


def in_feature_types(result: duckdb.DuckDBPyRelation, most: int) -> pa.Table:
    """Return at most so many rows of a query's result, in the types of features. An interval becomes days."""
    casts = []
    for position, (output, column_type) in enumerate(zip(_checked_outputs(result), result.types, strict=True), start=1):
        if column_type.id == "interval":
            casts.append(f"epoch(#{position}) / {_SECONDS_IN_A_DAY} AS c{position}")
        else:
            casts.append(f"#{position}::{sql_type(output.kind)} AS c{position}")
    return result.project(", ".join(casts)).limit(most).to_arrow_table().rename_columns(result.columns)


def _binding_error_reply(error: duckdb.Error) -> Message:
    """Return the reply that gives DuckDB's message, without the excerpt of the query that follows it."""
    return Message({"error": str(error).split("\n\nLINE")[0]})


def _checked_outputs(result: duckdb.DuckDBPyRelation) -> list[_Output]:
    """Return the columns of a query's result, or end the round if they are not `_row` and some features."""
    lower_names = [name.lower() for name in result.columns]
    if "_row" not in lower_names or len(lower_names) < 2:
        raise RoundEnded("failed", "sql", "The query must return _row and at least one new column.")
    if len(lower_names) > MAX_OUTPUTS + 1:
        raise RoundEnded("failed", "sql", f"The query returns over {MAX_OUTPUTS:,} columns. Split it up.")
    outputs = []
    for name, column_type in zip(result.columns, result.types, strict=True):
        is_row_number = name.lower() == "_row"
        if lower_names.count(name.lower()) > 1 or (is_reserved(name) and not is_row_number):
            raise RoundEnded("failed", "sql", f'The column name "{name}" is used twice, or reserved. Rename it.')
        kind = _kind_of_type(column_type.id)
        if is_row_number and kind != "integer":
            raise RoundEnded("failed", "sql", f'"{name}" is a {column_type}, and must be the integer it was given.')
        if kind is None:
            raise RoundEnded("failed", "sql", f'"{name}" is a {column_type}, and must be a number, text, flag or date.')
        outputs.append(_Output(name, kind))
    return outputs


def _kind_of_type(type_id: str) -> str | None:
    for kind, type_ids in _TYPE_IDS_BY_KIND.items():
        if type_id.strip('"') in type_ids:
            return kind
    return None
