"""Statistics of the rows that share a key and were decided before a row. No label is among what they read.

The rows are sorted by key and time, so a row's earlier ones are a run that ends where its own time begins. A sum over
any run is then the difference of two running totals, and no pair of rows is ever formed.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.data.labels import Floats, Rows
from runner.features.statistics.cells import Cells
from runner.records.statistics import Statistic

MICROSECONDS_IN_A_DAY = 86_400e6


class _Runs(NamedTuple):
    """The rows in order, and for each of them the places from `start` to before `end` that hold its earlier rows."""

    order: Rows
    groups: Rows
    first: Rows
    """The first place of the row's group."""
    start: Rows
    end: Rows


class Timeline:
    """When each row was decided. A row with no time has no earlier rows, and is nobody's earlier row."""

    def __init__(self, times: Floats) -> None:
        """`times` are in microseconds, with NaN for none."""
        self._has_time = ~np.isnan(times)
        self._instants, self._ranks = np.unique(np.where(self._has_time, times, np.inf), return_inverse=True)
        self._oldest_by_days: dict[float, Rows] = {}

    def values(self, statistic: Statistic, cells: Cells) -> Floats:
        """Return a statistic for every row, with NaN where it has no earlier row to measure."""
        own = cells.numbers(statistic.column) if statistic.takes_a_number else None
        runs = self._runs(statistic, cells.groups(statistic.by).of_row, own)
        if own is not None:
            in_order = _of_numbers(statistic.measure, runs, own[runs.order])
        elif statistic.measure == "distinct":
            in_order = _distinct(runs, cells.groups([statistic.column]).of_row[runs.order])
        else:
            in_order = _of_times(statistic.measure, runs, self._instants[self._ranks[runs.order]])
        values = np.empty(len(in_order))
        values[runs.order] = in_order
        return np.where(self._has_time, values, np.nan)

    def _oldest_within(self, days: float) -> Rows:
        """Return for each instant the place of the earliest one that is at most so many days before it."""
        if days not in self._oldest_by_days:
            self._oldest_by_days[days] = np.searchsorted(self._instants, self._instants - days * MICROSECONDS_IN_A_DAY)
        return self._oldest_by_days[days]

    def _runs(self, statistic: Statistic, of_row: Rows, own: Floats | None) -> _Runs:
        stride = len(self._instants)
        moments = of_row * stride + self._ranks
        order = _in_order(moments, own)
        moments = moments[order]
        groups = of_row[order]
        first = _start_of_stretch(groups)
        start = first
        if statistic.days:
            start = np.searchsorted(moments, groups * stride + self._oldest_within(statistic.days)[self._ranks[order]])
        return _Runs(order, groups, first, start, _start_of_stretch(moments))


def _in_order(moments: Rows, own: Floats | None) -> Rows:
    """Return the rows by their moments. Those of one go by their numbers, so nothing depends on the order of a file."""
    order = np.argsort(moments)
    if own is None:
        return order
    repeats = np.diff(moments[order]) == 0
    is_tied = np.append(repeats, False) | np.append(False, repeats)
    tied = order[is_tied]
    keys = pl.DataFrame({"moment": moments[tied], "own": own[tied]})
    order[is_tied] = tied[keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()]
    return order


def _start_of_stretch(ordered: Rows) -> Rows:
    """Return for each value the first place of the stretch of equal ones that it is in."""
    begins = np.diff(ordered, prepend=-1) != 0
    return np.maximum.accumulate(np.where(begins, np.arange(len(ordered)), 0))


def _of_times(measure: str, runs: _Runs, times: Floats) -> Floats:
    if measure == "count":
        return np.asarray(runs.end - runs.start, float)
    then = times[runs.end - 1 if measure == "since_last" else runs.first]
    with np.errstate(invalid="ignore"):
        return np.where(runs.end > runs.first, (times - then) / MICROSECONDS_IN_A_DAY, np.nan)


def _distinct(runs: _Runs, levels: Rows) -> Floats:
    is_new = pl.Series(runs.groups * (levels.max() + 1) + levels).is_first_distinct().to_numpy()
    return _count_in_runs(runs, is_new)


def _of_numbers(measure: str, runs: _Runs, own: Floats) -> Floats:
    if measure in ("last", "change"):
        last = np.where(runs.end > runs.first, own[runs.end - 1], np.nan)
        return last if measure == "last" else own - last
    is_known = ~np.isnan(own)
    counts = _count_in_runs(runs, is_known)
    # Sums are taken from the group's first number, so that a run of equal ones has no rounding error.
    origins = pl.Series(own, nan_to_null=True).backward_fill().fill_null(0).to_numpy()[runs.first]
    deviations = np.where(is_known, own - origins, 0)
    totals = _sum_in_runs(runs, deviations)
    if measure == "sum":
        return np.asarray(totals + origins * counts)
    with np.errstate(all="ignore"):
        shifts = np.where(counts > 0, totals / counts, np.nan)
        if measure == "std":
            return np.asarray(np.sqrt(np.maximum(_sum_in_runs(runs, deviations**2) / counts - shifts**2, 0)))
        means = origins + shifts
        if measure == "ratio":
            return np.asarray(own / means)
    return np.asarray(own - means if measure == "difference" else means)


def _count_in_runs(runs: _Runs, flags: NDArray[np.bool_]) -> Floats:
    before = np.concatenate([[0], np.cumsum(flags)])
    return np.asarray(before[runs.end] - before[runs.start], float)


def _sum_in_runs(runs: _Runs, values: Floats) -> Floats:
    """Return each run's sum. Totals begin anew in each group, so that no other row moves even a last bit."""
    frame = pl.DataFrame({"group": runs.groups, "value": values})
    running = frame.select(pl.col("value").cum_sum().over("group")).to_series().to_numpy()

    def total_before(places: Rows) -> Floats:
        return np.where(places > runs.first, running[places - 1], 0)

    return total_before(runs.end) - total_before(runs.start)
