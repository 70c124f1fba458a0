"""One way to fit a recipe on some rows and predict others. CV, tuning, the holdout and the final model all use it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.schema import Evaluation
from runner.data.dataset import Dataset
from runner.data.labels import Floats, Rows
from runner.data.splits import Fold, Splits
from runner.families.registry import (
    FAMILIES,
    STAND_IN,
    cost_of,
)
from runner.fitting import python_model, thresholds
from runner.fitting.combining import combine
from runner.fitting.cross_fitting import CrossFitter, FoldValues
from runner.fitting.inputs import Inputs, as_input, input_table
from runner.fitting.own_metric import OwnMetric
from runner.fitting.scoring import Scored, score_folds
from runner.metrics.metric import Metric
from runner.metrics.registry import METRICS, guide_for
from runner.records.recipe import Model, Recipe
from runner.records.workspace import digest
from runner.workers.messages import Message, label_columns
from runner.workers.pool import Limits, Tasks

_ROWS_FOR_ONE_STOP, _ROWS_FOR_IMPORTANCES = 2500, 20_000
_BAG_SHARE = 0.9
_ROWS_TO_CHECK_EVEN_ODDS, _ROWS_FOR_A_THRESHOLD = 2000, 50_000
_BYTES_REMEMBERED = 200e6
_DIRECTIONS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    inputs: Inputs
    fold: Fold
    seed: int = 0
    stopping: Literal["careful", "quick", "never"] = "careful"
    keep: bool = False


@dataclass(frozen=True)
class Fit:
    predictions: Floats
    importances: dict[str, float]
    state: dict[str, Any] | None
    seconds: tuple[float, ...]
    """What each of its models took, even if it was remembered."""


class Fitter:
    def __init__(
        self,
        dataset: Dataset,
        splits: Splits,
        evaluation: Evaluation,
        pool: Tasks,
        cross: CrossFitter,
        own: OwnMetric | None,
    ) -> None:
        self.dataset, self.splits, self.evaluation, self.pool = dataset, splits, evaluation, pool
        self._cross, self._own = cross, own
        self.metric: Metric = replace(own, blocks=splits.clusters) if own else METRICS[evaluation.metric]
        self.guide = guide_for(self.metric)
        """The smooth metric that searches follow."""
        decided = dataset.layout.data.time
        self._decisions = dataset.rows[decided] if decided else None
        self._remembered: dict[str, Fit] = {}
        self.work = 0.0
        """Millions of cells asked to be trained on, weighted by family. Unlike time, it is the same in every run."""

    def prepared(self, columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
        return {name: as_input(column, self._decisions) for name, column in columns.items()}

    def default_model(self, family: str) -> Model:
        model = Model(family=family, params=FAMILIES[family].defaults(len(self.splits.development)))
        if self.metric.objective.logarithmic:
            model = model.changed(**FAMILIES[family].defaults_for_logarithms)
        if self.dataset.target.outputs > 1:
            model = model.changed(**FAMILIES[family].defaults_for_many_outputs)
        return model

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """Leave these fits out of `work`, since they are not the round's own. Those that end the round still count."""
        before = self.work
        yield
        self.work = before

    def brisk(self, recipe: Recipe) -> Recipe:
        """The LightGBM that stands in for any model where only the worth of its inputs is asked."""
        own = [model for model in recipe.models if model.family == STAND_IN.name] or [self.default_model(STAND_IN.name)]
        rate = max(own[0].params["learning_rate"], 0.1)
        steps = tuple(step for step in recipe.model.steps if step.tool == "relative_to")
        return recipe.with_model(Model(params=own[0].params | {"learning_rate": rate, "max_bin": 63}, steps=steps))

    def cv_jobs(self, recipe: Recipe, inputs: Inputs, seed: int = 0) -> list[Job]:
        """Repeat by repeat, and the largest fold first, so that no worker is left with it at the end."""
        return [
            Job(recipe, inputs, fold, seed + repeat)
            for repeat, folds in enumerate(self.splits.repeats)
            for fold in sorted(folds, key=lambda fold: -len(fold.train))
        ]

    def gathered(self, jobs: Sequence[Job], fits: Sequence[Fit]) -> Floats:
        """Out-of-fold predictions as repeats × rows × outputs, NaN where not scored."""
        repeats = self.splits.repeats
        predictions = np.full((len(repeats), self.dataset.labelled, self.dataset.target.outputs), np.nan)
        for number, (job, fit) in enumerate(zip(jobs, fits, strict=True)):
            predictions[number // len(repeats[0]), job.fold.scored] = fit.predictions
        return predictions

    def score(self, predictions: Floats, metric: Metric | None = None) -> Scored:
        splits, chosen = self.splits, metric or self.metric
        return score_folds(chosen, splits.repeats, predictions, splits.labels, self.dataset.weights)

    def importances(self, recipe: Recipe, inputs: Inputs, limits: Limits) -> dict[str, float]:
        """From the discovery rows alone, because agents prune by them."""
        fold = Fold(self.splits.discovery[:_ROWS_FOR_IMPORTANCES], self.splits.discovery[:0])
        fits = self.fit([Job(self.brisk(recipe), inputs, fold, seed, "quick") for seed in range(2)], limits)
        return {name: round(sum(fit.importances[name] for fit in fits) / len(fits), 6) for name in recipe.inputs}

    def fit(self, jobs: list[Job], limits: Limits, labels: Floats | None = None) -> list[Fit]:
        """`labels` are given only for the final model; otherwise the holdout's are not there to send."""
        known = self.splits.labels if labels is None else labels
        learned = [self._cross.for_fold(job.recipe, job.fold, known, job.keep, limits) for job in jobs]
        inner = {n: own for n, pair in enumerate(zip(jobs, learned, strict=True)) if (own := self._inner(*pair, known))}
        pairs = [*zip(jobs, learned, strict=True), *inner.values()]
        fits = self._fit_recipes([job for job, _ in pairs], [values for _, values in pairs], known, limits)
        for (number, (job, _)), pilot in zip(inner.items(), fits[len(jobs) :], strict=True):
            rows, task, fit = job.fold.scored, self.dataset.target.task, fits[number]
            outcomes = known[rows], pilot.predictions, self.dataset.weights[rows]
            shift = thresholds.choose(self._own or self.metric, task, *outcomes)
            fits[number] = replace(
                fit,
                predictions=thresholds.shifted(task, fit.predictions, shift),
                state=fit.state and fit.state | {"shift": shift},
                seconds=tuple(np.add(fit.seconds, pilot.seconds)),
            )
        return fits[: len(jobs)]

    def _inner(self, job: Job, learned: FoldValues, labels: Floats) -> tuple[Job, FoldValues] | None:
        """The fit inside a job's training rows by which its threshold is chosen."""
        expects_even_odds, train = self.metric.is_best_at_even_odds, job.fold.train
        if not self.evaluation.wants_labels or job.stopping != "careful":
            return None
        if expects_even_odds and self.dataset.target.task == "multiclass":
            return None
        is_held = self.splits.parts(train, labels[train], 3, self.evaluation.seed) == 2
        most = _ROWS_TO_CHECK_EVEN_ODDS if expects_even_odds else _ROWS_FOR_A_THRESHOLD
        known, held = np.flatnonzero(~is_held)[:most], np.flatnonzero(is_held)[:most]
        if len(held) < 10 or len(known) < 10:
            return None
        values = FoldValues({name: column.gather(np.append(known, held)) for name, column in learned.columns.items()})
        return Job(job.recipe, job.inputs, Fold(train[known], train[held]), job.seed, "quick"), values

    def _fit_recipes(self, jobs: list[Job], learned: list[FoldValues], known: Floats, limits: Limits) -> list[Fit]:
        parts = [[replace(job, recipe=part) for part in job.recipe.parts()] for job in jobs]
        singles = [(part, values) for own, values in zip(parts, learned, strict=True) for part in own]
        done, fits = iter(self._fit_singles(singles, known, limits)), []
        for job, own, values in zip(jobs, parts, learned, strict=True):
            members = [next(done) for _ in own]
            predictions = combine(
                job.recipe, self.dataset.target, self.metric.objective, [m.predictions for m in members]
            )
            state = {"members": [member.state for member in members], "features": values.states} if job.keep else None
            seconds = tuple(member.seconds[0] + values.seconds / len(members) for member in members)
            fits.append(Fit(predictions, members[0].importances, state, seconds))
        return fits

    def is_remembered(self, job: Job) -> bool:
        return all(self._key(replace(job, recipe=part)) in self._remembered for part in job.recipe.parts())

    def _fit_singles(self, singles: list[tuple[Job, FoldValues]], labels: Floats, limits: Limits) -> list[Fit]:
        keys = [self._key(job) if labels is self.splits.labels else None for job, _ in singles]
        fits = {n: self._remembered.pop(key) for n, key in enumerate(keys) if key in self._remembered}
        costs = [len(job.fold.train) * len(job.recipe.inputs) * cost_of(job.recipe.model.family) for job, _ in singles]
        self.work += sum(costs) / 1e6
        # The dearest family first. Among folds of one model the order stands, and so does which one fails first.
        wanted = sorted(
            (n for n in range(len(singles)) if n not in fits),
            key=lambda n: -cost_of(singles[n][0].recipe.model.family),
        )
        ready_made = [number for number in wanted if not singles[number][0].recipe.model.python]
        try:
            replies = self.pool.run((self._task(*singles[number], labels) for number in ready_made), limits)
            fits |= {n: _as_fit(singles[n][0], reply) for n, reply in zip(ready_made, replies, strict=True)}
            fits |= {n: self._in_python(*singles[n], labels, limits) for n in wanted if n not in fits}
        finally:
            self._remembered |= {key: fits[n] for n, key in enumerate(keys) if key and n in fits}
        excess = sum(_size(fit) for fit in self._remembered.values()) - _BYTES_REMEMBERED
        while excess > 0:
            excess -= _size(self._remembered.pop(next(iter(self._remembered))))
        return [fits[number] for number in range(len(singles))]

    def _key(self, job: Job) -> str | None:
        recipe = job.recipe
        if job.keep or not job.inputs.hashes:
            return None
        inputs = [(name, job.inputs.hashes[name], recipe.monotone.get(name)) for name in recipe.inputs]
        fitted = [group.identity for group in recipe.fitted_sets()]
        return digest([inputs, fitted, recipe.model.model_dump(), job.fold.hash, job.seed, job.stopping])

    def _rows(self, job: Job, learned: FoldValues) -> tuple[Rows, pa.Table, pa.Table]:
        """The rows to train on, their inputs, and the inputs of those to score."""
        train, bag = job.fold.train, job.recipe.model.bag
        places = np.arange(len(train) + len(job.fold.scored))
        if bag:
            left_out = np.random.RandomState([self.evaluation.seed, bag]).permutation(len(train))
            places = np.delete(places, left_out[: int(len(train) * (1 - _BAG_SHARE))])
        rows = pl.Series(np.concatenate([train, job.fold.scored])[places]).cast(pl.UInt32)
        decisions = None if self._decisions is None else self._decisions.gather(rows)
        columns = {name: as_input(column.gather(places), decisions) for name, column in learned.columns.items()}
        fixed = {name: job.inputs.columns[name] for name in job.recipe.inputs if name not in columns}
        if fixed:  # As one frame, which Polars gathers on every core.
            columns |= pl.DataFrame(fixed)[rows].to_dict()
        table = input_table(columns[name] for name in job.recipe.inputs)
        count = len(places) - len(job.fold.scored)
        return train[places[:count]], *((table[:count], table[count:]) if table.num_columns else (table, table))

    def _in_python(self, job: Job, learned: FoldValues, labels: Floats, limits: Limits) -> Fit:
        began, (train, known, scored) = time.monotonic(), self._rows(job, learned)
        model = python_model.PythonModel(self._cross.sandbox, job.recipe, self.dataset.target, self.metric.objective)
        state = model.fit(known, labels[train], self.dataset.weights[train], limits)
        predictions = model.predict(scored, state, limits, self._cross.secret)
        return Fit(predictions, {}, {"python": state} if job.keep else None, (time.monotonic() - began,))

    def _task(self, job: Job, learned: FoldValues, labels: Floats) -> Message:
        (train, known, scored), target, recipe = self._rows(job, learned), self.dataset.target, job.recipe
        seed = (self.evaluation.seed + job.seed + 100 * recipe.model.bag) % 2**31
        outcomes, steps = {**label_columns(labels[train]), "weight": self.dataset.weights[train]}, []
        for step in recipe.model.steps:
            if step.tool == "recency_weights" and self._decisions is not None:
                places = self._decisions.gather(train).rank().to_numpy() / len(train)
                outcomes["weight"] = outcomes["weight"] * float(step.args["ratio"]) ** places
            else:
                steps.append(
                    {"tool": step.tool, "args": step.args, "positions": [*map(recipe.inputs.index, step.columns)]}
                )
        if job.stopping != "never":
            # Few rows stop noisily, so each of three parts has a say. With many, the last fifth is enough.
            few = job.stopping == "careful" and len(train) < _ROWS_FOR_ONE_STOP
            count, stopping = (3, range(3)) if few else (5, [4])
            parts = self.splits.parts(train, labels[train], count, seed)
            outcomes |= {f"stop{k}": parts == k for k in stopping}
        values = {
            "task": "fit",
            "problem": target.task,
            "outputs": target.outputs,
            "metric": self.evaluation.metric,
            "family": recipe.model.family,
            "params": recipe.model.params,
            "steps": steps,
            "monotone": [_DIRECTIONS.get(recipe.monotone.get(name, ""), 0) for name in recipe.inputs],
            "seed": seed,
            "scored": len(job.fold.scored),
            "keep": job.keep,
        }
        return Message(values, {"train": known, "scored": scored, "outcomes": pa.table(outcomes)})


def _size(fit: Fit) -> int:
    return fit.predictions.nbytes + 100 * len(fit.importances) + 1000


def _as_fit(job: Job, reply: Message) -> Fit:
    return Fit(
        np.column_stack([column.to_numpy() for column in reply.tables["predictions"].columns]),
        dict(zip(job.recipe.inputs, reply.values["importances"], strict=True)),
        reply.values["state"],
        (reply.values["seconds"],),
    )
