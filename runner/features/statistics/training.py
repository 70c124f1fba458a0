"""Statistics of the training rows that share a key.

A *table* has a row for each group. It is learned from the training rows, and any other row looks its group up in it.
"""

from typing import NamedTuple

import numpy as np

from runner.data.folds import LearningParts
from runner.data.labels import Floats, Rows
from runner.features.statistics.cells import Cells
from runner.records.statistics import Statistic

_SHARES_BY_MEASURE = {"min": [0.0], "max": [1.0], "median": [0.5], "rank": np.linspace(0.05, 0.95, 10).tolist()}
"""The quantiles that a measure keeps of each group. A rank is the share of its quantiles that lie below a row."""
_LEAST_SMOOTHING = 2.0
_MOST_SMOOTHING = 100.0


class Labelled(NamedTuple):
    """The rows that a statistic is fitted on, with the labels and the weights of all the labelled rows."""

    rows: Rows
    labels: Floats
    weights: Floats


class GroupTable(NamedTuple):
    """What was learned of each group."""

    values: Floats
    """Groups × the numbers that the measure keeps."""
    sizes: Rows
    """How many training rows each group has."""
    default: float
    """The value for a group that has none."""

    def look_up(self, groups: Rows) -> Floats:
        """Return the values of these groups, where -1 stands for one that the table lacks."""
        is_known = (groups >= 0) & (self.sizes[groups] > 0)
        return np.where(is_known[:, None], self.values[groups], self.default)


def learn(statistic: Statistic, cells: Cells, training: Labelled) -> GroupTable:
    """Return the statistic of each group of `cells`, from the training rows alone."""
    groups = cells.groups(statistic.by)
    of_row = groups.of_row[training.rows]
    count = len(groups.keys)
    sizes = np.bincount(of_row, minlength=count)
    if statistic.measure == "count":
        return GroupTable(sizes[:, None].astype(float), sizes, 0.0)
    if statistic.measure == "target_mean":
        outcomes = _Outcomes(statistic, of_row, count, training)
        return GroupTable(outcomes.means(outcomes.totals, outcomes.weight_totals)[:, None], sizes, outcomes.prior)
    if statistic.measure == "distinct":
        levels = cells.groups([statistic.column]).of_row[training.rows]
        return GroupTable(_distinct_in_groups(of_row, levels, count)[:, None].astype(float), sizes, np.nan)
    numbers = cells.numbers(statistic.column)[training.rows]
    is_known = ~np.isnan(numbers)
    return GroupTable(_of_numbers(statistic.measure, of_row[is_known], numbers[is_known], count), sizes, np.nan)


def values_from(statistic: Statistic, looked_up: Floats, cells: Cells, rows: Rows) -> Floats:
    """Return the statistic of these rows, given what their groups have in its table."""
    if statistic.measure not in ("difference", "ratio", "rank"):
        return looked_up[:, 0]
    own = cells.numbers(statistic.column)[rows]
    if statistic.measure == "rank":
        ranks = (np.sign(own[:, None] - looked_up).mean(axis=1) + 1) / 2
        return np.asarray(ranks)
    with np.errstate(all="ignore"):
        return np.asarray(own - looked_up[:, 0] if statistic.measure == "difference" else own / looked_up[:, 0])


def values_in_training(
    statistic: Statistic, table: GroupTable, cells: Cells, training: Labelled, parts: LearningParts
) -> Floats:
    """Return the statistic of the training rows themselves, so that it is like that of a row which is scored.

    A target mean comes from other parts of the rows. Any other measure is blank where the group has no rows but those
    that stay together with the row. A count leaves out as many rows as the group's units have on average: without
    exactly the row's own, it would tell a model how many those are, which no scored row can tell it.
    """
    of_row = cells.groups(statistic.by).of_row[training.rows]
    if statistic.measure == "target_mean":
        return _Outcomes(statistic, of_row, len(table.sizes), training).from_other_parts(parts)
    sizes = table.sizes[of_row]
    units = sizes if parts.units is None else _distinct_in_groups(of_row, parts.units, len(table.sizes))[of_row]
    if statistic.measure == "count":
        return np.asarray(sizes - sizes / units)
    return np.where(units > 1, values_from(statistic, table.look_up(of_row), cells, training.rows), np.nan)


