"""Typed columns as model inputs: numbers and text. Training and prediction share this."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pyarrow as pa


@dataclass(frozen=True)
class Inputs:
    """For every row. Each fold puts its own values in the place of a fitted feature's."""

    columns: Mapping[str, pl.Series]
    hashes: Mapping[str, str] = field(default_factory=dict)
    """Where they are given, fits on these inputs are remembered."""


def as_input(column: pl.Series, decisions: pl.Series | None) -> pl.Series:
    """A date becomes the days from it to the decision, which means the same next year; with no decision, from 1970."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_temporal():
        days = _days(column)
        values = days if decisions is None else _days(decisions) - days
    else:
        values = column.cast(pl.Float64).to_numpy()
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    return pl.Series(column.name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


def _days(column: pl.Series) -> np.ndarray:
    return (column.cast(pl.Datetime("us"), strict=False).cast(pl.Int64) / 86_400e6).to_numpy()


def input_table(columns: Iterable[pl.Series]) -> pa.Table:
    """Named by position, so that no name of a user's reaches a model library."""
    return pa.table({str(position): column.to_arrow() for position, column in enumerate(columns)})


def values_hash(column: pl.Series) -> str:
    if column.dtype == pl.String:
        content = str(column.fill_null("\0").str.join("\x1f").item()).encode()
    else:
        content = (column.fill_null(np.inf).to_numpy() + np.float32(0)).tobytes()  # Adding zero makes -0.0 into 0.0.
    return hashlib.sha256(content).hexdigest()
