"""Bins a number by greedy splits, which serves amounts, many classes and the first edition."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from runner.families.scorecards.bin_limits import BinLimits
from runner.families.training import Floats, Matrix, Training

_FINE_BINS = 40
"""A number is first cut at quantiles into this many bins, and its edges are chosen among theirs."""
_LEAST_GAIN_OF_A_SPLIT = 6.0
"""A split must tell more than chance would. Its gain is on the scale of a chi-square statistic."""


@dataclass(frozen=True)
class _FineBins:
    """Running totals over a number's fine bins. A cut is a place between two of them, and cut 0 is below them all."""

    weight_below: Floats
    target_below: Floats
    """The weighted sum of the standardised targets below each cut, as cuts × outputs."""
    least_weight: float

    def explained(self, low: int, high: int) -> float:
        """Return the sum of squares that one bin between these cuts explains, or -inf if it would be too small."""
        weight = self.weight_below[high] - self.weight_below[low]
        if weight < self.least_weight:
            return -np.inf
        return float(((self.target_below[high] - self.target_below[low]) ** 2).sum() / weight)

    def best_split(self, cuts: list[int]) -> tuple[float, int]:
        """Return the most that one more cut would gain, and that cut. The gain is 0 if there is no place for one."""
        splits = []
        for low, high in pairwise(cuts):
            unsplit = max(self.explained(low, high), 0)
            for cut in range(low + 1, high):
                splits.append((self.explained(low, cut) + self.explained(cut, high) - unsplit, cut))
        return max(splits, default=(0, 0))


def split_edges(training: Training, values: Matrix, targets: Floats, limits: BinLimits) -> list[float]:
    """Return the edges of a number's bins. They are the splits of a regression tree on it alone, grown best first."""
    is_known = ~np.isnan(values)
    if not is_known.any():
        return []
    inner_quantiles = np.linspace(0, 1, _FINE_BINS + 1)[1:-1]
    fine_edges = np.unique(np.quantile(values[is_known], inner_quantiles, method="lower"))
    bin_count = len(fine_edges) + 1
    bins = np.searchsorted(fine_edges, values[is_known])
    weights = training.weights[is_known]
    standardised = targets[is_known] / np.maximum(targets.std(axis=0), 1e-9)
    fine_bins = _FineBins(
        weight_below=_totals_below(bins, weights, bin_count),
        target_below=np.array([_totals_below(bins, weights * target, bin_count) for target in standardised.T]).T,
        least_weight=limits.least_weight,
    )
    cuts = [0, bin_count]
    while len(cuts) - 1 < limits.most_bins:
        gain, cut = fine_bins.best_split(cuts)
        if gain < _LEAST_GAIN_OF_A_SPLIT:
            break
        cuts = sorted([*cuts, cut])
    return [float(fine_edges[cut - 1]) for cut in cuts[1:-1]]


def _totals_below(bins: np.ndarray, amounts: Floats, bin_count: int) -> Floats:
    """Return the sum of the rows' amounts below each cut, from 0 at the first cut to the total at the last."""
    return np.cumsum([0, *np.bincount(bins, amounts, bin_count)])
