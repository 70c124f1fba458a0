"""Kernel ridge regression: a row is scored by its likeness to training rows, on the inputs that matter."""

from dataclasses import replace
from typing import Any

import numpy as np

from runner.families import design, lightgbm_trees, regression
from runner.families.family import (
    Family,
    SearchHints,
    Setting,
)
from runner.families.training import Floats, Matrix, State, Training, respond

_PENALTIES = (0.003, 0.03, 0.2, 1.0, 4.0)
_SCOUT = {"num_iterations": 40, "learning_rate": 0.15, "num_leaves": 12, "feature_fraction": 0.5, "max_bin": 31}
_ROWS_TO_CHOOSE = 1200


def _defaults(rows: int) -> dict[str, Any]:
    return {"rows": 6000, "reach": 3.0, "focus": 0.2}


FAMILY = Family(
    name="kernel",
    title="A kernel model",
    module=__name__,
    settings={
        "rows": Setting(int, 10, 30_000),
        "reach": Setting(float, 0.01, 100, tuned=(0.2, 8)),
        "focus": Setting(float, 0, 1, tuned=(0, 0.5)),
    },
    defaults=_defaults,
    holds_directions=False,
    hints=SearchHints(
        hypothesis="rows that are alike have like outcomes.",
        priority_with_few_rows=70,
        priority_with_many_rows=40,
        most_rows=15_000,
    ),
    learns_targets_together=True,
    cost=2.0,
    growth=2.2,
)


def fit(training: Training) -> State:
    """On up to `rows` of them, since its cost grows with the cube."""
    from scipy.linalg import cho_factor, cho_solve

    random = np.random.default_rng(training.seed)
    rows = random.permutation(len(training.labels))[: training.params["rows"]]
    some = replace(training, matrix=training.matrix[rows], labels=training.labels[rows], weights=training.weights[rows])
    gains = lightgbm_trees.gains(replace(some, stops=[], params=_SCOUT)) + 1e-30
    plans = design.plan(some, "size")
    relevance = (gains / gains.mean() + 0.05) ** training.params["focus"]
    scales = relevance[[position for position, _ in design.origins(plans)]]
    points = design.spread(plans, some.matrix) * scales
    reach = training.params["reach"] * max(float(np.sqrt(2 * points.var(axis=0).sum())), 1e-9)
    points = (points / reach).astype(np.float32)
    likeness, prior = _likeness(points, points), np.average(some.targets, axis=0, weights=some.weights)
    residuals = some.targets - prior

    # Each row's prediction without itself comes of one decomposition, for every penalty.
    few = slice(_ROWS_TO_CHOOSE)
    spectrum, basis = np.linalg.eigh(likeness[few, few])
    misses = [
        basis @ ((basis.T @ residuals[few]) / (spectrum + p)[:, None]) / (basis**2 @ (1 / (spectrum + p)))[:, None]
        for p in _PENALTIES
    ]
    best = int(np.argmin([(miss**2).sum() for miss in misses]))
    likeness[np.diag_indices(len(rows))] += _PENALTIES[best] / np.minimum(some.weights, 10)
    duals = cho_solve(cho_factor(likeness, overwrite_a=True, check_finite=False), residuals.astype(np.float32))
    link = np.vstack([np.eye(training.outputs), prior])
    if training.problem != "regression":
        unseen = (residuals[few] - misses[best]) * 5
        link = regression.solve(training.problem, unseen, some.targets[few], some.weights[few], 0.3, [0] * len(prior))
        link[:-1] *= 5
    state = {"problem": training.problem, "plans": plans, "scales": scales / reach, "points": points}
    return state | {"duals": duals, "link": link}


def predict(state: State, matrix: Matrix) -> Floats:
    rows, points = design.spread(state["plans"], matrix) * state["scales"], state["points"].astype(np.float64)
    sums = [_likeness(some, points) @ state["duals"] for some in np.array_split(rows, len(rows) // 500 + 1)]
    return respond(state["problem"], regression.margins(np.concatenate(sums), state["link"]))


def _likeness(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    squares = rows @ (-2 * points.T)
    squares += (rows**2).sum(axis=1)[:, None] + 1e-4  # Rounds off the peak, where a rounding error would be magnified.
    squares += (points**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return np.asarray(np.exp(np.negative(distances, out=distances), out=distances))
