"""The end of a run: fit the final model, write the submission, audit the champion and open the holdout."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from runner.data.folds import Fold
from runner.data.labels import Floats
from runner.data.taming import extremes_in_holdout
from runner.errors import RoundEnded
from runner.evaluation.evaluator import Evaluator
from runner.families.registry import PYTHON
from runner.finishing.audit import audit_files
from runner.finishing.audited_rows import AuditedRows
from runner.finishing.holdout import HoldoutPredictions, count_openings, judge_holdout
from runner.finishing.predecessor import compare_with_predecessor, known_rows
from runner.finishing.rating import out_of_fold_of, rating
from runner.finishing.submission import submission_warnings, write_submission
from runner.fitting.calibration import CALIBRATION_KEY, calibrated
from runner.fitting.jobs import Fit, Job
from runner.leaks.permitted import permitted_recipe
from runner.leaks.visibility import Visibility
from runner.models.codes import without_codes
from runner.records.events import Event, Round, Warned
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.storage import write_whole
from runner.records.text import printable
from runner.records.workspace import RunPaths
from runner.rounds.early_endings import contained
from runner.rounds.files import RoundFiles
from runner.rounds.imposed import within_contract
from runner.serving.final_model import FinalModel
from runner.serving.manifest import Manifest
from runner.serving.training_profile import PROFILE_KEY, learn_profile
from runner.workers.limits import Limits

_ROWS_FOR_TYPICAL_VALUES = 20_000


def finish(
    evaluator: Evaluator, state: RunState, paths: RunPaths, visibility: Visibility, limits: Limits
) -> Iterator[Event]:
    """Write the final model, its audit and the submission, and yield the events that are the caller's to commit.

    An agent's Python that fails on the last fit must not cost the night, so the champion before it is tried next.
    """
    champions = [round_ for round_ in state.rounds if round_.verdict == "promoted"]
    for champion in reversed(champions):
        recipe = permitted_recipe(RoundFiles(paths).recipe(champion), visibility)
        try:
            if champion is not state.champion:
                # The contract may have been amended since it won.
                recipe, _ = within_contract(recipe, evaluator, visibility, limits)
            opened = evaluator.with_holdout_open(recipe, limits)
            yield from _Finalist(champion, recipe, opened, state, paths, visibility, limits).ship()
            return
        except RoundEnded as ended:
            if not _runs_python(recipe):
                raise
            yield _report_failed_python(champion, ended, paths)


def _runs_python(recipe: Recipe) -> bool:
    return PYTHON in recipe.families or any(feature_set.python for feature_set in recipe.sets)


def _report_failed_python(champion: Round, ended: RoundEnded, paths: RunPaths) -> Warned:
    """Return the warning of a final fit that failed, and write its log if it has one."""
    reason = (
        f"The Python of round {champion.round} failed on the final fit, so the champion before it "
        f"is the final model. {ended.reason}"
    )
    if ended.log:
        log = paths.round(champion.round) / "final-fit.txt"
        write_whole(log, printable(ended.log))
        reason += f" See {paths.workspace.shorten(log)}."
    return Warned(rule="evaluation.refit", reason=reason)


@dataclass(frozen=True)
class _Finalist:
    """A champion that is to be the final model, with the run that it comes from."""

    champion: Round
    recipe: Recipe
    """The champion's, as the contract permits it at the end."""
    evaluator: Evaluator
    """With the holdout open."""
    state: RunState
    paths: RunPaths
    visibility: Visibility
    limits: Limits

    def ship(self) -> Iterator[Event]:
        """Fit and save the model, write its submission, audit it, and yield the opening of the holdout."""
        evaluator = self.evaluator
        job = final_job(evaluator, self.recipe, self.limits)
        # These fits are given the holdout's labels, which no round has had.
        fit, *holdout_fits = evaluator.fitter.fit(
            [job, *self._holdout_jobs()], self.limits, evaluator.dataset.labels_with_holdout
        )
        files = RoundFiles(self.paths)
        out_of_fold = out_of_fold_of(self.champion, self.recipe, evaluator, files, self.limits)
        files.restore(self.champion, out_of_fold)
        rated = rating(evaluator, self.state.contract, out_of_fold)
        line = rated.get(CALIBRATION_KEY)
        model = to_final_model(evaluator, self.paths.name, self.champion.round, job, fit, rated)
        model.save(self._model_folder)
        known_rows(evaluator.dataset, self.recipe, job.fold.train).save(self._model_folder)
        if len(job.fold.scored):
            write_submission(evaluator, calibrated(fit.predictions, line), self.paths)
            data_dir = self.paths.workspace.root / self.state.opened.data_dir
            warnings = submission_warnings(evaluator, model, job, data_dir)
            yield from (warning for warning in warnings if warning not in self.state.warnings)

        predictions = np.concatenate([out_of_fold[0], fit.predictions])
        if holdout_fits:
            holdout = HoldoutPredictions(champion=holdout_fits[0].predictions, baseline=holdout_fits[-1].predictions)
            predictions[evaluator.splits.holdout.scored] = holdout.champion
            yield from self._audit(model, [evaluator.splits.holdout], calibrated(predictions, line))
            if self.state.holdout_just_opened:  # A crash came after this opening was journaled.
                return
            opening = 1 + count_openings(self.paths.workspace, self.state.started.holdout_rows)
            yield judge_holdout(evaluator, holdout, self.champion, self.visibility.suspects_in(self.recipe), opening)
            yield from extremes_in_holdout(evaluator.dataset, evaluator.splits)
        else:
            yield from self._audit(model, evaluator.splits.repeats[0], calibrated(predictions, line))

    @property
    def _model_folder(self) -> Path:
        return self.paths.model(len(self.state.stops) + 1)

    def _holdout_jobs(self) -> list[Job]:
        """Return the champion's job for any holdout, and then the baseline's unless it is the same."""
        holdout = self.evaluator.splits.holdout
        if not len(holdout.scored):
            return []
        recipes = [self.recipe]
        baseline = permitted_recipe(RoundFiles(self.paths).recipe(self.state.rounds[0]), self.visibility)
        if baseline != self.recipe:
            recipes.append(baseline)
        return [Job(recipe, self.evaluator.inputs(recipe, self.limits), holdout) for recipe in recipes]

    def _audit(self, model: FinalModel, folds: list[Fold], predictions: Floats) -> Iterator[Warned]:
        """Write the model card's figures, or warn that some are lacking. A failure here must not cost the model."""
        audited = AuditedRows(self.evaluator, self.state.contract, folds, predictions, self.limits)
        refit = self.state.started.refit
        try:
            with contained():
                scorer = model.scorer(self.evaluator.workers.sandbox)
                predecessor = compare_with_predecessor(audited, refit, self.paths.workspace) if refit else None
                for name, text in audit_files(audited, scorer, self.visibility.raw_inputs(), predecessor):
                    write_whole(self._model_folder / name, text)
        except RoundEnded as ended:
            write_whole(self._model_folder / "audit-log.txt", printable(ended.log))
            yield Warned(rule="audit", reason=f"The model card lacks figures. {ended.reason} See audit-log.txt.")


