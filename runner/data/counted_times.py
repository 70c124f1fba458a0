"""Turns counts of days, months or other units into times, and times back into counts."""

import polars as pl

from runner.contract.data_section import TimeUnit
from runner.contract.time_counts import TimeCount
from runner.data.precision import SPANS, Precision, coarsest_first

_MICROSECONDS_PER_SECOND = 1_000_000
_MOST_MONTHS = 12 * 10_000
_MOST_SECONDS = 366 * 86_400 * 10_000
"""A count of more than these lies outside the calendar, from any origin."""
_DIGITS_SHOWN = 6


def counts_in(cells: pl.Series) -> pl.Series:
    """Return the cells that are plain numbers as floats, and null for the others."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return pl.Series(cells.name, dtype=pl.Float64).clear(len(cells))
    return cells.cast(pl.Float64, strict=False).fill_nan(None)


def times_of_counts(counts: pl.Series, count: TimeCount) -> pl.Series:
    """Return the time at which each count falls, or null far outside the calendar. 2.5 is the middle of period 2."""
    most = _MOST_MONTHS / count.months if count.months else _MOST_SECONDS / count.seconds
    counts = counts.set((counts.abs() > most).fill_null(False), None)
    whole = counts.floor().cast(pl.Int64)
    start = _start_of(whole, count)
    into_period = (counts - whole) * (_start_of(whole + 1, count) - start)
    times = (start + into_period.round().cast(pl.Int64)).cast(pl.Datetime("us"))
    return times.alias(counts.name)


def counts_of_times(times: pl.Series, count: TimeCount) -> pl.Series:
    """Return the counts that were read as these times, as integers if all are whole."""
    times = times.cast(pl.Datetime("us"))
    microseconds = times.cast(pl.Int64)
    if count.months:
        months = (times.dt.year().cast(pl.Int64) - count.start.year) * 12 + times.dt.month() - count.start.month
        whole = months // count.months
    else:
        whole = (microseconds - _microseconds_of_origin(count)) // _microseconds_in_unit(count)
    start = _start_of(whole, count)
    if (microseconds == start).all():
        return whole.alias(times.name)
    fractions = (microseconds - start) / (_start_of(whole + 1, count) - start)
    return (whole + fractions).round(_DIGITS_SHOWN).alias(times.name)


def units_of_counts(counts: pl.Series, count: TimeCount) -> pl.Series:
    """Return the unit to which each count is written, as `periods.spelled_units` does for written times."""
    is_period = (counts == counts.floor()) & count.is_of_days_or_longer
    return pl.select(pl.when(is_period).then(pl.lit(count.unit)).when(~is_period).then(pl.lit("exact"))).to_series()


def precision_of_counts(shown: Precision, counts: pl.Series, count: TimeCount) -> Precision:
    """Correct the precision that some times show, by what is known of the counts that they were read from."""
    if count.origin is None:
        # Where such times fall in the calendar is chance.
        shown = shown.model_copy(update={"units": shown.certain, "is_shifted": False, "counts_from_start": False})
    are_whole_hours = count.unit == "hour" and counts.count() and (counts == counts.floor()).all()
    if not are_whole_hours:
        return shown

    def no_finer_than_hours(units: tuple[TimeUnit, ...]) -> tuple[TimeUnit, ...]:
        return coarsest_first({unit if SPANS[unit].days >= 1 else "hour" for unit in units})

    update = {"units": no_finer_than_hours(shown.units), "certain": no_finer_than_hours(shown.certain)}
    return shown.model_copy(update=update)


def _start_of(whole: pl.Series, count: TimeCount) -> pl.Series:
    """Return the start of each whole count's period, in microseconds from 1970."""
    if not count.months:
        return whole * _microseconds_in_unit(count) + _microseconds_of_origin(count)
    months = whole * count.months + count.start.month - 1
    first_days = pl.select(pl.date(pl.lit(months // 12 + count.start.year), pl.lit(months % 12 + 1), 1)).to_series()
    return first_days.cast(pl.Datetime("us")).cast(pl.Int64)


def _microseconds_in_unit(count: TimeCount) -> int:
    return round(count.seconds * _MICROSECONDS_PER_SECOND)


def _microseconds_of_origin(count: TimeCount) -> int:
    return int(pl.Series([count.start], dtype=pl.Datetime("us")).cast(pl.Int64)[0])
