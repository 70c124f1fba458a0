"""Loads what a final model's later rows are compared with, or measures it for a model that was stored without."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from runner.errors import RoundEnded, RunnerError
from runner.evaluation.evaluator import Evaluator, open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.finishing.audited_rows import AuditedRows
from runner.finishing.predecessor import known_rows
from runner.finishing.rating import out_of_fold_of
from runner.finishing.reference import measure_reference
from runner.finishing.shares import shares
from runner.fitting.calibration import CALIBRATION_KEY, calibrated
from runner.fitting.jobs import Job
from runner.journal.replay import recorded_contract
from runner.records.state import RunState
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles
from runner.serving.final_model import FinalModel
from runner.serving.row_hashes import TRAINING_ROWS_FILE, RowHashes
from runner.serving.stored_reference import REFERENCE_FILE, MonitoringReference
from runner.workers.limits import Limits

_AUDIT_FILE = "audit.json"


class Yardstick(NamedTuple):
    """All that monitoring knows of a final model's past."""

    reference: MonitoringReference
    training_rows: RowHashes
    shares: dict[str, float]
    """Each input's share in the model."""


def yardstick_of(paths: RunPaths, state: RunState, model: FinalModel) -> Yardstick:
    """Return that of the run's latest final model. What has to be measured is kept with its history, for next time."""
    stop = state.stops[-1]
    folder = paths.model(stop.model)
    present = [name for name in (_AUDIT_FILE, REFERENCE_FILE, TRAINING_ROWS_FILE) if (folder / name).exists()]
    paths.check_model(stop.model, {name: stop.files[name] for name in present if name in stop.files})
    audit = json.loads((folder / _AUDIT_FILE).read_bytes()) if _AUDIT_FILE in present else {}
    stored = _load(folder) or _load(paths.monitoring(stop.model))
    if stored is None:
        stored = _measure(paths, state, model, audit)
        stored[1].save(paths.monitoring(stop.model))
        write_whole(paths.monitoring(stop.model) / REFERENCE_FILE, stored[0].model_dump_json(exclude_defaults=True))
    reference, training_rows = stored
    return Yardstick(reference, training_rows, reference.shares or audit.get("shares", {}).get("of", {}))


def _load(folder: Path) -> tuple[MonitoringReference, RowHashes] | None:
    try:
        reference = MonitoringReference.model_validate_json((folder / REFERENCE_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    training_rows = RowHashes.load(folder)
    return None if training_rows is None else (reference, training_rows)


def _measure(
    paths: RunPaths, state: RunState, model: FinalModel, audit: dict[str, Any]
) -> tuple[MonitoringReference, RowHashes]:
    file = recorded_contract(paths, state)
    try:
        with open_evaluator(file, paths.workspace) as evaluator:
            check_same_data(evaluator, state.started)
            audited = _audited_rows(evaluator, paths, state, model)
            scorer = model.scorer(evaluator.workers.sandbox)
            reference = measure_reference(audited, scorer)
            if "shares" not in audit:
                reference = reference.model_copy(update={"shares": shares(audited, scorer)["of"]})
            dataset = evaluator.dataset
            rows = np.arange(dataset.labelled) if state.contract.evaluation.refit else evaluator.splits.holdout.train
            return _with_audited_scores(reference, audit, model), known_rows(dataset, model.recipe, rows)
    except (RunnerError, RoundEnded) as error:
        raise RunnerError(
            f'The final model of run "{paths.name}" was stored without a reference for monitoring, and none can be '
            f"measured from the run's data: {error}\nPut that data back for one `runner monitor`, or make a new model "
            "with `runner refit`."
        ) from None


def _audited_rows(evaluator: Evaluator, paths: RunPaths, state: RunState, model: FinalModel) -> AuditedRows:
    """Predict each labelled row by a fit that did not train on it, as the end of the run did."""
    limits = Limits()
    recipe = model.recipe
    opened = evaluator.with_holdout_open(recipe, limits)
    predictions = out_of_fold_of(state.rounds[model.manifest.round], recipe, opened, RoundFiles(paths), limits)[
        0
    ].copy()
    holdout = opened.splits.holdout
    folds = opened.splits.repeats[0]
    if len(holdout.scored):
        job = Job(recipe, opened.inputs(recipe, limits), holdout)
        (fit,) = opened.fitter.fit([job], limits, opened.dataset.labels_with_holdout)
        predictions[holdout.scored] = fit.predictions
        folds = [holdout]
    return AuditedRows(opened, state.contract, folds, calibrated(predictions, model.state.get(CALIBRATION_KEY)), limits)


def _with_audited_scores(
    reference: MonitoringReference, audit: dict[str, Any], model: FinalModel
) -> MonitoringReference:
    """Promise the scores that the model card states, which other versions of the libraries need not give again."""
    overall = audit.get("overall", {})
    stated = overall | {model.manifest.metric: overall.get("metric")}
    scores = {
        name: score if stated.get(name) is None else score.model_copy(update={"value": stated[name]})
        for name, score in reference.promise.scores.items()
    }
    return reference.model_copy(update={"promise": reference.promise.model_copy(update={"scores": scores})})
