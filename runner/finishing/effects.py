"""The effect of each leading input on the model that ships, by partial dependence."""

from typing import NamedTuple

import numpy as np
import polars as pl

from runner.errors import RoundEnded
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.scorer import Scorer
from runner.models.codes import without_codes
from runner.records.stored_figures import StoredShares
from runner.records.stored_pictures import StoredEffect, StoredEffects

_LEADING_INPUTS = 6
_MOST_ROWS = 200
_MOST_CATEGORIES = 10
_QUANTILES = np.linspace(0.02, 0.98, 13)


class _Grid(NamedTuple):
    """The values to which an input is set. A blank, if it has any, comes last."""

    values: pl.Series
    categories_left_out: int


def effects(audited: AuditedRows, scorer: Scorer, shares: StoredShares) -> StoredEffects:
    """Measure the effects on audited rows. A model that was slow to explain gets as few rows as its shares had."""
    columns = audited.evaluator.inputs(scorer.recipe, audited.limits).columns
    rows = np.random.RandomState(0).permutation(audited.rows)[: min(shares["rows"], _MOST_ROWS)]
    weights = audited.evaluator.dataset.weights[rows]
    used = [name for name, share in shares["of"].items() if share > 0]
    measured = []
    for name in sorted(used, key=lambda name: -shares["of"][name])[:_LEADING_INPUTS]:
        grid = _grid(columns[name].gather(audited.rows))
        steps = len(grid.values)
        if steps < 2:
            continue
        inputs = {other: column.gather(np.tile(rows, steps)) for other, column in columns.items()}
        inputs[name] = grid.values.gather(np.repeat(np.arange(steps), len(rows)))
        try:
            predictions = scorer.predict(inputs, steps * len(rows)).reshape(steps, len(rows), -1)
        except RoundEnded:
            # A model in Python may refuse rows that are made up, which must not cost the rest of the audit.
            break
        measured.append(_effect(name, grid, np.average(predictions, axis=1, weights=weights).tolist()))
    return StoredEffects(rows=len(rows), of=measured)


def _grid(column: pl.Series) -> _Grid:
    """Return the commonest categories of a text, or values from all along a number's range."""
    known = without_codes(column).drop_nulls()
    left_out = 0
    if known.dtype == pl.String:
        counts = known.alias("value").value_counts().sort("count", "value", descending=[True, False])
        values = counts["value"].head(_MOST_CATEGORIES)
        left_out = counts.height - len(values)
    elif known.n_unique() <= len(_QUANTILES):
        values = known.unique().sort()
    else:
        values = known.sort().gather((_QUANTILES * len(known)).astype(int)).unique().sort()
    return _Grid(values.extend_constant(None, int(column.has_nulls())), left_out)


def _effect(name: str, grid: _Grid, means: list[list[float]]) -> StoredEffect:
    values = grid.values.drop_nulls().to_list()
    effect = StoredEffect(
        name=name, values=values, means=means[: len(values)], categories_left_out=grid.categories_left_out
    )
    if grid.values.has_nulls():
        effect["if_blank"] = means[-1]
    return effect
