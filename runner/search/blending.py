"""The weights of a blend or a stack. Its members are trained, and it is fitted, on discovery rows alone."""

from collections.abc import Sequence

import numpy as np

from runner.data.labels import Floats
from runner.families.training import margins_of, respond
from runner.fitting.fitter import Fitter, Job
from runner.fitting.inputs import Inputs
from runner.metrics.means import row_losses
from runner.records.recipe import Recipe
from runner.workers.pool import Limits

_MOST_ROWS, _PARTS = 12_000, 4
_SPREAD = 0.15
"""How far a weight is expected to lie from an equal share."""
_ROWS_OF_EVIDENCE = 2000
"""These members had a fraction of the rows that the real ones get, so no amount of evidence settles their worth."""


def weigh(
    fitter: Fitter, members: Sequence[Recipe], inputs: Inputs, stack: bool, limits: Limits
) -> tuple[list[float], tuple[float, ...]]:
    """A weight for each, none below zero so that directions hold; and a stack's intercept."""
    from scipy.optimize import minimize

    splits, objective, target = fitter.splits, fitter.metric.objective, fitter.dataset.target
    folds, count = splits.quick_folds(splits.discovery[:_MOST_ROWS], _PARTS, fitter.evaluation.seed), len(members)
    start = np.concatenate([np.full(count, 1 / count), np.zeros(target.outputs * stack)])
    if not folds:
        return start[:count].tolist(), tuple(start[count:])
    fits = fitter.fit([Job(member, inputs, fold, stopping="quick") for member in members for fold in folds], limits)
    rows = np.concatenate([fold.scored for fold in folds])
    each = objective.to_scale(np.concatenate([fit.predictions for fit in fits]).reshape(count, len(rows), -1))
    each = margins_of(target.task, each) if stack else each
    labels, weights = objective.to_scale(splits.labels[rows]), fitter.dataset.weights[rows]
    unit = max(float(labels.std()), 1e-300) if target.task == "regression" else 1
    power = 1 if objective.absolute else 2
    if objective.relative and not stack:
        weights = weights / (np.abs(labels).reshape(len(rows), -1).mean(axis=1) + 0.01 * unit)

    def surprise(values: Floats) -> float:
        """The negative log posterior, by which plenty of evidence overrules the prior and little does not."""
        total = np.tensordot(values[:count], each, 1)
        total = respond(target.task, total + values[count:] * unit) if stack else total
        loss = np.average(row_losses(target.task, labels, total, power, 1e-4), weights=weights)
        if target.task == "regression":
            loss = np.log(loss / unit**power + 1e-12) / power
        loss *= len(target.names)
        return float(
            min(len(rows), _ROWS_OF_EVIDENCE) * loss + ((values - start)[:count] ** 2).sum() / (2 * _SPREAD**2)
        )

    bounds = [(0, 3)] * count + [(None, None)] * (len(start) - count)
    whole = [] if stack else [{"type": "eq", "fun": lambda values: values.sum() - 1}]
    found = minimize(lambda v: surprise(v) / 100, start, method="SLSQP", bounds=bounds, constraints=whole, tol=1e-6).x
    found = np.round(found if np.isfinite(found).all() and found[:count].max() > 0.01 else start, 3)
    return found[:count].tolist(), tuple((found[count:] * unit).tolist())
