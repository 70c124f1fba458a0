"""The fourth step: a measurement is compared with the champion's, row by row."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.data.labels import Floats
from runner.evaluation import conditions, cross_validation
from runner.records.events import Lift, PairedTest, is_arm_of_the_library
from runner.referee import decision, simplicity
from runner.rounds.context import RoundContext
from runner.rounds.looks import looks_at_the_scored_rows
from runner.rounds.measurement import Measurement
from runner.rounds.untold_conditions import with_informed_figures_untold

_STDERRS_OF_A_WORTHY_MODEL = 1.0
_MOST_NEWCOMERS = 8


@dataclass(frozen=True)
class Comparison:
    """All the figures that the referee needs, and the lift over the parent that steers agents."""

    measurement: Measurement
    test: PairedTest
    lift: Lift
    best_score: float | None
    """The score that a simpler challenger must come close to, or None where being simpler does not count."""


def compare_with_champion(measurement: Measurement, context: RoundContext) -> Comparison:
    """Run the paired test and, only where the challenger would pass it, measure its drift and its proxies."""
    evaluator = context.evaluator
    champion = context.champion.result()
    test = cross_validation.compare(evaluator, measurement.result, champion)
    test = test.model_copy(update={"looks": looks_at_the_scored_rows(measurement.challenger, context)})
    lift = cross_validation.lift(evaluator, measurement.result, measurement.parent_result)
    if is_arm_of_the_library(measurement.challenger.attempt.entry.provenance.arm):
        blended = cross_validation.evidence_for_a_share(evaluator, measurement.result, champion, _newcomers(context))
        lift = lift.model_copy(update={"blended": blended})
    simplicity_counts = simplicity.can_win_by_simplicity(measurement.challenger.parent_round, context.state.champion)
    best_score = context.state.best_score if simplicity_counts else None
    if decision.decide(test, best_score, context.contract).promoted:
        found = conditions.measure(evaluator, context.contract, measurement.result, champion.recipe, context.limits)
        test = test.model_copy(update={"drift": found.drift, "proxy": found.proxy})
        test = with_informed_figures_untold(test, measurement.result.recipe, context.contract)
    return Comparison(measurement, test, lift, best_score)


def _newcomers(context: RoundContext) -> Iterator[Floats]:
    """Yield the predictions of the latest models that were worth a share of the champion, and that it lacks."""
    since = context.rounds[context.champion_round + 1 :]
    worthy = [round_ for round_ in since if round_.lift and round_.lift.blended > _STDERRS_OF_A_WORTHY_MODEL]
    for round_ in worthy[-_MOST_NEWCOMERS:]:
        predictions = context.files.predictions(round_)
        if predictions is not None:
            yield predictions
