"""Penalised linear, logistic and softmax regression with signs on the slopes, which scikit-learn's do not take."""

from collections.abc import Sequence

import numpy as np

from runner.families.training import Floats, respond

_SIGNS = {0: (None, None), 1: (0, None), -1: (None, 0)}


def solve(
    problem: str,
    design: np.ndarray,
    targets: Floats,
    weights: Floats,
    penalty: float,
    signs: Sequence[int],
    start: Floats | None = None,
    bend: float = np.inf,
) -> Floats:
    """Slopes, then the intercept, for each output. An error in an amount counts linearly beyond `bend`."""
    from scipy.optimize import minimize

    shape, shares = (design.shape[1] + 1, targets.shape[1]), (weights / weights.sum())[:, None]
    strength = penalty / weights.sum()
    centre = design.mean(axis=0, dtype=np.float64)  # Centred columns converge several times sooner.

    def objective(flat: Floats) -> tuple[float, Floats]:
        slopes, level = flat.reshape(shape)[:-1], flat.reshape(shape)[-1]
        margins = design @ slopes.astype(design.dtype) + (level - centre @ slopes)
        errors = respond(problem, margins) - targets
        if problem == "regression":
            pull = np.clip(errors, -bend, bend)
            loss, errors = pull * (errors - pull / 2), pull
        elif problem == "binary":
            loss = np.logaddexp(0, margins) - targets * margins
        else:
            loss = -targets * np.log(np.maximum(errors + targets, 1e-300))
        errors *= shares
        total = errors.sum(axis=0)
        gradient = design.T @ errors.astype(design.dtype) - np.outer(centre, total) + strength * slopes
        return float((shares * loss).sum() + strength / 2 * (slopes**2).sum()), np.vstack([gradient, total]).ravel()

    first = np.zeros(shape) if start is None else np.vstack([start[:-1], start[-1] + centre @ start[:-1]])
    bounds = [_SIGNS[sign] for sign in (*signs, 0) for _ in range(shape[1])] if any(signs) else None
    options = {"maxiter": 80, "ftol": 1e-6, "gtol": 1e-6}
    found = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    slopes = found.reshape(shape)[:-1]
    return np.vstack([slopes, found.reshape(shape)[-1] - centre @ slopes])


def margins(design: np.ndarray, coefficients: Floats) -> Floats:
    return np.asarray(design @ coefficients[:-1].astype(design.dtype) + coefficients[-1])
