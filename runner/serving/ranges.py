"""Where a column's numbers or dates lay in training, and which new ones are too far from there to be honest."""

import math
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import polars as pl

from runner.data.column_types import days_since_1970
from runner.data.labels import Floats
from runner.records.recipe import Value
from runner.serving.chance import is_beyond_chance

_BATCHES_PER_FALSE_ALARM = 300
_LEAST_FACTOR = 3.0
_LEAST_FACTOR_OF_A_SPARSE_TAIL = 10.0
_FEWEST_VALUES_OF_A_FULL_TAIL = 30
_SHARE_THAT_TELLS_HEAVINESS = 0.04
_FEWEST_VALUES_THAT_TELL_HEAVINESS = 10
_MOST_HEAVINESS = 3.0
_MOST_WILD_VALUES = 2
_WILD_GAP = 10
"""A value is wild if it lies at least this many times as far out as the next, as a slip or 999999 does."""
_LEAST_MARGIN_AS_SHARE_OF_SIZE = 0.5
"""A year or a counter is large beside its spread, and goes on growing."""
_MARGIN_OF_FEW_DRAWS = 20.0
"""A handful of values tells their order of magnitude, and no more."""

_WIDEST_RATIO_CLEAR_OF_ZERO = 100
"""Sizes keep clear of zero if the middle one is at most this many times the smallest."""
_LEAST_HEAVINESS_TOWARDS_ZERO = 0.8
"""A bell curve that nearly reaches zero has more tiny values than its smallest few suggest."""
_LEAST_CHANGE_OF_UNITS = 8
_FEWEST_SIZES_TO_TELL_UNITS = 50
_ALARMING_SHARES = {0.01: 0.2, 0.05: 0.5}
"""For a share of the training values at either end, the share of a batch there that suggests other units."""

_DAYS_IN_A_YEAR = 365
_LEAST_YEARS_OF_MARGIN = 2
_MOST_YEARS_OF_MARGIN = 25
_YEARS_IN_SERVICE = 10
"""Dates that no decision time anchors may run on for this long after training."""


class Tail(Value):
    """How far some positive values went in training, and how slowly they thinned out."""

    edge: float = 0
    heaviness: float = 0
    """Hill's estimate: in ten times the rows, the edge is ten to this power times as far."""
    least_factor: float = _LEAST_FACTOR

    @classmethod
    def learn(cls, distances: Floats) -> Self:
        """Measure the tail of those of these distances that are above zero, without its wild values."""
        ordered = _without_wild_values(np.sort(distances[distances > 0]))
        if not len(ordered):
            return cls()
        is_sparse = len(ordered) < _FEWEST_VALUES_OF_A_FULL_TAIL
        least_factor = _LEAST_FACTOR_OF_A_SPARSE_TAIL if is_sparse else _LEAST_FACTOR
        return cls(edge=ordered[-1], heaviness=_heaviness(ordered), least_factor=least_factor)

    def reach(self, batch_ratio: float) -> float:
        """Return what an honest batch, of this many times the training rows, would hardly ever exceed."""
        factor: float = (_BATCHES_PER_FALSE_ALARM * batch_ratio) ** self.heaviness
        return self.edge * max(factor, self.least_factor)


