"""What a run's time and money bought, worked out from its journal. `morning.py` shows it.

`ends` is always the run's clock at the end of each round.
"""

import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runner.journal.round_account import built_on
from runner.records.events import Round
from runner.records.idea_families import family_of
from runner.records.state import RunState
from runner.referee.optimism import SelectionLuck

GROWTH = 3
"""The outlook is for a run that is this many times as long, as the built-in search's own is."""
_FEWEST_ROUNDS_FOR_AN_OUTLOOK = 10
_LEAST_SECONDS = 0.05
"""Anything shorter would be shown as no time at all."""


@dataclass
class IdeaAccount:
    """What one kind of idea took and gave."""

    rounds: int = 0
    promoted: int = 0
    gain: float = 0.0
    """What its rounds on the way from the baseline to the champion added to the CV score."""
    seconds: float = 0.0
    cost_usd: float = 0.0


class Outlook(NamedTuple):
    """What the later part of a run gained, from which more time is judged."""

    seconds: float
    """The length of that part."""
    gain: float
    """It is corrected for selection."""
    rounds: int
    """How many rounds were scored in it."""
    noise: float
    """The usual standard error of a gain in this run."""


def corrected_scores(state: RunState) -> dict[int, float]:
    """Return the CV score of each champion, by its round, less what it is estimated to owe to selection."""
    luck = SelectionLuck(state.rounds, state.contract.evaluation.sign)
    promoted = [round_ for round_ in state.rounds if round_.verdict == "promoted"]
    return {one.round: one.champion.score if one.is_by_choice else luck.corrected(one) for one in promoted}


def idea_accounts(state: RunState) -> dict[str, IdeaAccount]:
    """Return the account of each kind of idea, the largest gain first. The gains add up to the champion's."""
    accounts: dict[str, IdeaAccount] = defaultdict(IdeaAccount)
    for round_ in state.rounds[1:]:
        account = accounts[_kind_of(round_)]
        account.rounds += 1
        account.promoted += round_.verdict == "promoted"
        account.seconds += round_.seconds
        account.cost_usd += round_.cost_usd
    for screen in state.screens:
        accounts[screen.family].seconds += screen.seconds
    round_ = state.champion
    while parent := built_on(round_, state.rounds):
        accounts[_kind_of(round_)].gain += _step(round_, parent, state)
        round_ = parent
    return dict(sorted(accounts.items(), key=lambda item: (-item[1].gain, -item[1].seconds)))


def seconds_by_work(state: RunState, ends: Sequence[float]) -> dict[str, float]:
    """Return the time that each kind of work took. With the rest, which no event accounts for, it is the run's."""
    seconds: dict[str, float] = defaultdict(float)
    for round_ in state.rounds:
        seconds[_work_of(round_)] += round_.seconds
    seconds["Screening candidates"] = sum(screen.seconds for screen in state.screens)
    seconds["Agents' experiments"] = sum(experiment.seconds for experiment in state.experiments)
    whole = state.elapsed if state.finished else ends[-1]
    seconds["Reading and checking the data"] = max(ends[0] - state.rounds[0].seconds, 0)
    seconds["The holdout and the final model, with any wait before them"] = whole - ends[-1]
    seconds["Between rounds: planning, waiting and any restart"] = whole - sum(seconds.values())
    longest_first = sorted(seconds.items(), key=lambda item: -item[1])
    return {work: taken for work, taken in longest_first if taken >= _LEAST_SECONDS}


def costs_by_role(state: RunState) -> dict[str, list[float]]:
    """Return the cost of each call to Claude, by the role in which it was asked."""
    costs = defaultdict(list)
    for call, cost in state.spending.costs.items():
        costs[state.spending.roles.get(call, "greeting")].append(cost)
    return dict(sorted(costs.items(), key=lambda item: -sum(item[1])))


def outlook(state: RunState, ends: Sequence[float], corrected: dict[int, float]) -> Outlook | None:
    """Return what was gained since the run had a third of its age, or None if too few rounds were scored since."""
    rounds = state.rounds
    # A score that was imposed, as after a column was forbidden, says nothing of what the search gains.
    last_imposed = max(round_.round for round_ in rounds if round_.is_imposed)
    began = max(ends[-1] / GROWTH, ends[last_imposed])
    first_late = bisect_right(ends, began)
    scored = sum(round_.score is not None for round_ in rounds[first_late:])
    if scored < _FEWEST_ROUNDS_FOR_AN_OUTLOOK:
        return None
    earlier = rounds[rounds[first_late - 1].champion.round]
    champion = state.champion
    gain = state.contract.evaluation.sign * (corrected[champion.round] - corrected[earlier.round])
    if champion.members and not earlier.members:
        # A shorter run would have ended with an ensemble too.
        gain -= _step(champion, rounds[champion.members[0]], state)
    noise = statistics.median([round_.stderr for round_ in rounds[first_late:] if round_.stderr] or [0])
    return Outlook(ends[-1] - began, max(gain, 0), scored, noise)


def _step(round_: Round, parent: Round, state: RunState) -> float:
    if round_.score is None or parent.score is None:
        return 0
    return state.contract.evaluation.sign * (round_.score - parent.score)


def _kind_of(round_: Round) -> str:
    if round_.is_imposed:
        return "imposed by a person or the contract"
    return family_of(round_) or "features of no stated kind"


def _work_of(round_: Round) -> str:
    if round_.round == 0:
        return "The baseline"
    if round_.score is None:
        return "Rounds that got no score"
    family = family_of(round_)
    if family == "ensemble":
        return "Rounds on ensembles"
    return "Rounds on models" if family == "model" else "Rounds on features"
