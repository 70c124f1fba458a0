"""Which inputs leave a scorecard before its slopes are fitted: the weak ones, and those that repeat a stronger one."""

from collections.abc import Sequence

import numpy as np

from runner.families.bins import bins_of
from runner.families.scorecards.binning import BinnedInput
from runner.families.scorecards.cards import Leaving, groups_of_bins
from runner.families.scorecards.rules import CardRules
from runner.families.training import Floats, Training

LEVEL_OF_CHANCE = 0.05
"""An input leaves if bins with no link to the label would differ as much as its own more often than this."""

_LEAST_EVIDENCE = 1e-9


def leaving_inputs(inputs: Sequence[BinnedInput], training: Training, rules: CardRules) -> dict[int, Leaving]:
    """Return why each input that leaves does so, by its position."""
    left = {}
    for position, binned in enumerate(inputs):
        if training.problem == "binary" and binned.card["iv"] < rules.min_iv:
            left[position] = Leaving(why="weak")
        elif np.ptp(np.array(binned.card["evidence"])[binned.tally.weights > 0], axis=0).max() < _LEAST_EVIDENCE:
            left[position] = Leaving(why="flat")
        elif training.problem == "binary" and _chance_of(binned, training) > LEVEL_OF_CHANCE:
            left[position] = Leaving(why="chance")
    staying = [position for position in range(len(inputs)) if position not in left]
    if training.outputs > 1 or len(staying) < 2:
        return left
    evidence_by_row = [
        np.array(inputs[position].card["evidence"])[bins_of(inputs[position].card, training.matrix, position), 0]
        for position in staying
    ]
    covariances = np.cov(evidence_by_row, aweights=training.weights)
    # Amounts have no information value. The variance of their evidence is what an input explains alone.
    strengths = [inputs[position].card.get("iv", covariances[place, place]) for place, position in enumerate(staying)]
    return left | _collinear(staying, strengths, covariances, rules.max_correlation)


def _chance_of(binned: BinnedInput, training: Training) -> float:
    """Return the p-value of a chi-square test of the input's groups, corrected for uneven weights (Rao and Scott)."""
    from scipy.special import chdtrc

    groups = binned.tally.grouped(groups_of_bins(binned.card))
    rate = groups.mean_of_all[0]
    variance = ((training.weights * (training.labels - rate)) ** 2).sum() / training.weights.sum()
    statistic = groups.weights @ (groups.means[:, 0] - rate) ** 2 / variance
    return float(chdtrc(np.count_nonzero(groups.weights) - 1 + binned.merged_away, statistic))


def _collinear(positions: list[int], strengths: list[float], covariances: Floats, limit: float) -> dict[int, Leaving]:
    """Take the inputs from the strongest down, and return those that are too like one that was kept."""
    deviations = np.sqrt(np.diag(covariances))
    correlations = np.minimum(np.abs(covariances / np.outer(deviations, deviations)), 1)
    kept: list[int] = []
    left = {}
    for place in np.argsort(np.negative(strengths), kind="stable"):
        nearest = kept[correlations[place, kept].argmax()] if kept else None
        if nearest is not None and correlations[place, nearest] > limit:
            correlation = float(correlations[place, nearest])
            left[positions[place]] = Leaving(why="collinear", rival=positions[nearest], correlation=correlation)
        else:
            kept.append(place)
    return left
