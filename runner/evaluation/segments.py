"""Where a model does worst, among the discovery rows. A segment is named by a rank or a common value."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.contract.data_section import BASE
from runner.data.labels import Floats, Rows
from runner.evaluation.evaluator import Evaluator
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs
from runner.fitting.jobs import Job
from runner.metrics.means import row_losses
from runner.models.codes import without_codes
from runner.records.findings import Segment
from runner.records.recipe import Recipe
from runner.workers.limits import Limits

_MOST_ROWS = 6000
_FOLDS = 2
_TREES = 60
_MOST_INPUTS_TO_SEGMENT = 30
_FEWEST_ROWS_IN_A_SEGMENT = 30
_OVERLAP_OF_TWINS = 0.9
_LONGEST_VALUE_SHOWN = 40
_ENDS = ("at the lower of its two values", "at the higher of its two values")
_QUARTERS = ("in its lowest quarter", "in its second quarter", "in its third quarter", "in its highest quarter")


class RowErrors(NamedTuple):
    """How a model did on some discovery rows, on none of which it was trained."""

    rows: Rows
    predictions: Floats
    losses: Floats
    importances: dict[str, float]


class RowPart(NamedTuple):
    """The rows that have some values of a column."""

    column: str
    part: str
    is_inside: NDArray[np.bool_]

    def as_segment(self, loss: float) -> Segment:
        """Return it as the journal keeps it."""
        return Segment(column=self.column, part=self.part, rows=int(self.is_inside.sum()), loss=round(loss, 2))


def quick_errors(fitter: Fitter, recipe: Recipe, inputs: Inputs, limits: Limits) -> RowErrors | None:
    """Return the errors of a quick model on a recipe's inputs, or None if the discovery rows cannot be divided."""
    folds = fitter.splits.quick_folds(fitter.splits.discovery[:_MOST_ROWS], _FOLDS, seed=0)
    if not folds:
        return None
    quick_recipe = recipe.with_model(fitter.with_stand_in(recipe).model.changed(num_iterations=_TREES))
    fits = fitter.fit([Job(quick_recipe, inputs, fold, stopping="never") for fold in folds], limits)
    rows = np.concatenate([fold.scored for fold in folds])
    predictions = np.concatenate([fit.predictions for fit in fits])
    importances = {name: sum(fit.importances[name] for fit in fits) / len(fits) for name in recipe.inputs}
    return RowErrors(rows, predictions, losses_of(fitter, rows, predictions), importances)


def losses_of(fitter: Fitter, rows: Rows, predictions: Floats) -> Floats:
    """Return the loss of each of these rows' predictions."""
    to_scale = fitter.metric.objective.to_scale
    return row_losses(fitter.dataset.target.task, to_scale(fitter.splits.labels[rows]), to_scale(predictions))


def leading_inputs(recipe: Recipe, importances: Mapping[str, float]) -> list[str]:
    """Return the inputs to look along, the most important first. A fitted one may carry scored rows' labels."""
    fitted = {feature.name for group in recipe.fitted_sets() for feature in group.features}
    return sorted(set(recipe.inputs) - fitted, key=lambda name: (-importances[name], name))[:_MOST_INPUTS_TO_SEGMENT]


def parts_along(evaluator: Evaluator, recipe: Recipe, columns: Mapping[str, pl.Series]) -> Iterator[list[RowPart]]:
    """Yield the large parts of each column. Only a raw column's values are named, since code can spread any cell."""
    common_values = {column.name: column.levels for column in evaluator.profiles[BASE].columns}
    for name, column in columns.items():
        levels = () if name in recipe.features else common_values[name]
        parts = [RowPart(name, part, is_inside) for part, is_inside in _parts(column, levels)]
        yield [part for part in parts if part.is_inside.sum() >= _FEWEST_ROWS_IN_A_SEGMENT]


def weakest_parts(parts_by_column: Iterator[list[RowPart]], losses: Floats) -> list[RowPart]:
    """Return the part of each column that loses most, the worst first, if that is more than the average."""

    def excess_loss(part: RowPart) -> float:
        return float((relative_loss(part, losses) - 1) * part.is_inside.sum() ** 0.5)

    if not losses.any():
        return []
    worst = sorted((max(parts, key=excess_loss) for parts in parts_by_column if parts), key=excess_loss, reverse=True)
    return without_twins([part for part in worst if relative_loss(part, losses) > 1])


def without_twins(parts: list[RowPart]) -> list[RowPart]:
    """Return the parts but for those that are nearly the same rows as an earlier one, as many features' blanks are."""

    def overlap(first: RowPart, second: RowPart) -> float:
        return float((first.is_inside & second.is_inside).sum() / (first.is_inside | second.is_inside).sum())

    kept: list[RowPart] = []
    for part in parts:
        if all(overlap(part, earlier) < _OVERLAP_OF_TWINS for earlier in kept):
            kept.append(part)
    return kept


def relative_loss(part: RowPart, losses: Floats) -> float:
    """Return a part's mean loss as a multiple of the average."""
    return round(float(losses[part.is_inside].mean() / losses.mean()), 2)


def _parts(column: pl.Series, levels: tuple[object, ...]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Yield the name and the rows of a column's blanks, its codes, and each level of a text or quarter of a number."""
    yield "blank", column.is_null().to_numpy()
    values = without_codes(column)
    yield "a special value", (values.is_null() & column.is_not_null()).to_numpy()
    if column.dtype == pl.String:
        for level in levels:
            yield f'"{str(level)[:_LONGEST_VALUE_SHOWN]}"', column.eq_missing(level).to_numpy()
    elif values.drop_nulls().n_unique() == len(_ENDS):
        for part, value in zip(_ENDS, (values.min(), values.max()), strict=True):
            yield part, values.eq_missing(value).to_numpy()
    elif values.count():
        quarter_of_row = bands_by_rank(values, len(_QUARTERS))
        for quarter, part in enumerate(_QUARTERS):
            yield part, quarter_of_row == quarter


def bands_by_rank(values: pl.Series, count: int) -> Rows:
    """Return for each number which of so many equal bands it is in, from 0 for the lowest. A blank is in band -1."""
    ranks = values.rank("average") - 1
    return (ranks * count / max(values.count(), 1)).floor().fill_null(-1).cast(pl.Int64).to_numpy()
