"""Keeps a valid submission in the run's folder from before round 0 until the final model's takes its place."""

import contextlib
import os
from pathlib import Path

from runner.contract.data_section import BASE
from runner.data.files import RawTable
from runner.data.folds import Fold
from runner.data.labels import Floats
from runner.data.sources import read_named, read_related
from runner.errors import RoundEnded, RunnerError
from runner.evaluation.evaluator import Evaluator
from runner.fitting.jobs import Job
from runner.records.clock import awake_time
from runner.records.events import Warned
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths
from runner.rounds.early_endings import contained
from runner.rounds.limits import RoundInterrupted, RunLimits
from runner.serving.final_model import FinalModel
from runner.serving.surprises import ScoredInput, input_warnings

_SHARE_OF_ELAPSED_TIME = 0.03
_SHARE_OF_MAX_TIME_IN_ADVANCE = 0.003
"""Without an advance, no update could be afforded early in a run."""
_MOST_SECONDS_IN_ADVANCE = 60
_FINAL_FITS_OF_TIME_TO_SPARE = 4
"""An update needs this many times the time of the final fits to be left for rounds."""


def write_submission(evaluator: Evaluator, predictions: Floats, paths: RunPaths) -> None:
    """Write the test rows' predictions in the sample's form. One that does not fit it never replaces one that does."""
    dataset = evaluator.dataset
    form = dataset.form
    frame = form.fill(dataset.target, dataset.test_ids, predictions).hstack(dataset.test_cells)
    frame = frame.select(frame[name] for name in form.order if name in frame)
    row_order = dataset.test_order or list(range(frame.height))
    submission = frame[row_order]
    ids = None if dataset.test_ids is None else dataset.test_ids.gather(row_order).to_list()
    faults = form.faults(submission, ids, dataset.target, evaluator.fitter.evaluation.metric)
    if faults:
        raise RoundEnded("failed", "data.sample_submission", f"Its submission is not valid. {' '.join(faults)}")
    write_whole(paths.submission, submission.write_csv())


def submission_warnings(evaluator: Evaluator, model: FinalModel, job: Job, data_dir: Path) -> list[Warned]:
    """Return the warnings that `predict` would give of the test rows, which the final job has scored."""
    dataset = evaluator.dataset
    data = dataset.layout.data

    def cells_of(table: str) -> RawTable | None:
        if table == BASE:
            return read_named(data, data_dir, str(data.test), "test")
        return None if table in dataset.related.parts else read_related(data, data_dir, table)

    inputs = {name: column.gather(job.fold.scored) for name, column in job.inputs.columns.items()}
    test_input = ScoredInput(dataset.rows[job.fold.scored], dataset.related, inputs, cells_of)
    try:
        with contained():
            reasons = input_warnings(model.scorer(evaluator.workers.sandbox), test_input)
    except (RoundEnded, RunnerError) as error:  # A file that has changed in the night must not cost the model.
        reasons = [f"They could not be compared with the training rows. {error}"]
    # Files are named as the contract names them, since the journal may travel to another machine.
    reasons = [reason.replace(f"{data_dir}{os.sep}", "") for reason in reasons]
    return [Warned(rule="submission", reason=f"In the test rows: {reason}", needs_person=True) for reason in reasons]


class ProvisionalSubmission:
    """The champion's predictions, from the rows outside the holdout. They take a small share of the run's time."""

    def __init__(self, evaluator: Evaluator, state: RunState, paths: RunPaths, limits: RunLimits) -> None:
        self._evaluator = evaluator
        self._state = state
        self._paths = paths
        self._limits = limits
        self._fold = Fold(evaluator.splits.development, evaluator.test_rows)
        self._seconds_spent = 0.0
        self._submitted_round: int | None = None
        # A run that had finished holds its final model's submission, which stands until there is a new champion.
        if state.stops and state.champion.round < state.opened_at and paths.submission.exists():
            self._submitted_round = state.champion.round

    def begin(self) -> None:
        """Write a submission from a model with no inputs, if there are test rows and no submission yet."""
        if len(self._fold.scored) and not self._paths.submission.exists():
            self._write(Recipe())

    def is_due(self) -> bool:
        """Return whether the champion is newer than the submission, and there is time for an update."""
        is_behind = len(self._fold.scored) > 0 and self._submitted_round != self._state.champion.round
        return is_behind and self._can_afford_an_update()

    def follow(self, recipe: Recipe) -> None:
        """Update the submission with this recipe, the champion's, if the champion is new and there is time.

        An update that fails leaves the submission as it was, and is not tried again for the same champion.
        """
        if not self.is_due():
            return
        began = awake_time()
        self._limits.doing("updating the submission")
        with contextlib.suppress(RoundEnded, RoundInterrupted), self._limits.limiting(self._state.contract):
            self._write(recipe)
        self._submitted_round = self._state.champion.round
        self._seconds_spent += awake_time() - began

    def _can_afford_an_update(self) -> bool:
        """Return whether one more update, taken to last as long as the final fits, is within the time allowed."""
        limits = self._limits
        contract = self._state.contract
        advance = min(_SHARE_OF_MAX_TIME_IN_ADVANCE * contract.stopping.max_time, _MOST_SECONDS_IN_ADVANCE)
        allowed_seconds = _SHARE_OF_ELAPSED_TIME * limits.elapsed + advance
        is_within_its_share = self._seconds_spent + limits.final_seconds < allowed_seconds
        return is_within_its_share and limits.spare(contract) > _FINAL_FITS_OF_TIME_TO_SPARE * limits.final_seconds

    def _write(self, recipe: Recipe) -> None:
        job = Job(recipe, self._evaluator.inputs(recipe, self._limits), self._fold)
        [fit] = self._evaluator.fitter.fit([job], self._limits)
        write_submission(self._evaluator, fit.predictions, self._paths)
