"""Reads a column of times by the rules of edition 2, which knows periods, counts and the calendar's limits."""

import operator
import re
from dataclasses import dataclass
from typing import cast

import polars as pl
from pydantic import Field

from runner.contract.data_section import TimeUnit
from runner.contract.time_counts import parse_count
from runner.data import counted_times, dates, epochs, periods
from runner.data.files import ParsedTimes
from runner.data.guessed_precision import infer_precision
from runner.data.precision import SPANS, Precision, last_day_of
from runner.records.recipe import Value

_WHOLE_NUMBER_AS_A_FLOAT = r"^([0-9]+)\.0+$"
_TOO_LARGE_FOR_SECONDS = r"^-?[0-9]{13}|[eE]"
_FORMAT_OF_DIGITS = r"%Y%m%d(%[HMS])*"
_DIGITS_OF_A_YEAR = 4
_DIGITS_OF_OTHER_PARTS = 2


class TimeType(Value):
    """How the training file wrote a column of times."""

    spelled: str = dates.EITHER
    """The order of day and month, or the format that the contract gives."""
    zoned: bool = False
    vague: dates.Vague | None = None
    epoch: epochs.EpochUnit | None = None
    """The unit in which the column counts from 1970, if it does."""
    count: str | None = Field(default=None, exclude_if=operator.not_)
    """What the column's numbers count, in the contract's words, such as `days since 1960-01-01`."""
    earliest_year: int | None = None
    precision: Precision | None = None
    """Only a column that dates decisions, events or the learning of cells has one."""


@dataclass(frozen=True)
class TimeReader:
    """Turns the cells of one file into times."""

    zone: str
    """The run's zone, in which all times end up."""
    file_zone: str | None
    """The zone of the file's times that state none, if the contract gives it."""
    parsed: dict[str, ParsedTimes]
    """The file's columns that have been parsed before."""

    def read(self, cells: pl.Series, to: TimeType) -> pl.Series:
        """Return the cells as zoneless times in the run's zone, with null where a cell is no time."""
        times = self.read_as_written(cells, to)
        if to.precision and to.precision.moves_coarser:
            times = _with_coarser_at_their_ends(times, _spelled_units(cells, times, to), to.precision)
        own_zone = self._own_zone(cells, to)
        if own_zone == self.zone:
            return times
        # An hour that the clocks repeat is taken as the later one, so that no event shows early.
        zoned = times.dt.replace_time_zone(own_zone, ambiguous="latest", non_existent="null")
        converted = dates.within_calendar(dates.to_zone(zoned, self.zone))
        # A day keeps its date in every zone.
        holds_days = to.vague or (to.precision and to.precision.has_days and not to.precision.is_shifted)
        if holds_days:
            return times.zip_with(dates.is_midnight(times).fill_null(False), converted)
        return converted

    def read_as_written(self, cells: pl.Series, to: TimeType) -> pl.Series:
        """Return the cells as times on the file's own clock. Only those that state a zone are converted."""
        if cells.dtype in (pl.Date, pl.Datetime):
            return dates.within_calendar(dates.to_zone(cells, self.zone)).cast(pl.Datetime("us"))
        if to.count:
            counted = counted_times.times_of_counts(counted_times.counts_in(cells), parse_count(to.count))
            return dates.within_calendar(counted).fill_null(self.read_as_written(*_apart_from_counts(cells, to)))
        times = self._read_by_formats(cells, to)
        is_unread = times.is_null() & cells.is_not_null()
        if not is_unread.any():
            return times
        text = _as_time_text(cells).set(~is_unread, None)
        values = text.drop_nulls().unique()
        further = self._read_further(values, to)
        return times.fill_null(text.replace_strict(values, further, default=None, return_dtype=pl.Datetime("us")))

    def precision_of(self, cells: pl.Series, times: pl.Series, to: TimeType, holds_decisions: bool) -> Precision:
        """Return the precision that the cells show, by their spelling and by the `times` that they give as written."""
        precision = infer_precision(times, _spelled_units(cells, times, to), holds_decisions)
        if to.count:
            counts = counted_times.counts_in(cells)
            precision = counted_times.precision_of_counts(precision, counts, parse_count(to.count))
        if not to.vague and not precision.has_days:
            return precision
        overhang = 0 if precision.is_shifted or to.epoch else self._overhang(times, self._own_zone(cells, to))
        return precision.model_copy(update={"overhang": overhang})

    def _read_by_formats(self, cells: pl.Series, to: TimeType) -> pl.Series:
        """Return the times of the cells that a format reads. The same cells are parsed only once."""
        settings = (to.spelled, to.epoch, self.zone)
        earlier = self.parsed.get(cells.name)
        if earlier and earlier.settings == settings and earlier.cells.equals(cells, check_dtypes=True):
            return earlier.times
        text = _as_time_text(cells)
        values = text.drop_nulls().unique()
        written = _open_to_formats(values, to)
        times = dates.parse_partial(written, to.spelled).fill_null(dates.parse_dates(written, to.spelled, self.zone))
        times = dates.within_calendar(dates.with_69_as_1969(written, times, to.spelled))
        times = text.replace_strict(values, times, default=None, return_dtype=pl.Datetime("us"))
        self.parsed[cells.name] = ParsedTimes(cells, settings, times)
        return times

    def _read_further(self, values: pl.Series, to: TimeType) -> pl.Series:
        """Return the times of cells that no format reads: counts, days in eight digits and, for a clock, periods."""
        counted = epochs.parse_epochs(values, to.epoch)
        if to.zoned:
            counted = dates.to_zone(counted.dt.replace_time_zone("UTC"), self.zone)
        readings = [
            counted,
            dates.parse_eight_digits(values),
            epochs.parse_serial_days(values, to.earliest_year),
        ]
        if to.precision:
            readings.append(periods.parse_periods(values))
        return dates.within_calendar(pl.select(pl.coalesce(readings)).to_series())

    def _own_zone(self, cells: pl.Series, to: TimeType) -> str:
        """Return the zone of the times that `read_as_written` gives."""
        if dates.is_zoned(cells):
            return self.zone
        if to.epoch and epochs.parse_epochs(cells.cast(pl.String), None).is_not_null().any():
            return "UTC"
        return self.file_zone or self.zone

    def _overhang(self, times: pl.Series, own_zone: str) -> int:
        """Return the most seconds by which one of these days ends later than the run's day of the same date."""
        noons = times.dt.truncate("1d").drop_nulls().unique().dt.offset_by("12h")
        zoned = noons.dt.replace_time_zone(own_zone, ambiguous="latest", non_existent="null")
        delays = (dates.to_zone(zoned, self.zone) - noons).dt.total_seconds()
        return max([0, *delays.drop_nulls().unique()])


