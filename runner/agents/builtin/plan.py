"""Divides a run into stretches. Each looks for features, then adds models to the library, and ends with an ensemble.

A stretch ends at three times the age of the one before, and the last at the run's limit. So the run has a good
ensemble early, and the dear arms get their turn late. Where the contract limits rounds, stretches are counted in
rounds and the clock has no say in the first 40% of `max_time`. A run that its rounds stop by then is deterministic.
"""

import itertools
import math

from runner.agents.builtin.ideas import ensembles
from runner.agents.builtin.track_record import TrackRecord, Try
from runner.records.brief import Brief
from runner.records.events import Round, is_arm_of_the_library

GROWTH_OF_A_STRETCH = 3

_SHARE_LEFT_WHILE_EARLY = 0.6
_SHORTEST_STRETCH_IN_SECONDS = 100
_SHORTEST_STRETCH_IN_CVS = 20
_SHORTEST_STRETCH_IN_ROUNDS = 30
_FEWEST_ROUNDS_FOR_AN_ENSEMBLE = 10

_LEAST_SHARE_FOR_FEATURES = 0.35
_MOST_SHARE_FOR_FEATURES = 0.6
_REWARD_THAT_PAYS = 0.5
_TRIES_SINCE_FEATURES_PAID = 4
"""Past their least share of a stretch, features go on for as long as one of this many tries has paid."""
_FRUITLESS_TRIES = 12
"""So many tries in a row without any reward end the first stretch's features, and twice as many each later one's."""
_MODELS_BETWEEN_ENSEMBLES = 40

_FEWEST_CVS_AT_THE_USUAL_RATE = 40
_QUICK_CVS_THAT_ALLOW_A_STEADY_MODEL = 150
_MARGIN_ON_A_COST = 1.1
_EXTRA_SECONDS_FOR_A_ROUND = 0.5
_FOLDS_IN_THE_FINAL_FITS = 2.8
"""The fits for the holdout and the final model take about as long as this many of a cross-validation's folds."""
_SIZE_OF_A_FOLD_IN_TIME = 0.6
_LIKELY_MEMBERS = 5
_MOST_SHARE_FOR_THE_FINAL_FITS = 0.2
_SECONDS_TO_CHOOSE = 4
_CVS_TO_CHOOSE = 0.4
_CVS_TO_CHECK_DIRECTIONS = 1.5
_MARGIN_ON_AN_ENSEMBLE = 1.5


