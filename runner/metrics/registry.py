"""The list of metrics, and which of them serve where the contract's own cannot."""

import math
from importlib import import_module
from typing import Literal

from runner.errors import suggestion
from runner.metrics.metric import BuiltinMetric, Metric, MetricTraits

# Each is a module of this package that defines `METRIC`. Errors list them in this order.
_NAMES = (
    "auc",
    "gini",
    "ks",
    "average_precision",
    "accuracy",
    "f1",
    "mcc",
    "logloss",
    "rmse",
    "rmsle",
    "mae",
    "smape",
    "mape",
    "r2",
    "pinball",
    "poisson",
    "tweedie",
    "qwk",
)
METRICS: dict[str, BuiltinMetric] = {name: import_module(f"{__package__}.{name}").METRIC for name in _NAMES}

RANKING = METRICS["auc"]
"""How well anything, be it a probability or not, tells two classes apart."""
LIKELIHOOD = METRICS["logloss"]
"""How good probabilities are."""
SQUARED_ERROR = METRICS["rmse"]
"""How good predicted amounts are."""
ABSOLUTE_ERROR = METRICS["mae"]
"""What a model may be trained for where some errors are far larger than the rest."""
QUANTILE_LOSS = METRICS["pinball"]
"""How good a predicted quantile is."""
DEVIANCES = (METRICS["tweedie"], METRICS["poisson"])
"""What a model may be trained for where amounts are skewed and never negative."""
HIT_RATE = METRICS["accuracy"]
"""How good predicted labels are."""
CREDIT_METRICS = (RANKING, METRICS["gini"], METRICS["ks"])
"""What the model card shows of every model of two classes."""
LOWEST_SCORES_WITH_INTERVALS = {RANKING.name: 0.0, METRICS["gini"].name: -1.0}
"""Those of them that it shows with an interval, and the least that each can be."""


def is_own_metric(name: str) -> bool:
    """Return whether a name is that of a function in a file, and not of a built-in metric."""
    return ".py" in name


def builtin_metric(name: str) -> BuiltinMetric:
    """Return the metric of a name, in any case, which a number may follow. Raise a `ValueError` if there is none."""
    stem, colon, number = (part.strip() for part in name.lower().partition(":"))
    if stem not in METRICS:
        raise ValueError(f'"{name}" is not a metric. {suggestion(stem, METRICS)}')
    metric = METRICS[stem]
    if not colon:
        return metric
    if metric.with_parameter is None:
        raise ValueError(f'"{name}" is not a metric: {stem} takes no number.')
    try:
        parameter = float(number)
    except ValueError:
        parameter = math.nan
    try:
        return metric.with_parameter(parameter)
    except ValueError as error:
        raise ValueError(f'"{name}" is not a metric: {error}') from None


def traits_of(
    name: str,
    better: Literal["higher", "lower"] | None = None,
    task: Literal["classes", "amounts"] | None = None,
    predictions: Literal["probabilities", "labels"] | None = None,
) -> MetricTraits:
    """Return a built-in metric, or else what the contract says of the user's own, whose name is `file.py:function`."""
    if not is_own_metric(name):
        return builtin_metric(name)
    return MetricTraits(
        name=name,
        title=name.rpartition(":")[2],
        better=better or "higher",
        task=task or "classes",
        predictions="amounts" if task == "amounts" else predictions or "probabilities",
        is_smooth=False,
    )


def guide_for(metric: MetricTraits) -> Metric:
    """Return the metric that searches follow. One that moves in steps says too little about a small change."""
    if metric.is_smooth:
        return builtin_metric(metric.name)
    if metric.task == "amounts":
        return SQUARED_ERROR
    if metric.predictions == "labels" and not metric.is_best_at_even_odds:
        # Its threshold is chosen afterwards, so only the order of the rows matters.
        return RANKING
    return LIKELIHOOD
