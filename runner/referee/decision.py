"""Where a round is decided: whether a challenger that has been measured becomes the champion.

The decision rests on the paired test, the best score so far and the contract, and on nothing else. The journal keeps
all three, so a round, a retry after an amendment and `runner verify` all ask here and get the same answer.

A proposal may end before it gets this far. `scope` and `simplicity.check_size` refuse it, `integrity` quarantines it,
and `abandonment` rejects it on its first folds. `runner/rounds/pipeline.py` shows the order of a whole round.
"""

from runner.contract.schema import Contract
from runner.records.events import PairedTest
from runner.referee import conditions, promotion, simplicity
from runner.referee.promotion import Decision


def decide(test: PairedTest, best: float | None, contract: Contract) -> Decision:
    """Return whether the challenger is promoted, by which rule of the contract, and why.

    1. It is promoted if it beats the champion by enough, and surely enough.
    2. Failing that, it is promoted if it is simpler than the champion and scores about as well as `best`, the best
       score so far. `best` is None where being simpler does not count.
    3. Either way, it is held back if it drifts too far or stands in for a forbidden column.
    """
    decision = promotion.decide(test, contract)
    if best is not None:
        decision = simplicity.reconsider(decision, test, best, contract)
    if not decision.promoted:
        return decision
    breach = conditions.first_breach(test, contract.promotion)
    if breach is None:
        return decision
    return Decision(promoted=False, rule=breach.rule, reason=f"{decision.reason} But {breach.finding}")
