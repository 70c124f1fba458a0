"""How much of the target a column gives away. These only measure; `referee.integrity` decides."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows, Task, each_target, strata
from runner.data.splits import Fold, Splits
from runner.evaluation.strength import column_strength, strength
from runner.families.registry import (
    STAND_IN,
)
from runner.fitting.fitter import Fitter, Job
from runner.fitting.inputs import Inputs
from runner.metrics.registry import LIKELIHOOD
from runner.records.recipe import Model, Recipe
from runner.workers.pool import Limits

_EXACT = 1e-5


def probe_rows(splits: Splits, most: int) -> Rows:
    """A sample outside the holdout. Rare cases are all kept, up to half of it."""
    rows = splits.development
    if splits.is_regression or len(rows) <= most:
        return rows[:most]
    classes = strata(splits.labels[rows])
    common = classes == np.bincount(classes.astype(int)).argmax()
    cases = rows[~common][: max(most // 2, int(most * (~common).mean()))]
    return np.union1d(cases, rows[common][: most - len(cases)])


def word_strength(task: Task, labels: Floats, texts: pl.Series) -> float:
    """The `strength` of whether a text has its most telling word."""
    words, outcome = texts.str.to_lowercase().str.extract_all(r"\w+").list.unique(), each_target(labels)[0]
    pairs = pl.DataFrame({"word": words, "gap": outcome - outcome.mean()}).explode("word").drop_nulls()
    telling = pairs.group_by("word").agg(pl.col("gap").sum().abs()).sort("gap", "word", descending=True)["word"][:3]
    return max(
        (column_strength(task, labels, words.list.contains(word).cast(pl.Float32)) for word in telling), default=0
    )


def adding_up(labels: Floats, columns: Mapping[str, pl.Series]) -> list[str]:
    """Columns of which the target is a weighted sum or a product, if there are any."""
    if labels.ndim > 1:
        return next(filter(None, (adding_up(own, columns) for own in labels.T)), [])
    numbers = {
        name: c.fill_null(0).to_numpy().astype(np.float64) for name, c in columns.items() if c.dtype != pl.String
    }
    found = _exact_terms(labels, numbers)
    if not found and labels.min() > 0:
        found = _exact_terms(np.log(labels), {name: np.log(v) for name, v in numbers.items() if v.min() > 0})
    return found


def _exact_terms(labels: Floats, numbers: Mapping[str, Floats]) -> list[str]:
    names = [name for name, values in numbers.items() if np.ptp(values)]
    if not names or np.ptp(labels) == 0:
        return []
    matrix = np.column_stack([*(numbers[name] for name in names), labels])
    moments = np.corrcoef(matrix, rowvar=False)

    def unexplained(terms: list[int]) -> float:
        reach = moments[terms, -1]
        return (
            float(1 - reach @ np.linalg.lstsq(moments[np.ix_(terms, terms)], reach, rcond=1e-12)[0]) if terms else 1.0
        )

    # Forward selection: sweeping a column out of the moments leaves what it does not explain of the others.
    terms: list[int] = []
    left = moments.copy()
    while left[-1, -1] > _EXACT and len(terms) < min(len(names), len(labels) // 10, 60):
        spread = np.diag(left)[:-1]
        best = int(np.argmax(np.where(spread > 1e-9, left[:-1, -1] ** 2 / np.maximum(spread, 1e-9), -1)))
        if spread[best] <= 1e-9:
            break
        terms.append(best)
        left -= np.outer(left[best], left[best]) / left[best, best]
    if left[-1, -1] > _EXACT:
        return []
    for term in list(terms):
        if unexplained(others := [other for other in terms if other != term]) <= _EXACT:
            terms = others
    return [names[term] for term in sorted(terms)]


class Peeling:
    """Quick models that lose their most important input one after the other."""

    def __init__(self, fitter: Fitter, columns: Mapping[str, pl.Series], limits: Limits) -> None:
        self._fitter, self._left, self._limits = fitter, dict(columns), limits
        splits, rows = fitter.splits, probe_rows(fitter.splits, 6000)
        parts = splits.parts(rows, splits.labels[rows], 4, 0) % 2
        self._folds = [Fold(rows[parts != k], rows[parts == k]) for k in range(2)] if np.ptp(parts) else []
        quick = {"learning_rate": 0.12, "num_iterations": 50, "max_bin": 63, "lambda_l2": 3.0}
        quick |= {"feature_fraction": 1.0, "feature_fraction_bynode": 1.0}
        self._model = Model(params=STAND_IN.defaults(len(rows)) | quick)

    def step(self) -> tuple[str, float, float] | None:
        """The most important input left, which then goes; with the model's skill and its `strength` while it had it.

        Skill is the share of a constant's negative log likelihood, or squared error, that the model removes.
        """
        if not self._left or not self._folds:
            return None
        recipe, inputs = Recipe(columns=tuple(self._left), model=self._model), Inputs(self._left)
        fits = self._fitter.fit([Job(recipe, inputs, fold, stopping="never") for fold in self._folds], self._limits)
        labels = self._fitter.splits.labels[np.concatenate([fold.scored for fold in self._folds])]
        predictions, task = np.concatenate([fit.predictions for fit in fits]), self._fitter.dataset.target.task
        labels, predictions = map(self._fitter.metric.objective.to_scale, (labels, predictions))
        skill = power = strength(task, labels, predictions)
        if task != "regression":
            each = [np.unique(own, return_counts=True)[1] / len(labels) for own in each_target(labels)]
            loss = LIKELIHOOD.measure(labels, predictions, np.ones(len(labels)))[0]
            skill = 1 - loss / max(float(np.mean([-shares @ np.log(shares) for shares in each])), 1e-300)
        top = max(self._left, key=lambda name: sum(fit.importances[name] for fit in fits))
        del self._left[top]
        return top, max(skill, 0.0), power
