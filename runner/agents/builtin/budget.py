"""When to turn from features to the blend, and what there is still time for.

The clock has no say in the first 40% of `max_time`, so a run that its rounds stop by then is deterministic.
"""

import statistics

from runner.agents.builtin.ideas import Idea
from runner.records.brief import Brief

_ROUNDS_TO_CLOSE, _FEWEST_ROUNDS, _ROUNDS_BETWEEN_BLENDS = 7, 12, 35
_CVS_TO_CLOSE, _LEAST_SHARE, _MOST_SHARE = 17, 0.15, 0.6
_FINISH_PER_CV = 0.7
"""Weighing a member, and fitting it for the holdout and the final model."""


class Budget:
    def __init__(self, brief: Brief, seconds: float) -> None:
        stopping, rounds, self._seconds = brief.contract.stopping, brief.rounds, seconds
        stale = len(rounds) - 1 - brief.champion.round
        left = [
            (stopping.max_rounds, stopping.max_rounds - len(rounds) + 1),
            (stopping.patience, stopping.patience - stale),
        ]
        left = [(limit, count) for limit, count in left if limit >= _FEWEST_ROUNDS and count > 0]
        blended = max((r.round for r in rounds if r.proposal.get("action") == "ensemble"), default=0)
        alike = [r.seconds for r in rounds if r.models == brief.tree.root.models and r.proposal.get("action") != "tune"]
        self._cv = statistics.median(alike[-5:])
        self._is_early = seconds > _MOST_SHARE * stopping.max_time
        # Each model that waits for the blend will need its share of the time after it.
        waiting = {
            r.models: r.seconds for r in rounds[blended + 1 :] if r.models and r.models != brief.tree.root.models
        }
        self._owed = _FINISH_PER_CV / brief.repeats * sum(waiting.values()) + (1 + 0.5 * self._cv) * bool(waiting)
        self.is_last_round = any(count == 1 for _, count in left)
        self.is_closing = (
            any(count <= min(_ROUNDS_TO_CLOSE, limit // 3) for limit, count in left)
            or len(rounds) - blended > _ROUNDS_BETWEEN_BLENDS
            or (not self._is_early and seconds < max(_CVS_TO_CLOSE * self._cv + 8, _LEAST_SHARE * stopping.max_time))
        )
        self._finish = _FINISH_PER_CV / brief.repeats

    def affords(self, idea: Idea) -> bool:
        if self._is_early or "rounds" in idea.other:
            return True
        joins = "model" in idea.other or "bags" in idea.other
        return (idea.cost * self._cv + 0.5) * (1.1 + self._finish * joins) + self._owed < self._seconds
