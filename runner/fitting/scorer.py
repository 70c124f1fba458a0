"""A recipe's stored models, applied to its inputs. Prediction, reasons, the audit and an export all use it."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from runner.data.labels import Floats, Target
from runner.fitting.calibration import CALIBRATION_KEY, calibrated
from runner.fitting.combining import combine
from runner.fitting.inputs import input_table
from runner.fitting.thresholds import shifted
from runner.metrics.metric import Objective
from runner.models.fitted import Fitted
from runner.records.recipe import Recipe


class Scorer:
    """Predicts with the state that a kept fit stored.

    `run_python` applies a model in Python, given the recipe of that model alone, its inputs and its state.
    """

    def __init__(
        self,
        recipe: Recipe,
        state: Mapping[str, Any],
        target: Target,
        objective: Objective,
        run_python: Callable[[Recipe, pa.Table, Any], Floats] | None = None,
    ) -> None:
        self.recipe = recipe
        self.state = state
        self.target = target
        self.objective = objective
        self.parts = recipe.parts()
        """A recipe of one model for each member."""
        self.fitted = [None if "python" in member else Fitted.from_json(member) for member in state["members"]]
        """Each member's fitted model, or None for one in Python."""
        self._run_python = run_python

    def predict(self, columns: Mapping[str, pl.Series], rows: int) -> Floats:
        """Return the recipe's predictions for these model inputs, as rows × outputs."""
        return self.combine_members([self.predict_member(number, columns, rows) for number in range(len(self.parts))])

    def predict_member(self, number: int, columns: Mapping[str, pl.Series], rows: int) -> Floats:
        """Return the predictions of one member alone."""
        part = self.parts[number]
        inputs = input_table(columns[name] for name in part.inputs)
        fitted = self.fitted[number]
        if fitted is None:
            assert self._run_python is not None
            return self._run_python(part, inputs, self.state["members"][number]["python"])
        return fitted.predict(inputs, rows)

    def combine_members(self, member_predictions: list[Floats]) -> Floats:
        """Return the recipe's predictions, given each member's, calibrated or shifted to a threshold if it is."""
        predictions = combine(self.recipe, self.target, self.objective, member_predictions)
        predictions = calibrated(predictions, self.state.get(CALIBRATION_KEY))
        return shifted(self.target.task, predictions, self.state.get("shift", ()))