class TimePlan:
    """What the rounds and the seconds that are left mean for the next proposal."""

    def __init__(self, brief: Brief, seconds: float) -> None:
        self._brief = brief
        self._seconds = seconds
        stopping = brief.contract.stopping
        self.by_the_clock = not brief.contract.limits_rounds or seconds <= _SHARE_LEFT_WHILE_EARLY * stopping.max_time
        self.record = TrackRecord(brief, self.by_the_clock)
        tries = self.record.tries
        steps = [one.seconds if self.by_the_clock else float(one.round is not None) for one in tries]
        self.ages = list(itertools.accumulate(steps))
        """The run's age after each try, in seconds or in rounds."""
        self.ends = self._ends_of_stretches()
        """The age at which each stretch but the last ends."""
        self.stretch = sum(end <= self.ages[-1] for end in self.ends)
        self._start = self.ends[self.stretch - 1] if self.stretch else 0.0
        self._tries = [one for one, age in zip(tries, self.ages, strict=True) if age > self._start]
        self.reserve = self._seconds_to_reserve() if self.by_the_clock else 0.0
        """The seconds that the last ensemble needs, beyond those that are kept back for the present champion."""

    def _ends_of_stretches(self) -> list[float]:
        stopping = self._brief.contract.stopping
        if self.by_the_clock:
            limit = stopping.max_time
            shortest = max(_SHORTEST_STRETCH_IN_SECONDS, _SHORTEST_STRETCH_IN_CVS * self._brief.rounds[0].full_seconds)
        else:
            limit, shortest = stopping.max_rounds, _SHORTEST_STRETCH_IN_ROUNDS
        ends = (limit / GROWTH_OF_A_STRETCH**power for power in itertools.count(1))
        return sorted(itertools.takewhile(lambda end: end >= shortest, ends))

    @property
    def _length(self) -> float:
        if self.stretch < len(self.ends):
            return self.ends[self.stretch] - self._start
        if self.by_the_clock:
            return self.ages[-1] + min(self._seconds, self._brief.contract.stopping.max_time) - self._start
        return self._brief.contract.stopping.max_rounds - self._start

    @property
    def wants_a_quicker_model(self) -> bool:
        """Whether the stretch has time for too few cross-validations of the model that features are tested with."""
        return self.by_the_clock and self._length < _FEWEST_CVS_AT_THE_USUAL_RATE * self.record.seconds_for_a_cv

    @property
    def has_time_for_a_steady_model(self) -> bool:
        """Whether a later stretch is so long that features need no longer be tested with the quick model."""
        cvs = self._length / self.record.seconds_for_a_cv
        return self.by_the_clock and self.stretch > 0 and cvs > _QUICK_CVS_THAT_ALLOW_A_STEADY_MODEL

    @property
    def ends_with_an_ensemble(self) -> bool:
        """Whether a round is sure to be kept for an ensemble, which a small limit on rounds or a target rules out."""
        stopping = self._brief.contract.stopping
        has_rounds = min(stopping.max_rounds, stopping.patience) >= _FEWEST_ROUNDS_FOR_AN_ENSEMBLE
        return has_rounds and stopping.target is None and all(left > 1 for left, _ in self._rounds_left())

    @property
    def wants_an_ensemble(self) -> bool:
        """Whether a stretch has just ended, the library has grown much, or a limit on rounds leaves only one more."""
        if any(left == 1 for left, _ in self._rounds_left()) or ensembles.was_too_slow(self._brief):
            return True
        if self.stretch and not any(one.arm == ensembles.ARM for one in self._tries):
            return True
        models = sum(round_.is_for_the_library for round_ in ensembles.unconsidered(self._brief))
        return models >= _MODELS_BETWEEN_ENSEMBLES

    @property
    def wants_features(self) -> bool:
        """Whether features go before the library's models."""
        if any(left <= (1 - _MOST_SHARE_FOR_FEATURES) * limit for left, limit in self._rounds_left()):
            return False
        # The first try began in the stretch before.
        tries = [one for one in self._tries[1:] if one.arm != ensembles.ARM and not self._came_on_the_side(one)]
        of_features = [one for one in tries if not is_arm_of_the_library(one.arm)]
        if self._have_run_dry(of_features):
            return False
        share = (self.ages[-1] - self._start) / self._length
        if not self.by_the_clock:
            is_long_enough = self._brief.contract.stopping.max_rounds >= _FEWEST_ROUNDS_FOR_AN_ENSEMBLE
            return share < _MOST_SHARE_FOR_FEATURES or not is_long_enough
        has_paid = any(one.reward >= _REWARD_THAT_PAYS for one in tries[-_TRIES_SINCE_FEATURES_PAID:])
        goes_on = has_paid and of_features[-1:] == tries[-1:]
        return share < (_MOST_SHARE_FOR_FEATURES if goes_on else _LEAST_SHARE_FOR_FEATURES)

    def _came_on_the_side(self, one: Try) -> bool:
        return bool(one.round and one.round.seconds_aside) and not self._brief.contract.limits_rounds

    def _have_run_dry(self, tries: list[Try]) -> bool:
        count = _FRUITLESS_TRIES * 2**self.stretch
        latest = tries[-count:]
        if len(latest) < count:
            return False
        # A screen without winners takes no round, so nothing else would end a stretch that is counted in rounds.
        return not any(one.reward if self.by_the_clock else one.round for one in latest)

    def affords(self, cvs: float) -> bool:
        """Return whether a try of this many cross-validations leaves time to fit its model, and the last ensemble."""
        if not self.by_the_clock:
            return True
        seconds = _MARGIN_ON_A_COST * cvs * self.record.seconds_for_a_cv + _EXTRA_SECONDS_FOR_A_ROUND
        return seconds * (1 + self._final_share / 2) + self.reserve < self._seconds

    def _rounds_left(self) -> list[tuple[int, int]]:
        """Return the rounds that `max_rounds` and `patience` each leave, and the limit, unless it is small."""
        brief = self._brief
        stopping = brief.contract.stopping
        used = len(brief.rounds) - 1
        limits = ((stopping.max_rounds, used), (stopping.patience, used - brief.champion.round))
        fewest = _FEWEST_ROUNDS_FOR_AN_ENSEMBLE
        return [(limit - spent, limit) for limit, spent in limits if limit >= fewest and spent < limit]

    @property
    def _final_share(self) -> float:
        """What a model's final fits take, as a share of its cross-validation."""
        contract = self._brief.contract
        folds = contract.evaluation.folds * self._brief.repeats
        return _FOLDS_IN_THE_FINAL_FITS / (folds * (_SIZE_OF_A_FOLD_IN_TIME if contract.cv == "time" else 1))

    def _seconds_to_reserve(self) -> float:
        brief = self._brief
        if not ensembles.are_allowed(brief.contract) or math.isinf(self._seconds):
            return 0.0
        best_of_arm: dict[str | None, Round] = {}
        for round_ in sorted(brief.rounds, key=lambda round_: -round_.lift.merit if round_.lift else math.inf):
            if round_.lift and len(round_.models) == 1 and round_.proposal.get("action") != "tune":
                best_of_arm.setdefault(round_.arm if round_.is_for_the_library else None, round_)
        leaders = {round_.round for round_ in list(best_of_arm.values())[:_LIKELY_MEMBERS]}
        likely = sum(brief.rounds[number].full_seconds for number in leaders.union(brief.champion.members))
        held = sum(brief.rounds[number].full_seconds for number in brief.champion.members or [brief.champion.round])
        most = _MOST_SHARE_FOR_THE_FINAL_FITS * brief.contract.stopping.max_time
        for_final_fits = max(min(self._final_share * likely, most) - self._final_share * held, 0)
        return for_final_fits + self._seconds_to_choose()

    def _seconds_to_choose(self) -> float:
        """Estimate what the round of an ensemble takes. Where there are directions, a winner is fitted once more."""
        cvs = _CVS_TO_CHOOSE + (_CVS_TO_CHECK_DIRECTIONS if self._brief.contract.scope.monotone else 0)
        earlier = [one.seconds for one in self.record.tries if one.arm == ensembles.ARM]
        estimate = _SECONDS_TO_CHOOSE + cvs * self.record.seconds_for_a_cv
        return max(estimate, _MARGIN_ON_AN_ENSEMBLE * max(earlier, default=0))
