"""Fits jobs of one model each: from memory, on the model workers, or in the sandbox if an agent wrote the model."""

from runner.data.labels import Floats
from runner.families.registry import cost_of
from runner.features.veil import veiled
from runner.fitting.cross_fitting import is_for_discovery
from runner.fitting.jobs import Fit, Job, ReadyJob
from runner.fitting.memory import FitMemory, fit_key
from runner.fitting.python_model import PythonModel
from runner.fitting.side_fits import SideFits, SideTask
from runner.fitting.task_writer import TaskWriter
from runner.metrics.metric import Objective
from runner.models.task_messages import FitReply
from runner.records.clock import awake_time
from runner.workers.limits import Limits, in_steps


class ModelFitter:
    """Fits single models, and remembers the fits. `secret` seeds the subset test of a model in Python."""

    def __init__(self, writer: TaskWriter, side_fits: SideFits, secret: str, objective: Objective) -> None:
        self._writer = writer
        self._pool = writer.workers.models
        self._sandbox = writer.workers.sandbox
        self._side_fits = side_fits
        self._secret = secret
        self._objective = objective
        self._memory = FitMemory()

    def is_remembered(self, job: Job) -> bool:
        """Return whether this job of one model would be answered without fitting."""
        return fit_key(job) in self._memory

    def remember(self, job: Job, fit: Fit) -> None:
        """Keep a fit that was made earlier, unless this job's is in memory still."""
        key = fit_key(job)
        if key and key not in self._memory:
            self._memory.put(key, fit)

    def side_tasks(self, ready_jobs: list[ReadyJob]) -> list[SideTask]:
        """Return a task for each of these jobs that a model worker can fit, and whose fit would be remembered."""
        tasks = []
        for ready in ready_jobs:
            key = fit_key(ready.job)
            if key and key not in self._memory and not ready.job.recipe.model.python:
                message = self._writer.fit_task(ready, self._writer.splits.labels).as_message()
                tasks.append(SideTask(key, ready.job, message))
        return tasks

    def fit(self, ready_jobs: list[ReadyJob], labels: Floats, limits: Limits) -> list[Fit]:
        """Return a fit for each job, in order."""
        # A key says nothing of the labels, so only fits on the usual ones are remembered.
        has_usual_labels = labels is self._writer.splits.labels
        keys = [fit_key(ready.job) if has_usual_labels else None for ready in ready_jobs]
        from_the_side = self._side_fits.take({key for key in keys if key}, limits)
        fits: dict[int, Fit] = {}
        for number, key in enumerate(keys):
            if key and key in self._memory:
                fits[number] = self._memory.take(key)
        for number, key in enumerate(keys):
            if key in from_the_side:
                fits[number] = _as_fit(from_the_side[key], ready_jobs[number].job)
        unfitted = [(number, ready) for number, ready in enumerate(ready_jobs) if number not in fits]
        # The dearest family goes first. Among folds of one model the order stands, and so does which one fails first.
        unfitted.sort(key=lambda numbered: -cost_of(numbered[1].job.recipe.model.family))
        for_workers = {number: ready for number, ready in unfitted if not ready.job.recipe.model.python}
        for_sandbox = {number: ready for number, ready in unfitted if ready.job.recipe.model.python}
        try:
            fits |= self._fit_on_workers(for_workers, labels, limits)
            fits |= {number: self._fit_in_sandbox(ready, labels, limits) for number, ready in for_sandbox.items()}
        finally:
            # What was taken from memory goes back even if another fit has ended the round.
            for number, key in enumerate(keys):
                if key and number in fits:
                    self._memory.put(key, fits[number])
        self._memory.forget_excess()
        return [fits[number] for number in range(len(ready_jobs))]

    def _fit_on_workers(self, ready_jobs: dict[int, ReadyJob], labels: Floats, limits: Limits) -> dict[int, Fit]:
        """Return the jobs' fits under the jobs' numbers."""
        # A task holds a copy of its rows, so each is written only when a worker is free for it.
        in_turn = in_steps(ready_jobs.values(), "fit", limits)
        tasks = (self._writer.fit_task(ready, labels).as_message() for ready in in_turn)
        messages = self._pool.run(tasks, limits)
        return {
            number: _as_fit(FitReply.from_message(message), ready.job)
            for (number, ready), message in zip(ready_jobs.items(), messages, strict=True)
        }

    def _fit_in_sandbox(self, ready: ReadyJob, labels: Floats, limits: Limits) -> Fit:
        began = awake_time()
        dataset = self._writer.dataset
        tables = self._writer.fold_tables(ready)
        model = PythonModel(self._sandbox, ready.job.recipe, dataset.target, self._objective, dataset.layout.data)
        rows = tables.train_rows
        with veiled(limits, applies=not is_for_discovery(ready.job.fold, self._writer.splits)) as own_limits:
            state = model.fit(tables.train_inputs, labels[rows], dataset.weights[rows], own_limits)
            predictions = model.predict(tables.scored_inputs, state, own_limits, self._secret)
        kept_state = {"python": state} if ready.job.keep else None
        return Fit(predictions, importances={}, state=kept_state, seconds=(awake_time() - began,))


def _as_fit(reply: FitReply, job: Job) -> Fit:
    importances = dict(zip(job.recipe.inputs, reply.importances, strict=True))
    return Fit(reply.predictions, importances, reply.state, (reply.seconds,))
