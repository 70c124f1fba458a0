"""The Kolmogorov-Smirnov statistic: the widest gap between the two classes' distributions of the prediction."""

from functools import partial

import numpy as np

from runner.metrics.classes import Ranking, each_against_the_rest
from runner.metrics.metric import BuiltinMetric, Floats, Score


def _score_class(is_positive: Floats, predictions: Floats, weights: Floats) -> Score:
    ranking = Ranking(is_positive, predictions, weights)
    gaps = np.cumsum(ranking.negative_at_level) - np.cumsum(ranking.positive_at_level)
    # With the cut held where the gap is widest, the score is a difference of two weighted means of `is_below`.
    is_below = ranking.level <= gaps.argmax()
    of_negatives = ranking.negative_share * (is_below - ranking.negative_share @ is_below)
    of_positives = ranking.positive_share * (is_below - ranking.positive_share @ is_below)
    return Score(float(gaps.max()), influence=of_negatives - of_positives)


METRIC = BuiltinMetric(
    name="ks",
    title="KS",
    better="higher",
    task="classes",
    predictions="probabilities",
    score_target=partial(each_against_the_rest, _score_class),
    is_smooth=False,
    stray_label_share=1,
    mentioned_as="kolmogorov",
)
