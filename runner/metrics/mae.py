"""The mean absolute error."""

import numpy as np

from runner.metrics.means import weighted_mean
from runner.metrics.metric import BuiltinMetric, Floats, Objective, Score


def _score(labels: Floats, predictions: Floats, weights: Floats) -> Score:
    return weighted_mean(np.abs(labels - predictions[:, 0]), weights)


METRIC = BuiltinMetric(
    name="mae",
    title="MAE",
    better="lower",
    task="amounts",
    predictions="amounts",
    score_target=_score,
    objective=Objective(absolute=True),
    mentioned_as=r"mae|mean[- ]absolute[- ]error",
)
