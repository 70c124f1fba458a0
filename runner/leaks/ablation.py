"""How a quick model's skill falls as it loses its most important inputs, one after the other."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.data.folds import Fold
from runner.data.labels import Floats, Rows, labels_by_target
from runner.data.splits import Splits
from runner.evaluation.strength import strength
from runner.families.registry import STAND_IN
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs
from runner.fitting.jobs import Job
from runner.leaks.probes import probe_rows
from runner.metrics.means import TINY
from runner.metrics.registry import LIKELIHOOD
from runner.records.recipe import Model, Recipe
from runner.workers.limits import Limits

_MOST_ROWS = 6000
_PARTS = 4
"""The rows are dealt into this many parts, which go in turn to one half and the other."""
_QUICK_SETTINGS = {
    "learning_rate": 0.12,
    "num_iterations": 50,
    "max_bin": 63,
    "lambda_l2": 3.0,
    "feature_fraction": 1.0,
    "feature_fraction_bynode": 1.0,
}


class AblationStep(NamedTuple):
    """How good a quick model is on the inputs that are left, and which of them matters most to it."""

    leading_input: str
    skill: float
    """The share of a constant's negative log likelihood, or squared error, that the model removes."""
    strength: float


def ablate(fitter: Fitter, columns: Mapping[str, pl.Series], limits: Limits) -> Iterator[AblationStep]:
    """Yield a quick model on all the columns, then one without its leading input, and so on while any is left.

    Each is fitted only when it is asked for. There is none if the rows cannot be split in two.
    """
    rows = probe_rows(fitter.splits, _MOST_ROWS)
    folds = _two_folds(fitter.splits, rows)
    if not folds:
        return
    model = Model(params=STAND_IN.defaults(len(rows)) | _QUICK_SETTINGS)
    remaining = dict(columns)
    while remaining:
        step = _measure(fitter, model, remaining, folds, limits)
        yield step
        del remaining[step.leading_input]


def _two_folds(splits: Splits, rows: Rows) -> list[Fold]:
    half_of_row = splits.parts(rows, splits.labels[rows], _PARTS, seed=0) % 2
    if not np.ptp(half_of_row):
        return []
    return [Fold(rows[half_of_row != half], rows[half_of_row == half]) for half in range(2)]


def _measure(
    fitter: Fitter, model: Model, columns: Mapping[str, pl.Series], folds: list[Fold], limits: Limits
) -> AblationStep:
    recipe = Recipe(columns=tuple(columns), model=model)
    fits = fitter.fit([Job(recipe, Inputs(columns), fold, stopping="never") for fold in folds], limits)
    objective = fitter.metric.objective
    labels = objective.to_scale(fitter.splits.labels[np.concatenate([fold.scored for fold in folds])])
    predictions = objective.to_scale(np.concatenate([fit.predictions for fit in fits]))
    task = fitter.dataset.target.task
    model_strength = strength(task, labels, predictions)
    skill = model_strength if task == "regression" else _skill_with_classes(labels, predictions)
    leading_input = max(columns, key=lambda name: sum(fit.importances[name] for fit in fits))
    return AblationStep(leading_input, max(skill, 0.0), model_strength)


def _skill_with_classes(labels: Floats, predictions: Floats) -> float:
    """Return the share of the negative log likelihood of predicting the base rates that these predictions remove."""
    entropies = []
    for target_labels in labels_by_target(labels):
        _, class_sizes = np.unique(target_labels, return_counts=True)
        shares = class_sizes / len(labels)
        entropies.append(-shares @ np.log(shares))
    loss = LIKELIHOOD.measure(labels, predictions, np.ones(len(labels))).value
    return 1 - loss / max(float(np.mean(entropies)), TINY)
