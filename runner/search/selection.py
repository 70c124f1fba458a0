"""The tools that choose inputs to drop. They look at discovery rows only."""

import math

import numpy as np
import polars as pl

from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs
from runner.records import tools
from runner.records.recipe import Recipe
from runner.workers.pool import Limits

_MOST_ROWS = 20_000


def unwanted(tool: tools.Tool, fitter: Fitter, recipe: Recipe, inputs: Inputs, limits: Limits) -> list[str]:
    rows = fitter.splits.discovery[:_MOST_ROWS]
    labelled = recipe.fitted_on_labels()  # Outside a fold, their values draw on the scored rows' labels too.
    columns = {name: column.gather(rows) for name, column in inputs.columns.items() if name not in labelled}
    if isinstance(tool, tools.DropSparse):
        return [name for name, column in columns.items() if column.null_count() > tool.threshold * len(rows)]
    if isinstance(tool, tools.VarianceSelection):
        return [
            name for name, c in columns.items() if 1 - c.unique_counts().to_numpy().max() / len(rows) < tool.threshold
        ]
    if isinstance(tool, tools.CorrelationSelection):
        return _correlated(columns, fitter.importances(recipe, inputs, limits), tool.threshold)
    assert isinstance(tool, tools.RecursiveElimination)
    left, goal = recipe, math.ceil(tool.keep * len(recipe.inputs))
    while (count := len(left.inputs)) > goal:
        shares = fitter.importances(left, inputs, limits)
        left = left.without(sorted(shares, key=lambda name: shares[name])[: min(max(count // 5, 1), count - goal)])
    return [name for name in recipe.inputs if name not in left.inputs]


def _correlated(columns: dict[str, pl.Series], importances: dict[str, float], threshold: float) -> list[str]:
    names = [name for name, column in columns.items() if column.dtype != pl.String and column.n_unique() > 1]
    names.sort(key=lambda name: -importances[name])
    if len(names) < 2:
        return []
    likeness = np.abs(np.corrcoef([columns[name].rank().fill_null(0).to_numpy() for name in names]))
    kept: list[int] = []
    for position in range(len(names)):
        kept += [position] * bool((likeness[position, kept] < threshold - 1e-12).all())
    return [name for position, name in enumerate(names) if position not in kept]
