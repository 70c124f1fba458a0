"""Finds dates after the decision in columns of any type."""

from datetime import timedelta
from typing import Literal

import polars as pl

from runner.contract.time_counts import TimeCount
from runner.data import dates_in_context as context
from runner.data.dates import are_days, to_zone
from runner.data.dates_in_numbers import dates_in_numbers
from runner.data.dates_in_text import dates_in_text
from runner.data.profiles import is_prose
from runner.referee import integrity

Lateness = Literal["is dates", "may be dates", "mentions dates"]
"""Whether late dates are what a column holds, are a guess at what it holds, or come up here and there in its text."""

_WORDS_AMONG_DATES = 10
"""A column of dates may have this many other texts, such as "never" and "still open", or as many as it has dates."""
_FEWEST_LATE_MENTIONS = 5
_CODES_OF_ONE_SHAPE = 3
"""This many texts, such as 0000-00-00, may have the shape of a column's dates and be none."""
_SHARE_OF_SLIPS = 0.2
_YEARS_AHEAD = 45
"""A date further ahead than this, such as 2099-12-31, is a code for "never"."""
_YEARS_AHEAD_OF_A_BIRTH = 5
"""A birth further ahead than this was written with two digits for its year, and is from the century before."""
_WIDEST_OFFSET = timedelta(hours=14)
"""A count from 1970 is in UTC, from which decisions in a zone that is not declared may be this far."""
_DATES_TO_TELL_A_VERSION = 10
_YEARS_TO_TELL_A_VERSION = 3
_HIGHEST_PART_OF_A_VERSION = 20


def find_lateness(
    column: pl.Series,
    decisions: pl.Series,
    zone: str | None,
    has_guessed_order: bool = False,
    count: TimeCount | None = None,
) -> Lateness | None:
    """Say how a column has dates after these decision times, if it does in every fit reading.

    `has_guessed_order` says that the reader made dates of text such as 11.12.25, with no format to go by. `count` is
    what the times in the column's file count, if they do.
    """
    if not column.count():
        return None
    if column.dtype in (pl.Date, pl.Datetime):
        return _lateness_of_dates(column, decisions, has_guessed_order)
    if column.dtype.is_numeric():
        return _lateness_of_numbers(column, decisions, zone, count)
    if column.dtype != pl.String:
        return None
    numbers = column.cast(pl.Float64, strict=False)
    if _is_mostly_read(column, numbers) and (lateness := _lateness_of_numbers(numbers, decisions, zone, count)):
        return lateness
    return _lateness_of_text(column, decisions)


def is_after(times: pl.Series, decisions: pl.Series) -> pl.Series:
    """Mark the times that are after their decision. Where either is a day, a time on the same day is not."""
    coarser_type = pl.Date if pl.Date in (decisions.dtype, times.dtype) else pl.Datetime("us")
    return times.cast(coarser_type) > decisions.cast(coarser_type)


def has_many_after(times: pl.Series, decisions: pl.Series) -> bool:
    """Return whether more of the times are after their decision than typing errors would explain."""
    return bool(is_after(times, decisions).sum() > integrity.LATE_SHARE * times.count())


def _lateness_of_dates(dates: pl.Series, decisions: pl.Series, has_guessed_order: bool) -> Lateness | None:
    if not has_many_after(dates, decisions):
        return None
    may_be_a_century_late = has_guessed_order and context.is_named_as_birth(dates.name)
    plausible = _without_far_dates(dates, decisions, _YEARS_AHEAD_OF_A_BIRTH if may_be_a_century_late else _YEARS_AHEAD)
    if not has_many_after(plausible, decisions) or _may_be_versions(dates, decisions, has_guessed_order):
        return "may be dates"
    return "is dates"


def _without_far_dates(dates: pl.Series, decisions: pl.Series, years_ahead: int) -> pl.Series:
    is_far = dates.dt.year() > _latest_year(decisions) + years_ahead
    return dates.zip_with(~is_far.fill_null(False), dates.clear(len(dates)))


def _latest_year(decisions: pl.Series) -> int:
    return int(decisions.dt.year().to_numpy().max())


def _may_be_versions(dates: pl.Series, decisions: pl.Series, has_guessed_order: bool) -> bool:
    """Return whether a column that was read as dates could as well be versions or codes, by its name or its parts."""
    if context.is_named_as_time(dates.name) or context.keeps_pace(dates, decisions):
        return False
    if context.is_named_as_version(dates.name):
        return True
    return has_guessed_order and (context.is_named_otherwise(dates.name) or _shun_late_days(dates))


