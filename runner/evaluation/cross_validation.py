"""Measures a recipe under the fixed CV, and compares one such result with another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.data.labels import Floats, labels_by_target
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import strength
from runner.fitting.scoring import Scored, paired_error, score_folds
from runner.records.clock import awake_time
from runner.records.events import Lift, PairedTest
from runner.records.recipe import Recipe
from runner.referee.abandonment import FIRST_FOLDS, EarlyGain
from runner.workers.limits import Limits

_SHARE_OF_A_NEWCOMER = 0.2
_SHARE_ON_TRIAL = 0.12
_SLOWEST_TO_MEDIAN = 1.3


@dataclass(frozen=True)
class CvResult:
    """A recipe's out-of-fold predictions, their score, and what they took."""

    recipe: Recipe
    predictions: Floats
    """Repeats × rows × outputs, with NaN for a row that no fold scores."""
    scored: Scored
    strength: float
    """How near to perfect it is, on the scale that `referee.integrity` uses for every metric."""
    seconds: float = 0.0
    slowest_fits: tuple[float, ...] = ()
    """The seconds that each of its models takes on the largest fold."""
    unshifted: Floats | None = None
    """Where a threshold has moved the predictions, what they were before."""


def measure(evaluator: Evaluator, recipe: Recipe, limits: Limits, seed: int = 0) -> CvResult:
    """Cross-validate a recipe."""
    fitter = evaluator.fitter
    inputs = evaluator.inputs(recipe, limits)
    began = awake_time()
    jobs = fitter.cv_jobs(recipe, inputs, seed)
    fits = fitter.fit(jobs, limits)
    # A worker's first fit of a family also imports its library, so the slowest fold may mislead.
    largest = max(len(job.fold.train) for job in jobs)
    growths = np.array([[largest / len(job.fold.train)] for job in jobs])
    seconds = np.array([fit.seconds for fit in fits])
    slowest_fits = tuple(np.minimum(seconds.max(axis=0), _SLOWEST_TO_MEDIAN * np.median(growths * seconds, axis=0)))
    predictions = fitter.out_of_fold_predictions(jobs, fits)
    result = from_predictions(evaluator, recipe, predictions, awake_time() - began, slowest_fits)
    if all(fit.unshifted is None for fit in fits):
        return result
    unshifted = [fit if fit.unshifted is None else replace(fit, predictions=fit.unshifted) for fit in fits]
    return replace(result, unshifted=fitter.out_of_fold_predictions(jobs, unshifted))


def from_predictions(
    evaluator: Evaluator,
    recipe: Recipe,
    predictions: Floats,
    seconds: float = 0,
    slowest_fits: tuple[float, ...] = (),
) -> CvResult:
    """Score out-of-fold predictions that are already made, such as those that an earlier round stored."""
    scored = evaluator.fitter.score(predictions)
    optimism = evaluator.fitter.evaluation.sign * recipe.optimism
    scored = replace(scored, score=scored.score - optimism, folds=scored.folds - optimism)
    labels = evaluator.splits.labels[scored.rows]
    first_repeat_strength = model_strength(evaluator, labels, predictions[0, scored.rows])
    return CvResult(recipe, predictions, scored, first_repeat_strength, seconds, slowest_fits)


def model_strength(evaluator: Evaluator, labels: Floats, predictions: Floats) -> float:
    """Return how near to perfect a model is. A forecast gets no credit for what repeating the last outcome would do."""
    objective = evaluator.fitter.metric.objective
    labels = objective.to_scale(labels)
    predictions = objective.to_scale(predictions)
    plain_strength = strength(evaluator.dataset.target.task, labels, predictions)
    if evaluator.naive_error is None:
        return plain_strength
    squared_error = float(np.mean((labels_by_target(labels)[0] - predictions[:, 0]) ** 2))
    return min(plain_strength, 1 - squared_error / evaluator.naive_error)


