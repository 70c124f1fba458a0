"""Calls an agent's Python in the sandbox, and turns what comes back into checked values or a safe reason."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from runner.contract.data_section import ROW
from runner.data.column_types import DTYPES
from runner.errors import RoundEnded
from runner.features.python_rehearsals import safe_failure
from runner.records.recipe import FeatureSet
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.sandbox.host import Sandbox

ArrowTables = dict[str, pa.Table]
# One call of a function is given some tables and, if it was fitted, its state.
TablesAndState = tuple[ArrowTables, Any]

# The sandbox's own code returns only these types. A reply with any other was written by the agent's.
_RESULT_TYPES = (pa.int64(), pa.float64(), pa.large_string(), pa.string(), pa.timestamp("us"))


def fit(sandbox: Sandbox, source: str, calls: Iterable[ArrowTables], limits: Limits) -> list[Any]:
    """Call the code's `fit` once for each set of tables, and return the state that each call learned."""
    replies = _replies(sandbox, source, "fit", ((tables, None) for tables in calls), limits)
    return [reply.values.get("state") for reply in replies]


def apply(
    sandbox: Sandbox, feature_set: FeatureSet, calls: Iterable[TablesAndState], limits: Limits
) -> list[pl.DataFrame]:
    """Return the frame that each call of a set's `build` returns, or of its `transform` if it is fitted."""
    function = "transform" if feature_set.learns else "build"
    return results(sandbox, feature_set.python, function, calls, limits)


def results(
    sandbox: Sandbox, source: str, function: str, calls: Iterable[TablesAndState], limits: Limits
) -> list[pl.DataFrame]:
    """Return the frame that each call of `build`, `transform` or `predict` returns, or end the round."""
    frames = []
    for reply in _replies(sandbox, source, function, calls, limits):
        table = reply.tables.get("result")
        if table is None or not _is_well_formed(table):
            raise RoundEnded("failed", "python", "What it returned is not a frame with a name for each column.")
        if function != "predict" and (ROW not in table.column_names or table[ROW].type != pa.int64()):
            raise RoundEnded("failed", "python", "It must return _row and at least one new column.")
        frames.append(pl.DataFrame(table.replace_schema_metadata()))
    return frames


def conformed(result: pl.DataFrame, feature_set: FeatureSet) -> pl.DataFrame:
    """Return `_row` and a set's outputs in their types, whatever a batch's blanks made of them.

    An output that is missing from the result is NULL.
    """
    columns = [result[ROW]]
    for feature in feature_set.features:
        dtype = DTYPES[feature.kind]
        column = result.get_column(feature.output, default=None)
        if column is None or column.null_count() == len(column):
            column = pl.Series(feature.output, [None] * result.height, dtype)
        if column.dtype != dtype:
            raise RoundEnded("failed", "python", f'"{feature.name}" changes its type with the rows. Cast it.')
        columns.append(column)
    return pl.DataFrame(columns)


def _replies(
    sandbox: Sandbox, source: str, function: str, calls: Iterable[TablesAndState], limits: Limits
) -> list[Message]:
    """Return the sandbox's reply to each call of a function, or end the round at the first that raised."""
    schemas: dict[str, pa.Schema] = {}

    def tasks() -> Iterator[Message]:
        # A call's tables are built only when a worker is free, so their schemas are noted on the way.
        for tables, state in calls:
            schemas.update({name: table.schema for name, table in tables.items()})
            yield Message({"source": source, "calls": [function], "state": state}, tables)

    replies = sandbox.run(tasks(), limits)
    for reply in replies:
        if "error" in reply.values:
            raise safe_failure(sandbox, source, function, schemas, reply, limits)
    return replies


def _is_well_formed(table: pa.Table) -> bool:
    """Return whether a table has only the types of results, and no two names that differ in case alone."""
    if any(column_type not in _RESULT_TYPES for column_type in table.schema.types):
        return False
    return len({name.lower() for name in table.column_names}) == len(table.column_names)
