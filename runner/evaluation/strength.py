"""How near to perfect a model or a single column is, on one scale for every metric."""

import numpy as np
import polars as pl

from runner.data.labels import Floats, Task
from runner.metrics.registry import RANKING

_BINS = 48


def strength(task: Task, labels: Floats, predictions: Floats) -> float:
    """Return how near to perfect the predictions are, where 1 is perfect.

    It is the area under the ROC curve for two classes, the share of errors removed for more, and R² for amounts.
    """
    if labels.ndim > 1:
        return float(np.mean([strength(task, own, predictions[:, [k]]) for k, own in enumerate(labels.T)]))
    if task == "binary":
        return float(np.nan_to_num(RANKING.measure(labels, predictions, np.ones(len(labels)))[0], nan=0.5))
    if task == "regression":
        return float(1 - np.mean((labels - predictions[:, 0]) ** 2) / max(float(np.var(labels)), 1e-300))
    blind = 1 - np.bincount(labels.astype(int)).max() / len(labels)
    return float(1 - np.mean(predictions.argmax(axis=1) != labels) / max(blind, 1e-300))


def column_strength(task: Task, labels: Floats, column: pl.Series) -> float:
    """The `strength` of one input alone, by its order or by a lookup table, whichever is more."""
    if labels.ndim > 1:  # Among many targets one is often easy, so it must come four times as near to perfect.
        each = [column_strength(task, own, column) for own in labels.T]
        return max(float(np.mean(each)), 1 - 4 * (1 - max(each)))
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    bins, found = ranks, []
    if column.dtype != pl.String:
        places = column.rank("average").fill_null(0).to_numpy()
        if ranks.max() > max(_BINS, len(ranks) // 100):
            bins = np.ceil(places * _BINS / len(ranks)).astype(np.int64)
        if task == "binary":
            for order in (places, np.where(places, places, len(places) + 1)):
                area = strength(task, labels, order[:, None])
                found.append(max(area, 1 - area))
        elif task == "regression" and np.ptp(places) and np.ptp(labels):
            found.append(np.corrcoef(places, pl.Series(labels).rank().to_numpy())[0, 1] ** 2)
    outcomes = np.eye(int(labels.max()) + 1)[labels.astype(int)] if task == "multiclass" else labels[:, None]
    guesses, part = np.empty_like(outcomes), np.arange(len(labels)) % 4
    for k in range(4):
        train, size = part != k, bins.max() + 1
        sums = np.column_stack([np.bincount(bins[train], outcome[train], size) for outcome in outcomes.T])
        means = (sums + 0.01 * outcomes.mean(axis=0)) / (np.bincount(bins[train], minlength=size)[:, None] + 0.01)
        guesses[~train] = means[bins[~train]]
    return float(max(strength(task, labels, guesses), *found, 0))
