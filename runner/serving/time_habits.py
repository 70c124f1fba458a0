"""How a watched value moved with the calendar in training, so that it may go on doing so without a flag."""

import math
from typing import Self

import numpy as np
import polars as pl

from runner.data.column_types import days_since_1970
from runner.data.labels import Floats, Rows
from runner.evaluation.stability import BIN_COUNT, BIN_OF_BLANKS, NEGLIGIBLE_CHANCE
from runner.records.recipe import Value
from runner.serving.tallies import ranks_of_bins

_FEWEST_ROWS_OF_A_PERIOD = 20
_FEWEST_MONTHS = 3
_PERIODS_OF_A_SHORT_SPAN = 6
_DIVERGENCE_OF_THE_CALENDAR = 0.5
"""A typical month lies this far from the whole only if the month all but decides the value."""
_STANDARD_ERRORS_OF_A_TREND = 3.3
_TREND_OF_GROWTH = 0.5
_ROOM_FOR_A_TREND = 1.5
"""A trend is measured with error, and need not be straight."""


class TimeHabit(Value):
    """What the passing of time alone does to a value."""

    follows_calendar: bool = False
    """Whether any single month differs from the whole, so that its PSI tells nothing."""
    season: float = 0
    """How far the oddest training month lay from the whole, as the root of a PSI."""
    trend: float = 0
    """The size of the value's correlation with time."""

    @classmethod
    def learn(cls, places: Rows, times: pl.Series, design_effect: float) -> Self:
        """Measure the habit of values in these bins, which belong to decisions at these times. Chance is taken off."""
        days = days_since_1970(times).to_numpy()
        if not np.ptp(days) or not np.ptp(places):
            return cls()
        divergences, are_beyond_chance = _divergences(places, _periods(times), design_effect)
        return cls(
            follows_calendar=bool(np.median(divergences) >= _DIVERGENCE_OF_THE_CALENDAR),
            season=math.sqrt(divergences[are_beyond_chance].max(initial=0)),
            trend=_trend(places, days, design_effect),
        )

    @property
    def moves(self) -> bool:
        """Whether time does anything to the value."""
        return bool(self.follows_calendar or self.season or self.trend)

    @property
    def grows(self) -> bool:
        """Whether time takes the value out of its range, as it does a year and not a temperature."""
        return self.trend >= _TREND_OF_GROWTH

    def raised(self, limit: float, remoteness: float) -> float:
        """Return a limit of PSI with room for the habit, for rows that lie so many standard deviations of time away.

        The root of a PSI is about the shift in standard deviations, so that is the scale on which shifts add up.
        """
        room = max(self.season, _ROOM_FOR_A_TREND * self.trend * remoteness)
        return (math.sqrt(limit) + room) ** 2 if room else limit


def _periods(times: pl.Series) -> Rows:
    """Number each time's month or, if too few months have enough rows, its part of the whole span."""
    months = (times.cast(pl.Datetime("us")).dt.truncate("1mo").rank("dense") - 1).to_numpy().astype(np.int64)
    if (np.bincount(months) >= _FEWEST_ROWS_OF_A_PERIOD).sum() >= _FEWEST_MONTHS:
        return months
    ranks: Rows = times.rank("min").to_numpy().astype(np.int64) - 1
    return ranks * _PERIODS_OF_A_SHORT_SPAN // len(times)


def _divergences(places: Rows, periods: Rows, design_effect: float) -> tuple[Floats, np.ndarray]:
    """Return how far each period lies from the whole, on the scale of a PSI, and whether that is beyond chance."""
    from scipy.special import chdtri, xlogy

    counts = np.bincount(periods * BIN_COUNT + places, minlength=(periods.max() + 1) * BIN_COUNT).reshape(-1, BIN_COUNT)
    counts = counts[:, counts.any(axis=0)]
    shares = counts.sum(axis=0) / len(places)
    counts = counts[counts.sum(axis=1) >= min(_FEWEST_ROWS_OF_A_PERIOD, counts.sum(axis=1).max())]
    rows = counts.sum(axis=1)
    statistics = 2 * xlogy(counts, counts / np.outer(rows, shares)).sum(axis=1)
    freedom = len(shares) - 1
    are_beyond_chance = statistics > design_effect * chdtri(freedom, NEGLIGIBLE_CHANCE / len(rows))
    return (statistics - design_effect * freedom) / rows, are_beyond_chance


def _trend(places: Rows, days: Floats, design_effect: float) -> float:
    """Return the larger of time's correlations with the values' ranks and with their blanks, or 0 within chance."""
    ranks = ranks_of_bins(np.bincount(places, minlength=BIN_COUNT).astype(float))[places]
    are_blank = (places == BIN_OF_BLANKS).astype(float)
    trend = max((abs(np.corrcoef(values, days)[0, 1]) for values in (ranks, are_blank) if np.ptp(values)), default=0)
    return float(trend) if trend * math.sqrt(len(places) / design_effect) > _STANDARD_ERRORS_OF_A_TREND else 0.0
