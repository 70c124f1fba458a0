"""What feature code returned, checked and put in the order of the rows that it was given."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from runner.contract.data_section import ROW
from runner.data.column_types import MICROSECONDS_IN_A_DAY
from runner.data.labels import Rows
from runner.errors import RoundEnded

# A number nearer to 0 than this counts as 0.
_NOISE_FLOOR = 1e-10
# The years 1 to 9999, in days from 1970.
_FIRST_DAY = -719_162
_LAST_DAY = 2_932_896


def aligned_with_rows(result: pl.DataFrame, given: Rows, language: str) -> pl.DataFrame:
    """Return a result's outputs, with one row for each `_row` that the code was given. One that it left out is NULL."""
    given_numbers = pl.Series(given, dtype=pl.Int64)
    returned_numbers = next(column for column in result if column.name.lower() == ROW)
    if returned_numbers.is_duplicated().any():
        raise RoundEnded("failed", language, "It returns several rows for one _row. Aggregate them, grouped by _row.")
    if not returned_numbers.is_in(given_numbers.implode()).fill_null(False).all():
        raise RoundEnded("refused", "integrity", "It returns a _row that it was not given.")
    positions = given_numbers.replace_strict(
        returned_numbers, range(len(returned_numbers)), default=None, return_dtype=pl.UInt32
    )
    return pl.DataFrame(rounded_and_finite(result.drop(pl.selectors.by_name(returned_numbers.name))[positions]))


def rounded_and_finite(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Return the columns with their floats rounded, and with NULL for any number or time that is not finite."""
    cleaned_columns = []
    for column in columns:
        if column.dtype.is_float():
            column = _rounded(column)
        elif column.dtype.is_temporal():
            column = _within_the_calendar(column)
        cleaned_columns.append(column)
    return cleaned_columns


def _rounded(column: pl.Series) -> pl.Series:
    """Keep only the digits that the subset test compares exactly, so that nothing can hide in the rest."""
    with np.errstate(over="ignore"):
        values = column.to_numpy().astype(np.float32).astype(np.float64)
    values = np.where(np.isfinite(values), values, np.nan)
    values = np.where(np.abs(values) < _NOISE_FLOOR, 0, values)
    return pl.Series(column.name, values, nan_to_null=True)


def _within_the_calendar(column: pl.Series) -> pl.Series:
    """Put NULL in place of dates and times that no calendar holds, such as 'infinity'."""
    units_in_a_day = 1 if column.dtype == pl.Date else MICROSECONDS_IN_A_DAY
    days = column.to_physical() // units_in_a_day
    outside = (~days.is_between(_FIRST_DAY, _LAST_DAY)).arg_true()
    return column.clone().scatter(outside, None)