class UsualSizes(Value):
    """How large a column's numbers were, whatever their sign, where they were not zero."""

    middle: float
    small: dict[float, float]
    large: dict[float, float]
    """For some shares, a size that no more than that share of the values exceeded. `small` is its mirror."""
    reciprocals: Tail | None
    """The tail towards zero, if the sizes kept clear of it."""
    tiny: tuple[float, ...]
    """The wild sizes that this tail leaves out."""

    @classmethod
    def learn(cls, sizes: Floats) -> Self:
        """Describe these sizes, which are all above zero."""
        middle = float(np.median(sizes))
        small = {share: min(np.quantile(sizes, share), middle / _LEAST_CHANGE_OF_UNITS) for share in _ALARMING_SHARES}
        large = {
            share: max(np.quantile(sizes, 1 - share), middle * _LEAST_CHANGE_OF_UNITS) for share in _ALARMING_SHARES
        }
        with np.errstate(over="ignore"):
            inverted = np.nan_to_num(1 / sizes)
        tail = Tail.learn(inverted)
        tiny = tuple(np.unique(sizes[inverted > tail.edge]))
        ratio_to_smallest = middle * tail.edge
        if ratio_to_smallest > _LEAST_CHANGE_OF_UNITS:
            tail = tail.model_copy(update={"heaviness": max(tail.heaviness, _LEAST_HEAVINESS_TOWARDS_ZERO)})
        reciprocals = tail if ratio_to_smallest <= _WIDEST_RATIO_CLEAR_OF_ZERO else None
        return cls(middle=middle, small=small, large=large, reciprocals=reciprocals, tiny=tiny)


class NumberRange(Value):
    """The numbers that a column held in training."""

    count: int
    middle: float
    below: Tail
    above: Tail
    """The distances from the middle on each side."""
    wild: tuple[float, ...] = ()
    """The values that the tails leave out. They widen nothing, and are no surprise when they come again."""
    has_infinity: bool = False
    least_margin: float = _LEAST_MARGIN_AS_SHARE_OF_SIZE
    """A far value lies beyond the range by at least this multiple of the size of its end."""
    sizes: UsualSizes | None = None

    @classmethod
    def learn(cls, column: pl.Series, draws: int) -> Self | None:
        """Describe a column's numbers, or return None if they tell nothing. `draws` of its rows are independent."""
        stated = _as_floats(column.drop_nulls())
        values = stated[np.isfinite(stated)]
        draws = min(draws, len(values))
        has_few_draws = draws < _FEWEST_VALUES_OF_A_FULL_TAIL
        if has_few_draws and not values.any():
            return None
        middle = float(np.quantile(values, 0.5, method="lower"))
        below = Tail.learn(middle - values)
        above = Tail.learn(values - middle)
        is_wild = (middle - values > below.edge) | (values - middle > above.edge)
        tame_sizes = np.abs(values[~is_wild & (values != 0)])
        sizes = UsualSizes.learn(tame_sizes) if min(draws, len(tame_sizes)) >= _FEWEST_SIZES_TO_TELL_UNITS else None
        return cls(
            count=len(values),
            middle=middle,
            below=below,
            above=above,
            wild=tuple(np.unique(values[is_wild])),
            has_infinity=len(values) < len(stated),
            least_margin=_MARGIN_OF_FEW_DRAWS if has_few_draws else _LEAST_MARGIN_AS_SHARE_OF_SIZE,
            sizes=sizes,
        )

    @property
    def low(self) -> float:
        """The lowest value that was not wild."""
        return self.middle - self.below.edge

    @property
    def high(self) -> float:
        """The highest value that was not wild."""
        return self.middle + self.above.edge

    def far_values(self, column: pl.Series) -> Floats:
        """Return the values that are far too high, too low or too near zero, each judged by itself."""
        values = self._not_met_before(column)
        if not len(values):
            return values
        batch_ratio = len(values) / self.count
        low_margin = self.least_margin * abs(self.low)
        high_margin = self.least_margin * abs(self.high)
        is_far = values < min(self.middle - self.below.reach(batch_ratio), self.low - low_margin)
        is_far |= values > max(self.middle + self.above.reach(batch_ratio), self.high + high_margin)
        if self.sizes and self.sizes.reciprocals:
            least_size = min(1 / self.sizes.reciprocals.reach(batch_ratio), *self.sizes.small.values())
            is_far |= (values != 0) & (np.abs(values) < least_size) & ~np.isin(np.abs(values), self.sizes.tiny)
        return values[is_far]

    def change_of_units(self, column: pl.Series, draws: int) -> Literal["smaller", "larger"] | None:
        """Return how the values differ as a batch, if many are several times smaller or larger than is usual.

        `draws` is how many of the rows are independent of each other.
        """
        values = self._not_met_before(column)
        sizes = np.abs(values[values != 0])
        if self.sizes is None or not len(sizes):
            return None
        draws = min(draws, len(sizes))
        for usual_share, alarming_share in _ALARMING_SHARES.items():
            small_share = float(np.mean(sizes < self.sizes.small[usual_share]))
            large_share = float(np.mean(sizes > self.sizes.large[usual_share]))
            share = max(small_share, large_share)
            if share >= alarming_share and is_beyond_chance(share, usual_share, draws):
                return "smaller" if small_share > large_share else "larger"
        return None

    def _not_met_before(self, column: pl.Series) -> Floats:
        """Return a column's numbers, but for wild or infinite ones that training had too."""
        values = _as_floats(column.drop_nulls())
        is_known = np.isin(values, self.wild)
        if self.has_infinity:
            is_known |= np.isinf(values)
        return values[~is_known]


