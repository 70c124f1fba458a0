"""The fifth step: the referee's decision on a comparison becomes the verdict, and so does an early ending."""

from dataclasses import dataclass, replace

from runner.errors import RoundEnded, VerdictName
from runner.evaluation import timing
from runner.evaluation.cross_validation import CvResult
from runner.records.events import Lift, PairedTest, is_arm_of_the_library
from runner.records.search_tree import is_promising
from runner.referee import abandonment, decision
from runner.rounds.attempt import Attempt
from runner.rounds.comparison import Comparison
from runner.rounds.context import RoundContext
from runner.rounds.directions import check_end_to_end
from runner.rounds.early_endings import EndedWithAttempt, HeldBack
from runner.rounds.insights import Insights, find_insights


@dataclass(frozen=True)
class Evidence:
    """What is known of a challenger that got as far as a score."""

    result: CvResult
    lift: Lift
    test: PairedTest | None = None
    """The baseline has none, since there is no champion to compare it with."""
    insights: Insights | None = None


@dataclass(frozen=True)
class Figures:
    """The figures that a round's entry in the journal leads with. A round that ends early has few or none."""

    score: float | None = None
    gain: float | None = None
    stderr: float | None = None


@dataclass(frozen=True)
class Verdict:
    """How a round came out, by which rule of the contract, and why."""

    name: VerdictName
    rule: str
    reason: str
    attempt: Attempt
    figures: Figures
    evidence: Evidence | None = None
    held: tuple[str, ...] = ()
    """The quarantined features or columns that kept it out."""
    sources: tuple[str, ...] = ()
    """The raw columns behind its quarantined features."""
    log: str = ""
    work: float = 0.0
    """The fitting that the round asked for, in the units of `Fitter.work`."""

    @property
    def is_promotion(self) -> bool:
        return self.name == "promoted"


def reach_verdict(comparison: Comparison, context: RoundContext) -> Verdict:
    """Ask the referee whether the challenger is promoted. A winner must also keep its directions, and leave time."""
    result = comparison.measurement.result
    challenger = comparison.measurement.challenger
    test = comparison.test
    ruling = decision.decide(test, comparison.best_score, context.contract)
    attempt = challenger.attempt
    if ruling.promoted and attempt.entry.only_for_the_library:
        ruling = decision.waiting_for_an_ensemble(ruling)
        # That ensemble may be this model alone, which must then be no duplicate.
        attempt = replace(attempt, values=None)
    if ruling.promoted:
        check_end_to_end(challenger.recipe, context)
        _require_time_to_finish(result, context)
    # A fitted feature's Python runs again for the insights. Here it can still fail the round, and not the run.
    runs_python = ruling.promoted and challenger.recipe.fitted_sets()
    changes_inputs = challenger.recipe.definitions() != challenger.parent.definitions()
    is_for_the_library = is_arm_of_the_library(challenger.attempt.entry.provenance.arm)
    may_be_built_on = is_promising(comparison.lift) and changes_inputs and not is_for_the_library
    insights = find_insights(challenger.recipe, context) if runs_python or may_be_built_on else None
    return Verdict(
        name="promoted" if ruling.promoted else "rejected",
        rule=ruling.rule,
        reason=ruling.reason,
        attempt=attempt,
        figures=Figures(result.scored.score, test.gain, test.stderr),
        evidence=Evidence(result, comparison.lift, test, insights),
        work=context.evaluator.fitter.work,
    )


def early_verdict(ended: EndedWithAttempt, context: RoundContext) -> Verdict:
    """Return the verdict of a round that one of its steps ended."""
    cause = ended.cause
    attempt = ended.attempt
    if isinstance(cause, abandonment.Abandoned):
        figures = Figures(gain=cause.gain, stderr=cause.stderr)
    elif cause.verdict == "rejected":
        # It adds only constants, so it is the champion over again.
        figures = Figures(context.champion.result().scored.score, gain=0.0, stderr=0.0)
    else:
        # It was not judged on its merits, so the same values may be proposed again.
        figures = Figures()
        attempt = replace(attempt, values=None)
    work = context.evaluator.fitter.work
    verdict = Verdict(cause.verdict, cause.rule, cause.reason, attempt, figures, log=cause.log, work=work)
    if isinstance(cause, HeldBack):
        return replace(verdict, held=cause.held, sources=cause.sources)
    return verdict


def _require_time_to_finish(result: CvResult, context: RoundContext) -> None:
    if not context.limits.can_finish(timing.seconds_to_finish_run(context.evaluator, result, context.rounds)):
        reason = "The run's time would run out before its final model was fitted. A longer run can try it again."
        raise RoundEnded("failed", "stopping.max_time", reason)
