"""Cross-validates recipes within the discovery rows, many at once."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from runner.agent_host.laboratory.request import LabRequest
from runner.data.labels import Floats
from runner.errors import RoundEnded
from runner.families.registry import STAND_IN
from runner.fitting.jobs import Job
from runner.fitting.scoring import Scored, paired_error
from runner.records.recipe import Recipe


class TrialResult(NamedTuple):
    """How a recipe did on the discovery rows."""

    scored: Scored
    predictions: Floats
    """Repeats × rows × outputs."""
    importances: dict[str, float]
    seconds: float
    """What its fits took together."""


class Gain(NamedTuple):
    """A difference in the contract's metric, for which more is always better, and its standard error."""

    gain: float
    stderr: float


def with_testing_model(recipe: Recipe, request: LabRequest) -> Recipe:
    """Return the recipe with the model that tests its inputs: the stand-in, or its only model if of another kind."""
    if recipe.members or recipe.model.family == STAND_IN.name:
        return request.evaluator.fitter.with_stand_in(recipe)
    return recipe


def fit_together(recipes: Sequence[Recipe], request: LabRequest) -> None:
    """Have the workers fit all these recipes at once, so that `trial` finds their fits. It also finds any fault."""
    with contextlib.suppress(RoundEnded):
        jobs = [job for recipe in recipes if not recipe.model.python for job in _jobs(recipe, request)]
        request.evaluator.fitter.fit(jobs, request.limits)


def trial(recipe: Recipe, request: LabRequest) -> TrialResult:
    """Cross-validate a recipe, or end the request."""
    fitter = request.evaluator.fitter
    jobs = _jobs(recipe, request)
    fits = fitter.fit(jobs, request.limits)
    predictions = fitter.out_of_fold_predictions(jobs, fits)
    importances = {name: float(np.mean([fit.importances.get(name, 0) for fit in fits])) for name in recipe.inputs}
    return TrialResult(fitter.score(predictions), predictions, importances, sum(sum(fit.seconds) for fit in fits))


def shares_of_inputs(recipe: Recipe, result: TrialResult, request: LabRequest) -> dict[str, float]:
    """Return each input's share of the gain in a trial or, where its model reports none, in the stand-in."""
    if any(result.importances.values()):
        return result.importances
    evaluator = request.evaluator
    return evaluator.fitter.importances(recipe, evaluator.inputs(recipe, request.limits), request.limits)


def gain_over(parent: TrialResult, result: TrialResult, request: LabRequest) -> Gain:
    """Compare two results row by row."""
    evaluator = request.evaluator
    gain = evaluator.fitter.evaluation.sign * (result.scored.score - parent.scored.score)
    stderr, _ = paired_error(result.scored, parent.scored, evaluator.splits.clusters)
    if not np.isfinite([gain, stderr]).all():
        raise _too_few_rows()
    return Gain(gain, stderr)


def _jobs(recipe: Recipe, request: LabRequest) -> list[Job]:
    evaluator = request.evaluator
    if not evaluator.splits.repeats[0]:
        raise _too_few_rows()
    jobs = evaluator.fitter.cv_jobs(recipe, evaluator.inputs(recipe, request.limits))
    # Only a careful fit chooses the threshold that a metric of labels needs.
    if evaluator.fitter.evaluation.wants_labels:
        return jobs
    return [replace(job, stopping="quick") for job in jobs]


def _too_few_rows() -> RoundEnded:
    return RoundEnded("failed", "evaluation", "There are too few cases among the discovery rows to measure it.")
