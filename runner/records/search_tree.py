"""Monte Carlo tree search over the journal: which round to build on, and with which family of idea.

A round is a playout. The gate wants evidence that one small step seldom has, so a step that only looks good stays in
the tree, and a later challenger faces the champion with the gains of its whole branch.
"""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from runner.records.events import Lift, Round, Screened
from runner.records.idea_families import family_of

_PROMISING, _SURE = 0.3, 3.0
"""In standard errors."""
_NODE_CURIOSITY, _FAMILY_CURIOSITY, _KEPT = 0.35, 0.15, 4
_PRIORS = {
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
"""The reward that each is credited with before it is tried."""


def is_promising(lift: Lift | None) -> bool:
    return lift is not None and lift.gain > _PROMISING * lift.stderr


class SearchTree:
    def __init__(self, rounds: Sequence[Round], screens: Sequence[Screened], method: str) -> None:
        self._rounds, self._screens, self._is_greedy = rounds, screens, method == "greedy"
        champion = rounds[rounds[-1].champion.round]
        # The built-in agent's own blends are dear to build on. What anyone else had promoted must be built on.
        self.root = next(r for r in reversed(rounds) if r.verdict == "promoted" and r.author != "builtin")
        self._values = {self.root.round: self.root.lift.merit if self.root.lift else 0.0}
        for round_ in rounds[self.root.round + 1 :]:
            if round_.parent in self._values and round_.lift and round_.models == self.root.models:
                if round_.verdict == "promoted":  # It may have won by being simpler.
                    self._values[round_.round] = max(round_.lift.merit, self._values[round_.parent])
                elif is_promising(round_.lift) and not round_.suspect:
                    self._values[round_.round] = round_.lift.merit
        best = sorted(self._values, key=lambda number: (self._values[number], number), reverse=True)[:_KEPT]
        self.nodes = [champion] if self._is_greedy else [rounds[number] for number in best]
        """The best first."""

    def parent(self) -> Round:
        """The node with the highest upper confidence bound."""
        if len(self.nodes) == 1:
            return self.nodes[0]
        visits = Counter(round_.parent for round_ in self._rounds)
        errors = [r.lift.stderr for r in self._rounds[self.root.round + 1 :] if r.lift and r.lift.stderr]
        unit = statistics.median(errors or [1])

        def bound(node: Round) -> float:
            doubt = math.sqrt(math.log(len(self._rounds)) / (1 + visits[node.round]))
            return self._values[node.round] / unit + _NODE_CURIOSITY * doubt

        return max(self.nodes, key=bound)

    def families(self) -> list[str]:
        """By their upper confidence bounds on gain for the work spent; under a greedy search, by that gain alone."""
        rewards, tries = dict(_PRIORS), Counter[str | None]()
        work = dict.fromkeys(_PRIORS, 1.0)
        usual = statistics.median([round_.work for round_ in self._rounds if round_.work] or [1])
        for round_ in self._rounds[1:]:
            if (family := family_of(round_)) in work:
                lift = round_.lift
                evidence = lift.gain / lift.stderr if lift and lift.stderr else 0
                rewards[family] += max(min(evidence / _SURE, 1), 0.3 * (round_.verdict == "promoted"), 0)
                work[family] += max(round_.work / usual, 0.5)
                tries[family] += 1
        for screen in self._screens:
            work[screen.family] += max(screen.work / usual, 0.2)
            tries[screen.family] += not screen.proposal

        def bound(family: str) -> float:
            doubt = math.sqrt(math.log(2 + tries.total()) / (1 + tries[family]))
            return rewards[family] / work[family] + _FAMILY_CURIOSITY * doubt * (not self._is_greedy)

        return sorted(_PRIORS, key=bound, reverse=True)

    def branch(self, node: Round) -> list[Round]:
        """It and its ancestors, the nearest first."""
        branch = [node]
        while (parent := branch[-1].parent) is not None:
            branch.append(self._rounds[parent])
        return branch
