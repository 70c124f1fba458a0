"""What feature code returned, checked and put in the order of the rows that it was given."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from runner.contract.data_section import ROW
from runner.data.labels import Rows
from runner.errors import RoundEnded

_NOISE_FLOOR = 1e-10
_CALENDAR = (-719_162, 2_932_896)  # The years 1 to 9999, in days from 1970.


def aligned(result: pl.DataFrame, given: Rows, language: str) -> pl.DataFrame:
    numbers = next(column for column in result if column.name.lower() == ROW)
    if numbers.is_duplicated().any():
        raise RoundEnded("failed", language, "It returns several rows for one _row. Aggregate them, grouped by _row.")
    if not numbers.is_in(pl.Series(given, dtype=pl.Int64).implode()).fill_null(False).all():
        raise RoundEnded("refused", "integrity", "It returns a _row that it was not given.")
    at = pl.Series(given, dtype=pl.Int64).replace_strict(
        numbers, range(len(numbers)), default=None, return_dtype=pl.UInt32
    )
    return pl.DataFrame(settled(column.gather(at) for column in result if column.name != numbers.name))


def settled(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Keeps only the digits that the subset test compares exactly, so nothing can hide in the rest."""
    kept = []
    for column in columns:
        if column.dtype.is_float():
            with np.errstate(over="ignore"):
                values = column.to_numpy().astype(np.float32).astype(np.float64)
            values = np.where(np.abs(values) < _NOISE_FLOOR, 0, np.where(np.isfinite(values), values, np.nan))
            column = pl.Series(column.name, values, nan_to_null=True)
        elif column.dtype.is_temporal():
            days = column.to_physical() // (1 if column.dtype == pl.Date else 86_400_000_000)
            column = column.clone().scatter((~days.is_between(*_CALENDAR)).arg_true(), None)  # Such as 'infinity'.
        kept.append(column)
    return kept