def final_job(evaluator: Evaluator, recipe: Recipe, limits: Limits) -> Job:
    """Return the job that fits the final model and predicts the test rows.

    It trains on every labelled row, or with `refit: false` on those that the holdout's model trains on.
    """
    if evaluator.fitter.evaluation.refit:
        training_rows = np.arange(evaluator.dataset.labelled)
    else:
        training_rows = evaluator.splits.holdout.train
    return Job(recipe, evaluator.inputs(recipe, limits), Fold(training_rows, evaluator.test_rows), keep=True)


def to_final_model(
    evaluator: Evaluator, name: str, round_: int, job: Job, fit: Fit, rated: dict[str, Any]
) -> FinalModel:
    """Return the fit of a `final_job` as a model that can be saved, under the name of its run and its round.

    `rated` is what `rating` returned for it.
    """
    dataset = evaluator.dataset
    manifest = Manifest(
        run=name,
        round=round_,
        metric=evaluator.fitter.evaluation.metric,
        rows=len(job.fold.train),
        target=dataset.target,
        form=dataset.form,
    )
    rows = job.fold.train[:_ROWS_FOR_TYPICAL_VALUES]
    typical = {input_name: _typical_value(column.gather(rows)) for input_name, column in job.inputs.columns.items()}
    training_inputs = {name: job.inputs.columns[name].gather(job.fold.train) for name in job.recipe.features}
    profile = learn_profile(job.recipe, dataset.rows[job.fold.train], dataset.related, training_inputs)
    state = (fit.state or {}) | rated | {"typical": typical, PROFILE_KEY: profile.model_dump(mode="json")}
    state["features"] = state["features"] | _pasts(evaluator, job.recipe)
    return FinalModel(manifest=manifest, recipe=job.recipe, layout=dataset.layout, state=state)


def _pasts(evaluator: Evaluator, recipe: Recipe) -> dict[str, Any]:
    """Return the state of each set that reads earlier rows, in which the labelled rows are kept as the past."""
    pasts = {}
    for feature_set in recipe.sets:
        if feature_set.reads_earlier_rows:
            statistics = evaluator.store.engine.statistics(feature_set, evaluator.store.row_features(recipe, Limits()))
            pasts[feature_set.definition] = statistics.as_past(pl.Series(evaluator.dataset.identities))
    return pasts


def _typical_value(column: pl.Series) -> Any:
    """Return the value from which reasons start: the commonest text, or the middle number."""
    values = without_codes(column).drop_nulls().sort()
    if values.is_empty():
        return None
    if values.dtype == pl.String:
        return values.mode().min()
    return values[len(values) // 2]
