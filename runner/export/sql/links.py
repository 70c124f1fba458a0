"""From margins to predictions and back, as `families/training.py` has it. No value can overflow on the way."""

from collections.abc import Sequence

from runner.export.sql.steps import RowSteps

_LARGEST_MARGIN = 35
_LARGEST_EXPONENT = 700
_LEAST_PROBABILITY = 1e-4


def clipped(value: str, low: object, high: object) -> str:
    """Return a value that is never NULL, held within limits."""
    return f"least(greatest({value}, {low}), {high})"


def exponential(value: str, largest: float = _LARGEST_EXPONENT) -> str:
    """Return e to the power of a value. PostgreSQL would stop the query at a result that is too small to hold."""
    return f"exp({clipped(value, -_LARGEST_EXPONENT / 2, largest)})"


def log_odds(steps: RowSteps, probability: str, least: float) -> str:
    """Return the log odds of a probability that is first held this far from 0 and 1."""
    within = _within(steps, probability, least)
    return f"ln({within} / (1 - {within}))"


def predictions_of(steps: RowSteps, link: str, margins: Sequence[str]) -> list[str]:
    """Return the predictions for these margins, under a problem's link or an exponential one."""
    margins = [steps.define("margin", margin) for margin in margins]
    if link == "binary":
        predictions = [f"1 / (1 + exp(-{clipped(margin, -_LARGEST_MARGIN, _LARGEST_MARGIN)}))" for margin in margins]
    elif link == "multiclass":
        highest = steps.define("highest margin", f"greatest({', '.join(margins)})")
        predictions = as_shares(steps, [exponential(f"{margin} - {highest}") for margin in margins])
    elif link == "exponential":
        predictions = [exponential(margin) for margin in margins]
    else:
        predictions = margins
    return [steps.define("prediction", prediction) for prediction in predictions]


def margins_of(steps: RowSteps, task: str, predictions: Sequence[str]) -> list[str]:
    """Return predictions as the margins that a stack adds up."""
    if task == "binary":
        return [log_odds(steps, prediction, _LEAST_PROBABILITY) for prediction in predictions]
    if task == "multiclass":
        return [f"ln({_within(steps, prediction, _LEAST_PROBABILITY)})" for prediction in predictions]
    return list(predictions)


def as_shares(steps: RowSteps, odds: Sequence[str]) -> list[str]:
    """Return each of some positive numbers divided by their sum."""
    named = [steps.define("odds", one) for one in odds]
    total = steps.define("total odds", " + ".join(named))
    return [f"{one} / {total}" for one in named]


def to_logarithm(amount: str) -> str:
    """Return the logarithm of one more than an amount, which counts as 0 if it is negative."""
    return f"ln(1 + greatest({amount}, 0))"


def from_logarithm(logarithm: str) -> str:
    """Return the amount that `to_logarithm` would turn into this value."""
    return f"(exp({clipped(logarithm, 0, _LARGEST_EXPONENT)}) - 1)"


def _within(steps: RowSteps, probability: str, least: float) -> str:
    return steps.define(
        "probability", clipped(probability, steps.dialect.number(least), steps.dialect.number(1 - least))
    )
