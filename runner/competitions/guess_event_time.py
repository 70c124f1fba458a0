"""Guesses which column says when the rows of a related table became known."""

import re

import numpy as np
import polars as pl

from runner.competitions.date_names import is_seldom_a_clock
from runner.competitions.typed_table import TypedTable
from runner.data.column_types import as_text
from runner.data.dates_in_context import is_named_as_birth, is_named_as_time
from runner.data.dates_in_text import dates_in_text
from runner.data.missing import is_missing
from runner.data.periods import are_years, parse_periods
from runner.data.profiles import is_prose

_NAMED_LIKE_A_DATE = re.compile(
    r"(?i:(^|[_ .])(date|datetime|timestamp|epoch|dt|ts)([_ .]|$)|^time$|_at$)|[a-z](Date|DT)$"
)
_DIGITS_OF_A_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d{6}Z?)?)?$"
"""A year and a month, then perhaps a day, then perhaps a time."""
_CELLS_FOR_A_QUICK_LOOK = 200
_NEARLY_ALL = 0.9
_ANY_RECENT_YEAR = 2020
"""It only settles the century of a year with two digits."""


def holds_times(table: TypedTable) -> bool:
    """Return whether a table has dates or periods, at which it may have to be cut."""
    return bool(table.date_columns) or any(not is_named_as_birth(name) for name in _period_columns(table))


def _period_columns(table: TypedTable) -> list[str]:
    """Return the columns of periods, such as 2021Q3 or a year, that a run reads as times once it is told to."""
    return [name for name in table.columns if name not in table.date_columns and _holds_periods(table.cells[name])]


def event_times(table: TypedTable, key: str) -> list[str]:
    """Return the columns that may date a table's rows, the likeliest first.

    A date that all rows of a key share cannot tell when each came. Of the others, the latest hides the most.
    """
    # In a table with one row for each key, a bare year more often describes a car or a house.
    periods = [
        name
        for name in _period_columns(table)
        if not holds_years(table, name) or (varies_within(table, name, key) and not is_named_as_birth(name))
    ]

    def unlikelihood(name: str) -> tuple[bool, bool, bool, bool, bool, float]:
        is_mostly_blank = table.cells[name].count() * 2 < table.cells.height
        return (
            is_named_as_birth(name),
            not varies_within(table, name, key),
            is_seldom_a_clock(name),
            is_mostly_blank,
            name in periods,
            -_usual_day(table.typed[name]),
        )

    return sorted([*table.date_columns, *periods], key=unlikelihood)


def holds_years(table: TypedTable, name: str) -> bool:
    """Return whether a column holds bare years."""
    return _is_plain(table.cells[name]) and are_years(_first_cells(table.cells[name]))


def varies_within(table: TypedTable, name: str, key: str) -> bool:
    """Return whether any two rows with one key differ in a column."""
    return name != key and table.cells.select(key, name).n_unique() > table.cells[key].n_unique()


def unread_date_columns(table: TypedTable, key: str) -> list[str]:
    """Return the columns that are no dates as they stand, though their names or their cells are those of dates."""
    read = {*table.date_columns, *event_times(table, key)}
    return [
        column.name
        for column in table.cells
        if column.count()
        and column.name not in read
        and (_NAMED_LIKE_A_DATE.search(column.name) or (column.name != key and _spells_dates(column)))
    ]


def possible_clocks(table: TypedTable, key: str) -> list[str]:
    """Return the columns of a table without dates that might still order it in time, such as `year` or `week`."""
    years = _period_columns(table)
    named = [name for name in table.columns if is_named_as_time(name) and not is_named_as_birth(name)]
    return [name for name in named if name in years or varies_within(table, name, key)]


def _holds_periods(column: pl.Series) -> bool:
    if not _is_plain(column):
        return False
    cells = _first_cells(column)
    if are_years(cells) and not is_named_as_time(column.name) and column.name.lower() != "season":
        return False
    if cells.is_empty() or parse_periods(cells).has_nulls():
        return False
    return not parse_periods(_stated(column.unique())).has_nulls()


def _spells_dates(column: pl.Series) -> bool:
    if not _is_plain(column):
        return False
    if as_text(column).str.contains(_DIGITS_OF_A_DATE).all():
        return True
    cells = _first_cells(column)
    if cells.is_empty() or is_prose(cells):
        return False
    readings = dates_in_text(cells, _ANY_RECENT_YEAR, only_sure=not _may_be_a_time(column.name, cells))
    return bool(readings) and readings[0].count() >= _NEARLY_ALL * len(cells)


def _may_be_a_time(name: str, cells: pl.Series) -> bool:
    """Return whether a name, or letters such as those of FY2023, speak for a spelling that versions have too."""
    return is_named_as_time(name) or bool(cells.str.contains("[A-Za-z]").all())


def _is_plain(column: pl.Series) -> bool:
    return column.dtype == pl.String or column.dtype.is_numeric()


def _first_cells(column: pl.Series) -> pl.Series:
    return _stated(column.drop_nulls().head(_CELLS_FOR_A_QUICK_LOOK))


def _stated(column: pl.Series) -> pl.Series:
    text = as_text(column)
    return text.filter(~is_missing(text))


def _usual_day(times: pl.Series) -> float:
    """Return the median of some times in days from 1970, or 0 if they could not be typed as times."""
    if not times.dtype.is_temporal() or not times.count():
        return 0
    return float(np.median(times.drop_nulls().dt.epoch("d").to_numpy()))