def epoch_unit_of(values: pl.Series, date_format: str | None) -> epochs.EpochUnit | None:
    """Return the unit in which a column's values count from 1970, unless a format reads their digits in another way."""
    if date_format and "%s" not in date_format and dates.fits_format(_as_time_text(values), date_format).any():
        return None
    return epochs.epoch_unit(values)


def _as_time_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.replace(_WHOLE_NUMBER_AS_A_FLOAT, "$1")


def _apart_from_counts(cells: pl.Series, to: TimeType) -> tuple[pl.Series, TimeType]:
    """Return the cells of a counted column that are no numbers, and the type by which they may be written dates."""
    written = cells.cast(pl.String).set(counted_times.counts_in(cells).is_not_null(), None)
    return written, to.model_copy(update={"count": None})


def _spelled_units(cells: pl.Series, times: pl.Series, to: TimeType) -> pl.Series:
    if cells.dtype in (pl.Date, pl.Datetime):
        return periods.spelled_units(cells, times, to.spelled)
    if to.count:
        written, as_written = _apart_from_counts(cells, to)
        units = counted_times.units_of_counts(counted_times.counts_in(cells), parse_count(to.count))
        return units.fill_null(_spelled_units(written, times, as_written)).set(times.is_null(), None)
    # A day or a longer period is read as a midnight, so the other cells need no second look.
    text = _as_time_text(cells.set(~dates.is_midnight(times).fill_null(False), None))
    is_first = text.is_first_distinct() & text.is_not_null()
    values = text.filter(is_first)
    units = periods.spelled_units(values, times.filter(is_first), to.spelled)
    spelled = text.replace_strict(values, units, default="exact", return_dtype=pl.String)
    return spelled.set(times.is_null(), None)


def _open_to_formats(values: pl.Series, to: TimeType) -> pl.Series:
    """Blank the numbers that a format would misread: counts in another unit, and digits that are too few for it."""
    is_number = values.cast(pl.Float64, strict=False).is_not_null()
    if to.epoch:
        return values.set(is_number, None)
    if "%s" in to.spelled:
        return values.set(is_number & values.str.contains(_TOO_LARGE_FOR_SECONDS), None)
    if re.fullmatch(_FORMAT_OF_DIGITS, to.spelled):
        # Under %Y%m%d, 202311 would be the first of January.
        digits = _DIGITS_OF_A_YEAR + _DIGITS_OF_OTHER_PARTS * (to.spelled.count("%") - 1)
        return values.set(is_number & (values.str.len_bytes() < digits), None)
    return values


def _with_coarser_at_their_ends(times: pl.Series, spelled: pl.Series, precision: Precision) -> pl.Series:
    """Move each time that is written more roughly than the column's precision to the last day or moment it may mean."""
    finest = SPANS[precision.units[-1]]
    for unit in cast(list[TimeUnit], spelled.drop_nulls().unique().to_list()):
        if unit in precision.units or SPANS[unit].days <= finest.days:
            continue
        ends = last_day_of(times, unit)
        if finest.days < 1:
            ends = ends.dt.offset_by("23h59m59s")
        times = ends.zip_with((spelled == unit).fill_null(False), times)
    return times
