"""One way to fit a recipe on some rows and predict others. CV, tuning, the holdout and the final model all use it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.schema import Evaluation
from runner.data.dataset import Dataset
from runner.data.labels import Floats
from runner.data.splits import Fold, Splits
from runner.fitting import python_model
from runner.fitting.cross_fitting import CrossFitter, FoldValues
from runner.fitting.inputs import as_input
from runner.fitting.scoring import Scored, score_folds
from runner.records.recipe import Recipe
from runner.workers.messages import Message
from runner.workers.pool import Limits, Pool

MODEL_TASKS = "runner.models.tasks"
_ROWS_FOR_ONE_STOP = 2500
_DIRECTIONS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    inputs: pa.Table
    """For every row. Each fold puts its own values in the place of a fitted feature's."""
    fold: Fold
    seed: int = 0
    stopping: Literal["careful", "quick", "never"] = "careful"
    keep: bool = False


@dataclass(frozen=True)
class Fit:
    predictions: Floats
    importances: dict[str, float]
    state: dict[str, Any] | None
    seconds: float


class Fitter:
    def __init__(
        self, dataset: Dataset, splits: Splits, evaluation: Evaluation, pool: Pool, cross: CrossFitter
    ) -> None:
        self.dataset, self.splits, self.evaluation, self._pool = dataset, splits, evaluation, pool
        self._cross = cross
        decided = dataset.layout.data.time
        self._decisions = dataset.rows[decided] if decided else None

    def prepared(self, columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
        return {name: as_input(column, self._decisions) for name, column in columns.items()}

    def cross_validate(self, recipe: Recipe, inputs: pa.Table, limits: Limits, seed: int = 0) -> tuple[Floats, float]:
        """Out-of-fold predictions as repeats × rows × outputs, NaN where not scored; and the slowest fit's seconds."""
        repeats = self.splits.repeats
        # The largest first, so that no worker is left with it at the end.
        order = sorted(
            ((r, fold) for r, folds in enumerate(repeats) for fold in folds), key=lambda job: -len(job[1].train)
        )
        fits = self.fit([Job(recipe, inputs, fold, seed + repeat) for repeat, fold in order], limits)
        predictions = np.full((len(repeats), self.dataset.labelled, self.dataset.target.outputs), np.nan)
        for (repeat, fold), fit in zip(order, fits, strict=True):
            predictions[repeat, fold.scored] = fit.predictions
        return predictions, max(fit.seconds for fit in fits)

    def score(self, predictions: Floats) -> Scored:
        splits = self.splits
        return score_folds(self.evaluation.metric, splits.repeats, predictions, splits.labels, self.dataset.weights)

    def importances(self, recipe: Recipe, inputs: pa.Table, limits: Limits) -> dict[str, float]:
        """From the discovery rows alone, because agents prune by them. LightGBM stands in for a Python model."""
        fold = Fold(self.splits.discovery, self.splits.discovery[:0])
        fits = self.fit([Job(recipe.with_lightgbm(), inputs, fold, seed) for seed in range(2)], limits)
        return {name: round(sum(fit.importances[name] for fit in fits) / len(fits), 6) for name in recipe.inputs}

    def fit(self, jobs: list[Job], limits: Limits, labels: Floats | None = None) -> list[Fit]:
        """`labels` are given only for the final model; otherwise the holdout's are not there to send."""
        known = self.splits.labels if labels is None else labels
        learned = [self._cross.for_fold(job.recipe, job.fold, known, job.keep, limits) for job in jobs]
        boosted = [number for number, job in enumerate(jobs) if not job.recipe.model.python]
        tasks = (self._task(jobs[number], learned[number], known) for number in boosted)
        replies = dict(zip(boosted, self._pool.run(tasks, limits), strict=True))
        fits = []
        for number, (job, values) in enumerate(zip(jobs, learned, strict=True)):
            fit = _as_fit(job, replies[number]) if number in replies else self._in_python(job, values, known, limits)
            state = fit.state and fit.state | ({"features": values.states} if values.states else {})
            fits.append(replace(fit, state=state, seconds=fit.seconds + values.seconds))
        return fits

    def _rows(self, job: Job, learned: FoldValues) -> tuple[pa.Table, pa.Table]:
        """The inputs of the rows to train on, and of those to score."""
        if not job.inputs.num_columns:
            return job.inputs, job.inputs
        rows = np.concatenate([job.fold.train, job.fold.scored])
        table, decisions = job.inputs.take(rows), None if self._decisions is None else self._decisions.gather(rows)
        for position, name in enumerate(job.recipe.inputs):
            if name in learned.columns:
                table = table.set_column(position, str(position), as_input(learned.columns[name], decisions).to_arrow())
        return table[: len(job.fold.train)], table[len(job.fold.train) :]

    def _in_python(self, job: Job, learned: FoldValues, labels: Floats, limits: Limits) -> Fit:
        began, train = time.monotonic(), job.fold.train
        model = python_model.PythonModel(self._cross.sandbox, job.recipe, self.dataset.target, self.evaluation.metric)
        known, scored = self._rows(job, learned)
        state = model.fit(known, labels[train], self.dataset.weights[train], limits)
        predictions = model.predict(scored, state, limits, self._cross.secret)
        return Fit(predictions, {}, {"python": state} if job.keep else None, time.monotonic() - began)

    def _task(self, job: Job, learned: FoldValues, labels: Floats) -> Message:
        train, target = job.fold.train, self.dataset.target
        seed = (self.evaluation.seed + job.seed) % 2**31
        outcomes = {"label": labels[train], "weight": self.dataset.weights[train]}
        if job.stopping != "never":
            # Few rows stop noisily, so each of three parts has a say. With many, the last fifth is enough.
            few = job.stopping == "careful" and len(train) < _ROWS_FOR_ONE_STOP
            count, stopping = (3, range(3)) if few else (5, [4])
            parts = self.splits.parts(train, labels[train], count, seed)
            outcomes |= {f"stop{k}": parts == k for k in stopping if 0 < (parts == k).sum() < len(train) - 1}
        values = {
            "task": "fit",
            "problem": target.task,
            "outputs": target.outputs,
            "metric": self.evaluation.metric,
            "params": job.recipe.model.params,
            "monotone": [_DIRECTIONS.get(job.recipe.monotone.get(name, ""), 0) for name in job.recipe.inputs],
            "seed": seed,
            "scored": len(job.fold.scored),
            "keep": job.keep,
        }
        known, scored = self._rows(job, learned)
        return Message(values, {"train": known, "scored": scored, "outcomes": pa.table(outcomes)})


def _as_fit(job: Job, reply: Message) -> Fit:
    return Fit(
        np.column_stack([column.to_numpy() for column in reply.tables["predictions"].columns]),
        dict(zip(job.recipe.inputs, reply.values["importances"], strict=True)),
        reply.values["state"],
        reply.values["seconds"],
    )
