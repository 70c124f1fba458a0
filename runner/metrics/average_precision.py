"""Average precision: the mean, over the positive rows, of the precision among the rows ranked as high."""

from functools import partial

import numpy as np

from runner.metrics.classes import Ranking, each_against_the_rest
from runner.metrics.metric import BuiltinMetric, Floats, Score


def _score_class(is_positive: Floats, predictions: Floats, weights: Floats) -> Score:
    ranking = Ranking(is_positive, predictions, weights)
    found = np.cumsum(ranking.positive_at_level[::-1])[::-1] * ranking.positive_weight
    flagged = found + np.cumsum(ranking.negative_at_level[::-1])[::-1] * ranking.negative_weight
    precision = found / flagged
    value = float(ranking.positive_at_level @ precision)
    # A row is flagged at every threshold at or below its own prediction, and moves the precision there.
    raises = np.cumsum(ranking.positive_at_level / flagged)[ranking.level]
    dilutes = np.cumsum(ranking.positive_at_level * precision / flagged)[ranking.level]
    as_a_term = ranking.positive_share * (precision[ranking.level] - value)
    return Score(value, as_a_term + weights * (is_positive * raises - dilutes))


METRIC = BuiltinMetric(
    name="average_precision",
    title="average precision",
    better="higher",
    task="classes",
    predictions="probabilities",
    score_target=partial(each_against_the_rest, _score_class),
    stray_label_share=1,
    mentioned_as=r"(?<!mean )average[- _]precision|auprc|pr[- _]auc|area under the precision",
)
