"""The weights of a blend or a stack. Members that a proposal names are trained, and weighed, on discovery rows alone.

The weights are a maximum a posteriori estimate under a normal prior around expected shares, so plenty of evidence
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
from runner.metrics.means import TINY, amount_losses, row_losses
from runner.records.recipe import Recipe
from runner.workers.limits import Limits

_MOST_ROWS = 12_000
_FOLDS = 4
_PRIOR_DEVIATION = 0.15
"""A weight is expected to lie this far from its expected share."""
_MOST_ROWS_OF_EVIDENCE = 2000
"""These members had a fraction of the rows that the real ones get, so no amount of evidence settles their worth."""
_WEIGHT_BOUNDS: tuple[int | None, int | None] = (0, 3)
"""No weight is below zero, so that the members' directions hold in the ensemble."""
_NEGLIGIBLE_WEIGHT = 0.01
_LEAST_PROBABILITY = 1e-4
_FLOOR_OF_A_RELATIVE_ERROR = 0.01
"""This share of the labels' deviation is added to each amount's size, so that no error is divided by zero."""
_SOLVER_SCALE = 20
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
    posterior = Posterior(EnsembleLoss(fitter, rows), fitter.metric.objective.to_scale(predictions), is_stack)
    return posterior.mode(equal_shares[:count], min(len(rows), _MOST_ROWS_OF_EVIDENCE))


class EnsembleLoss:
    """The loss by which ensembles are compared on some rows. Predictions are on the scale of the metric's errors."""

    def __init__(self, fitter: Fitter, rows: Rows) -> None:
        self.target = fitter.dataset.target
        self._objective = fitter.guide.objective
        self._labels = fitter.metric.objective.to_scale(fitter.splits.labels[rows])
        self._labels_less_one = self._labels.reshape(len(rows), -1) - 1
        self._row_weights = fitter.dataset.weights[rows]
        self.unit = 1.0
        """The deviation of the labels, if they are amounts."""
        self.has_only_positive_amounts = False
        if self.target.task == "regression":
            self._labels = self._labels.reshape(len(rows), -1)
            self.unit = max(float(self._labels.std()), 1e-300)
            self.has_only_positive_amounts = bool(fitter.splits.labels[rows].min() >= 0)
        if self._objective.relative:
            sizes = np.abs(self._labels).mean(axis=1)
            self._row_weights = self._row_weights / (sizes + _FLOOR_OF_A_RELATIVE_ERROR * self.unit)
        self._row_weights = self._row_weights / self._row_weights.sum()

    def of_a_row(self, predictions: Floats) -> float:
        """Return the mean negative log likelihood of a row's labels, up to a constant."""
        if self.target.task == "binary":
            # A choice from the library asks this thousands of times, so it works in one array.
            likelihoods = predictions + self._labels_less_one
            np.maximum(np.abs(likelihoods, out=likelihoods), _LEAST_PROBABILITY, out=likelihoods)
            return -float((self._row_weights @ np.log(likelihoods, out=likelihoods)).sum())
        if self.target.task == "multiclass":
            losses = row_losses(self.target.task, self._labels, predictions, least_probability=_LEAST_PROBABILITY)
            return float(losses @ self._row_weights) * len(self.target.names)
        objective = self._objective
        power = 1 if objective.absolute or objective.per_amount or objective.quantile is not None else 2
        loss = self._row_weights @ amount_losses(objective, self._labels, predictions).mean(axis=1)
        # This is the likelihood of normal errors, or of Laplace errors for a power of 1, at their likeliest scale.
        return float(np.log(loss + TINY)) / power * len(self.target.names)


class Posterior:
    """How well an ensemble's parameters fit some rows and the prior. `predictions` are members × rows × outputs.

    The parameters are the members' weights and then, for a stack, its intercepts as multiples of the loss's unit.
    """

    def __init__(self, loss: EnsembleLoss, predictions: Floats, is_stack: bool) -> None:
        self._loss = loss
        self._is_stack = is_stack
        self._members = len(predictions)
        self._terms = margins_of(loss.target.task, predictions) if is_stack else predictions
        """What the weights multiply: the members' predictions in a blend, and their margins in a stack."""

    def mode(self, expected: Floats, rows_of_evidence: int) -> EnsembleWeights:
        """Return the likeliest weights, or the `expected` ones if the search ends on none that can be used."""
        from scipy.optimize import minimize

        def negative_log(parameters: Floats) -> float:
            prior = ((parameters[: self._members] - expected) ** 2).sum() / (2 * _PRIOR_DEVIATION**2)
            return float(self._loss.of_a_row(self._predictions(parameters)) + prior / rows_of_evidence) * _SOLVER_SCALE

        intercepts = self._loss.target.outputs if self._is_stack else 0
        start = np.concatenate([expected, np.zeros(intercepts)])
        least_intercept = 0 if self._loss.has_only_positive_amounts else None
        bounds = [_WEIGHT_BOUNDS] * self._members + [(least_intercept, None)] * intercepts
        constraints = [] if self._is_stack else [{"type": "eq", "fun": lambda weights: weights.sum() - 1}]
        best = minimize(negative_log, start, method="SLSQP", bounds=bounds, constraints=constraints, tol=1e-5).x
        if not np.isfinite(best).all() or best[: self._members].max() <= _NEGLIGIBLE_WEIGHT:
            best = start
        best = np.round(best, _DECIMALS)
        intercept = best[self._members :] * self._loss.unit
        return EnsembleWeights(best[: self._members].tolist(), tuple(intercept.tolist()))

    def _predictions(self, parameters: Floats) -> Floats:
        combined = np.tensordot(parameters[: self._members], self._terms, 1)
        if self._is_stack:
            return predictions_of(self._loss.target.task, combined + parameters[self._members :] * self._loss.unit)
        return combined
