"""From a job of one model to what is fitted: the rows of its fold as tables, and the task for a model worker."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract import editions
from runner.contract.schema import Evaluation
from runner.data.dataset import Dataset
from runner.data.labels import Floats, Rows
from runner.data.splits import Splits
from runner.families.training import Mask
from runner.fitting.inputs import as_input, input_table
from runner.fitting.jobs import Job, ReadyJob
from runner.models.cleaning import ModelStep
from runner.models.learning import ModelSpec
from runner.models.task_messages import FitTask, SharedInputs
from runner.records.recipe import Recipe, Step
from runner.workers.run_workers import RunWorkers
from runner.workers.shared_columns import SharedColumn, column_file

_SHARE_OF_ROWS_IN_A_BAG = 0.9
_SEEDS_BETWEEN_BAGS = 100
_ROWS_FOR_ONE_VALIDATION_SET = 2500
"""Fewer rows stop noisily, so each of three parts has a say. With this many, the last fifth is enough."""
_PARTS_OF_FEW_ROWS = 3
_PARTS_OF_MANY_ROWS = 5
_FEWEST_CELLS_TO_SHARE = 500_000
_SIGN_OF_DIRECTION = {"increasing": 1, "decreasing": -1}


class FoldTables(NamedTuple):
    """A model's inputs on one fold."""

    train_rows: Rows
    """The fold's training rows, or those of them that are in the model's bag."""
    train_inputs: pa.Table
    scored_inputs: pa.Table


