"""The part of `runner verify` that fits the champion again from its recipe, and compares its scores with the record.

Other versions of a library grow other trees, so a difference within the noise is reported and passes.
"""

import numpy as np

from runner.errors import RunnerError
from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.fitting.jobs import Job
from runner.fitting.scoring import score_folds
from runner.leaks.permitted import permitted_recipe
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles
from runner.workers.limits import Limits

_NOISE_STDERRS = 4
"""How many standard errors the rebuilt score in cross-validation may lie from the recorded one."""
_ROUNDING_SHARE = 1e-6
"""The share of a score by which it may differ even where the predictions are the same."""
_HOLDOUT_NOISE_SHARE = 0.02
"""The share by which the holdout's score may differ where the rebuilt predictions are not the stored ones."""


def rebuild_champion(paths: RunPaths, evaluator: Evaluator, state: RunState, stored: CvResult | None) -> str:
    """Fit the champion again and return what was found, or raise if it does not score as the journal records.

    `stored` is the champion's result from its stored predictions, if they were kept.
    """
    recipe = RoundFiles(paths).recipe(state.champion)
    rebuilt = cross_validation.measure(evaluator, recipe, Limits())
    score = rebuilt.scored.score
    recorded_score = state.champion.champion.score
    gap = score - recorded_score
    stderr = cross_validation.compare(evaluator, rebuilt, stored or rebuilt).stderr
    finding = f"Rebuilt from its recipe, round {state.champion.round} scores {figure(score)} in CV"
    if abs(gap) > _NOISE_STDERRS * stderr + _ROUNDING_SHARE * abs(score):
        raise RunnerError(f"{paths.journal}: {finding}, and the journal records {figure(recorded_score)}.")

    is_exact = stored is not None and _have_same_predictions(rebuilt, stored)
    if is_exact:
        finding += ", with the same predictions."
    else:
        finding += f", {gap:+.2g} from the record and within its noise."

    holdout = state.champion_holdout
    if holdout is None or holdout.score is None or holdout.interval is None:
        return finding
    holdout_score = _score_on_holdout(recipe, evaluator, state)
    allowed_share = _ROUNDING_SHARE if is_exact else _HOLDOUT_NOISE_SHARE
    if abs(holdout_score - holdout.score) > allowed_share * abs(holdout_score):
        raise RunnerError(
            f"{paths.journal}: the holdout scores {figure(holdout_score)}, and it records {figure(holdout.score)}."
        )
    return f"{finding} On the holdout it scores {figure(holdout_score)}, against {figure(holdout.score)} on record."


def _have_same_predictions(rebuilt: CvResult, stored: CvResult) -> bool:
    return np.allclose(rebuilt.predictions, stored.predictions, rtol=1e-9, atol=1e-12, equal_nan=True)


def _score_on_holdout(recipe: Recipe, evaluator: Evaluator, state: RunState) -> float:
    """Fit as much of the recipe as the contract permits on the holdout's training rows, and score the holdout."""
    limits = Limits()
    visibility = Visibility(evaluator.dataset, state.contract, standing_warnings(state, state.contract))
    recipe = permitted_recipe(recipe, visibility)
    holdout = evaluator.splits.holdout
    opened = evaluator.with_holdout_open(recipe, limits)
    (fit,) = opened.fitter.fit([Job(recipe, opened.inputs(recipe, limits), holdout)], limits)

    dataset = opened.dataset
    # The holdout is scored as one repeat of a single fold.
    predictions = np.zeros((1, dataset.labelled, dataset.target.outputs))
    predictions[0, holdout.scored] = fit.predictions
    return score_folds(
        opened.fitter.metric, [[holdout]], predictions, dataset.labels_with_holdout, dataset.weights
    ).score
