"""Reads a column of numbers as the dates that it spells, for checks that must not miss one. It types no column.

Digits such as 20240131 show by themselves that they are dates. A count such as 45322 could as well be an amount or an
id, so it needs a name that says so, or must keep pace with the decisions.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import polars as pl

from runner.contract.time_counts import TimeCount
from runner.data import dates_in_context as context
from runner.data.counted_times import times_of_counts
from runner.data.dates import within_calendar
from runner.data.dates_in_context import MICROSECONDS_IN_A_DAY
from runner.data.dates_in_text import date_of, full_year, start_of_week

_EPOCH = datetime(1970, 1, 1)
_YEARS_BACK = 110
_YEARS_BACK_BY_A_COUNT = 40
_YEARS_AHEAD = 45
"""A date further ahead than any loan runs is a code for "never", or is no date."""
_CODES_AMONG_DATES = 3
"""A column of dates may have this many other values, such as 0 and 99999999."""
_STRAY_SHARE = 0.05
_DATES_TO_BE_SURE = 5
_VALUES_FOR_A_QUICK_LOOK = 200
_ROUNDING_OF_A_DIGIT = 0.05
"""Stored in 32 bits, 2023.07 is off by up to a hundredth of its last digit."""


class NumberedDates(NamedTuple):
    """Each reading of some numbers as dates or times that fits equally well. There may be none."""

    readings: list[pl.Series]
    is_guess: bool = False
    """Whether the numbers could well be amounts, for all that their name and the decisions say."""


class _Digits(NamedTuple):
    """A way to write a date as the digits of its parts."""

    pattern: str
    is_usual: bool = True
    """Whether a column's name is enough to be sure of it."""
    decimals: int = 0
    """How many of the digits come after a point."""


class _Count(NamedTuple):
    """A way to write a time as a number of steps from an origin."""

    origin: datetime
    microseconds: float
    is_usual: bool = True
    """Whether a column's name is enough to take it for this count."""


_SPREADSHEET_DAYS = _Count(datetime(1899, 12, 30), MICROSECONDS_IN_A_DAY)
_COUNTS = (
    _Count(_EPOCH, 1e6),
    _Count(_EPOCH, 1e3),
    _Count(_EPOCH, 1),
    _Count(_EPOCH, 1e-3),
    _SPREADSHEET_DAYS,
    _Count(_EPOCH, MICROSECONDS_IN_A_DAY, is_usual=False),
    _Count(datetime(1960, 1, 1), MICROSECONDS_IN_A_DAY, is_usual=False),  # SAS and Stata
    _Count(datetime(1960, 1, 1), 1e6, is_usual=False),
)
_YEAR_AND_MONTH = r"^(?<year>[0-9]{4})(?<month>[0-9]{2})$"
_MONTH_AND_YEAR = r"^(?<month>[0-9]{1,2})(?<year>[0-9]{4})$"
_DIGIT_ORDERS = (
    _Digits(r"^(?<year>[0-9]{4})(?<month>[0-9]{2})(?<day>[0-9]{2})(?:[0-9]{2}){0,3}$"),
    _Digits(r"^(?<day>[0-9]{1,2})(?<month>[0-9]{2})(?<year>[0-9]{4})$"),
    _Digits(r"^(?<month>[0-9]{1,2})(?<day>[0-9]{2})(?<year>[0-9]{4})$"),
    _Digits(_YEAR_AND_MONTH),
    _Digits(_MONTH_AND_YEAR),
)
_BARE_YEAR = _Digits(r"^(?<year>[0-9]{4})$")
_SHORT_DIGIT_ORDERS = (
    _Digits(r"^(?<year>[0-9]{2})(?<month>[0-9]{2})(?<day>[0-9]{2})$"),
    _BARE_YEAR,
    _Digits(_YEAR_AND_MONTH, decimals=2),
    _Digits(_MONTH_AND_YEAR, decimals=4),
    _Digits(r"^(?<day>[0-9]{1,2})(?<month>[0-9]{2})(?<year>[0-9]{2})$", is_usual=False),
    _Digits(r"^(?<month>[0-9]{1,2})(?<day>[0-9]{2})(?<year>[0-9]{2})$", is_usual=False),
    _Digits(r"^(?<year>[0-9]{4})(?<week>[0-9]{2})$", is_usual=False),
)
"""Many a code fits these, so they need the same evidence as a count."""


class _Reading(NamedTuple):
    """A column's times in one spelling, with how little speaks for that."""

    times: pl.Series
    is_guess: bool
    doubt: tuple[bool, bool, float]
    """Of two readings, the one with the lesser is taken."""


def dates_in_numbers(numbers: pl.Series, decisions: pl.Series, count: TimeCount | None = None) -> NumberedDates:
    """Return the dates or times that these numbers may spell, given each row's decision time.

    `count` is what the file's own times count, if they do. Its other columns may well count the same.
    """
    numbers = numbers.cast(pl.Float64)
    distinct = numbers.filter(numbers.is_finite() & (numbers > 0)).unique().sort()
    if distinct.is_empty():
        return NumberedDates([])
    calendar = _Calendar(numbers, distinct, decisions.cast(pl.Datetime("us")))
    if readings := list(calendar.by_digits()):
        return NumberedDates(readings)
    best = min(calendar.by_counting(), key=lambda reading: reading.doubt, default=None)
    if count and (best is None or best.is_guess) and not context.is_named_otherwise(numbers.name):
        times = within_calendar(times_of_counts(numbers, count))
        if context.keeps_pace(times, decisions):
            # Counts from a recent origin are small, and so is an age, which keeps pace too.
            return NumberedDates([times], is_guess=not context.is_named_as_time(numbers.name))
    return NumberedDates([best.times], best.is_guess) if best else NumberedDates([])


