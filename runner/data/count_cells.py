"""Tells whether a column's cells are counts of time, however the file writes its numbers."""

import polars as pl

from runner.contract.time_counts import TimeCount
from runner.data import numbers, periods
from runner.data.counted_times import counts_in
from runner.data.missing import is_missing, stated_values
from runner.data.notation import FileNotation

_LIKELY_YEARS = (1950, 2050)
_LIKELY_DAY_NUMBERS = (10_000, 60_000)
"""Recent days have such numbers in SAS, in Stata and in a spreadsheet."""


def is_counted(column: pl.Series, count: TimeCount, notation: FileNotation) -> bool:
    """Return whether a column of times goes by the file's count. With no origin, one of real dates cannot."""
    if count.origin or is_missing(column).all():
        return True
    return bool(counts_in(with_plain_counts(column, notation)).count())


def with_plain_counts(cells: pl.Series, notation: FileNotation) -> pl.Series:
    """Return text with its numbers as Python writes them, whatever their decimal mark and their grouping."""
    if cells.dtype != pl.String:
        return cells
    values = stated_values(cells)
    marks = notation.possible_marks(values)
    mark = notation.choose_mark(cells, values, marks, None) if marks else notation.usual_mark
    counts = numbers.parse_numbers(cells, mark).fill_nan(None)
    return counts.cast(pl.String).str.strip_suffix(".0").fill_null(cells)


def look_like_years(values: pl.Series) -> bool:
    """Return whether some distinct texts are recent years, which a table that inherits a count would misread."""
    return periods.are_years(values) and bool(counts_in(values).is_between(*_LIKELY_YEARS).all())


def look_like_day_numbers(amounts: pl.Series) -> bool:
    """Return whether all of some numbers could be recent days, as other programs count them."""
    return bool(amounts.count() and amounts.is_between(*_LIKELY_DAY_NUMBERS).all())
