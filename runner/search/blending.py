"""The weights of a blend or a stack. Its members are trained, and it is fitted, on discovery rows alone.

The weights are a maximum a posteriori estimate under a normal prior around equal shares, so plenty of evidence
overrules the prior and little does not. They are found by SLSQP.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.data.labels import Floats, Rows
from runner.families.training import margins_of, predictions_of
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs
from runner.fitting.jobs import Job
from runner.metrics.means import row_losses
from runner.records.recipe import Recipe
from runner.workers.limits import Limits

_MOST_ROWS = 12_000
_FOLDS = 4
_PRIOR_DEVIATION = 0.15
"""A weight is expected to lie this far from an equal share."""
_MOST_ROWS_OF_EVIDENCE = 2000
"""These members had a fraction of the rows that the real ones get, so no amount of evidence settles their worth."""
_WEIGHT_BOUNDS = (0, 3)
"""No weight is below zero, so that the members' directions hold in the ensemble."""
_NEGLIGIBLE_WEIGHT = 0.01
_LEAST_PROBABILITY = 1e-4
_FLOOR_OF_A_RELATIVE_ERROR = 0.01
"""This share of the labels' deviation is added to each amount's size, so that no error is divided by zero."""
_SOLVER_SCALE = 100
_DECIMALS = 3


class EnsembleWeights(NamedTuple):
    """A weight for each member and, for a stack alone, an intercept for each output."""

    weights: list[float]
    intercept: tuple[float, ...]


def weigh_members(
    fitter: Fitter, members: Sequence[Recipe], inputs: Inputs, is_stack: bool, limits: Limits
) -> EnsembleWeights:
    """Return the weights that best combine the members' out-of-fold predictions, or equal ones if there are none."""
    count = len(members)
    intercepts = fitter.dataset.target.outputs if is_stack else 0
    equal_shares = np.concatenate([np.full(count, 1 / count), np.zeros(intercepts)])
    folds = fitter.splits.quick_folds(fitter.splits.discovery[:_MOST_ROWS], _FOLDS, fitter.evaluation.seed)
    if not folds:
        return EnsembleWeights(equal_shares[:count].tolist(), tuple(equal_shares[count:]))
    fits = fitter.fit([Job(member, inputs, fold, stopping="quick") for member in members for fold in folds], limits)
    rows = np.concatenate([fold.scored for fold in folds])
    predictions = np.concatenate([fit.predictions for fit in fits]).reshape(count, len(rows), -1)
    posterior = _Posterior(fitter, rows, predictions, is_stack)
    best = np.round(posterior.mode(start=equal_shares), _DECIMALS)
    return EnsembleWeights(best[:count].tolist(), tuple((best[count:] * posterior.unit).tolist()))


class _Posterior:
    """How well an ensemble's parameters fit these rows and the prior. `predictions` are members × rows × outputs.

    The parameters are the members' weights and then, for a stack, its intercepts as multiples of `unit`.
    """

    def __init__(self, fitter: Fitter, rows: Rows, predictions: Floats, is_stack: bool) -> None:
        objective = fitter.metric.objective
        self._target = fitter.dataset.target
        self._is_stack = is_stack
        self._members = len(predictions)
        self._power = 1 if objective.absolute else 2
        self._labels = objective.to_scale(fitter.splits.labels[rows])
        self._terms = objective.to_scale(predictions)
        """What the weights multiply: the members' predictions in a blend, and their margins in a stack."""
        if is_stack:
            self._terms = margins_of(self._target.task, self._terms)
        self.unit = 1.0
        """The deviation of the labels, if they are amounts."""
        if self._target.task == "regression":
            self.unit = max(float(self._labels.std()), 1e-300)
        self._row_weights = fitter.dataset.weights[rows]
        if objective.relative and not is_stack:
            sizes = np.abs(self._labels).reshape(len(rows), -1).mean(axis=1)
            self._row_weights = self._row_weights / (sizes + _FLOOR_OF_A_RELATIVE_ERROR * self.unit)

    def mode(self, start: Floats) -> Floats:
        """Return the likeliest parameters, or `start` if the search ends on none that can be used."""
        from scipy.optimize import minimize

        bounds: list[tuple[int | None, int | None]] = [_WEIGHT_BOUNDS for _ in range(self._members)]
        bounds += [(None, None) for _ in start[self._members :]]
        constraints = []
        if not self._is_stack:
            constraints.append({"type": "eq", "fun": lambda weights: weights.sum() - 1})
        best: Floats = minimize(
            lambda parameters: self._negative_log(parameters) / _SOLVER_SCALE,
            start,
            method="SLSQP",
            bounds=bounds,
            constraints=constraints,
            tol=1e-6,
        ).x
        if np.isfinite(best).all() and best[: self._members].max() > _NEGLIGIBLE_WEIGHT:
            return best
        return start

    def _negative_log(self, parameters: Floats) -> float:
        """Return the negative logarithm of the posterior, up to a constant."""
        rows_of_evidence = min(len(self._labels), _MOST_ROWS_OF_EVIDENCE)
        deviations = parameters[: self._members] - 1 / self._members
        prior = (deviations**2).sum() / (2 * _PRIOR_DEVIATION**2)
        return float(rows_of_evidence * self._loss_of_a_row(parameters) + prior)

    def _loss_of_a_row(self, parameters: Floats) -> float:
        """Return the mean negative log likelihood of a row's labels."""
        task = self._target.task
        predictions = np.tensordot(parameters[: self._members], self._terms, 1)
        if self._is_stack:
            predictions = predictions_of(task, predictions + parameters[self._members :] * self.unit)
        losses = row_losses(task, self._labels, predictions, self._power, _LEAST_PROBABILITY)
        loss = np.average(losses, weights=self._row_weights)
        if task == "regression":
            # This is the likelihood of normal errors, or of Laplace errors for a power of 1, at their likeliest scale.
            loss = np.log(loss / self.unit**self._power + 1e-12) / self._power
        return float(loss * len(self._target.names))
