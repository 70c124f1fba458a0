"""The Gini coefficient: the area under the ROC curve, scaled so that chance is 0 and perfect is 1."""

from functools import partial

from runner.metrics.classes import area_under_roc, each_against_the_rest
from runner.metrics.metric import BuiltinMetric, Floats, Score


def _score_class(is_positive: Floats, predictions: Floats, weights: Floats) -> Score:
    area = area_under_roc(is_positive, predictions, weights)
    return Score(2 * area.value - 1, 2 * area.influence)


METRIC = BuiltinMetric(
    name="gini",
    title="Gini",
    better="higher",
    task="classes",
    predictions="probabilities",
    score_target=partial(each_against_the_rest, _score_class),
    stray_label_share=1,
)
