"""A recipe's stored models, applied to its inputs. Prediction, reasons, the audit and an export all use it."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from runner.data.labels import Floats, Target
from runner.fitting.combining import combine
from runner.fitting.inputs import input_table
from runner.fitting.thresholds import shifted
from runner.metrics.metric import Objective
from runner.models.fitted import Fitted
from runner.records.recipe import Recipe


class Scorer:
    def __init__(
        self,
        recipe: Recipe,
        state: Mapping[str, Any],
        target: Target,
        objective: Objective,
        run_python: Callable[[Recipe, pa.Table, Any], Floats],
    ) -> None:
        self.recipe, self.state, self.target, self.objective, self._run_python = (
            recipe,
            state,
            target,
            objective,
            run_python,
        )
        self.parts = recipe.parts()
        self.fitted = [None if "python" in own else Fitted.from_json(own) for own in state["members"]]

    def member(self, number: int, columns: Mapping[str, pl.Series], rows: int) -> Floats:
        inputs = input_table(columns[name] for name in self.parts[number].inputs)
        if fitted := self.fitted[number]:
            return fitted.predict(inputs, rows)
        return self._run_python(self.parts[number], inputs, self.state["members"][number]["python"])

    def combined(self, each: list[Floats]) -> Floats:
        return shifted(
            self.target.task, combine(self.recipe, self.target, self.objective, each), self.state.get("shift", ())
        )

    def predict(self, columns: Mapping[str, pl.Series], rows: int) -> Floats:
        return self.combined([self.member(number, columns, rows) for number in range(len(self.parts))])
