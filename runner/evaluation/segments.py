"""Where a model does worst, among the discovery rows. A segment is named by a rank or a common value."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.fitting.fitter import Fitter, Job
from runner.fitting.inputs import Inputs
from runner.metrics.means import row_losses
from runner.records.events import Segment
from runner.records.recipe import Recipe
from runner.workers.pool import Limits

_ROWS, _FEWEST_ROWS, _SEGMENTS = 6000, 30, 5
_QUARTERS = ("in its lowest quarter", "in its second quarter", "in its third quarter", "in its highest quarter")


def weak_segments(
    fitter: Fitter,
    recipe: Recipe,
    columns: Mapping[str, pl.Series],
    by: Mapping[str, tuple[object, ...]],
    limits: Limits,
) -> list[Segment]:
    """`by` names the inputs to look along, each with the values of it that may be shown."""
    splits, task = fitter.splits, fitter.dataset.target.task
    folds = splits.quick_folds(splits.discovery[:_ROWS], 2, 0)
    if not folds or not by:
        return []
    quick, inputs = recipe.with_model(fitter.brisk(recipe).model.changed(num_iterations=60)), Inputs(columns)
    fits = fitter.fit([Job(quick, inputs, fold, stopping="never") for fold in folds], limits)
    rows, guesses = np.concatenate([fold.scored for fold in folds]), np.concatenate([fit.predictions for fit in fits])
    labels, guesses = fitter.metric.objective.to_scale(splits.labels[rows]), fitter.metric.objective.to_scale(guesses)
    loss = row_losses(task, labels, guesses)
    worst = []
    for name, levels in by.items():
        found = [
            Segment(column=name, part=part, rows=int(inside.sum()), loss=round(loss[inside].mean() / loss.mean(), 2))
            for part, inside in _parts(columns[name].gather(rows), levels)
            if inside.sum() >= _FEWEST_ROWS and loss.any()
        ]
        worst += sorted(found, key=_excess)[-1:]
    return [segment for segment in sorted(worst, key=_excess, reverse=True)[:_SEGMENTS] if segment.loss > 1]


def _excess(segment: Segment) -> float:
    return float((segment.loss - 1) * segment.rows**0.5)


def _parts(column: pl.Series, levels: tuple[object, ...]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    yield "blank", column.is_null().to_numpy()
    if column.dtype == pl.String:
        yield from ((f'"{str(level)[:40]}"', column.eq_missing(level).to_numpy()) for level in levels)
    elif column.count():
        quarter = ((column.rank("average") - 1) * 4 / column.count()).floor().fill_null(-1).to_numpy()
        yield from ((part, quarter == number) for number, part in enumerate(_QUARTERS))
