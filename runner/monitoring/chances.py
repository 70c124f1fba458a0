"""How often two samples of one population would differ as much as these do. Each allows for the size of both."""

import math

import numpy as np
from scipy.special import chdtrc, ndtr, xlogy

from runner.evaluation.stability import with_small_bins_pooled
from runner.serving.tallies import Tally, ranks_of_bins

_FEWEST_DRAWS_FOR_RANKS = 20
_LARGEST_SHARE_OF_A_RANKED_BIN = 0.5
"""Where most values are one, their mean rank is too skewed for the normal curve."""


def chance_of_bins(usual: Tally, later: Tally, are_ordered: bool) -> float:
    """Return the p-value of the G-test and, for ordered bins, of a test of ranks: twice the smaller of the two.

    Pearson's test would make too much of one row in a rare bin. The ranks find a plain shift in fewer rows.
    """
    counts = np.stack([tally.in_bins / tally.design_effect for tally in (usual, later)])
    pooled = with_small_bins_pooled(counts)
    chance = 1.0
    if pooled.shape[1] > 1:
        expected = np.outer(pooled.sum(axis=1), pooled.sum(axis=0)) / pooled.sum()
        chance = float(chdtrc(pooled.shape[1] - 1, max(2 * xlogy(pooled, pooled / expected).sum(), 0)))
    both = counts.sum(axis=0)
    draws = counts.sum(axis=1)
    ranks = ranks_of_bins(both)
    variance = both @ ranks**2 / both.sum()
    is_spread = variance > 0 and both.max() <= _LARGEST_SHARE_OF_A_RANKED_BIN * both.sum()
    if not (are_ordered and is_spread and draws.min() >= _FEWEST_DRAWS_FOR_RANKS):
        return chance
    difference = float(np.diff(counts @ ranks / draws)[0])
    chance_of_ranks = 2 * chance_of_excess(abs(difference), math.sqrt(variance * (1 / draws).sum()))
    return min(2 * min(chance, chance_of_ranks), 1)


def chance_of_rise(usual_share: float, usual_draws: float, share: float, draws: float) -> float:
    """Return the p-value of Fisher's exact test that a share is no higher than it was."""
    from scipy.stats import hypergeom

    usual_rows, rows = max(round(usual_draws), 1), max(round(draws), 1)
    usual_cases, cases = round(usual_share * usual_rows), round(share * rows)
    return float(hypergeom.sf(cases - 1, usual_rows + rows, usual_cases + cases, rows))


def chance_of_excess(excess: float, stderr: float) -> float:
    """Return how often a normal error of this size would be as large as an excess."""
    return float(ndtr(-excess / stderr)) if stderr else float(excess <= 0)