def _shun_late_days(dates: pl.Series) -> bool:
    """Return whether many dates of several years fall on various days, yet never late in a month."""
    distinct = dates.drop_nulls().unique()
    days = distinct.dt.day().unique()
    are_many = len(distinct) >= _DATES_TO_TELL_A_VERSION and distinct.dt.year().n_unique() >= _YEARS_TO_TELL_A_VERSION
    return are_many and len(days) > 1 and bool((days <= _HIGHEST_PART_OF_A_VERSION).all())


def _lateness_of_numbers(
    numbers: pl.Series, decisions: pl.Series, zone: str | None, count: TimeCount | None
) -> Lateness | None:
    found = dates_in_numbers(numbers, decisions, count)
    readings = [_on_local_clocks(times, zone) for times in found.readings]
    if not readings or not all(has_many_after(times, decisions) for times in readings):
        return None
    if not found.is_guess:
        return "is dates"
    return "may be dates" if context.lie_near(readings[0], decisions) else None


def _on_local_clocks(times: pl.Series, zone: str | None) -> pl.Series:
    """Return counted times as the earliest that they can be on the decisions' clocks, be they in UTC or not."""
    if times.dtype == pl.Date or are_days(times):
        return times.cast(pl.Date)
    if zone is None:
        return times - _WIDEST_OFFSET
    local_times = to_zone(times.dt.replace_time_zone("UTC"), zone)
    return local_times.zip_with(local_times < times, times)


def _lateness_of_text(texts: pl.Series, decisions: pl.Series) -> Lateness | None:
    readings = _readings_of_text(texts, decisions, only_sure=False)
    lateness = _lateness_of_readings(texts, readings, decisions)
    if lateness != "is dates" or any(context.keeps_pace(dates, decisions) for dates in readings):
        return lateness
    sure_readings = _readings_of_text(texts, decisions, only_sure=True)
    if _lateness_of_readings(texts, sure_readings, decisions) == "is dates":
        return "may be dates" if _may_be_names(texts, sure_readings[0]) else "is dates"
    are_near = context.lie_near(readings[0], decisions)
    if context.is_named_as_time(texts.name):
        return "is dates" if are_near else "may be dates"
    return "may be dates" if are_near and not context.is_named_otherwise(texts.name) else None


def _readings_of_text(texts: pl.Series, decisions: pl.Series, only_sure: bool) -> list[pl.Series]:
    readings = dates_in_text(texts, _latest_year(decisions), only_sure)
    return [_without_far_dates(dates, decisions, _YEARS_AHEAD) for dates in readings]


def _may_be_names(texts: pl.Series, dates: pl.Series) -> bool:
    """Return whether plain dates may be the names of things: of versions, or of a few among a list of products."""
    if context.is_named_as_time(texts.name):
        return False
    dated = texts.filter(dates.is_not_null())
    are_few = dated.n_unique() < _FEWEST_LATE_MENTIONS and dated.n_unique() * 2 < texts.drop_nulls().n_unique()
    return context.is_named_as_version(texts.name) or are_few


def _lateness_of_readings(texts: pl.Series, readings: list[pl.Series], decisions: pl.Series) -> Lateness | None:
    if not readings or not all(has_many_after(dates, decisions) for dates in readings):
        return None
    dates = readings[0]
    if _are_codes(texts, dates):
        return None
    late_rows = min(is_after(reading, decisions).sum() for reading in readings)
    if is_prose(texts) and late_rows < _FEWEST_LATE_MENTIONS:
        return None
    if _is_mostly_read(texts, dates):
        return "is dates"
    if late_rows >= max(_FEWEST_LATE_MENTIONS, integrity.LATE_SHARE * texts.count()):
        return "mentions dates"
    return None


def _is_mostly_read(texts: pl.Series, values: pl.Series) -> bool:
    """Return whether the texts that gave no value are a few words, or no more than those that gave one."""
    read = texts.filter(values.is_not_null()).n_unique()
    unread = texts.filter(values.is_null()).drop_nulls().n_unique()
    return read > 0 and unread <= max(_WORDS_AMONG_DATES, read)


def _are_codes(texts: pl.Series, dates: pl.Series) -> bool:
    """Return whether the dated texts only happen to fit a calendar, since many of the very same shape do not."""
    cells = pl.DataFrame({"text": texts, "is_dated": dates.is_not_null()}).drop_nulls().unique()
    shape = pl.col("text").str.replace_all("[0-9]", "0")
    of_dated_shapes = cells.filter(pl.col("is_dated").any().over(shape))
    undated = (~of_dated_shapes["is_dated"]).sum()
    return bool(undated > max(_CODES_OF_ONE_SHAPE, _SHARE_OF_SLIPS * of_dated_shapes.height))
