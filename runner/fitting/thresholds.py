"""Where a probability becomes a label. It is chosen on training rows, and kept as a shift of the log odds.

Shifted probabilities are then cut at one half, or at the likeliest class, by whatever reads them.
"""

from collections.abc import Sequence

import numpy as np

from runner.data.labels import Floats
from runner.metrics.metric import BuiltinMetric, Metric

_STEPS = np.linspace(-5, 5, 51)
_SURE = 2.0
"""In standard errors. Where even odds are right unless the model is off, it takes this much evidence to move."""


def shifted(task: str, predictions: Floats, shift: Sequence[float]) -> Floats:
    if not any(shift):
        return predictions
    odds = predictions * np.exp(shift)
    return np.asarray(odds / (odds.sum(axis=1, keepdims=True) if task == "multiclass" else odds + 1 - predictions))


def choose(metric: Metric, task: str, labels: Floats, predictions: Floats, weights: Floats) -> list[float]:
    """`predictions` come from a model that did not train on these rows."""
    if labels.ndim > 1 and isinstance(metric, BuiltinMetric):
        return [choose(metric, task, own, predictions[:, [k]], weights)[0] for k, own in enumerate(labels.T)]
    direction = np.ones(predictions.shape[1])
    if task == "multiclass":  # Toward the rare classes, as far as treating all as equally common.
        direction = -np.log(np.maximum(predictions.mean(axis=0), 1e-6)) / _STEPS.max()
    tried = [metric.measure(labels, shifted(task, predictions, step * direction), weights) for step in _STEPS]
    scores, middle = metric.sign * np.array([score for score, _ in tried]), len(_STEPS) // 2
    if not np.isfinite(scores).all():
        return [0.0] * len(direction)
    # A broad peak is likelier to hold than a spike, and of equal ones the nearest to one half.
    broad = np.convolve(np.pad(scores, 2, "edge"), [1, 2, 3, 2, 1], "valid")
    best = int(np.argmax(broad - 1e-9 * np.abs(_STEPS)))
    if metric.is_best_at_even_odds and scores[best] - scores[middle] <= _SURE * np.linalg.norm(
        tried[best][1] - tried[middle][1]
    ):
        best = middle
    return [round(float(value), 6) for value in _STEPS[best] * direction]
