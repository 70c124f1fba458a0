"""The third step: a challenger is screened for leaks and cross-validated."""

from dataclasses import dataclass

from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.records.events import ARMS_OF_THE_TESTING_MODEL, is_arm_of_the_library
from runner.referee import abandonment
from runner.rounds.challenger import Challenger
from runner.rounds.context import RoundContext
from runner.rounds.model_rehearsals import explaining_models
from runner.rounds.quarantine import check_leap, check_new_features


@dataclass(frozen=True)
class Measurement:
    """A challenger's result under the fixed CV, and its parent's."""

    challenger: Challenger
    result: CvResult
    parent_result: CvResult


def measure_challenger(challenger: Challenger, context: RoundContext) -> Measurement:
    """Cross-validate a challenger, or end its round if it is too good to believe or hopeless from the start."""
    is_vouched_leak = check_new_features(challenger, context)
    parent_result = _parent_result(challenger, context)
    entry = challenger.attempt.entry
    with explaining_models(challenger.recipe, context):
        _abandon_if_hopeless(challenger, parent_result, context)
        context.limits.doing(f"measuring {entry.name}")
        result = cross_validation.measure(context.evaluator, challenger.recipe, context.limits)
    # Where a person has vouched for a near-perfect feature, a near-perfect model is no news.
    if not is_vouched_leak:
        check_leap(challenger, result, context)
    return Measurement(challenger, result, parent_result)


def _parent_result(challenger: Challenger, context: RoundContext) -> CvResult:
    """Return the parent's result, and measure it again if its predictions are gone or the contract has changed it."""
    if challenger.parent_round == context.champion_round:
        return context.champion.result()
    round_ = context.rounds[challenger.parent_round]
    if round_.recipe == challenger.parent.hash:
        predictions = context.files.predictions(round_)
        if predictions is not None:
            return cross_validation.from_predictions(context.evaluator, challenger.parent, predictions)
    context.limits.doing(f"measuring round {round_.round} again")
    with context.evaluator.fitter.uncounted():
        return cross_validation.measure(context.evaluator, challenger.parent, context.limits)


def _abandon_if_hopeless(challenger: Challenger, parent_result: CvResult, context: RoundContext) -> None:
    splits = context.evaluator.splits
    entry = challenger.attempt.entry
    folds = len(splits.repeats[0])
    if entry.cause or is_arm_of_the_library(entry.provenance.arm) or entry.provenance.arm in ARMS_OF_THE_TESTING_MODEL:
        return
    if not abandonment.applies(len(splits.development), folds, challenger.recipe, challenger.parent):
        return
    context.limits.doing(f"measuring {entry.name}")
    champion = context.champion.result()
    gains = cross_validation.gains_on_first_folds(
        context.evaluator, challenger.recipe, [champion, parent_result], context.limits
    )
    abandonment.abandon_if_behind(gains, champion.scored.score, folds)
