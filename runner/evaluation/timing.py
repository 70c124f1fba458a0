"""Estimates of how long the end of a run will take, so that enough of `max_time` is kept for it."""

from collections.abc import Sequence

from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.input_drift import MOST_ROWS
from runner.families.registry import growth_of
from runner.records.events import Round
from runner.records.recipe import Model, Recipe

_MARGIN_ON_ALL_FITS = 1.1
_MARGIN_ON_THE_LONGEST_FIT = 1.2
_TAIL_OF_THE_LONGEST_FIT = 0.3
"""Fits do not divide evenly among workers, so about this much of the longest runs alone at the end."""
_MARGIN_ON_THE_BASELINE = 1.3
_AUDITED_CELLS_A_SECOND = 1e6
_AUDITED_COLUMNS_BESIDES_INPUTS = 10
_SECONDS_TO_EXPLAIN_AN_INPUT = 0.002


def seconds_to_finish_run(evaluator: Evaluator, champion: CvResult, rounds: Sequence[Round]) -> float:
    """Estimate what it takes to open the holdout, fit the final model and audit it, with this as the champion."""
    recipe = champion.recipe
    seconds = seconds_for_final_fits(evaluator, recipe.models, champion.slowest_fits)
    if rounds:
        # The baseline is fitted for the holdout too, and may be slower than the champion.
        folds = sum(len(repeat) for repeat in evaluator.splits.repeats)
        fits_in_turn = max(folds / evaluator.fitter.pool.size, 1)
        seconds = max(seconds, _MARGIN_ON_THE_BASELINE * rounds[0].full_seconds / fits_in_turn)
    return seconds + seconds_beside_the_fits(evaluator, recipe)


def seconds_for_final_fits(evaluator: Evaluator, models: Sequence[Model], cv_seconds: Sequence[float]) -> float:
    """Estimate what it takes to fit each model for the holdout and on every row, from its slowest fit in the CV."""
    splits = evaluator.splits
    largest_fold = max(len(fold.train) for fold in splits.repeats[0])
    sizes = [evaluator.dataset.labelled]
    if len(splits.holdout.scored):
        sizes.append(len(splits.development))
    fits = [
        seconds * (size / largest_fold) ** growth_of(model.family)
        for model, seconds in zip(models, cv_seconds, strict=True)
        for size in sizes
    ]
    workers = min(evaluator.fitter.pool.size, len(fits))
    shared = _MARGIN_ON_ALL_FITS * (sum(fits) + min(fits)) / workers
    return float(max(shared + _TAIL_OF_THE_LONGEST_FIT * max(fits), _MARGIN_ON_THE_LONGEST_FIT * max(fits)))


def seconds_beside_the_fits(evaluator: Evaluator, recipe: Recipe) -> float:
    """Estimate what it takes at the end of a run to fit a recipe's features, and to audit its inputs."""
    rows = min(evaluator.dataset.labelled, MOST_ROWS)
    to_audit = rows * (_AUDITED_COLUMNS_BESIDES_INPUTS + len(recipe.inputs)) / _AUDITED_CELLS_A_SECOND
    to_explain = _SECONDS_TO_EXPLAIN_AN_INPUT * sum(len(part.inputs) for part in recipe.parts())
    return evaluator.cross.seconds(recipe) + to_audit + to_explain
