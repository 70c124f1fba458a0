"""The root mean squared error of the logarithms. A negative prediction counts as zero."""

import numpy as np

from runner.metrics.means import root_of_mean
from runner.metrics.metric import BuiltinMetric, Floats, Objective, Score


def _score(labels: Floats, predictions: Floats, weights: Floats) -> Score:
    errors = np.log1p(labels) - np.log1p(np.maximum(predictions[:, 0], 0))
    return root_of_mean(errors**2, weights)


METRIC = BuiltinMetric(
    name="rmsle",
    title="RMSLE",
    better="lower",
    task="amounts",
    predictions="amounts",
    score_target=_score,
    objective=Objective(logarithmic=True),
    mentioned_as=r"rmsle|root[- ]mean[- ]squared?[- ]log\w*|squared?[- ]error[^.]{0,40}\blog(arithm)?s? of",
)
