"""Fits a final model's calibration, and derives its grades, from out-of-fold predictions. No holdout row has a say."""

from typing import Any

import numpy as np

from runner.contract.schema import Contract
from runner.data.folds import Fold
from runner.data.labels import Floats, Rows
from runner.evaluation import cross_validation
from runner.evaluation.evaluator import Evaluator
from runner.fitting.calibration import CALIBRATION_KEY, calibrated, fit_line
from runner.records.events import Round
from runner.records.recipe import Recipe
from runner.rounds.files import RoundFiles
from runner.serving.grades import GRADES_KEY, MasterScale, adverse_part
from runner.workers.limits import Limits


def out_of_fold_of(round_: Round, recipe: Recipe, evaluator: Evaluator, files: RoundFiles, limits: Limits) -> Floats:
    """Return a round's predictions as repeats × rows × outputs. They are measured again if they are gone."""
    predictions = files.predictions(round_)
    return cross_validation.measure(evaluator, recipe, limits).predictions if predictions is None else predictions


def is_rated(evaluator: Evaluator, contract: Contract) -> bool:
    """Return whether the run's models predict one probability, which no threshold has moved."""
    return evaluator.dataset.target.has_two_outcomes and not contract.evaluation.wants_labels


def rating(evaluator: Evaluator, contract: Contract, out_of_fold: Floats) -> dict[str, Any]:
    """Return the part of a final model's state that holds its grades and, if the contract asks, its calibration."""
    if not is_rated(evaluator, contract):
        return {}
    wanted = contract.calibration
    adverse = contract.audit.adverse
    rows = _rows_of_well_trained_folds(evaluator.splits.repeats[0])
    probabilities = out_of_fold[0, rows, 0]

    state: dict[str, Any] = {}
    if wanted.is_applied:
        mean = float(adverse_part(np.array(wanted.long_run_rate), adverse)) if wanted.long_run_rate else None
        line = fit_line(probabilities, evaluator.splits.labels[rows], evaluator.dataset.weights[rows], mean)
        probabilities = calibrated(probabilities, line)
        state[CALIBRATION_KEY] = line
    if isinstance(wanted.grades, dict):
        scale = MasterScale.given(wanted.grades, adverse)
    else:
        scale = MasterScale.derived(probabilities, wanted.grades, adverse)
    return state | {GRADES_KEY: scale.model_dump(mode="json")}


def _rows_of_well_trained_folds(folds: list[Fold]) -> Rows:
    """Return the scored rows of the folds that train on at least half as many rows as any does.

    An early time fold's model has seen few rows, and its overconfidence is no guide to the final model's.
    """
    most = max(len(fold.train) for fold in folds)
    return np.concatenate([fold.scored for fold in folds if 2 * len(fold.train) >= most])
