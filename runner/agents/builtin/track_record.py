"""What each arm has cost and earned so far, and what a cross-validation takes. All of it is read from the journal."""

import statistics
from collections import defaultdict
from typing import NamedTuple

from runner.records.brief import Brief
from runner.records.events import Round, Screened, is_arm_of_the_library
from runner.records.search_tree import reward_of

_WEIGHT_OF_THE_PRIOR = 1.5
_FADING_PER_TRY = 0.75
"""What an arm has earned counts for less with each later try, since its best ideas come first."""
_LEAST_PROMISE = 0.08
_LEAST_PROMISE_IN_THE_LIBRARY = 0.02
"""A draw of features may strike gold after many that did not, but a family that is far behind stays there."""
_TRIES_TIMED = 3
_CV_SHARE_OF_A_FEATURE_ROUND = 0.75
"""Computing and testing new features is about a quarter of a round that adds them."""
_CELLS_IN_A_UNIT_OF_WORK = 1e6
_LEAST_COST = 0.1


class Try(NamedTuple):
    """A round with the screen that led to it, or a screen that led to none."""

    arm: str | None
    cost: float
    """In cross-validations of the best round's model."""
    seconds: float
    reward: float
    round: Round | None


class TrackRecord:
    """Every try of the run, in order. Unless `by_the_clock`, costs count work, which is the same in any run."""

    def __init__(self, brief: Brief, by_the_clock: bool) -> None:
        self.seconds_for_a_cv = _seconds_for_a_cv(brief)
        self._by_the_clock = by_the_clock
        evaluation = brief.contract.evaluation
        inputs = max(len(brief.recipes[brief.tree.nodes[0].round].inputs), 1)
        self.work_of_a_cv = brief.rows * inputs * evaluation.folds * brief.repeats / _CELLS_IN_A_UNIT_OF_WORK
        screens_after = defaultdict(list)
        for screen in brief.screens:
            screens_after[screen.after].append(screen)
        self.tries: list[Try] = []
        winners: list[Screened] = []
        for round_ in brief.rounds:
            self.tries.append(self._try([*winners, round_], round_))
            screens = screens_after[round_.round]
            self.tries += [self._try([screen], None) for screen in screens if not screen.proposal]
            winners = [screen for screen in screens if screen.proposal]
        self._by_arm = defaultdict(list)
        for one in self.tries:
            self._by_arm[one.arm].append(one)

    def _try(self, events: list[Round | Screened], round_: Round | None) -> Try:
        seconds = sum(event.seconds for event in events)
        if self._by_the_clock:
            cost = (seconds + (round_.seconds_aside if round_ else 0)) / self.seconds_for_a_cv
        else:
            cost = sum(event.work for event in events) / self.work_of_a_cv
        return Try(events[-1].arm, max(cost, _LEAST_COST), seconds, reward_of(round_) if round_ else 0.0, round_)

    def promise(self, arm: str, prior: float) -> float:
        """Return the reward that an arm's next try is expected to earn."""
        least = _LEAST_PROMISE_IN_THE_LIBRARY if is_arm_of_the_library(arm) else _LEAST_PROMISE
        return self.promise_of(self._by_arm[arm], prior, least)

    @staticmethod
    def promise_of(tries: list[Try], prior: float, least: float = _LEAST_PROMISE) -> float:
        """Return the reward that is expected of the try that follows these."""
        earned = _WEIGHT_OF_THE_PRIOR * prior
        weight = _WEIGHT_OF_THE_PRIOR
        for one in tries:
            earned = _FADING_PER_TRY * earned + one.reward
            weight = _FADING_PER_TRY * weight + 1
        return max(earned / weight, least)

    def spent(self, arm: str) -> float:
        """Return what all of an arm's tries have cost."""
        return sum(one.cost for one in self._by_arm[arm])

    def cost_of(self, round_: Round) -> float:
        """Return what a round cost, without the screen that led to it."""
        return self._try([round_], round_).cost

    def next_cost(self, arm: str | None, estimate: float) -> float:
        """Return what an arm's next try will cost, by its latest rounds if it has had any, or else by the estimate."""
        rounds = [one.cost for one in self._by_arm[arm] if one.round and one.round.verdict != "duplicate"]
        return statistics.mean(rounds[-_TRIES_TIMED:]) if rounds else estimate


def _seconds_for_a_cv(brief: Brief) -> float:
    """Estimate what one cross-validation of the best round's model takes, from the latest rounds on its branch."""
    best = brief.tree.nodes[0]
    branch = [round_ for round_ in brief.tree.branch(best) if round_.round >= brief.tree.root.round] or [best]
    typical = [round_ for round_ in branch if not _paid_for_more_than_a_cv(round_)] or branch
    seconds = [round_.full_seconds * (_CV_SHARE_OF_A_FEATURE_ROUND if round_.added else 1) for round_ in typical[:2]]
    return max(statistics.mean(seconds), 0.05)


def _paid_for_more_than_a_cv(round_: Round) -> bool:
    """Return whether a round tuned a model, or fitted a model of text, whose values later rounds get from the cache."""
    return round_.proposal.get("action") == "tune" or round_.proposal.get("tool") == "text_model"
