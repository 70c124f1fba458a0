"""Monte Carlo tree search over the journal: which round to build on, and with which family of idea.

A round is a playout. Promotion wants evidence that one small step seldom has, so a step that only looks good stays in
the tree, and a later challenger faces the champion with the gains of its whole branch.
"""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from runner.records.events import ARMS_OF_THE_TESTING_MODEL, Lift, Round, Screened
from runner.records.idea_families import family_of

RULES_OF_CONDITIONS = ("promotion.max_psi", "promotion.max_proxy")
"""A round that one of these rejected has a gain that the contract forbids, so nothing is built on it."""

_PROMISING_STDERRS = 0.3
"""A round stays in the tree if its lift is more than this many standard errors."""
_FULL_REWARD_STDERRS = 3.0
"""A lift of this many standard errors earns a round's family the full reward of 1."""
_HALF_REWARD_STDERRS = 1.5
"""A model of the library earns half of it, if its share of a blend gains this many."""
_LEAST_REWARD_IF_PROMOTED = 0.3
_MOST_NODES = 4

# How much a confidence bound favours what has seldom been tried.
_NODE_EXPLORATION = 0.35
_FAMILY_EXPLORATION = 0.15

# Work is counted in multiples of the median round's.
_PRIOR_WORK = 1.0
_LEAST_WORK_OF_A_ROUND = 0.5
_LEAST_WORK_OF_A_SCREEN = 0.2

_PRIOR_REWARDS = {
    "aggregates": 0.45,
    "model": 0.4,
    "ratios": 0.38,
    "text": 0.35,
    "trends": 0.33,
    "sequences": 0.33,
    "calendar": 0.25,
    "simplification": 0.2,
    "encodings": 0.1,
    "neighbours": 0.1,
    "child_model": 0.1,
    "cleaning": 0.05,
}
"""The reward that each family of idea is credited with before it is tried."""


@dataclass
class _FamilyRecord:
    """What a family of idea has earned and cost so far."""

    reward: float
    work: float = _PRIOR_WORK
    tries: int = 0


def is_promising(lift: Lift | None) -> bool:
    """Return whether a round did well enough against its parent to be built on, even without a promotion."""
    return lift is not None and lift.gain > _PROMISING_STDERRS * lift.stderr


