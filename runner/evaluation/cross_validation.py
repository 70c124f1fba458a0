"""A recipe under the fixed CV, and one such result against another."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from runner.data.labels import Floats, each_target
from runner.errors import RoundEnded
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import strength
from runner.fitting.fitter import Fit, Job
from runner.fitting.scoring import Scored, paired_error, score_folds
from runner.records.events import Lift, PairedTest
from runner.records.recipe import Recipe
from runner.workers.pool import Limits

_FIRST_FOLDS = 2  # Fixed, so that a verdict does not depend on the number of workers.


@dataclass(frozen=True)
class CvResult:
    recipe: Recipe
    predictions: Floats
    scored: Scored
    strength: float
    """How near to perfect it is, on the scale that `referee.integrity` uses for every metric."""
    seconds: float = 0.0
    slowest_fits: tuple[float, ...] = ()
    """For each of its models."""


def measure(
    evaluator: Evaluator, recipe: Recipe, limits: Limits, seed: int = 0, ahead: Callable[[], Sequence[Recipe]] = tuple
) -> CvResult:
    """`ahead` are likely to be measured next. Their folds go to workers that would otherwise stand idle."""
    fitter, inputs, began = evaluator.fitter, evaluator.inputs(recipe, limits), time.monotonic()
    jobs = fitter.cv_jobs(recipe, inputs, seed)
    idle = 0 if recipe.members else -sum(not fitter.is_remembered(job) for job in jobs) % fitter.pool.size
    later = (
        job for other in (ahead() if idle else ()) for job in fitter.cv_jobs(other, evaluator.inputs(other, limits))
    )
    fits = _with_company(evaluator, jobs, [job for job in later if not fitter.is_remembered(job)][:idle], limits)
    slowest = tuple(np.max([fit.seconds for fit in fits], axis=0))
    return from_predictions(evaluator, recipe, fitter.gathered(jobs, fits), time.monotonic() - began, slowest)


def _with_company(evaluator: Evaluator, jobs: list[Job], company: list[Job], limits: Limits) -> list[Fit]:
    """Neither a verdict nor the count of work may depend on what was fitted alongside."""
    fitter, before = evaluator.fitter, evaluator.fitter.work
    try:
        fitter.fit([*jobs, *company] * bool(company), limits)
    except RoundEnded as ended:
        if ended.rule in ("stopping.max_time", "resources.experiment_timeout"):
            raise
    fitter.work = before
    return fitter.fit(jobs, limits)


def from_predictions(
    evaluator: Evaluator, recipe: Recipe, predictions: Floats, seconds: float = 0, slowest: tuple[float, ...] = ()
) -> CvResult:
    scored = evaluator.fitter.score(predictions)
    strength = model_strength(evaluator, evaluator.splits.labels[scored.rows], predictions[0, scored.rows])
    return CvResult(recipe, predictions, scored, strength, seconds, slowest)


def model_strength(evaluator: Evaluator, labels: Floats, predictions: Floats) -> float:
    objective = evaluator.fitter.metric.objective
    labels, predictions = objective.to_scale(labels), objective.to_scale(predictions)
    found = strength(evaluator.dataset.target.task, labels, predictions)
    if evaluator.naive_error is None:
        return found
    return min(found, 1 - float(np.mean((each_target(labels)[0] - predictions[:, 0]) ** 2)) / evaluator.naive_error)


def compare(evaluator: Evaluator, challenger: CvResult, champion: CvResult) -> PairedTest:
    sign, ours, theirs = evaluator.fitter.evaluation.sign, challenger.scored, champion.scored
    stderr, freedom = paired_error(ours, theirs, evaluator.splits.clusters)
    return PairedTest(
        score=ours.score,
        against=theirs.score,
        gain=sign * (ours.score - theirs.score),
        stderr=stderr,
        freedom=freedom,
        fold_gains=tuple(sign * (ours.folds - theirs.folds)),
        inputs=len(challenger.recipe.inputs),
        inputs_against=len(champion.recipe.inputs),
        models=len(challenger.recipe.models),
        models_against=len(champion.recipe.models),
    )


def lift(evaluator: Evaluator, challenger: CvResult, parent: CvResult) -> Lift:
    metric, sign = evaluator.fitter.guide, evaluator.fitter.guide.sign
    ours, theirs = (evaluator.fitter.score(measured.predictions, metric) for measured in (challenger, parent))
    stderr = paired_error(ours, theirs, evaluator.splits.clusters)[0]
    return Lift(merit=sign * ours.score, gain=sign * (ours.score - theirs.score), stderr=stderr)


def first_look(
    evaluator: Evaluator, recipe: Recipe, rivals: Sequence[CvResult], limits: Limits
) -> list[tuple[float, float]]:
    """The gain over each rival on the first folds alone, with its standard error. The full CV reuses these fits."""
    fitter, before = evaluator.fitter, evaluator.fitter.work
    jobs = fitter.cv_jobs(recipe, evaluator.inputs(recipe, limits))[:_FIRST_FOLDS]
    predictions, folds = fitter.gathered(jobs, fitter.fit(jobs, limits)), [[job.fold for job in jobs]]
    fitter.work, evaluation = before, fitter.evaluation
    ours, *others = (
        score_folds(fitter.metric, folds, own[:1], evaluator.splits.labels, evaluator.dataset.weights)
        for own in (predictions, *(rival.predictions for rival in rivals))
    )
    return [
        (evaluation.sign * (ours.score - o.score), paired_error(ours, o, evaluator.splits.clusters)[0]) for o in others
    ]
