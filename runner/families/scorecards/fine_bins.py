"""The finest bins of an input for two classes, which already follow its trend. The solver then merges them."""

import numpy as np

from runner.families.scorecards import trends
from runner.families.scorecards.evidence import BinTotals
from runner.families.training import Floats, Matrix

_QUANTILES = 50
_MOST_DIGITS = 9
"""These spell any number in single precision."""
_SHARE_THAT_ROUNDING_MAY_MOVE = 0.004
_SHARE_OF_A_RARE_VALUE = 0.01
"""The rate of a rarer value is mostly noise, and sorting many values by it would learn that noise."""


def round_quantiles(values: Matrix, weights: Floats) -> list[float]:
    """Return edges near a number's quantiles, in as few digits as will do. One of few values has an edge at each."""
    is_known = ~np.isnan(values) & (weights > 0)
    distinct, places = np.unique(values[is_known], return_inverse=True)
    if len(distinct) <= _QUANTILES:
        return [float(value) for value in distinct[:-1]]
    share_up_to = np.cumsum(np.bincount(places, weights[is_known])) / weights[is_known].sum()
    quantiles = np.searchsorted(share_up_to, np.arange(1, _QUANTILES) / _QUANTILES)
    # The value below each is an edge too where a quantile falls on a common value, which then has a bin to itself.
    is_common = np.diff(share_up_to, prepend=0)[quantiles] > 1 / _QUANTILES
    edges = [_rounded(place, distinct, share_up_to) for place in {*quantiles, *(quantiles[is_common] - 1)} - {-1}]
    # Two edges with no value between them, or one with none above it, would make an empty bin.
    by_values_below = {int(np.searchsorted(distinct, edge, "right")): edge for edge in sorted(edges)}
    return [edge for count, edge in by_values_below.items() if count < len(distinct)]


def edges_along(trend: str, edges: list[float], tally: BinTotals) -> tuple[str, list[float]]:
    """Return the trend that was taken, and the edges that remain once neighbours that go against it are pooled."""
    ordered = tally.first(len(edges) + 1)
    trend, rates = trends.held_to(trend, ordered.means[:, 0], ordered.weights)
    return trend, [edge for edge, step in zip(edges, np.diff(rates), strict=True) if step]


def groups_by_rate(levels: int, tally: BinTotals) -> list[int]:
    """Return a group for each value of a category, numbered by rising rate. All the rare values share one."""
    if not levels:
        return []
    values = tally.first(levels)
    is_rare = values.weights < _SHARE_OF_A_RARE_VALUE * tally.weights.sum()
    pools = np.unique(np.where(is_rare, levels, np.arange(levels)), return_inverse=True)[1]
    order = np.argsort(values.grouped(pools).means[:, 0], kind="stable")
    return [int(group) for group in np.argsort(order)[pools]]


def _rounded(place: int, distinct: Matrix, share_up_to: Floats) -> float:
    """Return the shortest number that cuts the rows almost as the distinct value at this place does."""
    for digits in range(1, _MOST_DIGITS):
        with np.errstate(over="ignore"):
            edge = np.float32(f"{distinct[place]:.{digits}g}")
        moved_to = int(np.searchsorted(distinct, edge, "right")) - 1
        if moved_to >= 0 and abs(share_up_to[moved_to] - share_up_to[place]) <= _SHARE_THAT_ROUNDING_MAY_MOVE:
            return float(edge)
    return float(distinct[place])
