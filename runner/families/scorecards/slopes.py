"""Regresses the targets on the inputs' evidence, by slopes that are never negative."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.families import regression
from runner.families.training import Floats, Training

_SIZE_OF_A_BEND = 0.45
"""A bend's column is scaled down by this, so that the ridge penalty weighs five times as much on it."""


class InputTerms(NamedTuple):
    """An input as the regression takes it: the value of each of its terms in each bin, and the bin of each row."""

    by_bin: np.ndarray
    bin_of_row: np.ndarray


class Slopes(NamedTuple):
    """A margin is the intercept plus each input's terms times its slopes, which are terms × outputs."""

    of_inputs: list[Floats]
    intercept: Floats


def with_bends(evidence: Floats, has_rows: np.ndarray) -> np.ndarray:
    """Return as bins × terms the evidence, and a term that steepens it between each two neighbouring values.

    Every term rises with the evidence and is 0 where that is. So the points keep the order of the evidence, and a bin
    with none stays neutral.
    """
    knots = np.unique(evidence[has_rows])
    lows, highs = knots[:-1], knots[1:]
    bends = (np.clip(evidence, lows, highs) - np.clip(0, lows, highs)) / np.sqrt(highs - lows)
    return np.hstack([evidence, _SIZE_OF_A_BEND * bends]).astype(np.float32)


def fit_slopes(training: Training, inputs: Sequence[InputTerms]) -> Slopes:
    """Return the slopes of these inputs, of which there may be none."""
    targets = training.standard_targets()
    ends = np.cumsum([0, *(terms.by_bin.shape[1] for terms in inputs)])
    design = np.empty((len(training.matrix), ends[-1]), inputs[0].by_bin.dtype if inputs else float)
    for terms, start, end in zip(inputs, ends, ends[1:], strict=False):
        design[:, start:end] = terms.by_bin[terms.bin_of_row]
    # A slope against an input's own evidence cannot be explained to anyone. With several outputs they are left free.
    signs = [1 if training.outputs == 1 else 0] * design.shape[1]
    penalty = training.params["lambda_l2"]
    coefficients = regression.solve(training.problem, design, targets.values, training.weights, penalty, signs)
    coefficients *= targets.scale
    return Slopes(np.split(coefficients, ends[1:])[:-1], coefficients[-1] + targets.centre)
