"""The symmetric mean absolute percentage error, as a fraction from 0 to 2."""

import numpy as np

from runner.metrics.means import TINY, weighted_mean
from runner.metrics.metric import BuiltinMetric, Floats, Objective, Score


def _score(labels: Floats, predictions: Floats, weights: Floats) -> Score:
    guesses = predictions[:, 0]
    sizes = np.maximum(np.abs(labels) + np.abs(guesses), TINY)
    return weighted_mean(2 * np.abs(labels - guesses) / sizes, weights)


METRIC = BuiltinMetric(
    name="smape",
    title="sMAPE",
    better="lower",
    task="amounts",
    predictions="amounts",
    score_target=_score,
    objective=Objective(absolute=True, relative=True),
    mentioned_as=r"smape|symmetric mean absolute",
)
