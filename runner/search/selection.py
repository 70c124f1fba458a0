"""The tools that choose inputs to drop. They look at discovery rows only."""

import math

import numpy as np
import polars as pl

from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs
from runner.records import tools
from runner.records.recipe import Recipe
from runner.workers.limits import Limits

_MOST_ROWS = 20_000
_ROUNDING_ALLOWANCE = 1e-12
"""With this, a threshold of 1 finds two inputs in the same order, though their correlation may fall just short."""


def inputs_to_drop(tool: tools.Tool, fitter: Fitter, recipe: Recipe, inputs: Inputs, limits: Limits) -> list[str]:
    """Return the inputs of the recipe that a selection tool would drop."""
    rows = fitter.splits.discovery[:_MOST_ROWS]
    # Outside a fold, the values of a feature that is fitted on labels draw on the scored rows' labels too.
    fitted_on_labels = recipe.fitted_on_labels()
    columns = {name: column.gather(rows) for name, column in inputs.columns.items() if name not in fitted_on_labels}
    if isinstance(tool, tools.DropSparse):
        return [name for name, column in columns.items() if column.null_count() > tool.threshold * len(rows)]
    if isinstance(tool, tools.VarianceSelection):
        return [name for name, column in columns.items() if _share_off_the_mode(column) < tool.threshold]
    if isinstance(tool, tools.CorrelationSelection):
        return _correlated(columns, fitter.importances(recipe, inputs, limits), tool.threshold)
    assert isinstance(tool, tools.RecursiveElimination)
    return _eliminated(fitter, recipe, inputs, tool.keep, limits)


def _share_off_the_mode(column: pl.Series) -> float:
    """Return the share of the rows that do not hold the commonest value."""
    return float(1 - column.unique_counts().to_numpy().max() / len(column))


def _correlated(columns: dict[str, pl.Series], importances: dict[str, float], threshold: float) -> list[str]:
    """Return the numbers whose rank correlation with a more important one that stays reaches the threshold."""
    names = [name for name, column in columns.items() if column.dtype != pl.String and column.n_unique() > 1]
    names.sort(key=lambda name: -importances[name])
    if len(names) < 2:
        return []
    correlations = np.abs(np.corrcoef([columns[name].rank().fill_null(0).to_numpy() for name in names]))
    kept_positions: list[int] = []
    dropped = []
    for position, name in enumerate(names):
        if (correlations[position, kept_positions] < threshold - _ROUNDING_ALLOWANCE).all():
            kept_positions.append(position)
        else:
            dropped.append(name)
    return dropped


def _eliminated(fitter: Fitter, recipe: Recipe, inputs: Inputs, share_to_keep: float, limits: Limits) -> list[str]:
    """Return the inputs that recursive elimination drops. It fits again after each least important fifth has gone."""
    wanted = math.ceil(share_to_keep * len(recipe.inputs))
    remaining = recipe
    while len(remaining.inputs) > wanted:
        importances = fitter.importances(remaining, inputs, limits)
        least_first = sorted(importances, key=lambda name: importances[name])
        a_fifth = max(len(remaining.inputs) // 5, 1)
        surplus = len(remaining.inputs) - wanted
        remaining = remaining.without(least_first[: min(a_fifth, surplus)])
    return [name for name in recipe.inputs if name not in remaining.inputs]
