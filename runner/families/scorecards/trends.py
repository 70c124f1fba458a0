"""Holds the means of ordered bins to a trend, by isotonic regression."""

import numpy as np

from runner.families.training import Floats

MONOTONE = "monotone"
"""The trend that is increasing or decreasing, whichever fits better."""
OPPOSITE = {"increasing": "decreasing", "decreasing": "increasing", "peak": "valley", "valley": "peak"}

_WEIGHT_OF_AN_EMPTY_BIN = 1e-9
"""A bin with no rows must keep the order too, but moves no other."""


def held_to(trend: str, means: Floats, weights: Floats) -> tuple[str, Floats]:
    """Return the trend that was taken, and the means nearest to these that follow it."""
    weights = np.maximum(weights, _WEIGHT_OF_AN_EMPTY_BIN)
    if trend == MONOTONE:
        fits = [(one, _isotonic(means, weights, one == "increasing")) for one in ("increasing", "decreasing")]
    elif trend in ("peak", "valley"):
        fits = [(trend, _turning_at(turn, means, weights, trend == "peak")) for turn in range(len(means))]
    else:
        fits = [(trend, _isotonic(means, weights, trend == "increasing"))]
    return min(fits, key=lambda fit: float(weights @ (fit[1] - means) ** 2))


def _turning_at(turn: int, means: Floats, weights: Floats, rises_first: bool) -> Floats:
    before = _isotonic(means[:turn], weights[:turn], rises_first)
    return np.concatenate([before, _isotonic(means[turn:], weights[turn:], not rises_first)])


def _isotonic(means: Floats, weights: Floats, increasing: bool) -> Floats:
    from scipy.optimize import isotonic_regression

    if not len(means):
        return means
    return np.asarray(isotonic_regression(means, weights=weights, increasing=increasing).x)
