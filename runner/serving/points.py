"""A scorecard's points: the table of them, and each row's total."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from runner.data.labels import Target
from runner.data.layout import Layout
from runner.families import scorecard
from runner.fitting.inputs import input_table
from runner.fitting.scorer import Scorer
from runner.models.fitted import Fitted
from runner.records.recipe import Recipe
from runner.records.text import sheet_text


def points_of(scorer: Scorer, inputs: Mapping[str, pl.Series], rows: int) -> pl.Series:
    """Return each row's points, or raise a `RunnerError` if the model is not one scorecard."""
    raise NotImplementedError


def table_of_points(recipe: Recipe, state: Mapping[str, Any], layout: Layout, target: Target) -> pl.DataFrame | None:
    """Return the points of each input's bins, or None unless the model is one scorecard that learned any."""
    if recipe.families != (scorecard.FAMILY.name,):
        return None
    member = state["members"][0]
    if "cards" not in (member["learned"] or ()):
        return None
    fitted = Fitted.from_json(member)
    dtypes = [pl.Float64 if "fill" in encoding else pl.String for encoding in member["encoding"]]
    blank_row = input_table(pl.Series([None], dtype=dtype) for dtype in dtypes)
    encoded_blanks = fitted.encoding.matrix(fitted.cleaned(blank_row), 1)
    codes = layout.data.codes_among(recipe.columns)
    table = scorecard.points_table(member["learned"], recipe.inputs, member["encoding"], encoded_blanks, codes)
    cells = [(sheet_text(name), bin_name, *points) for name, bin_name, points in table]
    headings = [f"points for {name}" for name in target.classes] if target.outputs > 1 else ["points"]
    return pl.DataFrame(cells, ["feature", "bin", *headings], orient="row")
