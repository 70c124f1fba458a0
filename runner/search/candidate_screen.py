"""Which of many candidate features deserve a round. Every label that it uses is a discovery row's."""

from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from runner.data.labels import Floats, Rows
from runner.data.splits import Fold
from runner.fitting.fitter import Fitter, Job
from runner.fitting.inputs import Inputs, input_table
from runner.metrics.metric import Objective
from runner.records.recipe import Recipe
from runner.workers.messages import Message, label_columns
from runner.workers.pool import Limits

_MOST_ROWS, _PARTS, _LEADING = 15_000, 4, 20


def screen_rows(fitter: Fitter) -> Rows:
    return np.sort(fitter.splits.discovery[:_MOST_ROWS])


def screen(
    fitter: Fitter, parent: Recipe, inputs: Inputs, candidates: Mapping[str, pl.Series], keep: int, limits: Limits
) -> list[str]:
    """`candidates` are model inputs for `screen_rows`. The best come first, and there may be none."""
    splits, rows, target = fitter.splits, screen_rows(fitter), fitter.dataset.target
    names = [name for name, column in candidates.items() if column.n_unique() > 1]
    folds, quick = splits.quick_folds(rows, _PARTS, fitter.evaluation.seed), fitter.brisk(parent)
    if not folds or not names:
        return []
    before, shares = _out_of_fold(fitter, quick, inputs, folds, limits)
    # Outside a fold, the values of a fitted feature draw on the scored rows' labels too.
    leading = sorted(shares.keys() - parent.fitted_on_labels(), key=lambda name: (-shares[name], name))[:_LEADING]
    labels, weights = splits.labels[rows], fitter.dataset.weights[rows]
    scale = Objective(logarithmic=fitter.metric.objective.trains_on_logarithms(labels))
    values = {"task": "sift", "problem": target.task, "outputs": target.outputs, "seed": fitter.evaluation.seed}
    tables = {
        "inputs": input_table([*(inputs.columns[n].gather(rows) for n in leading), *(candidates[n] for n in names)]),
        "outcomes": pa.table({**label_columns(scale.to_scale(labels)), "weight": weights}),
        "predictions": pa.table({str(k): own for k, own in enumerate(scale.to_scale(before).T)}),
    }
    (reply,) = fitter.pool.run([Message(values | {"known": len(leading), "keep": keep}, tables)], limits)
    fitter.work += len(rows) * len(names) / 1e7
    if not (chosen := [names[position] for position in reply.values["chosen"]]):
        return []

    # They were chosen on these rows, so this flatters them. Those that fail even so are not worth a round.
    place = pl.Series(np.minimum(np.searchsorted(rows, np.arange(fitter.dataset.rows.height)), len(rows) - 1))
    wider = Inputs({**inputs.columns, **{name: candidates[name].gather(place) for name in chosen}})
    after = _out_of_fold(fitter, quick.model_copy(update={"columns": (*quick.columns, *chosen)}), wider, folds, limits)[
        0
    ]
    guide, sign = fitter.guide, fitter.guide.sign
    gain = sign * (guide.measure(labels, after, weights)[0] - guide.measure(labels, before, weights)[0])
    return chosen if gain > 0 else []


def _out_of_fold(
    fitter: Fitter, recipe: Recipe, inputs: Inputs, folds: list[Fold], limits: Limits
) -> tuple[Floats, dict[str, float]]:
    fits = fitter.fit([Job(recipe, inputs, fold, stopping="quick") for fold in folds], limits)
    order = np.argsort(np.concatenate([fold.scored for fold in folds]))
    shares = {name: sum(fit.importances[name] for fit in fits) for name in recipe.inputs}
    return np.concatenate([fit.predictions for fit in fits])[order], shares
