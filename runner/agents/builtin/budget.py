"""When to turn from features to the blend, and what there is still time for.

The clock has no say in the first 40% of `max_time`, so a run that its rounds stop by then is deterministic.
"""

import statistics

from runner.records.brief import Brief
from runner.records.events import Round

_ROUNDS_TO_CLOSE = 3
"""The search closes when a limit on rounds leaves no more than these."""
_SMALLEST_LIMIT_TO_CLOSE_FOR = 10
"""A limit of fewer rounds than this sets none of them aside for closing."""
_ROUNDS_BETWEEN_BLENDS = 35
_ROUNDS_FOR_TWO_BLENDS = 30

_SHARE_LEFT_WHILE_EARLY = 0.6
"""The clock has no say while more than this share of `max_time` is left."""
_SHARE_TO_CLOSE = 0.15
"""The search closes when less than this share of `max_time` is left."""
_CVS_TO_CLOSE = 20
"""The search also closes when the time left is less than this many cross-validations, and the seconds below."""
_EXTRA_SECONDS_TO_CLOSE = 8

_MARGIN_ON_A_COST = 1.1
_EXTRA_SECONDS_FOR_A_ROUND = 0.5
_ROUNDS_TIMED = 5
_CV_SHARE_OF_A_FEATURE_ROUND = 0.7
"""Computing and testing new features is about a third of a round that adds them."""

_BLEND_SIZE_A_SECOND = 1100
"""With data of this size for each second of `max_time`, a blend takes about a fifth of the run on two cores."""
_USUAL_FOLDS = 5
_SIZE_OF_A_FOLD_IN_TIME = 0.6
"""A fold in time trains only on the rows before it, so it counts for less than another fold."""


class Budget:
    """What the rounds and the seconds that are left mean for the next proposal."""

    def __init__(self, brief: Brief, seconds: float) -> None:
        self._seconds = seconds
        self._max_time = brief.contract.stopping.max_time
        self._seconds_for_a_cv = _seconds_for_a_cv(brief)
        self._is_early = seconds > _SHARE_LEFT_WHILE_EARLY * self._max_time
        rounds_left = _rounds_left_by_limit(brief)
        latest_blend = _latest_blend(brief)
        self.is_last_round = any(count == 1 for count in rounds_left)
        self.is_closing = (
            any(count <= _ROUNDS_TO_CLOSE for count in rounds_left)
            or len(brief.rounds) - latest_blend > _ROUNDS_BETWEEN_BLENDS
            or self._is_short_of_time()
        )
        """Whether tuning and the blend go ahead of new features."""
        self.blends_early = not latest_blend and _has_room_for_two_blends(brief)
        """Whether a first blend follows the opening, besides the one that closes the search."""

    def affords(self, cvs: float) -> bool:
        """Return whether there is time for a round that costs this many cross-validations of one model."""
        seconds_needed = _MARGIN_ON_A_COST * cvs * self._seconds_for_a_cv + _EXTRA_SECONDS_FOR_A_ROUND
        return self._is_early or seconds_needed < self._seconds

    def _is_short_of_time(self) -> bool:
        if self._is_early:
            return False
        seconds_to_close = _CVS_TO_CLOSE * self._seconds_for_a_cv + _EXTRA_SECONDS_TO_CLOSE
        return self._seconds < max(seconds_to_close, _SHARE_TO_CLOSE * self._max_time)


def _rounds_left_by_limit(brief: Brief) -> list[int]:
    """Return the rounds that `max_rounds` and `patience` each leave, but for a limit that is small or used up."""
    stopping = brief.contract.stopping
    rounds_used = len(brief.rounds) - 1
    rounds_since_promotion = rounds_used - brief.champion.round
    rounds_left = []
    for limit, used in ((stopping.max_rounds, rounds_used), (stopping.patience, rounds_since_promotion)):
        if limit >= _SMALLEST_LIMIT_TO_CLOSE_FOR and used < limit:
            rounds_left.append(limit - used)
    return rounds_left


def _latest_blend(brief: Brief) -> int:
    """Return the number of the latest round that tried an ensemble, or 0 if none has."""
    return max((round_.round for round_ in brief.rounds if round_.proposal.get("action") == "ensemble"), default=0)


def _seconds_for_a_cv(brief: Brief) -> float:
    """Estimate what one cross-validation of the best round's model takes, from the latest rounds like it."""
    best = brief.tree.nodes[0]
    alike = [
        round_ for round_ in brief.rounds if round_.models == best.models and round_.proposal.get("action") != "tune"
    ]
    timed = alike[-_ROUNDS_TIMED:] or [best]
    return statistics.median(_seconds_in_cv(round_) for round_ in timed)


def _seconds_in_cv(round_: Round) -> float:
    if round_.added:
        return round_.seconds * _CV_SHARE_OF_A_FEATURE_ROUND
    return round_.seconds


def _has_room_for_two_blends(brief: Brief) -> bool:
    """Return whether the run has the rounds and the time. Time is judged by the data's size, and not by the clock."""
    contract = brief.contract
    if min(contract.stopping.max_rounds, contract.stopping.patience) < _ROUNDS_FOR_TWO_BLENDS:
        return False
    inputs = len(brief.recipes[brief.tree.nodes[0].round].inputs)
    size: float = brief.rows * inputs**0.5 * brief.repeats * brief.outputs * contract.evaluation.folds / _USUAL_FOLDS
    if contract.cv == "time":
        size *= _SIZE_OF_A_FOLD_IN_TIME
    return size < _BLEND_SIZE_A_SECOND * contract.stopping.max_time
