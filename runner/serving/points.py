"""A scorecard's points: each row's total, and the points at which a probability lies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from runner.data.labels import Floats
from runner.errors import RunnerError, listed
from runner.families import scorecard
from runner.families.training import State
from runner.fitting.calibration import log_odds
from runner.fitting.inputs import input_table
from runner.fitting.scorer import Scorer

_DECIMALS_OF_EXACT_POINTS = 6
"""Rounding to these undoes the error of the way to a probability and back, so whole points come back whole."""


def points_of(scorer: Scorer, inputs: Mapping[str, pl.Series], rows: int) -> pl.Series:
    """Return each row's points, or raise a `RunnerError` if the model is not one scorecard."""
    learned = learned_scorecard(scorer.state)
    fitted = scorer.fitted[0]
    if learned is None or fitted is None or scorer.target.outputs > 1:
        raise RunnerError(f"{_why_there_are_no_points(scorer)} Ask for no points.")
    table = fitted.cleaned(input_table(inputs[name] for name in scorer.recipe.inputs))
    return pl.Series(scorecard.total_points(learned, fitted.encoding.matrix(table, rows))[:, 0])


def points_at(state: Mapping[str, Any], probabilities: Floats) -> Floats | None:
    """Return the points that stand for uncalibrated probabilities of the positive class, given a final model's state.

    It is None unless the model is one scorecard of two classes.
    """
    learned = learned_scorecard(state)
    if learned is None or learned["problem"] != "binary":
        return None
    scale = scorecard.scale_of(learned)
    return np.round(scale["offset"] + scale["factor"] * log_odds(probabilities), _DECIMALS_OF_EXACT_POINTS)


def learned_scorecard(state: Mapping[str, Any]) -> State | None:
    """Return what a final model learned if it is one scorecard of one target, and otherwise None."""
    members = state["members"]
    if len(members) != 1 or members[0].get("family") != scorecard.FAMILY.name:
        return None
    learned: State = members[0]["learned"] or {}
    return learned if "cards" in learned else None


def _why_there_are_no_points(scorer: Scorer) -> str:
    families = scorer.recipe.families
    if families != (scorecard.FAMILY.name,):
        model = f"an ensemble of {listed(families)}" if len(families) > 1 else f"of the family {families[0]}"
        return (
            f"Only one scorecard has points, and this model is {model}. A run gives one with "
            "`scope.models: [scorecard]` and `simplicity.max_models: 1`."
        )
    if scorer.target.outputs > 1:
        return "This scorecard predicts several targets or more than two classes, so a row has no one total."
    return "This scorecard is a constant, since its labels or all its inputs never varied."
