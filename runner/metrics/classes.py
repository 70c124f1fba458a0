"""What the metrics for classes share: choosing a class, scoring each against the rest, and ranking the rows."""

from collections.abc import Callable

import numpy as np

from runner.metrics.metric import Floats, Score, average

TwoClassScore = Callable[[Floats, Floats, Floats], Score]
"""Scores one class, given 1 or 0 for whether each row has it, each row's prediction for it, and the weights."""


def chosen_classes(predictions: Floats) -> np.ndarray:
    """Return the likeliest class of each row. One output is the probability of class 1."""
    if predictions.shape[1] > 1:
        return np.asarray(predictions.argmax(axis=1))
    return (predictions[:, 0] > 0.5).astype(int)


def each_against_the_rest(score: TwoClassScore, labels: Floats, predictions: Floats, weights: Floats) -> Score:
    """Score class 1 of two, or take the mean over the classes that the rows have. With one class there is no score."""
    present = np.unique(labels).astype(int)
    if len(present) < 2:
        return Score(np.nan, np.zeros(len(labels)))
    if predictions.shape[1] == 1:
        return score((labels == 1).astype(float), predictions[:, 0], weights)
    return average([score((labels == label).astype(float), predictions[:, label], weights) for label in present])


class Ranking:
    """How the weight of the positive and the negative rows is spread over the distinct predictions, lowest first."""

    def __init__(self, is_positive: Floats, predictions: Floats, weights: Floats) -> None:
        self.level = np.unique(predictions, return_inverse=True)[1]
        """Each row's place among the distinct predictions."""
        self.positive_weight = weights @ is_positive
        self.negative_weight = weights @ (1 - is_positive)
        self.positive_share = weights * is_positive / self.positive_weight
        """Each row's share of the positive weight, which is 0 for a negative row."""
        self.negative_share = weights * (1 - is_positive) / self.negative_weight
        self.positive_at_level = np.bincount(self.level, self.positive_share)
        self.negative_at_level = np.bincount(self.level, self.negative_share)


def area_under_roc(is_positive: Floats, predictions: Floats, weights: Floats) -> Score:
    """Return the chance that a positive row is ranked above a negative one. A tie counts as half."""
    ranking = Ranking(is_positive, predictions, weights)
    negatives_below = (np.cumsum(ranking.negative_at_level) - ranking.negative_at_level / 2)[ranking.level]
    positives_above = (1 - np.cumsum(ranking.positive_at_level) + ranking.positive_at_level / 2)[ranking.level]
    area = float(ranking.positive_share @ negatives_below)
    influence = ranking.positive_share * (negatives_below - area) + ranking.negative_share * (positives_above - area)
    return Score(area, influence)