class DateRange(Value):
    """The dates that a column held in training, in days since 1970."""

    earliest: float
    latest: float
    wild: tuple[float, ...] = ()
    """Dates such as 9999-12-31, which widen nothing and are no surprise when they come again."""

    @classmethod
    def learn(cls, column: pl.Series) -> Self | None:
        """Describe a column's dates, or return None if it has none."""
        numbers = NumberRange.learn(days_since_1970(column), len(column))
        if numbers is None:
            return None
        return cls(earliest=numbers.low, latest=numbers.high, wild=numbers.wild)

    def is_far(self, column: pl.Series, last_decisions: tuple[float, float] | None) -> pl.Series:
        """Mark the dates that are far earlier than training's, or later than the passing of time explains.

        `last_decisions` are the last decision times of training and of the new rows, if dates move along with them.
        """
        least_margin = _LEAST_YEARS_OF_MARGIN * _DAYS_IN_A_YEAR
        early_margin = min(max(self.latest - self.earliest, least_margin), _MOST_YEARS_OF_MARGIN * _DAYS_IN_A_YEAR)
        if last_decisions is None:
            late_margin: float = _YEARS_IN_SERVICE * _DAYS_IN_A_YEAR
        else:
            in_training, now = last_decisions
            days_passed = max(now - in_training, 0)
            days_scheduled_ahead = max(self.latest - in_training, 0)
            late_margin = least_margin + days_passed + days_scheduled_ahead
        days = days_since_1970(column)
        is_near = days.is_between(self.earliest - early_margin, self.latest + late_margin)
        return (~is_near & ~days.is_in(list(self.wild))).fill_null(False)


def _as_floats(column: pl.Series) -> Floats:
    """Return a column's numbers. One too large for a model's single precision is infinite, as it is to the model."""
    values = column.cast(pl.Float64).to_numpy()
    return np.where(np.abs(values) > np.finfo(np.float32).max, np.copysign(np.inf, values), values)


def _heaviness(ordered: Floats) -> float:
    """Return Hill's estimate for distances in rising order, plus a standard error so that it is seldom too light."""
    count = max(int(_SHARE_THAT_TELLS_HEAVINESS * len(ordered)), _FEWEST_VALUES_THAT_TELL_HEAVINESS)
    logarithms = np.log(ordered[-count:])
    threshold = np.log(ordered[-count - 1 :][0])
    estimate = float(np.mean(logarithms - threshold))
    return min(estimate + estimate / math.sqrt(count), _MOST_HEAVINESS)


def _without_wild_values(ordered: Floats) -> Floats:
    """Return distances in rising order without the last few distinct ones, if a wide gap sets those apart."""
    last_distinct = np.unique(ordered)[-_MOST_WILD_VALUES - 1 :]
    for nearer, further in pairwise(last_distinct):
        kept: Floats = ordered[ordered <= nearer]
        if len(kept) < _FEWEST_VALUES_OF_A_FULL_TAIL:
            continue
        widest_honest_gap = max(_WILD_GAP, _BATCHES_PER_FALSE_ALARM ** _heaviness(kept))
        if further / widest_honest_gap > nearer:
            return kept
    return ordered