def compare(evaluator: Evaluator, challenger: CvResult, champion: CvResult) -> PairedTest:
    """Compare two results row by row on the contract's metric, and return all that a verdict rests on."""
    sign = evaluator.fitter.evaluation.sign
    stderr, freedom = paired_error(challenger.scored, champion.scored, evaluator.splits.clusters)
    return PairedTest(
        score=challenger.scored.score,
        against=champion.scored.score,
        gain=sign * (challenger.scored.score - champion.scored.score),
        stderr=stderr,
        freedom=freedom,
        fold_gains=tuple(sign * (challenger.scored.folds - champion.scored.folds)),
        inputs=len(challenger.recipe.inputs),
        inputs_against=len(champion.recipe.inputs),
        models=len(challenger.recipe.models),
        models_against=len(champion.recipe.models),
        additions=_count_additions(challenger.recipe, champion.recipe),
    )


def _count_additions(challenger: Recipe, champion: Recipe) -> int:
    """Count the inputs that the champion lacks, and the Python models, which may compute inputs of their own."""
    known_code = {model.python for model in champion.models}
    new_code = {model.python for model in challenger.models if model.python} - known_code
    return len(challenger.inputs_beyond(champion)) + len(new_code)


def lift(evaluator: Evaluator, challenger: CvResult, parent: CvResult) -> Lift:
    """Compare a challenger with its parent on the smooth metric that searches follow."""
    guide = evaluator.fitter.guide
    challenger_scored = evaluator.fitter.score(challenger.predictions, guide)
    parent_scored = evaluator.fitter.score(parent.predictions, guide)
    stderr, _ = paired_error(challenger_scored, parent_scored, evaluator.splits.clusters)
    gain = guide.sign * (challenger_scored.score - parent_scored.score)
    return Lift(merit=guide.sign * challenger_scored.score, gain=gain, stderr=stderr)


def evidence_for_a_share(evaluator: Evaluator, model: CvResult, champion: CvResult, others: Iterable[Floats]) -> float:
    """Return what a share of a model gains, in standard errors, once the champion has had a share of these others."""
    blend = champion.predictions
    for predictions in others:
        blend = blend + _SHARE_OF_A_NEWCOMER * (predictions - blend)
    with_model = blend + _SHARE_ON_TRIAL * (model.predictions - blend)
    gained = lift(evaluator, replace(champion, predictions=with_model), replace(champion, predictions=blend))
    return gained.gain / gained.stderr if gained.stderr else 0.0


def gains_on_first_folds(
    evaluator: Evaluator, recipe: Recipe, rivals: Sequence[CvResult], limits: Limits
) -> list[EarlyGain]:
    """Return a recipe's gain over each rival on the first folds alone. The full CV reuses the fits, and counts them."""
    fitter = evaluator.fitter
    every_job = fitter.cv_jobs(recipe, evaluator.inputs(recipe, limits))
    jobs = every_job[:FIRST_FOLDS]
    # An agent's Python may fail on a later fold, which must not come to light sooner where there are more workers.
    if fitter.pool.size > FIRST_FOLDS and not any(group.python for group in recipe.fitted_sets()):
        fitter.side_fits.fit_soon(fitter.side_tasks(every_job[FIRST_FOLDS:], limits))
    with fitter.uncounted():
        fits = fitter.fit(jobs, limits)
    folds = [job.fold for job in jobs]

    def score_first_folds(predictions: Floats) -> Scored:
        return score_folds(fitter.metric, [folds], predictions[:1], evaluator.splits.labels, evaluator.dataset.weights)

    scored = score_first_folds(fitter.out_of_fold_predictions(jobs, fits))
    gains = []
    for rival in rivals:
        rival_scored = score_first_folds(rival.predictions)
        stderr, _ = paired_error(scored, rival_scored, evaluator.splits.clusters)
        gains.append(EarlyGain(fitter.evaluation.sign * (scored.score - rival_scored.score), stderr))
    return gains
