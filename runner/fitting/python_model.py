"""A model that an agent wrote. It fits in one sandbox and predicts in another, with only its state between them."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from runner.data.labels import Floats, Target
from runner.errors import RoundEnded
from runner.features import python_calls
from runner.features.outputs import settled
from runner.features.subset_test import moved
from runner.metrics.metric import Objective
from runner.records.recipe import Recipe
from runner.workers.messages import INPUTS, LABELS, label_columns
from runner.workers.pool import Limits
from runner.workers.sandbox.host import Sandbox


class PythonModel:
    def __init__(self, sandbox: Sandbox, recipe: Recipe, target: Target, objective: Objective) -> None:
        self._sandbox, self._recipe, self._target, self._objective = sandbox, recipe, target, objective

    def fit(self, inputs: pa.Table, labels: Floats, weights: Floats, limits: Limits) -> Any:
        if not np.isfinite(labels).all():
            raise ValueError("a sealed label reached a fit")
        tables = {INPUTS: named(self._recipe, inputs), LABELS: pa.table({**label_columns(labels), "weight": weights})}
        return python_calls.fit(self._sandbox, self._recipe.model.python, [tables], limits)[0]

    def predict(self, inputs: pa.Table, state: Any, limits: Limits, secret: str | None = None) -> Floats:
        """Rows × outputs. With a `secret` to seed it, the subset test is taken too."""
        count, table = inputs.num_rows, named(self._recipe, inputs)
        if not count:
            return np.zeros((0, self._target.outputs))
        subsets = [np.arange(count)]
        if secret:
            order = np.random.RandomState([int(secret[:8], 16), int(self._recipe.hash[:8], 16)]).permutation(count)
            subsets += [order[: max(count // 2, 1)], order[-1:]]
        calls = (({INPUTS: table.take(rows)}, state) for rows in subsets)
        results = python_calls.results(self._sandbox, self._recipe.model.python, "predict", calls, limits)
        whole, *others = (
            checked(result, len(rows), self._target, self._objective)
            for result, rows in zip(results, subsets, strict=True)
        )
        for rows, again in zip(subsets[1:], others, strict=True):
            if any(moved(column, column.gather(rows), again[column.name], False) for column in whole):
                reason = "A prediction changed when recomputed among other rows. It must depend on its own row alone."
                raise RoundEnded("refused", "integrity", reason)
        return whole.to_numpy()


def named(recipe: Recipe, inputs: pa.Table) -> pa.Table:
    # In single precision a sum of products would differ with the size of the batch, and fail the subset test.
    columns = (c.cast(pa.float64()) if pa.types.is_floating(c.type) else c for c in inputs.columns)
    return pa.table(dict(zip(recipe.inputs, columns, strict=True)))


def checked(result: pl.DataFrame, rows: int, target: Target, objective: Objective) -> pl.DataFrame:
    task, outputs = target.task, target.outputs
    columns = result.get_columns()[1:] if (task, outputs, result.width) == ("binary", 1, 2) else result.get_columns()
    if result.height != rows or len(columns) != outputs or any(c.dtype != pl.Float64 for c in columns):
        each = f"{outputs} numbers" if outputs > 1 else "one number"
        raise RoundEnded("failed", "python", f"predict must return {each} for each row of X.")
    values = pl.DataFrame(settled(column.alias(str(i)) for i, column in enumerate(columns)))
    matrix = values.to_numpy()
    if not np.isfinite(matrix).all():
        raise RoundEnded("failed", "python", "predict returned a blank or infinite value.")
    is_probability = 0 <= matrix.min() <= matrix.max() <= 1 and (
        task != "multiclass" or np.allclose(matrix.sum(1), 1, 1e-4)
    )
    if task != "regression" and not is_probability:
        raise RoundEnded("failed", "python", "predict must return probabilities: from 0 to 1, and summing to 1.")
    return values.select(pl.all().clip(lower_bound=0)) if objective.logarithmic else values
