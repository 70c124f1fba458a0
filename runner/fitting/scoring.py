"""Scores over the fixed folds, and the row-by-row comparison of two models."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.data.folds import Fold
from runner.data.labels import Floats, Rows
from runner.metrics.metric import Metric


@dataclass(frozen=True)
class Scored:
    """A model's score over some folds."""

    score: float
    folds: Floats
    """Each fold's score, averaged over the repeats."""
    influence: Floats
    """Each row's influence on the score, which is 0 for a row that no fold scores."""
    rows: Rows
    """The rows that the folds score."""


class PairedError(NamedTuple):
    """The standard error of a difference in score, and its degrees of freedom."""

    stderr: float
    freedom: int


def score_folds(
    metric: Metric, repeats: list[list[Fold]], predictions: Floats, labels: Floats, weights: Floats
) -> Scored:
    """Return the mean of the folds' scores, by their weight. `predictions` are repeats × rows × outputs.

    Pooling the folds instead would reward a model for knowing each period's base rate.
    """
    scored_rows = np.concatenate([fold.scored for fold in repeats[0]])
    total_weight = weights[scored_rows].sum()
    mean_score = 0.0
    fold_scores = np.zeros(len(repeats[0]))
    influence = np.zeros(len(labels))
    for folds, repeat_predictions in zip(repeats, predictions, strict=True):
        for number, fold in enumerate(folds):
            rows = fold.scored
            score = metric.on(rows).measure(labels[rows], repeat_predictions[rows], weights[rows])
            share = weights[rows].sum() / total_weight / len(repeats)
            mean_score += share * score.value
            fold_scores[number] += score.value / len(repeats)
            influence[rows] += share * score.influence
    return Scored(float(mean_score), fold_scores, influence, scored_rows)


def paired_error(challenger: Scored, champion: Scored, clusters: Rows) -> PairedError:
    """Return the cluster-robust standard error of the difference between two scores on the same rows."""
    rows = challenger.rows
    cluster_of_row = np.unique(clusters[rows], return_inverse=True)[1]
    cluster_influences = np.bincount(cluster_of_row, (challenger.influence - champion.influence)[rows])
    cluster_count = len(cluster_influences)
    freedom = max(cluster_count - 1, 1)
    variance = (cluster_influences @ cluster_influences) * cluster_count / freedom
    return PairedError(float(np.sqrt(variance)), freedom)
