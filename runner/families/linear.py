"""A linear model with a ridge penalty on scaled inputs, each of which may bend at a few knots."""

from typing import Any

import numpy as np

from runner.families import design, regression
from runner.families.family import Family, SearchHints, Setting, rounded_within
from runner.families.training import Floats, Mask, Matrix, State, Training, predictions_of

_MOST_LEVELS = 100
_PENALTY_PATH = (1000.0, 200.0, 40.0, 8.0, 1.5)
_PENALTY_WITHOUT_VALIDATION = 10.0
_ROBUST_HUBER_DELTA = 0.4
"""With `robust`, an error beyond this many standard deviations of the target counts linearly."""
_ABSOLUTE_HUBER_DELTA = 0.05
"""With so small a delta, the Huber loss is a smooth stand-in for the absolute error."""


def _defaults(rows: int) -> dict[str, Any]:
    return {"knots": rounded_within(rows**0.5 / 12, 3, 10), "robust": False}


FAMILY = Family(
    name="linear",
    title="A linear model",
    module=__name__,
    settings={
        "lambda_l2": Setting(float, 0, 1e9, ("alpha",)),
        "knots": Setting(int, 0, 32, tuned=(0, 12)),
        "robust": Setting(bool, 0, 1, tuned=(0, 1)),
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="the effects are smooth and add up, which a linear model learns from fewer rows than trees do.",
        priority_with_few_rows=60,
        priority_with_many_rows=50,
        portfolio=({"knots": 0}, {"knots": 20}),
        nudged_by="linear|logistic",
    ),
    defaults_for_logarithms={"robust": True},  # Their errors are even, but long-tailed.
    learns_targets_together=True,
    cost=0.5,
)


def fit(training: Training) -> State:
    """Fit on all the rows. Unless `lambda_l2` is set, the penalty is first chosen on the validation sets."""
    plans = design.plan_columns(training, "size", ramps=training.params["knots"], most_levels=_MOST_LEVELS)
    solver = _Solver(training, plans)
    if training.validation_sets and "lambda_l2" not in training.params:
        penalty, start = _best_penalty(solver, training.validation_sets)
    else:
        penalty = training.params.get("lambda_l2", _PENALTY_WITHOUT_VALIDATION)
        start = None
    coefficients = solver.solve(slice(None), penalty, start) * solver.targets.scale
    coefficients[-1] += solver.targets.centre
    return {"problem": training.problem, "plans": plans, "coefficients": coefficients.tolist()}


def predict(state: State, matrix: Matrix) -> Floats:
    """Return probabilities or amounts, as rows × outputs."""
    coefficients = np.array(state["coefficients"])
    blocks = np.array_split(matrix, len(matrix) // design.ROWS_IN_A_BLOCK + 1)
    margins = [regression.margins(design.build_columns(state["plans"], block), coefficients) for block in blocks]
    return predictions_of(state["problem"], np.concatenate(margins))


class _Solver:
    """The regression of the standardised targets on one design matrix, for any of its rows and any penalty."""

    def __init__(self, training: Training, plans: list[design.InputPlan]) -> None:
        self.targets = training.standard_targets()
        self._training = training
        self._plans = plans
        self._columns_by_rows: dict[bytes, np.ndarray] = {}
        self._signs = design.column_directions(plans, training.monotone)

    def solve(self, rows: Mask | slice, penalty: float, start: Floats | None) -> Floats:
        """Return the coefficients that these rows give, searching from `start` if it is given."""
        training = self._training
        return regression.solve(
            training.problem,
            self._columns(rows),
            self.targets.values[rows],
            training.weights[rows],
            penalty,
            self._signs,
            start,
            _huber_delta(training),
        )

    def loss(self, rows: Mask, coefficients: Floats) -> float:
        standardised = predictions_of(self._training.problem, regression.margins(self._columns(rows), coefficients))
        return self._training.loss(rows, self.targets.centre + self.targets.scale * standardised)

    def _columns(self, rows: Mask | slice) -> np.ndarray:
        """Return the design matrix of some rows. That of all is never held beside those of the validation sets."""
        if isinstance(rows, slice):
            self._columns_by_rows.clear()
            return design.build_by_rows(self._plans, self._training.matrix)
        key = rows.tobytes()
        if key not in self._columns_by_rows:
            self._columns_by_rows[key] = design.build_by_rows(self._plans, self._training.matrix, np.flatnonzero(rows))
        return self._columns_by_rows[key]


def _huber_delta(training: Training) -> float:
    if training.absolute:
        return _ABSOLUTE_HUBER_DELTA
    if training.params["robust"]:
        return _ROBUST_HUBER_DELTA
    return np.inf


def _best_penalty(solver: _Solver, validation_sets: list[Mask]) -> tuple[float, Floats | None]:
    """Return the penalty with the least validation loss, and coefficients from which to start a fit with it.

    This follows the regularisation path with warm starts, from the strongest penalty down until the loss rises.
    """
    best_loss = np.inf
    best_penalty = _PENALTY_WITHOUT_VALIDATION
    best_start = None
    starts: list[Floats | None] = [None] * len(validation_sets)
    for penalty in _PENALTY_PATH:
        losses = []
        for number, held_out in enumerate(validation_sets):
            coefficients = solver.solve(~held_out, penalty, starts[number])
            losses.append(solver.loss(held_out, coefficients))
            starts[number] = coefficients
        if sum(losses) > best_loss:
            break
        best_loss = sum(losses)
        best_penalty = penalty
        best_start = starts[0]
    return best_penalty, best_start
