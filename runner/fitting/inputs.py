"""Typed columns as model inputs: numbers and text. Training and prediction share this."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pyarrow as pa

from runner.data.column_types import days_since_1970
from runner.data.special_values import values_and_codes
from runner.models.codes import marked


@dataclass(frozen=True)
class Inputs:
    """A recipe's inputs for every row. Each fold puts its own values in the place of a fitted feature's."""

    columns: Mapping[str, pl.Series]
    hashes: Mapping[str, str] = field(default_factory=dict)
    """The `values_hash` of each column. Fits on these inputs are remembered only if they are given."""


def as_input(column: pl.Series, decisions: pl.Series | None) -> pl.Series:
    """Return text as it is, and anything else as numbers in single precision, blank where they are not finite.

    A date becomes the days from it to the row's decision, which means the same next year. Where there are no
    `decisions`, it becomes the days since 1970. In a column that comes with its special values, each becomes a mark.
    """
    column, codes = values_and_codes(column)
    if codes is not None:
        return marked(as_input(column, decisions), codes.to_physical())
    if column.dtype == pl.String:
        return column
    if not column.dtype.is_temporal():
        values = column.cast(pl.Float64).to_numpy()
    elif decisions is None:
        values = days_since_1970(column).to_numpy()
    else:
        values = days_since_1970(decisions).to_numpy() - days_since_1970(column).to_numpy()
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    return pl.Series(column.name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


def input_table(columns: Iterable[pl.Series]) -> pa.Table:
    """Return the columns named by their position, so that no name of a user's reaches a model library."""
    return pa.table({str(position): column.to_arrow() for position, column in enumerate(columns)})


def values_hash(column: pl.Series) -> str:
    """Return a hash of a model input's values, whatever its name."""
    if column.dtype == pl.String:
        content = str(column.fill_null("\0").str.join("\x1f").item()).encode()
    else:
        # Adding zero makes -0.0 into 0.0.
        content = (column.fill_null(np.inf).to_numpy() + np.float32(0)).tobytes()
    return hashlib.sha256(content).hexdigest()
