"""What every family is given to learn from, and the link between a model's margins and its predictions."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runner.families.scorecards.rules import CardRules

Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]
Mask = NDArray[np.bool_]
State = dict[str, Any]
"""All that a family has learned. Each value is an array or a JSON value."""

_LARGEST_MARGIN = 35
"""Within this, a probability in double precision is never exactly 0 or 1."""
_LEAST_PROBABILITY = 1e-4


class StandardTargets(NamedTuple):
    """Targets as rows × outputs. The original ones are `centre + scale * values`."""

    values: Floats
    centre: float
    scale: float


@dataclass(frozen=True)
class Training:
    """The rows that a family learns from, and how it is to learn from them."""

    matrix: Matrix
    """Rows × inputs. Blanks are NaN, and a category is its rank by frequency."""
    categorical: list[int]
    """The positions of the inputs that are categories."""
    labels: Floats
    """One label for each row, or rows × targets where there are several."""
    weights: Floats
    """The rows' weights, whose mean is 1."""
    validation_sets: list[Mask]
    """Parts of these rows to hold out while choosing how far to fit. There may be none."""
    problem: str
    """One of "binary", "multiclass" and "regression"."""
    outputs: int
    """How many numbers are predicted for a row: one for each target, or for each of more than two classes."""
    absolute: bool
    """Whether the metric is an absolute error."""
    params: dict[str, Any]
    monotone: list[int]
    """For each input, 1 if predictions must rise with it, -1 if they must fall, and otherwise 0."""
    seed: int
    flagged: list[int] = field(default_factory=list)
    """The matrix ends in a flag for each special value, and this gives the position of each flag's input.

    A row with a code is blank in that input. A family may take the flags as further inputs, which have no direction.
    """
    quantile: float | None = None
    """The quantile to train for. Only a booster is given this or the next."""
    tweedie_power: float | None = None
    """The power of the deviance to train for, with a logarithmic link. The labels' mean is then 1."""
    device: str = "cpu"
    """Only a family that can use a GPU is given "gpu"."""
    categories: dict[int, list[str]] = field(default_factory=dict)
    """For each input that is a category, by its position, the values that the matrix's numbers stand for."""
    card_rules: CardRules | None = field(default_factory=CardRules)
    """What the contract asks of a scorecard. None asks for the scorecard of the first edition."""

    @property
    def targets(self) -> Floats:
        """The labels as rows × outputs. More than two classes are one-hot encoded."""
        if self.problem == "multiclass":
            return np.asarray(np.eye(self.outputs)[self.labels.astype(int)])
        return self.labels.reshape(len(self.labels), -1)

    def each_target(self) -> list["Training"]:
        """Return the same rows once for each target, with that target's labels alone."""
        if self.labels.ndim == 1:
            return [self]
        return [replace(self, labels=labels, outputs=1) for labels in self.labels.T.copy()]

    def standard_targets(self) -> StandardTargets:
        """Return amounts scaled to mean 0 and deviation 1, or classes as they are."""
        centre = 0.0
        scale = 1.0
        if self.problem == "regression":
            centre = float(self.labels.mean())
            scale = float(self.labels.std())
        return StandardTargets((self.targets - centre) / scale, centre, scale)

    def loss(self, rows: Mask, predictions: Floats) -> float:
        """Return the weighted sum of the errors on these rows, squared unless the metric is an absolute error.

        Squared error suits probabilities too, and does not explode on one confident miss.
        """
        errors = predictions - self.targets[rows]
        losses = np.abs(errors) if self.absolute else errors**2
        return float(self.weights[rows] @ losses.sum(axis=1))


def predictions_of(problem: str, margins: NDArray[Any]) -> NDArray[Any]:
    """Turn margins into predictions: amounts as they are, two classes by the logistic function, more by softmax."""
    if problem == "regression":
        return margins
    if problem == "binary":
        return np.asarray(1 / (1 + np.exp(-np.clip(margins, -_LARGEST_MARGIN, _LARGEST_MARGIN))))
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def margins_of(problem: str, predictions: Floats) -> Floats:
    """Turn predictions into margins: amounts as they are, two classes as log odds, more as log probabilities."""
    if problem == "regression":
        return predictions
    probabilities = np.clip(predictions, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    if problem == "binary":
        return np.log(probabilities / (1 - probabilities))
    return np.log(probabilities)
