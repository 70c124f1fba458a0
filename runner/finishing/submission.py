"""Keeps a valid submission in the run's folder from before round 0 until the final model's takes its place."""

import contextlib
import time

import numpy as np

from runner.data.labels import Floats
from runner.data.splits import Fold
from runner.errors import RoundEnded
from runner.evaluation.evaluator import Evaluator
from runner.fitting.fitter import Job
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.workspace import RunPaths, write_whole
from runner.rounds.limits import RoundInterrupted, RunLimits

_SHARE_OF_TIME, _SHARE_OF_LIMIT, _SECONDS_AT_FIRST = 0.03, 0.003, 60


def write_submission(evaluator: Evaluator, predictions: Floats, paths: RunPaths) -> None:
    """One that does not fit the sample never replaces one that does."""
    dataset = evaluator.dataset
    frame = dataset.form.fill(dataset.target, dataset.test_ids, predictions).hstack(dataset.test_cells)
    frame = frame.select(frame[name] for name in dataset.form.order if name in frame)
    order = dataset.test_order or list(range(frame.height))
    ids = None if dataset.test_ids is None else dataset.test_ids.gather(order).to_list()
    if faults := dataset.form.faults(frame[order], ids, dataset.target, evaluator.fitter.evaluation.metric):
        raise RoundEnded("failed", "data.sample_submission", f"Its submission is not valid. {' '.join(faults)}")
    write_whole(paths.submission, frame[order].write_csv())


class ProvisionalSubmission:
    """The champion's predictions, from the rows outside the holdout. They take a small share of the run's time."""

    def __init__(self, evaluator: Evaluator, state: RunState, paths: RunPaths, limits: RunLimits) -> None:
        self._evaluator, self._state, self._paths, self._limits = evaluator, state, paths, limits
        self._fold = Fold(
            evaluator.splits.development, np.arange(evaluator.dataset.labelled, evaluator.dataset.rows.height)
        )
        self._spent = 0.0
        is_final = state.stops and state.champion.round < state.opened_at and paths.submission.exists()
        self._round = state.champion.round if is_final else None

    def begin(self) -> None:
        if len(self._fold.scored) and not self._paths.submission.exists():
            self._write(Recipe())

    def follow(self, recipe: Recipe) -> None:
        limits, contract, began = self._limits, self._state.contract, time.monotonic()
        allowed = _SHARE_OF_TIME * limits.elapsed + min(_SHARE_OF_LIMIT * contract.stopping.max_time, _SECONDS_AT_FIRST)
        is_due = self._spent + limits.final_seconds < allowed and limits.spare(contract) > 4 * limits.final_seconds
        if len(self._fold.scored) and self._round != self._state.champion.round and is_due:
            limits.doing("updating the submission")
            with contextlib.suppress(RoundEnded, RoundInterrupted), limits.limiting(contract):
                self._write(recipe)
            self._round, self._spent = self._state.champion.round, self._spent + time.monotonic() - began

    def _write(self, recipe: Recipe) -> None:
        job = Job(recipe, self._evaluator.inputs(recipe, self._limits), self._fold)
        write_submission(self._evaluator, self._evaluator.fitter.fit([job], self._limits)[0].predictions, self._paths)
