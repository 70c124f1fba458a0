"""Measures how far a recipe's inputs have moved in later rows.

A fitted feature gives its training rows other values than it gives new ones: a count leaves the row out, and a mean
outcome comes from other rows. That difference is no drift. So such a feature is fitted on half of the earlier rows,
and the later rows are compared with the other half.
"""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from runner.data.folds import Fold
from runner.data.labels import Rows
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.stability import Shift, shift
from runner.records.recipe import FeatureSet, Recipe
from runner.workers.limits import Limits

MOST_ROWS = 20_000
"""The most rows against which drift is measured, and on which the audit trains its plain model."""


def shifts_of_inputs(
    evaluator: Evaluator,
    recipe: Recipe,
    names: Collection[str],
    earlier_rows: Rows,
    later_parts: Sequence[Rows],
    limits: Limits,
) -> dict[str, list[Shift]]:
    """Return for each of these inputs its shift in each of the later parts."""
    columns = dict(evaluator.inputs(recipe, limits).columns)
    reference_rows = dict.fromkeys(names, earlier_rows[:MOST_ROWS])
    fitted_sets = [group for group in recipe.fitted_sets() if any(feature.name in names for feature in group.features)]
    if fitted_sets and later_parts and (halves := halves_of(evaluator, earlier_rows)):
        fold = Fold(halves.train, np.unique(np.concatenate([halves.scored, *later_parts])))
        for group in fitted_sets:
            for name, column in _under_one_fit(evaluator, recipe, group, fold, limits).items():
                columns[name] = column
                reference_rows[name] = halves.scored
    return {
        name: [shift(columns[name].gather(reference_rows[name]), columns[name].gather(rows)) for rows in later_parts]
        for name in names
    }


def halves_of(evaluator: Evaluator, rows: Rows) -> Fold | None:
    """Split rows as the CV does, or return None if that leaves nothing to learn from or to compare with."""
    splits = evaluator.splits
    half = splits.parts(rows, splits.labels[rows], 2, evaluator.fitter.evaluation.seed)
    halves = Fold(rows[half == 0], rows[half == 1][:MOST_ROWS])
    if len(halves.scored) and len(np.unique(splits.labels[halves.train])) > 1:
        return halves
    return None


def _under_one_fit(
    evaluator: Evaluator, recipe: Recipe, group: FeatureSet, fold: Fold, limits: Limits
) -> dict[str, pl.Series]:
    """Return a set's features as inputs for every row, of which only the fold's scored rows have their own values."""
    values = evaluator.cross.for_scored_rows(group, evaluator.store.row_features(recipe, limits), fold, limits)
    place_of_row = np.zeros(evaluator.dataset.rows.height, np.int64)
    place_of_row[fold.scored] = np.arange(len(fold.scored))
    columns = {feature.name: values[feature.output].gather(place_of_row) for feature in group.features}
    return evaluator.fitter.as_inputs(columns)
