"""Where a round is decided: whether a challenger that has been measured becomes the champion.

The ruling rests on the paired test, the best score so far and the contract, and on nothing else. The journal keeps
all three, so a round and `runner verify` both ask here and get the same answer. After an amendment the supervisor asks
here too, with the champion's score of the time as the best, to learn which rejected rounds are worth playing again.

A proposal may end before it gets this far. `scope` and `simplicity.check_size` refuse it, `integrity` quarantines it,
and `abandonment` rejects it on its first folds. `runner/rounds/pipeline.py` shows the order of a whole round.
"""

from runner.contract.schema import Contract
from runner.records.events import PairedTest
from runner.referee import conditions, promotion, simplicity
from runner.referee.promotion import Ruling

WAITS = "It waits for the next ensemble."


def decide(test: PairedTest, best: float | None, contract: Contract) -> Ruling:
    """Return whether the challenger is promoted, by which rule of the contract, and why.

    1. It is promoted if it beats the champion by enough, and surely enough.
    2. Failing that, it is promoted if it only takes away from the champion, and scores about as well as `best`, the
       best score so far. `best` is None where `simplicity.can_win_by_simplicity` says that simpler does not count.
    3. Either way, it is held back if it drifts too far or stands in for a forbidden column.
    """
    ruling = promotion.judge_gain(test, contract)
    if best is not None:
        ruling = simplicity.reconsider(ruling, test, best, contract)
    if not ruling.promoted:
        return ruling
    breach = conditions.first_breach(test, contract.promotion)
    if breach is None:
        return ruling
    return Ruling(promoted=False, rule=breach.rule, reason=f"{ruling.reason} But {breach.finding}")


def waiting_for_an_ensemble(ruling: Ruling) -> Ruling:
    """Return the ruling on a model of the library that would have been promoted alone."""
    return Ruling(promoted=False, rule="promotion", reason=f"{ruling.reason} {WAITS}")
