"""F1: the harmonic mean of precision and recall. With more than two classes it is the mean over them."""

import numpy as np

from runner.metrics.classes import chosen_classes, each_against_the_rest
from runner.metrics.metric import BuiltinMetric, Floats, Score


def _score(labels: Floats, predictions: Floats, weights: Floats) -> Score:
    chosen = chosen_classes(predictions)
    outputs = predictions.shape[1]
    is_chosen = np.eye(outputs)[chosen] if outputs > 1 else chosen[:, None].astype(float)
    return each_against_the_rest(_score_class, labels, is_chosen, weights)


def _score_class(is_positive: Floats, is_chosen: Floats, weights: Floats) -> Score:
    total = weights @ (is_positive + is_chosen)
    value = float(2 * weights @ (is_positive * is_chosen) / total)
    return Score(value, weights * (2 * is_positive * is_chosen - value * (is_positive + is_chosen)) / total)


METRIC = BuiltinMetric(
    name="f1",
    title="F1",
    better="higher",
    task="classes",
    predictions="labels",
    score_target=_score,
    is_smooth=False,
    mentioned_as=r"f1|f[- ]score|f[- ]measure",
    micro_average="accuracy",
)
