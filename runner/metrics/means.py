"""Scores that are a weighted mean over the rows, and the loss of each row."""

import numpy as np

from runner.metrics.metric import Floats, Score

TINY = 1e-300
"""Stands in for zero as a divisor."""
LEAST_PROBABILITY = 1e-15


def weighted_mean(values: Floats, weights: Floats) -> Score:
    """Return the weighted mean of one value for each row."""
    mean = float(np.average(values, weights=weights))
    return Score(mean, weights * (values - mean) / weights.sum())


def root_of_mean(values: Floats, weights: Floats) -> Score:
    """Return the square root of the weighted mean of one value for each row."""
    mean = weighted_mean(values, weights)
    root = np.sqrt(mean.value)
    return Score(float(root), mean.influence / max(2 * root, TINY))


def row_losses(
    task: str, labels: Floats, predictions: Floats, power: int = 2, least_probability: float = LEAST_PROBABILITY
) -> Floats:
    """Return each row's negative log likelihood, or a power of its error in an amount, averaged over the targets."""
    if task == "multiclass":
        probabilities = predictions[np.arange(len(labels)), labels.astype(int)]
        return np.asarray(-np.log(np.maximum(probabilities, least_probability)))
    errors = np.abs(predictions - labels.reshape(len(labels), -1))
    if task == "regression":
        return np.asarray((errors**power).mean(axis=1))
    return np.asarray((-np.log(np.maximum(1 - errors, least_probability))).mean(axis=1))
