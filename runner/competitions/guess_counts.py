"""Finds the columns of numbers that may count time, for which `init` can only suggest a `date_format`."""

import polars as pl

from runner.competitions.date_names import is_seldom_a_clock
from runner.competitions.typed_table import TypedTable
from runner.data.column_types import as_text
from runner.data.dates_in_context import is_named_as_date, is_named_as_time, words_of
from runner.data.epochs import epoch_unit
from runner.data.periods import are_years

_MOST_IN_A_CYCLE = {"day": 31, "week": 53, "month": 12, "quarter": 4, "hour": 24}
"""A column that is named for one of these units, and goes no higher, is likelier a part of a date than a count."""
_FEWEST_TIMES = 3
_DAYS_OF_SAS = (10_000, 30_000)
_DAYS_OF_A_SPREADSHEET = (30_000, 60_000)
_SPELLS_A_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d{6})?)?$"
_FEWEST_SECONDS = 100_000


def likely_count_format(table: TypedTable, name: str) -> str | None:
    """Return the `date_format` that would read a column as a count of time, or None if it seems to be no such count."""
    column = table.typed[name].drop_nulls()
    if not column.dtype.is_numeric() or column.n_unique() < _FEWEST_TIMES or not _is_named_as_a_count(name):
        return None
    text = as_text(column.unique())
    if are_years(text) or epoch_unit(text) or text.str.contains(_SPELLS_A_DATE).all():
        return None
    return _format_by_name_and_size(name, column)


def _is_named_as_a_count(name: str) -> bool:
    is_part_of_a_date = " of " in words_of(name)
    return (is_named_as_time(name) or name.lower() == "t") and not is_seldom_a_clock(name) and not is_part_of_a_date


def _format_by_name_and_size(name: str, counts: pl.Series) -> str | None:
    unit = next((word for word in words_of(name).split() if word in _MOST_IN_A_CYCLE), None)
    if unit and counts.is_between(0, _MOST_IN_A_CYCLE[unit]).all():
        return None
    if unit not in (None, "day"):
        return f"{unit}s"
    if is_named_as_date(name) or unit:
        if counts.is_between(*_DAYS_OF_SAS).all():
            return "days since 1960-01-01"
        if counts.is_between(*_DAYS_OF_A_SPREADSHEET).all():
            return "days since 1899-12-30"
    return "seconds" if unit is None and (counts > _FEWEST_SECONDS).any() else "days"