class _Calendar:
    """Tries the ways in which one column's numbers could be dates, near enough to the decisions."""

    def __init__(self, numbers: pl.Series, distinct: pl.Series, decisions: pl.Series) -> None:
        self._numbers = numbers
        self._distinct = distinct
        self._decisions = decisions
        years = decisions.dt.year().to_numpy()
        self._first_year = int(years.min())
        self._last_year = int(years.max())
        self._is_named_as_time = context.is_named_as_time(numbers.name)
        self._is_named_otherwise = context.is_named_otherwise(numbers.name)

    def by_digits(self) -> Iterator[pl.Series]:
        """Yield the readings of the digits as a year, a month and perhaps a day."""
        for order in _DIGIT_ORDERS:
            dates = self._read(order)
            if dates is None:
                continue
            are_many = dates.drop_nulls().n_unique() >= _DATES_TO_BE_SURE
            is_plain = self._is_named_as_time or (are_many and not self._is_named_otherwise)
            if is_plain or context.keeps_pace(dates, self._decisions):
                yield dates

    def by_counting(self) -> Iterator[_Reading]:
        """Yield the readings that the digits alone do not vouch for, but the name or the decisions do."""
        if self._is_named_otherwise:
            return
        for spelling in (*_SHORT_DIGIT_ORDERS, *_COUNTS):
            times = self._read(spelling)
            if times is None:
                continue
            keeps_pace = context.keeps_pace(times, self._decisions)
            if keeps_pace or self._is_named_for(spelling):
                is_sure = keeps_pace or self._is_sure_by_name(spelling, times)
                doubt = (not keeps_pace, not spelling.is_usual, context.days_apart(times, self._decisions))
                yield _Reading(times, not is_sure, doubt)

    def _is_named_for(self, spelling: _Digits | _Count) -> bool:
        """Return whether the name makes a spelling worth trying."""
        if isinstance(spelling, _Digits):
            return self._is_named_as_time
        return spelling.is_usual and context.may_name_a_moment(self._numbers.name)

    def _is_sure_by_name(self, spelling: _Digits | _Count, times: pl.Series) -> bool:
        """Return whether the name leaves no doubt. Everyday amounts have the size of a year or a spreadsheet's day."""
        name = self._numbers.name
        if spelling.is_usual and context.is_named_as_date(name):
            return True
        if spelling is _BARE_YEAR:
            return context.is_named_as_year(name)
        return spelling is not _SPREADSHEET_DAYS and context.lie_near(times, self._decisions)

    def _read(self, spelling: _Digits | _Count) -> pl.Series | None:
        """Return each row's time in this spelling, if all but a few of the column's values have one."""
        step = max(len(self._distinct) // _VALUES_FOR_A_QUICK_LOOK, 1)
        if not _are_nearly_all_read(self._times(self._distinct.gather_every(step), spelling)):
            return None
        times = self._times(self._distinct, spelling)
        if not _are_nearly_all_read(times):
            return None
        return self._numbers.replace_strict(self._distinct, times, default=None, return_dtype=times.dtype)

    def _times(self, numbers: pl.Series, spelling: _Digits | _Count) -> pl.Series:
        """Return the time that each number spells, or null where it spells none that a run could meet."""
        if isinstance(spelling, _Digits):
            times = self._dates_of_digits(numbers, spelling)
        else:
            origin = (spelling.origin - _EPOCH).days * MICROSECONDS_IN_A_DAY
            times = (numbers * spelling.microseconds + origin).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        earliest = datetime(max(self._first_year - _YEARS_BACK, 1), 1, 1)
        if isinstance(spelling, _Count):
            # Any small number is a moment after the origin.
            earliest = datetime(max(self._first_year - _YEARS_BACK_BY_A_COUNT, spelling.origin.year + 2), 1, 1)
        latest = datetime(min(self._last_year + _YEARS_AHEAD, datetime.max.year), 1, 1)
        return times.set(~times.cast(pl.Datetime("us")).is_between(earliest, latest).fill_null(False), None)

    def _dates_of_digits(self, numbers: pl.Series, order: _Digits) -> pl.Series:
        shifted: pl.Series = numbers * 10**order.decimals
        is_longer = (shifted - shifted.round()).abs() > (_ROUNDING_OF_A_DIGIT if order.decimals else 0)
        digits = shifted.round().set(is_longer, None).cast(pl.Int64, strict=False).cast(pl.String)
        parts = digits.str.extract_groups(order.pattern).struct.unnest().cast(pl.Int32, strict=False)
        year = pl.col("year")
        if order in _SHORT_DIGIT_ORDERS:
            year = full_year(year, self._last_year)
        month = pl.col("month") if "month" in parts.columns else pl.lit(1)
        day = pl.col("day") if "day" in parts.columns else pl.lit(1)
        date = date_of(year, month, day)
        if "week" in parts.columns:
            date = start_of_week(date, pl.col("week"))
        return parts.select(date).to_series()


def _are_nearly_all_read(times: pl.Series) -> bool:
    """Return whether the distinct values without a time are few enough to be codes and slips."""
    unread = times.null_count()
    return unread <= times.count() and unread <= max(_CODES_AMONG_DATES, _STRAY_SHARE * len(times))