def _distinct_in_groups(of_row: Rows, levels: Rows, count: int) -> Rows:
    """Return how many different levels the rows of each of `count` groups have."""
    stride = levels.max(initial=0) + 1
    # Sorting is many times as fast as the table of hashes that `np.unique` builds for whole numbers.
    pairs = np.sort(of_row * stride + levels)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] // stride, minlength=count)


def _of_numbers(measure: str, of_row: Rows, numbers: Floats, count: int) -> Floats:
    """Return the table of a measure of numbers. A group with none of them has NaN."""
    sizes = np.bincount(of_row, minlength=count)
    if measure in _SHARES_BY_MEASURE:
        levels, level_of_row = np.unique(numbers, return_inverse=True)
        ordered = np.append(levels[np.sort(of_row * len(levels) + level_of_row) % max(len(levels), 1)], np.nan)
        steps = np.rint(np.outer(sizes - 1, _SHARES_BY_MEASURE[measure])).astype(int)
        places = (np.cumsum(sizes) - sizes)[:, None] + steps
        return np.asarray(ordered[np.where(sizes[:, None] > 0, places, -1)])
    # Sums are taken from one of the group's own numbers, so that a group of equal ones has no rounding error.
    origins = np.zeros(count)
    origins[of_row] = numbers
    deviations = numbers - origins[of_row]
    with np.errstate(all="ignore"):
        means = np.bincount(of_row, deviations, count) / sizes
        if measure == "std":
            return np.asarray(np.sqrt(np.bincount(of_row, (deviations - means[of_row]) ** 2, count) / sizes)[:, None])
    return np.asarray((origins + means)[:, None])


class _Outcomes:
    """The outcomes of the training rows by group. A group's mean is drawn toward that of all the rows."""

    def __init__(self, statistic: Statistic, of_row: Rows, count: int, training: Labelled) -> None:
        outcomes = _outcomes_of(statistic, training.labels[training.rows])
        weights = training.weights[training.rows]
        self._of_row = of_row
        self._count = count
        self._weights = weights / weights.mean()
        self.prior = float(np.average(outcomes, weights=weights))
        self._deviations = self._weights * (outcomes - self.prior)
        self.totals = np.asarray(np.bincount(of_row, self._deviations, count), float)
        self.weight_totals = np.asarray(np.bincount(of_row, self._weights, count), float)
        self._smoothing = self._estimate_smoothing(float(np.mean(self._deviations * (outcomes - self.prior))))

    def means(self, totals: Floats, weight_totals: Floats) -> Floats:
        return self.prior + totals / (weight_totals + self._smoothing)

    def from_other_parts(self, parts: LearningParts) -> Floats:
        """Return each row's mean from the parts that its own part may learn from."""
        part_count = len(parts.learns_from)
        cell_of_row = self._of_row * part_count + parts.of_row

        def totals_of_other_parts(values: Floats) -> Floats:
            by_cell = np.bincount(cell_of_row, values, self._count * part_count).reshape(-1, part_count)
            return np.asarray((by_cell @ parts.learns_from.T).ravel()[cell_of_row])

        return self.means(totals_of_other_parts(self._deviations), totals_of_other_parts(self._weights))

    def _estimate_smoothing(self, variance: float) -> float:
        """Return the variance within groups over that between them, by the method of moments."""
        is_seen = self.weight_totals > 0
        sizes = self.weight_totals[is_seen]
        excess = (self.totals[is_seen] ** 2 / sizes).sum() - (len(sizes) - 1) * variance
        if excess <= 0:
            return _MOST_SMOOTHING
        between = excess / max(sizes.sum() - (sizes**2).sum() / sizes.sum(), 1)
        return float(np.clip((variance - between) / between, _LEAST_SMOOTHING, _MOST_SMOOTHING))


def _outcomes_of(statistic: Statistic, labels: Floats) -> Floats:
    if not np.isfinite(labels).all():
        raise ValueError("a sealed label reached a fit")
    if statistic.outcome == "class":
        return np.asarray(labels == statistic.label, float)
    outcomes = labels.reshape(len(labels), -1)[:, statistic.label]
    return np.log1p(outcomes) if statistic.outcome == "logarithm" else outcomes
