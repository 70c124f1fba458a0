"""Merges an input's fine bins into those with the most information value, by OptBinning's constraint solver."""

import math

import numpy as np

from runner.families.scorecards.bin_limits import BinLimits
from runner.families.scorecards.evidence import BinTotals
from runner.families.training import Floats

_MOST_BINS_TO_SOLVE = 20
"""The solver's time grows steeply with its bins. With this many it proves its answer best in a fraction of a second."""
_WHOLE_WEIGHT = 10_000_000
"""The solver counts in whole numbers, so the weights are scaled to add up to this."""
_SOLVERS_TRENDS = {"increasing": "ascending", "decreasing": "descending"}


def merge(tally: BinTotals, trend: str, limits: BinLimits) -> np.ndarray:
    """Return the number of the merged bin that each of these bins joins. Their rates follow the trend already."""
    count = len(tally.weights)
    if count <= limits.most_bins and tally.weights.min() >= limits.least_weight:
        # No merging adds information, so bins that keep the limits are the best there are.
        return np.arange(count)
    if tally.weights.sum() < 2 * limits.least_weight:
        return np.zeros(count, int)
    nearest = _merge_nearest(tally, max(_MOST_BINS_TO_SOLVE, limits.most_bins))
    return np.asarray(_solve(tally.grouped(nearest), trend, limits)[nearest])


def _merge_nearest(tally: BinTotals, wanted: int) -> np.ndarray:
    """Merge the two neighbours whose difference tells least (by Ward's criterion), until so many bins are left."""
    merged = np.arange(len(tally.weights))
    while merged[-1] >= wanted:
        bins = tally.grouped(merged)
        lower, upper = bins.weights[:-1], bins.weights[1:]
        losses = np.diff(bins.means[:, 0]) ** 2 * lower * upper / (lower + upper)
        merged[merged > losses.argmin()] -= 1
    return merged


def _solve(tally: BinTotals, trend: str, limits: BinLimits) -> np.ndarray:
    # The import takes seconds, and nothing but a fit needs it.
    from optbinning import OptimalBinning

    places = np.arange(len(tally.weights))
    binning = OptimalBinning(
        solver="cp",
        user_splits=places[1:] - 0.5,
        # Merged neighbours keep a peak or a valley, so the solver is spared those costly constraints.
        monotonic_trend=_SOLVERS_TRENDS.get(trend),
        max_n_bins=limits.most_bins,
        min_bin_size=limits.least_weight / tally.weights.sum(),
        # With a limit, the bins would depend on how busy the machine is.
        time_limit=math.inf,
    )
    # Each bin is two weighted rows, one of each class, so the time does not grow with the data.
    binning.fit(np.tile(places, 2), np.repeat([0, 1], len(places)), sample_weight=_whole_weights(tally))
    return np.asarray(np.searchsorted(binning.splits, places))


def _whole_weights(tally: BinTotals) -> Floats:
    """Return the bins' weights of the negative class and then of the positive one, as whole numbers above 0.

    OptBinning would merge away a bin that lacks a class, however much it tells, so such a bin is lent half a row.
    """
    unit = _WHOLE_WEIGHT / tally.weights.sum()
    totals = np.maximum(np.round(unit * tally.weights), 2)
    cases = np.round(totals * tally.means[:, 0])
    half_a_row = np.ceil(totals * 0.5 / np.maximum(tally.rows, 2))
    cases = np.where(cases <= 0, half_a_row, np.where(cases >= totals, totals - half_a_row, cases))
    return np.concatenate([totals - cases, cases])
