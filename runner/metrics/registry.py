"""The list of metrics, and which of them serve where the contract's own cannot."""

from importlib import import_module
from typing import Literal

from runner.metrics.metric import Metric, MetricTraits

# Each is a module of this package that defines `METRIC`. Errors list them in this order.
_NAMES = (
    "auc",
    "gini",
    "ks",
    "average_precision",
    "accuracy",
    "f1",
    "logloss",
    "rmse",
    "rmsle",
    "mae",
    "smape",
)
METRICS: dict[str, Metric] = {name: import_module(f"{__package__}.{name}").METRIC for name in _NAMES}

RANKING = METRICS["auc"]
"""How well anything, be it a probability or not, tells two classes apart."""
LIKELIHOOD = METRICS["logloss"]
"""How good probabilities are."""
SQUARED_ERROR = METRICS["rmse"]
"""How good predicted amounts are."""
HIT_RATE = METRICS["accuracy"]
"""How good predicted labels are."""
CREDIT_METRICS = (RANKING, METRICS["gini"], METRICS["ks"])
"""What the model card shows of every model of two classes."""


def traits_of(
    name: str,
    better: Literal["higher", "lower"] | None = None,
    task: Literal["classes", "amounts"] | None = None,
    predictions: Literal["probabilities", "labels"] | None = None,
) -> MetricTraits:
    """Return a built-in metric, or else what the contract says of the user's own, whose name is `file.py:function`."""
    if name in METRICS:
        return METRICS[name]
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
        return METRICS[metric.name]
    if metric.task == "amounts":
        return SQUARED_ERROR
    if metric.predictions == "labels" and not metric.is_best_at_even_odds:
        # Its threshold is chosen afterwards, so only the order of the rows matters.
        return RANKING
    return LIKELIHOOD
