"""Corrects probabilities of two classes by a line on their log odds (Platt scaling), which keeps their order."""

from typing import TypedDict

import numpy as np

from runner.data.labels import Floats
from runner.families.training import predictions_of

CALIBRATION_KEY = "calibration"
"""The line's key in a final model's state."""

_LEAST_PROBABILITY = 1e-15
_LEAST_SLOPE = 0.01
"""A model with no skill could get a slope of 0 or less, which would undo its order and its directions."""
_HARDLY_ANY_PENALTY = 1e6
_LARGEST_INTERCEPT = 1e4


class CalibrationLine(TypedDict):
    """The corrected log odds are `intercept + slope * log odds`."""

    slope: float
    intercept: float


def log_odds(probabilities: Floats) -> Floats:
    """Return the log odds, which are finite even for a probability of 0 or 1."""
    within = np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.asarray(np.log(within / (1 - within)))


def calibrated(probabilities: Floats, line: CalibrationLine | None) -> Floats:
    """Return the probabilities as the line corrects them, or as they are if there is none."""
    if line is None:
        return probabilities
    return predictions_of("binary", line["intercept"] + line["slope"] * log_odds(probabilities))


def uncalibrated(probabilities: Floats, line: CalibrationLine | None) -> Floats:
    """Return the probabilities that the line has corrected to these."""
    if line is None:
        return probabilities
    return predictions_of("binary", (log_odds(probabilities) - line["intercept"]) / line["slope"])


def fit_line(probabilities: Floats, labels: Floats, weights: Floats, wanted_mean: float | None) -> CalibrationLine:
    """Return the likeliest line for predictions of a model that did not see these rows.

    With a `wanted_mean`, the line is then moved up or down until the rows' mean probability is that.
    """
    from scipy.optimize import brentq
    from sklearn.linear_model import LogisticRegression

    margins = log_odds(probabilities)
    regression = LogisticRegression(C=_HARDLY_ANY_PENALTY, solver="newton-cg", tol=1e-10)
    slope = max(float(regression.fit(margins[:, None], labels, weights / weights.mean()).coef_[0, 0]), _LEAST_SLOPE)
    mean = float(np.average(labels, weights=weights)) if wanted_mean is None else wanted_mean

    def excess(intercept: float) -> float:
        return float(np.average(predictions_of("binary", intercept + slope * margins), weights=weights)) - mean

    return CalibrationLine(slope=slope, intercept=float(brentq(excess, -_LARGEST_INTERCEPT, _LARGEST_INTERCEPT)))
