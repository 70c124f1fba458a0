"""Runs the query for DuckDB on a sample of the run's rows, and compares its result with that of `predict`."""

from collections.abc import Mapping
from typing import NamedTuple

import duckdb
import numpy as np
import polars as pl

from runner.data.column_types import as_text
from runner.data.files import RawTable
from runner.data.progress_bar import hide_progress_bar
from runner.export.sql.refusal import Inexpressible

TOLERANCE = 1e-6
"""The largest difference that is allowed: as it is for a prediction below 1, and as a share of a larger one."""

_UNLIKELY_ZONE = "Pacific/Chatham"
"""A query that depends on the session's zone shows it in this one."""
_LONGEST_CAUSE = 300


class QueryTrial(NamedTuple):
    """How well the query agreed."""

    rows: int
    largest_difference: float


def try_query(sql: str, tables: Mapping[str, RawTable], expected: pl.DataFrame) -> QueryTrial:
    """Return how near the query comes to these columns of `predict`, or refuse it if it is not within the tolerance."""
    with duckdb.connect(config={"enable_external_access": False}) as database:
        hide_progress_bar(database)
        database.execute(f"SET TimeZone = '{_UNLIKELY_ZONE}'")
        for name, cells in tables.items():
            database.register(name, cells.frame.to_arrow())
        try:
            found = database.sql(sql).pl()
        except duckdb.Error as error:
            cause = str(error).splitlines()[0][:_LONGEST_CAUSE]
            raise Inexpressible(f"its query fails on a sample of the run's own rows ({cause})") from None
    if found.height != expected.height:
        raise Inexpressible(f"its query gives {found.height:,} rows for a sample of {expected.height:,}")
    largest = 0.0
    for column in expected:
        differences = _differences(column, found[column.name])
        if wrong := int((~(differences <= TOLERANCE)).sum()):
            raise Inexpressible(
                f'its query and `predict` differ in "{column.name}" for {wrong:,} of a sample of {expected.height:,} '
                "of the run's own rows"
            )
        largest = max(largest, float(differences.max(initial=0)))
    return QueryTrial(expected.height, largest)


def _differences(expected: pl.Series, found: pl.Series) -> np.ndarray:
    if not expected.dtype.is_float():
        return as_text(expected).ne_missing(as_text(found)).to_numpy().astype(float)
    return np.asarray(np.abs(found.to_numpy() - expected.to_numpy()) / np.maximum(np.abs(expected.to_numpy()), 1))
