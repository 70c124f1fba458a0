"""Linear, logistic and softmax regression with a ridge penalty, solved by L-BFGS-B.

A slope can be held to a sign, which scikit-learn's solvers do not offer. Coefficients are an array with a column for
each output: a row of slopes for each column of the design matrix, and last a row of intercepts.
"""

from collections.abc import Sequence

import numpy as np

from runner.families.training import Floats, predictions_of

_Bounds = tuple[int | None, int | None]

_BOUNDS_OF_SIGN: dict[int, _Bounds] = {0: (None, None), 1: (0, None), -1: (None, 0)}
_SOLVER_OPTIONS = {"maxiter": 80, "ftol": 1e-6, "gtol": 1e-6}


def solve(
    problem: str,
    design: np.ndarray,
    targets: Floats,
    weights: Floats,
    penalty: float,
    signs: Sequence[int],
    start: Floats | None = None,
    huber_delta: float = np.inf,
) -> Floats:
    """Return the coefficients with the least penalised loss, searching from `start` if it is given.

    `signs` has 1, -1 or 0 (either) for each column. An error in an amount counts linearly beyond `huber_delta`.
    """
    from scipy.optimize import minimize

    loss = _PenalisedLoss(problem, design, targets, weights, penalty, huber_delta)
    first_guess = np.zeros(loss.shape) if start is None else loss.centred(start)
    solution = minimize(
        loss.value_and_gradient,
        first_guess.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=_bounds(signs, outputs=targets.shape[1]),
        options=_SOLVER_OPTIONS,
    )
    return loss.uncentred(solution.x.reshape(loss.shape))


def margins(design: np.ndarray, coefficients: Floats) -> Floats:
    """Return the linear predictor of each row, as rows × outputs."""
    slopes = coefficients[:-1].astype(design.dtype)
    return np.asarray(design @ slopes + coefficients[-1])


def _bounds(signs: Sequence[int], outputs: int) -> list[_Bounds] | None:
    """Return the bounds of each coefficient in row order, or None if all are free, as the intercepts always are."""
    if not any(signs):
        return None
    return [_BOUNDS_OF_SIGN[sign] for sign in (*signs, 0) for _ in range(outputs)]


class _PenalisedLoss:
    """The weighted mean loss plus the ridge penalty, as a function of the coefficients of centred columns.

    Centred columns converge several times sooner. The means are taken off in the sums, so the matrix is not copied.
    """

    def __init__(
        self, problem: str, design: np.ndarray, targets: Floats, weights: Floats, penalty: float, huber_delta: float
    ) -> None:
        self.shape = (design.shape[1] + 1, targets.shape[1])
        self._problem = problem
        self._design = design
        self._targets = targets
        self._huber_delta = huber_delta
        self._row_shares = (weights / weights.sum())[:, None]
        self._ridge = penalty / weights.sum()
        self._column_means = design.mean(axis=0, dtype=np.float64)

    def centred(self, coefficients: Floats) -> Floats:
        """Return the coefficients that give the same margins on centred columns."""
        slopes = coefficients[:-1]
        return np.vstack([slopes, coefficients[-1] + self._column_means @ slopes])

    def uncentred(self, coefficients: Floats) -> Floats:
        """Return the coefficients that give the same margins on the columns as they are."""
        slopes = coefficients[:-1]
        return np.vstack([slopes, coefficients[-1] - self._column_means @ slopes])

    def value_and_gradient(self, flat_coefficients: Floats) -> tuple[float, Floats]:
        design = self._design
        coefficients = flat_coefficients.reshape(self.shape)
        slopes = coefficients[:-1]
        intercepts = coefficients[-1] - self._column_means @ slopes
        losses, derivatives = self._losses_and_derivatives(design @ slopes.astype(design.dtype) + intercepts)
        derivatives *= self._row_shares
        intercept_gradient = derivatives.sum(axis=0)
        slope_gradient = (
            design.T @ derivatives.astype(design.dtype)
            - np.outer(self._column_means, intercept_gradient)
            + self._ridge * slopes
        )
        value = (self._row_shares * losses).sum() + self._ridge / 2 * (slopes**2).sum()
        return float(value), np.vstack([slope_gradient, intercept_gradient]).ravel()

    def _losses_and_derivatives(self, row_margins: Floats) -> tuple[Floats, Floats]:
        """Return each row's Huber loss or negative log likelihood, and its derivative in the row's margin."""
        targets = self._targets
        errors = predictions_of(self._problem, row_margins) - targets
        if self._problem == "regression":
            clipped = np.clip(errors, -self._huber_delta, self._huber_delta)
            return clipped * (errors - clipped / 2), clipped
        if self._problem == "binary":
            return np.logaddexp(0, row_margins) - targets * row_margins, errors
        probabilities = errors + targets
        return -targets * np.log(np.maximum(probabilities, 1e-300)), errors
