"""The end of a run: open the holdout, fit the final model, write the submission. Only this reads sealed labels."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from runner.data.splits import Fold
from runner.errors import RoundEnded, RunnerError, counted
from runner.evaluation.cross_validation import measure, model_strength
from runner.evaluation.evaluator import Evaluator
from runner.finishing.audit import ModelAudit
from runner.finishing.submission import write_submission
from runner.fitting.fitter import Fit, Job
from runner.fitting.scoring import paired_error, score_folds
from runner.journal.store import read_chain
from runner.leaks.visibility import Visibility
from runner.records.events import Event, Holdout, Round, Warned
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.text import printable
from runner.records.workspace import RunPaths, write_json, write_whole
from runner.referee import integrity, promotion
from runner.rounds.early_endings import contained
from runner.rounds.files import RoundFiles
from runner.serving.final_model import FinalModel
from runner.serving.manifest import Manifest
from runner.workers.pool import Limits


def final_job(evaluator: Evaluator, recipe: Recipe, limits: Limits) -> Job:
    """Trains on every labelled row, or with `refit: false` on those that the holdout's model trained on."""
    dataset, splits = evaluator.dataset, evaluator.splits
    train = np.arange(dataset.labelled) if evaluator.fitter.evaluation.refit else splits.holdout.train
    fold = Fold(train, np.arange(dataset.labelled, dataset.rows.height))
    return Job(recipe, evaluator.inputs(recipe, limits), fold, keep=True)


def as_model(evaluator: Evaluator, name: str, round_: int, job: Job, fit: Fit) -> FinalModel:
    dataset, metric = evaluator.dataset, evaluator.fitter.evaluation.metric
    manifest = Manifest(
        run=name, round=round_, metric=metric, rows=len(job.fold.train), target=dataset.target, form=dataset.form
    )
    typical = {name: _typical(column.gather(job.fold.train[:20_000])) for name, column in job.inputs.columns.items()}
    state = (fit.state or {}) | {"typical": typical}
    return FinalModel(manifest=manifest, recipe=job.recipe, layout=dataset.layout, state=state)


def _typical(column: pl.Series) -> Any:
    """The value from which reasons start."""
    known = column.drop_nulls().sort()
    return None if known.is_empty() else known.mode().min() if known.dtype == pl.String else known[len(known) // 2]


def finish(
    evaluator: Evaluator, state: RunState, paths: RunPaths, visibility: Visibility, limits: Limits
) -> Iterator[Event]:
    """Writes the model and the submission. An agent's Python that fails on the last fit must not cost the night."""
    for champion in (round_ for round_ in reversed(state.rounds) if round_.verdict == "promoted"):
        recipe = visibility.permitted(RoundFiles(paths).recipe(champion))
        try:
            yield from _finish_with(champion, recipe, evaluator, state, paths, visibility, limits)
            return
        except RoundEnded as ended:
            if "python" not in recipe.families and not any(group.python for group in recipe.sets):
                raise
            write_whole(log := paths.round(champion.round) / "final-fit.txt", printable(ended.log))
            yield Warned(
                rule="evaluation.refit",
                reason=f"The Python of round {champion.round} failed on the final fit, so the champion before it "
                f"is the final model. {ended.reason} See {paths.workspace.shorten(log)}.",
            )


def _finish_with(
    champion: Round,
    recipe: Recipe,
    evaluator: Evaluator,
    state: RunState,
    paths: RunPaths,
    visibility: Visibility,
    limits: Limits,
) -> Iterator[Event]:
    """Yields the opening, unless a crash came after it was journaled."""
    evaluator = evaluator.opened(recipe, limits)
    dataset, files, sealed = evaluator.dataset, RoundFiles(paths), evaluator.splits.holdout
    jobs = [final_job(evaluator, recipe, limits)]
    if len(sealed.scored) and not state.just_opened:
        baseline = visibility.permitted(files.recipe(state.rounds[0]))
        jobs += [
            Job(r, evaluator.inputs(r, limits), sealed)
            for r in ([recipe] if recipe == baseline else [recipe, baseline])
        ]
    final, *opened = evaluator.fitter.fit(jobs, limits, dataset.labels)
    model, folder = as_model(evaluator, paths.name, champion.round, jobs[0], final), paths.model(len(state.stops) + 1)
    model.save(folder)
    if len(jobs[0].fold.scored):
        write_submission(evaluator, final.predictions, paths)
    if opened or not len(sealed.scored):
        if (known := files.predictions(champion)) is None:
            files.restore(champion, known := measure(evaluator, recipe, limits).predictions)
        unseen = np.concatenate([known[0], final.predictions])
        unseen[sealed.scored] = opened[0].predictions if opened else 0
        audit = ModelAudit(
            evaluator, state.contract, [sealed] if opened else evaluator.splits.repeats[0], unseen, limits
        )
        yield from _audited(audit, model, visibility, folder)
    if not opened:
        return

    rows, evaluation = sealed.scored, state.contract.evaluation
    scored = []
    for fit in (opened[0], opened[-1]):
        predictions = np.zeros((1, dataset.labelled, dataset.target.outputs))
        predictions[0, rows] = fit.predictions
        scored.append(score_folds(evaluator.fitter.metric, [[sealed]], predictions, dataset.labels, dataset.weights))
    opening = 1 + _earlier_openings(paths, state.started.holdout_rows)
    facts: dict[str, Any] = {"round": champion.round, "rows": len(rows), "opening": opening}
    if math.isnan(scored[0].score):
        reason = f"The {counted(len(rows), 'holdout row')} all have one label, so they give no score."
        yield Holdout(**facts, baseline=None, score=None, gain=None, interval=None, reason=reason)
        return
    gain = evaluation.sign * (scored[0].score - scored[1].score)
    margin = promotion.margin_of_error(*paired_error(scored[0], scored[1], evaluator.splits.clusters), 0.975)
    finding = (
        "The gain holds"
        if gain > margin
        else "The champion is worse than the baseline"
        if gain < -margin
        else "No gain was shown"
    )
    reason = f"{finding} on {counted(len(rows), 'row')} that no decision has used."
    if opening > 1:
        reason += (
            f" This is opening {opening} of these rows in this workspace; choosing between runs by it wears it out."
        )
    strength = model_strength(evaluator, dataset.labels[rows], opened[0].predictions)
    yield Holdout(
        **facts,
        baseline=scored[1].score,
        score=scored[0].score,
        gain=gain,
        interval=(gain - margin, gain + margin),
        reason=reason,
        suspect=integrity.doubt(dataset.target.task, strength, visibility.suspects_in(recipe)) or champion.suspect,
    )


def _audited(audit: ModelAudit, model: FinalModel, visibility: Visibility, folder: Path) -> Iterator[Warned]:
    """A figure that cannot be worked out must not cost the model."""
    try:
        with contained():
            scorer = model.scorer(audit.evaluator.workers.sandbox)
            write_json(folder / "audit.json", audit.figures(scorer, visibility.raw_inputs()))
    except RoundEnded as ended:
        write_whole(folder / "audit-log.txt", printable(ended.log))
        yield Warned(rule="audit", reason=f"The model card has no figures. {ended.reason} See audit-log.txt.")


def _earlier_openings(paths: RunPaths, holdout_rows: str) -> int:
    count = 0
    for name in paths.workspace.run_names():
        with contextlib.suppress(RunnerError):  # Another run's damaged journal must not keep this one from finishing.
            if events := read_chain(RunPaths(paths.workspace, name)).events:
                other = RunState.replay(events)
                count += len(other.holdouts) if other.started.holdout_rows == holdout_rows else 0
    return count
