"""When to turn from features to the blend, and what there is still time for.

The clock has no say in the first 40% of `max_time`, so a run that its rounds stop by then is deterministic.
"""

import statistics

from runner.records.brief import Brief

_ROUNDS_TO_CLOSE, _FEWEST_ROUNDS, _ROUNDS_BETWEEN_BLENDS, _ROUNDS_FOR_TWO_BLENDS = 3, 10, 35, 30
_CVS_TO_CLOSE, _LEAST_SHARE, _MOST_SHARE = 20, 0.15, 0.6
_SIZE_A_SECOND = 1100
"""At which a blend takes about a fifth of the run on two cores."""


class Budget:
    def __init__(self, brief: Brief, seconds: float) -> None:
        stopping, rounds, self._seconds = brief.contract.stopping, brief.rounds, seconds
        stale = len(rounds) - 1 - brief.champion.round
        limits = [
            (stopping.max_rounds, stopping.max_rounds - len(rounds) + 1),
            (stopping.patience, stopping.patience - stale),
        ]
        left = [count for limit, count in limits if limit >= _FEWEST_ROUNDS and count > 0]
        blended = max((r.round for r in rounds if r.proposal.get("action") == "ensemble"), default=0)
        best = brief.tree.nodes[0]
        alike = [r for r in rounds if r.models == best.models and r.proposal.get("action") != "tune"] or [best]
        # Computing and testing new features is a third of such a round.
        self._cv = statistics.median(r.seconds * (0.7 if r.added else 1) for r in alike[-5:])
        self._is_early = seconds > _MOST_SHARE * stopping.max_time
        self.is_last_round = 1 in left
        self.is_closing = (
            any(count <= _ROUNDS_TO_CLOSE for count in left)
            or len(rounds) - blended > _ROUNDS_BETWEEN_BLENDS
            or (not self._is_early and seconds < max(_CVS_TO_CLOSE * self._cv + 8, _LEAST_SHARE * stopping.max_time))
        )
        self.blends_early = (
            not blended and min(limit for limit, _ in limits) >= _ROUNDS_FOR_TWO_BLENDS and _blend_is_cheap(brief)
        )

    def affords(self, cvs: float) -> bool:
        return self._is_early or 1.1 * cvs * self._cv + 0.5 < self._seconds


def _blend_is_cheap(brief: Brief) -> bool:
    """By the size of the data, and not by the clock."""
    inputs = len(brief.recipes[brief.tree.nodes[0].round].inputs)
    size = brief.rows * inputs**0.5 * brief.repeats * brief.outputs * brief.contract.evaluation.folds / 5
    return bool(size * (0.6 if brief.contract.cv == "time" else 1) < _SIZE_A_SECOND * brief.contract.stopping.max_time)
