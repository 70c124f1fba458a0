"""What each input adds to a row's raw score: its log odds, or its amount.

LightGBM gives exact Shapley values. For any other model the inputs are changed one by one from a typical row's to this
row's, in one order and in its reverse, which is exact where effects add up. An ensemble's members are then scaled to
their part in its score, so that the sum holds for every recipe.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.families import lightgbm_trees
from runner.families.training import margins_of, respond
from runner.fitting.inputs import input_table
from runner.fitting.scorer import Scorer

_ROWS_AT_ONCE = 40_000


def explain(scorer: Scorer, columns: Mapping[str, pl.Series], rows: int) -> tuple[Floats, Floats, Floats]:
    """The raw score, the base score, and rows × inputs that make up the difference.

    With many classes they are those of the likeliest, and with several targets those of the first.
    """
    recipe, task = scorer.recipe, scorer.target.task
    each = [scorer.member(number, columns, rows) for number in range(len(scorer.parts))]
    output = scorer.combined(each).argmax(axis=1) if task == "multiclass" else np.zeros(rows, np.int64)
    total, bases = np.zeros((rows, len(recipe.inputs))), []
    for number, part in enumerate(scorer.parts):
        base, shares = _by_trees(scorer, number, columns, rows) or _by_steps(scorer, number, columns, output)
        ends = [scorer.objective.to_scale(own) for own in (each[number], base)]
        ends = [margins_of(task, own) for own in ends] if recipe.intercept else ends
        weight = recipe.members[number].weight if recipe.members else 1
        positions = [recipe.inputs.index(name) for name in part.inputs]
        total[:, positions] += weight * _scaled(shares, (ends[0] - ends[1])[np.arange(rows), output])
        bases.append(base)
    raw, start = (_raw(task, scorer.combined(own), output) for own in (each, bases))
    total = _scaled(total, raw - start)
    return raw, raw - total.sum(axis=1), total


def _raw(task: str, predictions: Floats, output: Rows) -> Floats:
    own = predictions[np.arange(len(output)), output]
    if task == "regression":
        return own
    own = np.clip(own, 1e-15, 1 - 1e-15)
    return np.asarray(np.log(own / (1 - own)))


def _scaled(shares: Floats, total: Floats) -> Floats:
    sums = shares.sum(axis=1)
    return np.asarray(shares * np.divide(total, sums, out=np.ones(len(sums)), where=np.abs(sums) > 1e-12)[:, None])


def _by_trees(scorer: Scorer, number: int, columns: Mapping[str, pl.Series], rows: int) -> tuple[Floats, Floats] | None:
    fitted = scorer.fitted[number]
    if (
        not (fitted and fitted.family == lightgbm_trees.FAMILY.name and fitted.learned)
        or fitted.anchor
        or scorer.target.outputs > 1
    ):
        return None

    inputs = fitted.cleaned(input_table(columns[name] for name in scorer.parts[number].inputs))
    found = lightgbm_trees.contributions(fitted.learned, fitted.encoding.matrix(inputs, rows))
    base = respond(scorer.target.task, found[:, -1:])
    return np.expm1(base) if fitted.logarithmic else base, found[:, :-1]


def _by_steps(scorer: Scorer, number: int, columns: Mapping[str, pl.Series], output: Rows) -> tuple[Floats, Floats]:
    names, rows, task = scorer.parts[number].inputs, len(output), scorer.target.task
    typical = {name: pl.Series([scorer.state["typical"][name]], dtype=columns[name].dtype) for name in names}
    both = {name: pl.concat([columns[name], typical[name]]) for name in names}
    order, steps = np.random.RandomState(0).permutation(len(names)), len(names) + 1
    shares, size = np.zeros((rows, len(names))), max(_ROWS_AT_ONCE // steps, 1)
    for places in [order, len(names) - 1 - order] * bool(names):
        for some in (np.arange(at, min(at + size, rows)) for at in range(0, rows, size)):
            row, step = np.repeat(some, steps), np.tile(np.arange(steps), len(some))
            mixed = {
                n: both[n].gather(np.where(step > place, row, rows)) for n, place in zip(names, places, strict=True)
            }
            path = _raw(task, scorer.objective.to_scale(scorer.member(number, mixed, len(row))), output[row])
            shares[some] += np.diff(path.reshape(-1, steps))[:, places] / 2
    return np.repeat(scorer.member(number, typical, 1), rows, axis=0), shares