@dataclass(frozen=True)
class TaskWriter:
    """Picks a job's rows out of the data set, and says how its model is to be fitted on them."""

    dataset: Dataset
    splits: Splits
    evaluation: Evaluation
    decision_times: pl.Series | None
    workers: RunWorkers

    def fit_task(self, ready: ReadyJob, labels: Floats) -> FitTask:
        """Return the task for a job of one model. Of `labels`, it holds those of the training rows alone."""
        job = ready.job
        shared = self._shared_inputs(ready)
        tables = self.fold_tables(ready, left_out=shared.keys())
        train_labels = labels[tables.train_rows]
        spec = self._spec(job)
        return FitTask(
            spec=spec,
            train_inputs=tables.train_inputs,
            labels=train_labels,
            weights=self._weights(job.recipe, tables.train_rows),
            validation_sets=self._validation_sets(job, tables.train_rows, train_labels, spec.seed),
            scored_inputs=tables.scored_inputs,
            scored_rows=len(job.fold.scored),
            keep=job.keep,
            shared=SharedInputs(
                descriptor=column_file().descriptor,
                rows=np.concatenate([tables.train_rows, job.fold.scored]) if shared else job.fold.scored[:0],
                columns={place: shared[name] for place, name in enumerate(job.recipe.inputs) if name in shared},
            ),
        )

    def _shared_inputs(self, ready: ReadyJob) -> dict[str, SharedColumn]:
        """Return the inputs from which the worker is to pick the fold's rows itself, since they are many."""
        job = ready.job
        names = [name for name in job.recipe.inputs if name not in ready.fold_values.columns]
        if not self.workers.models.is_local or len(names) * len(job.fold.train) < _FEWEST_CELLS_TO_SHARE:
            return {}
        return {name: shared for name in names if (shared := column_file().share(job.inputs.columns[name]))}

    def fold_tables(self, ready: ReadyJob, left_out: Collection[str] = ()) -> FoldTables:
        """Return the inputs of the rows that a job of one model trains on, and of those that it scores."""
        job = ready.job
        places = self._used_places(job)
        rows = np.concatenate([job.fold.train, job.fold.scored])[places]
        row_indices = pl.Series(rows).cast(pl.UInt32)
        decision_times = None if self.decision_times is None else self.decision_times.gather(row_indices)
        columns = {}
        for name, column in ready.fold_values.columns.items():
            columns[name] = as_input(column.gather(places), decision_times)
        names = [name for name in job.recipe.inputs if name not in left_out]
        same_in_every_fold = {name: job.inputs.columns[name] for name in names if name not in columns}
        if same_in_every_fold:
            # As one frame, Polars gathers them on every core.
            columns |= pl.DataFrame(same_in_every_fold)[row_indices].to_dict()
        table = input_table(columns[name] for name in names)
        train_count = len(rows) - len(job.fold.scored)
        if not table.num_columns:
            return FoldTables(rows[:train_count], table, table)
        return FoldTables(rows[:train_count], table[:train_count], table[train_count:])

    def _used_places(self, job: Job) -> Rows:
        """Return places among the fold's training rows and then its scored ones: all but those that a bag omits."""
        train_count = len(job.fold.train)
        places = np.arange(train_count + len(job.fold.scored))
        bag = job.recipe.model.bag
        if not bag:
            return places
        shuffled = np.random.RandomState([self.evaluation.seed, bag]).permutation(train_count)
        omitted = shuffled[: int(train_count * (1 - _SHARE_OF_ROWS_IN_A_BAG))]
        return np.delete(places, omitted)

    def _spec(self, job: Job) -> ModelSpec:
        recipe = job.recipe
        steps = []
        for step in recipe.model.steps:
            if not self._weighs_by_recency(step):
                positions = [recipe.inputs.index(name) for name in step.columns]
                steps.append(ModelStep(tool=step.tool, args=step.args, positions=positions))
        return ModelSpec(
            family=recipe.model.family,
            params=recipe.model.params,
            steps=steps,
            monotone=[_SIGN_OF_DIRECTION.get(recipe.monotone.get(name, ""), 0) for name in recipe.inputs],
            problem=self.dataset.target.task,
            outputs=self.dataset.target.outputs,
            metric=self.evaluation.metric,
            seed=(self.evaluation.seed + job.seed + _SEEDS_BETWEEN_BAGS * recipe.model.bag) % 2**31,
            codes=[recipe.inputs.index(name) for name in recipe.model.codes if name not in recipe.monotone],
            train_for=recipe.model.train_for,
            transform=recipe.model.transform,
            device="gpu" if recipe.model.family in self.workers.families_on_the_gpu else "cpu",
            has_floor=self.dataset.layout.edition >= editions.NO_NEGATIVE_AMOUNTS,
            card_rules=self._card_rules(recipe),
        )

    def _card_rules(self, recipe: Recipe) -> dict[str, Any] | None:
        """Return a scorecard's terms with positions in place of names, or None if it is to be the first edition's."""
        if self.dataset.layout.edition < editions.SIGNED_SCORECARDS:
            return None
        terms = recipe.model.scorecard
        rules = terms.model_dump(mode="json", exclude_defaults=True) if terms else {}
        return rules | {"bins": {str(recipe.inputs.index(name)): bins for name, bins in rules.get("bins", {}).items()}}

    def _weighs_by_recency(self, step: Step) -> bool:
        """Return whether this step is taken here, and not by the worker, which is not sent the rows' times."""
        return step.tool == "recency_weights" and self.decision_times is not None

    def _weights(self, recipe: Recipe, rows: Rows) -> Floats:
        """Return the rows' weights. With `recency_weights`, the latest counts `ratio` times as much as the earliest."""
        weights = self.dataset.weights[rows]
        if self.decision_times is None:
            return weights
        for step in recipe.model.steps:
            if self._weighs_by_recency(step):
                recency = self.decision_times.gather(rows).rank().to_numpy() / len(rows)
                weights = weights * float(step.args["ratio"]) ** recency
        return weights

    def _validation_sets(self, job: Job, rows: Rows, labels: Floats, seed: int) -> list[Mask]:
        """Return the parts of the training rows on which the model is to find out how far to fit."""
        if job.stopping == "never":
            return []
        if job.stopping == "careful" and len(rows) < _ROWS_FOR_ONE_VALIDATION_SET:
            parts = self.splits.parts(rows, labels, _PARTS_OF_FEW_ROWS, seed)
            return [parts == part for part in range(_PARTS_OF_FEW_ROWS)]
        parts = self.splits.parts(rows, labels, _PARTS_OF_MANY_ROWS, seed)
        return [parts == _PARTS_OF_MANY_ROWS - 1]
