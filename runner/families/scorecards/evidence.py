"""The weight of evidence of an input's bins: how far each one's margin lies from that of all rows."""

from typing import NamedTuple, Self

import numpy as np

from runner.families.bins import bins_of, blank_bin, count_bins
from runner.families.scorecards import trends
from runner.families.scorecards.cards import InputCard, groups_of_bins
from runner.families.scorecards.rules import CardRules
from runner.families.training import Floats, Training, margins_of

ROWS_TO_BE_BELIEVED = 30
"""With two classes, a group of fewer rows is filled up to this many with rows that have the rate of all."""

_PRIOR_ROWS = 20
"""Otherwise each mean is taken as if its group also held this many rows with the mean of all (additive smoothing)."""
_LEAST_RATE = 1e-9
_TREND_OF_SIGN = {1: "increasing", -1: "decreasing"}


class BinTotals(NamedTuple):
    """The rows of some bins or groups: their number, their weight, and their weighted targets, as bins × outputs."""

    rows: np.ndarray
    weights: Floats
    sums: Floats

    @classmethod
    def of(cls, bins: np.ndarray, count: int, targets: Floats, weights: Floats) -> Self:
        """Add up rows, given the bin of each among `count` bins."""
        sums = np.column_stack([np.bincount(bins, weights * target, count) for target in targets.T])
        return cls(
            np.bincount(bins, minlength=count), np.asarray(np.bincount(bins, weights, count), float), sums.astype(float)
        )

    def grouped(self, groups: np.ndarray) -> "BinTotals":
        """Return the tally of groups, given the group of each bin."""
        sums = np.column_stack([np.bincount(groups, column) for column in self.sums.T]).astype(float)
        return BinTotals(
            np.bincount(groups, self.rows).astype(int), np.asarray(np.bincount(groups, self.weights)), sums
        )

    def first(self, count: int) -> "BinTotals":
        """Return the tally of the first bins alone."""
        return BinTotals(self.rows[:count], self.weights[:count], self.sums[:count])

    @property
    def means(self) -> Floats:
        """Each bin's mean targets, or 0 where it has no weight."""
        weights = self.weights[:, None]
        return np.asarray(np.divide(self.sums, weights, out=np.zeros(self.sums.shape), where=weights > 0))

    @property
    def mean_of_all(self) -> Floats:
        """The mean of each target over all the bins."""
        return np.asarray(self.sums.sum(axis=0) / self.weights.sum())


def tally_of(card: InputCard, training: Training, position: int, targets: Floats) -> BinTotals:
    """Add up the training rows in each bin of the input at this position."""
    return BinTotals.of(bins_of(card, training.matrix, position), count_bins(card), targets, training.weights)


def trend_of(training: Training, position: int, rules: CardRules | None) -> str | None:
    """Return the trend to which the labels' means are held over an input's bins, if there is any."""
    if training.monotone[position]:
        return _TREND_OF_SIGN[training.monotone[position]]
    if rules is None or position in training.categorical or training.outputs > 1:
        return None
    shape = rules.of_input(position).get("shape")
    if training.problem != "binary":
        return shape
    if not shape:
        return trends.MONOTONE
    # A shape is that of the bad rate.
    return shape if rules.adverse == "higher" else trends.OPPOSITE[shape]


def with_evidence_of_rates(card: InputCard, tally: BinTotals, trend: str | None) -> InputCard:
    """Return the card with its evidence and its information value, given its bins' tally of two classes."""
    card = card.copy()
    groups = groups_of_bins(card)
    of_groups = tally.grouped(groups)
    rates = _believed_rates(of_groups)
    if trend and "edges" in card:
        # The bins of blanks and of special values have no place in the order.
        ordered = blank_bin(card)
        card["trend"], rates[:ordered] = trends.held_to(trend, rates[:ordered], of_groups.weights[:ordered])
    evidence = _log_odds(rates) - _log_odds(tally.mean_of_all)
    card["evidence"] = evidence[groups, None].tolist()
    card["iv"] = float(information_values(of_groups.weights, of_groups.sums[:, 0], evidence).sum())
    return card


def with_evidence_of_means(
    card: InputCard, tally: BinTotals, trend: str | None, problem: str, mean_target: Floats
) -> InputCard:
    """Return the card with the evidence of its groups' smoothed means, given its bins' tally."""
    card = card.copy()
    groups = groups_of_bins(card)
    of_groups = tally.grouped(groups)
    sizes = of_groups.weights + _PRIOR_ROWS
    means = (of_groups.sums + _PRIOR_ROWS * mean_target) / sizes[:, None]
    if trend and "groups" not in card:
        ordered = blank_bin(card)
        card["trend"], means[:ordered, 0] = trends.held_to(trend, means[:ordered, 0], sizes[:ordered])
    card["evidence"] = (margins_of(problem, means) - margins_of(problem, mean_target))[groups].tolist()
    return card


def information_values(weights: Floats, cases: Floats, evidence: Floats) -> Floats:
    """Return each group's part of the information value. `cases` is the weight of the class that evidence is for."""
    others = weights - cases
    return np.asarray((cases / max(cases.sum(), _LEAST_RATE) - others / max(others.sum(), _LEAST_RATE)) * evidence)


def _believed_rates(tally: BinTotals) -> Floats:
    """Return each group's rate, but drawn to that of all where it has few rows, and never 0 or 1."""
    overall = float(tally.mean_of_all[0])
    observed = tally.means[:, 0]
    belief = np.minimum(tally.rows / ROWS_TO_BE_BELIEVED, 1) * (tally.weights > 0)
    rates = belief * observed + (1 - belief) * overall
    # A group that lacks one class is taken to have half a row of it, unless that is more than its due.
    half_a_row = 0.5 / np.maximum(tally.rows, 1)
    rates = np.where(observed < _LEAST_RATE, np.maximum(rates, np.minimum(half_a_row, overall)), rates)
    rates = np.where(observed > 1 - _LEAST_RATE, np.minimum(rates, np.maximum(1 - half_a_row, overall)), rates)
    return np.asarray(rates)


def _log_odds(rates: Floats) -> Floats:
    rates = np.clip(rates, _LEAST_RATE, 1 - _LEAST_RATE)
    return np.asarray(np.log(rates / (1 - rates)))
