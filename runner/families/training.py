"""What every family is given. Its module has `fit(training) -> State` and `predict(state, matrix) -> Floats`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]
Mask = NDArray[np.bool_]
State = dict[str, Any]
"""Arrays and JSON values."""


@dataclass(frozen=True)
class Training:
    matrix: Matrix
    """Blanks are NaN, and a category is its rank by frequency."""
    categorical: list[int]
    labels: Floats
    """Rows × targets, where there are several."""
    weights: Floats
    """Their mean is 1."""
    stops: list[Mask]
    """Parts of these rows on which to choose how far to fit."""
    problem: str
    outputs: int
    absolute: bool
    """Whether the metric is an absolute error."""
    params: dict[str, Any]
    monotone: list[int]
    seed: int

    @property
    def targets(self) -> Floats:
        """Rows × outputs."""
        if self.problem == "multiclass":
            return np.asarray(np.eye(self.outputs)[self.labels.astype(int)])
        return self.labels.reshape(len(self.labels), -1)

    def each_target(self) -> list["Training"]:
        return (
            [self] if self.labels.ndim == 1 else [replace(self, labels=own, outputs=1) for own in self.labels.T.copy()]
        )

    def standard_targets(self) -> tuple[Floats, float, float]:
        """Amounts with mean 0 and deviation 1, and the centre and scale that undo it."""
        centre, scale = (self.labels.mean(), self.labels.std()) if self.problem == "regression" else (0, 1)
        return (self.targets - centre) / scale, float(centre), float(scale)

    def loss(self, rows: Mask, predictions: Floats) -> float:
        """Squared error, which suits probabilities too and does not explode on one confident miss."""
        errors = predictions - self.targets[rows]
        return float(self.weights[rows] @ (np.abs(errors) if self.absolute else errors**2).sum(axis=1))


def respond(problem: str, margins: NDArray[Any]) -> NDArray[Any]:
    """From margins to probabilities, or to amounts."""
    if problem == "regression":
        return margins
    if problem == "binary":
        return np.asarray(1 / (1 + np.exp(-np.clip(margins, -35, 35))))
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def margins_of(problem: str, predictions: Floats) -> Floats:
    if problem == "regression":
        return predictions
    chances = np.clip(predictions, 1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances) if problem == "binary" else chances)
