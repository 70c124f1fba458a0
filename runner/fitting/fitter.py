"""One way to fit a recipe on some rows and predict others. CV, tuning, the holdout and the final model all use it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from runner.contract import editions
from runner.contract.schema import Evaluation
from runner.data.dataset import Dataset
from runner.data.folds import Fold
from runner.data.labels import Floats
from runner.data.splits import Splits
from runner.data.taming import labels_to_learn
from runner.families.registry import FAMILIES, STAND_IN, cost_of
from runner.fitting.combining import combine
from runner.fitting.cross_fitting import CrossFitter, FoldValues
from runner.fitting.implied_loss import implied_quantile_loss
from runner.fitting.inputs import Inputs, as_input
from runner.fitting.jobs import Fit, Job, ReadyJob
from runner.fitting.model_fitter import ModelFitter
from runner.fitting.own_metric import OwnMetric
from runner.fitting.scoring import Scored, score_folds
from runner.fitting.side_fits import SideFits, SideTask
from runner.fitting.task_writer import TaskWriter
from runner.fitting.threshold_pilots import ThresholdPilots
from runner.metrics.metric import Metric
from runner.metrics.registry import builtin_metric, guide_for
from runner.models.cleaning import ANCHORING_TOOLS
from runner.records.recipe import Model, Recipe
from runner.workers.limits import Limits
from runner.workers.pool import TaskRunner
from runner.workers.run_workers import RunWorkers

_MOST_ROWS_FOR_IMPORTANCES = 20_000
_SEEDS_FOR_IMPORTANCES = 2
_LEAST_RATE_OF_A_STAND_IN = 0.1
_BINS_OF_A_STAND_IN = 63
_CELLS_IN_A_UNIT_OF_WORK = 1e6


class Fitter:
    """Fits recipes on folds of one data set, and scores their predictions by the contract's metric."""

    def __init__(
        self,
        dataset: Dataset,
        splits: Splits,
        evaluation: Evaluation,
        workers: RunWorkers,
        cross_fitter: CrossFitter,
        own_metric: OwnMetric | None,
    ) -> None:
        self.dataset = dataset
        self.splits = splits
        self.evaluation = evaluation
        self.pool: TaskRunner = workers.models
        self.side_fits = SideFits(workers.spare, self.pool)
        self.metric: Metric = (
            replace(own_metric, blocks=splits.clusters) if own_metric else builtin_metric(evaluation.metric)
        )
        self._implied_loss = None
        if own_metric and dataset.layout.edition >= editions.OWN_METRIC_SETS_THE_LOSS:
            rows = splits.discovery
            self._implied_loss = implied_quantile_loss(own_metric, splits.labels[rows], dataset.weights[rows])
        self.guide = self._implied_loss or guide_for(self.metric)
        """The smooth metric that searches follow."""
        self.work = 0.0
        """Millions of cells asked to be trained on, weighted by family. Unlike time, it is the same in every run."""
        time_column = dataset.layout.data.time
        self._decision_times = dataset.rows[time_column] if time_column else None
        self._cross_fitter = cross_fitter
        writer = TaskWriter(dataset, splits, evaluation, self._decision_times, workers)
        self._model_fitter = ModelFitter(writer, self.side_fits, cross_fitter.secret, self.metric.objective)
        # A pilot scores only some of the rows, so it takes the user's metric without the blocks of them all.
        self._pilots = ThresholdPilots(dataset, splits, evaluation, own_metric or self.metric)

    def fit(self, jobs: list[Job], limits: Limits, labels: Floats | None = None) -> list[Fit]:
        """Return a fit for each job, in order.

        `labels` are given only for the final model. Otherwise the holdout's are not there to send.
        """
        labels = labels_to_learn(labels, self.dataset, self.splits)
        has_usual_labels = labels is self.splits.labels
        ready_jobs = []
        for job in jobs:
            if has_usual_labels and self.is_remembered(job) and not self.evaluation.wants_labels:
                fold_values = FoldValues(seconds=self._cross_fitter.seconds(job.recipe))
            else:
                fold_values = self._cross_fitter.for_fold(job.recipe, job.fold, labels, job.keep, limits)
            ready_jobs.append(ReadyJob(job, fold_values))
        pilots = {}
        for number, ready in enumerate(ready_jobs):
            if pilot := self._pilots.pilot_for(ready, labels):
                pilots[number] = pilot
        # The pilots go to the workers together with the jobs.
        all_fits = self._fit_recipes([*ready_jobs, *pilots.values()], labels, limits)
        fits = all_fits[: len(jobs)]
        for (number, pilot), pilot_fit in zip(pilots.items(), all_fits[len(jobs) :], strict=True):
            fits[number] = self._pilots.with_threshold(fits[number], pilot.job, pilot_fit, labels)
        return fits

    def side_tasks(self, jobs: Sequence[Job], limits: Limits) -> list[SideTask]:
        """Return the tasks by which spare cores can make those of these jobs' fits that are not remembered."""
        labels = labels_to_learn(None, self.dataset, self.splits)
        tasks = []
        for job in jobs:
            if labels is self.splits.labels and not self.is_remembered(job):
                fold_values = self._cross_fitter.for_fold(job.recipe, job.fold, labels, job.keep, limits)
                tasks += self._model_fitter.side_tasks([ReadyJob(one, fold_values) for one in job.for_each_model()])
        return tasks

    def is_remembered(self, job: Job) -> bool:
        """Return whether every model of the job has been fitted on its fold, and need not be again."""
        return all(self._model_fitter.is_remembered(model_job) for model_job in job.for_each_model())

    def remember(self, recipe: Recipe, inputs: Inputs, predictions: Floats, seconds: float) -> None:
        """Take the out-of-fold predictions that an earlier round made with one model, in place of fitting it."""
        folds = len(self.splits.repeats[0])
        for number, job in enumerate(self.cv_jobs(recipe, inputs)):
            fit = Fit(predictions[number // folds, job.fold.scored], {}, None, (seconds,))
            self._model_fitter.remember(job, fit)

    def reset_work(self) -> None:
        """Begin counting the `work` of a round or of a screen."""
        self.work = 0.0

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """Leave these fits out of `work`, since they are not the round's own. Those that end the round still count."""
        before = self.work
        yield
        self.work = before

    def as_inputs(self, columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
        """Return columns that have a value for every row of the data set as model inputs."""
        return {name: as_input(column, self._decision_times) for name, column in columns.items()}

    def default_model(self, family: str) -> Model:
        """Return the model with which a family starts on these rows, under this metric and for this target."""
        declared = FAMILIES[family]
        train_for = self._implied_loss.name if self._implied_loss else ""
        model = Model(family=family, params=declared.defaults(len(self.splits.development)), train_for=train_for)
        if self.metric.objective.logarithmic:
            model = model.changed(**declared.defaults_for_logarithms)
        if self.dataset.target.outputs > 1:
            model = model.changed(**declared.defaults_for_many_outputs)
        return model

    def with_stand_in(self, recipe: Recipe) -> Recipe:
        """Return the recipe with a quick model that stands in for its own where only the worth of inputs is asked."""
        of_the_family = [model for model in recipe.models if model.family == STAND_IN.name]
        model = of_the_family[0] if of_the_family else self.default_model(STAND_IN.name)
        rate = max(model.params["learning_rate"], _LEAST_RATE_OF_A_STAND_IN)
        params = model.params | {"learning_rate": rate, "max_bin": _BINS_OF_A_STAND_IN}
        steps = tuple(step for step in recipe.model.steps if step.tool in ANCHORING_TOOLS)
        return recipe.with_model(model.model_copy(update={"params": params, "steps": steps, "bag": 0}))

    def importances(self, recipe: Recipe, inputs: Inputs, limits: Limits) -> dict[str, float]:
        """Return each input's share of a stand-in's gain. It sees discovery rows alone, because agents prune by it."""
        discovery = self.splits.discovery
        nothing_scored = Fold(discovery[:_MOST_ROWS_FOR_IMPORTANCES], discovery[:0])
        stand_in = self.with_stand_in(recipe)
        jobs = [Job(stand_in, inputs, nothing_scored, seed, "quick") for seed in range(_SEEDS_FOR_IMPORTANCES)]
        fits = self.fit(jobs, limits)
        return {name: round(sum(fit.importances[name] for fit in fits) / len(fits), 6) for name in recipe.inputs}

    def cv_jobs(self, recipe: Recipe, inputs: Inputs, seed: int = 0) -> list[Job]:
        """Return a job for each fold of the fixed CV, repeat by repeat.

        The largest fold of a repeat comes first, so that no worker is left with it at the end.
        """
        jobs = []
        for repeat, folds in enumerate(self.splits.repeats):
            for fold in sorted(folds, key=lambda fold: -len(fold.train)):
                jobs.append(Job(recipe, inputs, fold, seed + repeat))
        return jobs

    def out_of_fold_predictions(self, jobs: Sequence[Job], fits: Sequence[Fit]) -> Floats:
        """Return the predictions of `cv_jobs`, or the first of them, as repeats × rows × outputs. The rest are NaN."""
        repeats = self.splits.repeats
        predictions = np.full((len(repeats), self.dataset.labelled, self.dataset.target.outputs), np.nan)
        for number, (job, fit) in enumerate(zip(jobs, fits, strict=True)):
            repeat = number // len(repeats[0])
            predictions[repeat, job.fold.scored] = fit.predictions
        return predictions

    def score(self, predictions: Floats, metric: Metric | None = None) -> Scored:
        """Score out-of-fold predictions over the fixed CV, by the contract's metric unless another is given."""
        splits = self.splits
        return score_folds(metric or self.metric, splits.repeats, predictions, splits.labels, self.dataset.weights)

    def _fit_recipes(self, ready_jobs: list[ReadyJob], labels: Floats, limits: Limits) -> list[Fit]:
        """Fit the models of all the recipes at once, and return a fit for each recipe."""
        model_jobs: list[ReadyJob] = []
        for job, fold_values in ready_jobs:
            model_jobs.extend(ReadyJob(model_job, fold_values) for model_job in job.for_each_model())
        self.work += sum(_weighted_cells(ready.job) for ready in model_jobs) / _CELLS_IN_A_UNIT_OF_WORK
        model_fits = iter(self._model_fitter.fit(model_jobs, labels, limits))
        fits = []
        for ready in ready_jobs:
            members = list(islice(model_fits, len(ready.job.recipe.models)))
            fits.append(self._combined_fit(ready, members))
        return fits

    def _combined_fit(self, ready: ReadyJob, members: list[Fit]) -> Fit:
        """Return a recipe's fit, given those of its models. They share the time of its fitted features equally."""
        job, fold_values = ready
        member_predictions = [member.predictions for member in members]
        predictions = combine(job.recipe, self.dataset.target, self.metric.objective, member_predictions)
        state = None
        if job.keep:
            state = {"members": [member.state for member in members], "features": fold_values.states}
        seconds = tuple(member.seconds[0] + fold_values.seconds / len(members) for member in members)
        return Fit(predictions, members[0].importances, state, seconds)


def _weighted_cells(job: Job) -> float:
    """Return the number of cells that a job of one model trains on, times the cost of its family."""
    return len(job.fold.train) * len(job.recipe.inputs) * cost_of(job.recipe.model.family)
