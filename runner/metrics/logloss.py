"""Log loss: the mean negative logarithm of the probability that was given to the right class."""

import numpy as np

from runner.metrics.means import LEAST_PROBABILITY, weighted_mean
from runner.metrics.metric import BuiltinMetric, Floats, Score


def _score(labels: Floats, predictions: Floats, weights: Floats) -> Score:
    if predictions.shape[1] > 1:
        probabilities = predictions[np.arange(len(labels)), labels.astype(int)]
    else:
        probabilities = np.where(labels, predictions[:, 0], 1 - predictions[:, 0])
    return weighted_mean(-np.log(np.maximum(probabilities, LEAST_PROBABILITY)), weights)


METRIC = BuiltinMetric(
    name="logloss",
    title="log loss",
    better="lower",
    task="classes",
    predictions="probabilities",
    score_target=_score,
    mentioned_as=r"log(arithmic)?[- _]?loss|cross[- ]entropy",
)
