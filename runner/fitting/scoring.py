"""Scores over the fixed folds, and the row-by-row comparison of two models."""

from dataclasses import dataclass

import numpy as np

from runner.data.labels import Floats, Rows
from runner.data.splits import Fold
from runner.metrics.metric import Metric


@dataclass(frozen=True)
class Scored:
    score: float
    folds: Floats
    influence: Floats
    rows: Rows


def score_folds(
    metric: Metric, repeats: list[list[Fold]], predictions: Floats, labels: Floats, weights: Floats
) -> Scored:
    """The mean of the folds' scores, by their weight. `predictions` are repeats × rows × outputs.

    Pooling the folds instead would reward a model for knowing each period's base rate.
    """
    scores, influence, total = np.zeros(len(repeats[0])), np.zeros(len(labels)), 0.0
    rows = np.concatenate([fold.scored for fold in repeats[0]])
    for folds, predicted in zip(repeats, predictions, strict=True):
        for number, fold in enumerate(folds):
            at = fold.scored
            score, moves = metric.on(at).measure(labels[at], predicted[at], weights[at])
            share = weights[at].sum() / weights[rows].sum() / len(repeats)
            scores[number] += score / len(repeats)
            influence[at] += share * moves
            total += share * score
    return Scored(float(total), scores, influence, rows)


def paired_error(challenger: Scored, champion: Scored, clusters: Rows) -> tuple[float, int]:
    """The standard error of the difference in score, and its degrees of freedom."""
    rows = challenger.rows
    cluster = np.unique(clusters[rows], return_inverse=True)[1]
    sums = np.bincount(cluster, (challenger.influence - champion.influence)[rows])
    freedom = max(len(sums) - 1, 1)
    return float(np.sqrt(sums @ sums * len(sums) / freedom)), freedom
