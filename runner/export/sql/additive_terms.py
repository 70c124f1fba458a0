"""The margins of scorecards, additive and linear models, each as a sum with a CASE for every input."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from runner.export.sql.dialects import SqlDialect
from runner.export.sql.steps import case
from runner.families import design
from runner.families.bins import InputBins, blank_bin, count_bins
from runner.families.training import Floats, State


def scorecard_terms(dialect: SqlDialect, state: State, matrix: Sequence[str]) -> list[list[str]]:
    """Return the terms of each output's margin."""
    terms = [
        {"positions": [place], "axes": [card], "worth": card["worth"]} for place, card in enumerate(state["cards"])
    ]
    return additive_terms(dialect, {"intercept": state["intercept"], "terms": terms}, matrix)


def additive_terms(dialect: SqlDialect, state: State, matrix: Sequence[str]) -> list[list[str]]:
    """Return the terms of each output's margin."""
    by_output = []
    for output, intercept in enumerate(np.ravel(state["intercept"])):
        shapes = [_shape(dialect, term, output, matrix) for term in state["terms"]]
        by_output.append([dialect.number(intercept), *filter(None, shapes)])
    return by_output


def _shape(dialect: SqlDialect, term: Mapping[str, Any], output: int, matrix: Sequence[str]) -> str | None:
    """Return what one input or one pair adds to an output, or None if that is always nothing."""
    worth = np.array(term["worth"], float)[..., output]
    if not worth.any():
        return None
    values = [dialect.number(value) for value in worth.ravel()]
    axes = list(zip(term["axes"], term["positions"], strict=True))
    if len(axes) == 1:
        return _by_bin(dialect, *axes[0], matrix, values)
    places = []
    for (bins, position), stride in zip(axes, (worth.shape[1], 1), strict=True):
        places.append(_by_bin(dialect, bins, position, matrix, [str(n * stride) for n in range(count_bins(bins))]))
    return f"(ARRAY[{', '.join(values)}])[1 + {' + '.join(places)}]"


def _by_bin(dialect: SqlDialect, bins: InputBins, position: int, matrix: Sequence[str], values: Sequence[str]) -> str:
    """Return the value of the bin that a row falls in, as `bins_of` finds it."""
    column = matrix[position]
    blank = blank_bin(bins)
    branches = [(f"{matrix[flag]} = 1", values[n]) for n, flag in enumerate(bins.get("flags", ()), start=blank + 1)]
    if "levels" in bins:
        branches += [(f"{column} = {level}", values[level]) for level in range(bins["levels"])]
    else:
        branches += [(f"{column} <= {dialect.number(edge)}", values[n]) for n, edge in enumerate(bins["edges"])]
        branches.append((f"{column} IS NOT NULL", values[blank - 1]))
    return case(branches, values[blank])


def linear_terms(dialect: SqlDialect, state: State, matrix: Sequence[str]) -> list[list[str]]:
    """Return the terms of each output's margin. All the columns of one input add up to one broken line."""
    coefficients = np.array(state["coefficients"])
    by_output = [[dialect.number(intercept)] for intercept in coefficients[-1]]
    start = 0
    for plan, column in zip(state["plans"], matrix, strict=True):
        width = len(design.column_origins([plan]))
        corners = sorted({*range(plan.get("levels", 0)), *plan.get("knots", ()), *plan.get("edges", ())})
        # The last row is for a blank, and the one before it for a value that has no column.
        tried = np.array([*corners, -1, np.nan], float)[:, None]
        heights = design.build_columns([plan], tried) @ coefficients[start : start + width]
        start += width
        for terms, of_output in zip(by_output, heights.T, strict=True):
            if of_output.any():
                terms.append(_line(dialect, column, plan, corners, of_output))
    return by_output


def _line(dialect: SqlDialect, column: str, plan: design.InputPlan, corners: Sequence[float], heights: Floats) -> str:
    number = dialect.number
    branches = [(f"{column} IS NULL", number(heights[-1]))]
    if "knots" not in plan:
        branches += [(f"{column} = {level}", number(heights[place])) for place, level in enumerate(corners)]
        return case(branches, number(0))
    points = list(zip(corners, heights, strict=False))
    branches.append((f"{column} <= {number(corners[0])}", number(heights[0])))
    for (low, at_low), (high, at_high) in pairwise(points):
        rise = f"{number((at_high - at_low) / (high - low))} * ({column} - {number(low)})"
        branches.append((f"{column} <= {number(high)}", f"{number(at_low)} + {rise}"))
    return case(branches, number(points[-1][1]))
