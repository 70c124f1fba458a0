"""A round, from its entry to its event. Each step takes one value and returns the next, and has a module here."""

from runner.inbox.entry import Entry
from runner.records.clock import awake_time
from runner.records.events import Round
from runner.rounds.admission import admit
from runner.rounds.challenger import build_challenger
from runner.rounds.comparison import compare_with_champion
from runner.rounds.context import RoundContext
from runner.rounds.early_endings import EndedWithAttempt, reporting
from runner.rounds.event import conclude_round
from runner.rounds.imposed import impose
from runner.rounds.measurement import measure_challenger
from runner.rounds.templates.narrowing import narrowed
from runner.rounds.verdict import Verdict, early_verdict, reach_verdict


def play_round(entry: Entry, context: RoundContext) -> Round:
    """Judge an entry, write the round's files, and return its event, which is the caller's to commit."""
    began = awake_time()
    context.limits.forget_printed()
    if not context.rounds or (entry.cause and entry.cause.imposes):
        verdict = impose(entry, context)
    else:
        verdict = _challenge(entry, context)
    return conclude_round(verdict, context, began)


def _challenge(entry: Entry, context: RoundContext) -> Verdict:
    """Take an entry through every step. Any of them may end the round early, with a verdict and no score."""
    context.champion.prepare()
    context.evaluator.fitter.reset_work()
    try:
        with context.limits.limiting(context.contract, entry.reserve):
            proposal = admit(entry, context)
            if proposal.proposal.is_template:
                proposal = narrowed(proposal, context)
            challenger = build_challenger(proposal, context)
            with reporting(challenger.attempt):
                measurement = measure_challenger(challenger, context)
                with context.limits.judging():
                    comparison = compare_with_champion(measurement, context)
                    return reach_verdict(comparison, context)
    except EndedWithAttempt as ended:
        return early_verdict(ended, context)
    finally:
        context.evaluator.fitter.side_fits.fit_soon([])
