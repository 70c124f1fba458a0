"""Accuracy: the share of rows whose likeliest class is the right one."""

from runner.metrics.classes import chosen_classes
from runner.metrics.means import weighted_mean
from runner.metrics.metric import BuiltinMetric, Floats, Score


def _score(labels: Floats, predictions: Floats, weights: Floats) -> Score:
    is_right = chosen_classes(predictions) == labels
    return weighted_mean(is_right.astype(float), weights)


METRIC = BuiltinMetric(
    name="accuracy",
    title="accuracy",
    better="higher",
    task="classes",
    predictions="labels",
    score_target=_score,
    is_smooth=False,
    is_best_at_even_odds=True,
    mentioned_as=r"accuracy|(percentage|share) of \w+ (that )?you correctly predict",
)