class SearchTree:
    """The rounds that are worth building on, and the order in which to try families of idea.

    `method` is the contract's `agent.search`. A greedy search builds on the champion alone, and does not explore.
    """

    def __init__(self, rounds: Sequence[Round], screens: Sequence[Screened], method: str) -> None:
        self._rounds = rounds
        self._screens = screens
        self._is_greedy = method == "greedy"
        # The root is the latest promotion that the built-in agent did not bring. The search must keep what others
        # have won, but need not build on a blend of its own, which would make every later round slow. For the same
        # reason, a round in which it took up another model to test features with is a root too.
        self.root = next(round_ for round_ in reversed(rounds) if _is_a_root(round_))
        self._merits = self._merits_of_nodes()
        self.nodes = self._best_nodes()
        """The rounds that may be built on, the best first."""

    def _merits_of_nodes(self) -> dict[int, float]:
        """Return the merit of the root, and of each promoted or promising descendant with the same models, by round."""
        merits = {self.root.round: self.root.lift.merit if self.root.lift else 0.0}
        for round_ in self._rounds_after_root():
            if round_.parent not in merits or not round_.lift or round_.models != self.root.models:
                continue
            if round_.is_for_the_library or round_.rule in RULES_OF_CONDITIONS:
                continue
            if round_.verdict == "promoted":
                # It may have won by being simpler, with less merit than its parent.
                merits[round_.round] = max(round_.lift.merit, merits[round_.parent])
            elif (is_promising(round_.lift) or _is_pruned_at_no_loss(round_)) and not round_.suspect:
                merits[round_.round] = round_.lift.merit
        return merits

    def _best_nodes(self) -> list[Round]:
        if self._is_greedy:
            champion = self._rounds[self._rounds[-1].champion.round]
            return [champion]
        best_first = sorted(self._merits, key=lambda number: (self._merits[number], number), reverse=True)
        return [self._rounds[number] for number in best_first[:_MOST_NODES]]

    def _rounds_after_root(self) -> Sequence[Round]:
        return self._rounds[self.root.round + 1 :]

    def parent(self) -> Round:
        """Return the node to build on next, which is the one with the highest upper confidence bound."""
        if len(self.nodes) == 1:
            return self.nodes[0]
        visits = Counter(round_.parent for round_ in self._rounds)
        stderrs = [round_.lift.stderr for round_ in self._rounds_after_root() if round_.lift and round_.lift.stderr]
        usual_stderr = statistics.median(stderrs or [1])

        def upper_bound(node: Round) -> float:
            uncertainty = math.sqrt(math.log(len(self._rounds)) / (1 + visits[node.round]))
            return self._merits[node.round] / usual_stderr + _NODE_EXPLORATION * uncertainty

        return max(self.nodes, key=upper_bound)

    def idea_families(self) -> list[str]:
        """Return the families of idea, best first, by the upper confidence bound on their reward for the work spent.

        A greedy search goes by that reward alone.
        """
        records = self._family_records()
        all_tries = sum(record.tries for record in records.values())

        def upper_bound(family: str) -> float:
            record = records[family]
            reward_for_work = record.reward / record.work
            if self._is_greedy:
                return reward_for_work
            uncertainty = math.sqrt(math.log(2 + all_tries) / (1 + record.tries))
            return reward_for_work + _FAMILY_EXPLORATION * uncertainty

        return sorted(records, key=upper_bound, reverse=True)

    def _family_records(self) -> dict[str, _FamilyRecord]:
        records = {family: _FamilyRecord(reward) for family, reward in _PRIOR_REWARDS.items()}
        usual_work = statistics.median([round_.work for round_ in self._rounds if round_.work] or [1])
        for round_ in self._rounds[1:]:
            family = family_of(round_)
            if family in records:
                records[family].reward += reward_of(round_)
                records[family].work += max(round_.work / usual_work, _LEAST_WORK_OF_A_ROUND)
                records[family].tries += 1
        for screen in self._screens:
            records[screen.family].work += max(screen.work / usual_work, _LEAST_WORK_OF_A_SCREEN)
            # A screen with winners leads to a round, which counts as the try.
            if not screen.proposal:
                records[screen.family].tries += 1
        return records

    def branch(self, node: Round) -> list[Round]:
        """Return a round and its ancestors, the nearest first."""
        branch = [node]
        while (parent := branch[-1].parent) is not None:
            branch.append(self._rounds[parent])
        return branch

    def importances(self, node: Round) -> dict[str, float]:
        """Return the inputs' importances as they were last measured on a round's branch."""
        return next((round_.importances for round_ in self.branch(node) if round_.importances), {})


def _is_a_root(round_: Round) -> bool:
    if round_.arm in ARMS_OF_THE_TESTING_MODEL:
        return round_.lift is not None and round_.rule not in RULES_OF_CONDITIONS
    # The members of an ensemble from the library are rounds of their own, and it would make every later round slow.
    return round_.verdict == "promoted" and round_.author != "builtin" and not round_.members


def _is_pruned_at_no_loss(round_: Round) -> bool:
    return bool(round_.dropped and not round_.added and round_.lift and round_.lift.gain >= 0)


def reward_of(round_: Round) -> float:
    """Return what a round earns, from 0 to 1, by the evidence for its lift or for its worth in a blend.

    Late in a run few models add to the blend. One that does it no harm still earns more than one that does.
    """
    lift = round_.lift
    if not lift:
        reward = 0.0
    elif round_.is_for_the_library:
        reward = (1 + math.tanh((lift.blended - _HALF_REWARD_STDERRS) / 2)) / 2
    else:
        reward = min(lift.gain / lift.stderr / _FULL_REWARD_STDERRS, 1) if lift.stderr else 0.0
    return max(reward, _LEAST_REWARD_IF_PROMOTED if round_.verdict == "promoted" else 0.0)
