"""Estimates how much of the champion's CV score is luck, since of many steps it kept those that looked good.

Each step's true lift is taken to be zero, or else normal about zero. All the run's steps say how often it is which,
and how large. A kept step then counts for its posterior mean, which selection does not bias. No verdict rests on this.
"""

import itertools
import statistics
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from runner.records.events import Round

_SHARES_OF_REAL_STEPS = (0.02, 0.1, 0.3, 0.6)
_DEVIATIONS_OF_REAL_STEPS = (1.5, 3.0, 6.0, 12.0, 24.0)
"""In standard errors."""
_MOST_STDERRS = 30


def corrected_score(rounds: Sequence[Round], sign: float) -> float:
    """Return the champion's CV score, less what each step on its way is expected to owe to chance."""
    return SelectionLuck(rounds, sign).corrected(rounds[rounds[-1].champion.round])


class SelectionLuck:
    """What all the rounds of a run say of the luck in any of its champions."""

    def __init__(self, rounds: Sequence[Round], sign: float) -> None:
        self._rounds = rounds
        self._sign = sign
        self._lifts = {one.round: one.lift for one in rounds if one.lift and one.lift.stderr and one.parent is not None}
        self._evidence = {number: lift.gain / lift.stderr for number, lift in self._lifts.items()}
        self._tried = [value for number, value in self._evidence.items() if not rounds[number].is_for_the_library]
        self._tried += [one.gain / one.stderr for one in rounds if one.lift is None and one.gain and one.stderr]
        self._metric_per_guide = _metric_per_guide(rounds)

    def corrected(self, champion: Round) -> float:
        """Return the CV score of a promoted round, less what each step on its way is expected to owe to chance."""
        rounds = self._rounds
        lifts = self._lifts
        # An ensemble's own score is marked down already. What is left is the luck in its heaviest member.
        last_step = rounds[champion.members[0]].parent if champion.members else champion.round
        if champion.members and not rounds[champion.members[0]].is_for_the_library:
            last_step = champion.members[0]
        kept = [number for number in _way_to(last_step, rounds) if number in lifts and lifts[number].gain > 0]
        if not kept:
            return champion.champion.score
        tried = self._tried + [self._evidence[number] for number in kept if rounds[number].is_for_the_library]
        of_kept = np.clip([self._evidence[number] for number in kept], 0, _MOST_STDERRS)
        by_chance = of_kept - _posterior_means(of_kept, np.clip(tried, -_MOST_STDERRS, _MOST_STDERRS))
        luck = float(by_chance @ [lifts[number].stderr for number in kept]) * self._metric_per_guide
        gain = self._sign * (champion.champion.score - rounds[0].champion.score)
        return champion.champion.score - self._sign * min(luck, max(gain, 0))


def _way_to(number: int | None, rounds: Sequence[Round]) -> list[int]:
    way = []
    while number is not None:
        way.append(number)
        number = rounds[number].parent
    return way


def _posterior_means(values: NDArray[np.float64], population: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the expected true lifts behind these values, averaged over the priors by how well each fits them all."""
    log_likelihoods = []
    means = []
    for share, deviation in itertools.product(_SHARES_OF_REAL_STEPS, _DEVIATIONS_OF_REAL_STEPS):
        variance = 1 + deviation**2
        log_likelihoods.append(np.logaddexp(*_log_densities(population, share, variance)).sum())
        if_none, if_real = _log_densities(values, share, variance)
        means.append(np.exp(if_real - np.logaddexp(if_none, if_real)) * values * deviation**2 / variance)
    return np.asarray(np.average(means, axis=0, weights=np.exp(log_likelihoods - np.max(log_likelihoods))))


def _log_densities(
    values: NDArray[np.float64], share: float, variance: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the log density of each value together with no true lift, and together with a real one."""
    return np.log(1 - share) - values**2 / 2, np.log(share / np.sqrt(variance)) - values**2 / (2 * variance)


def _metric_per_guide(rounds: Sequence[Round]) -> float:
    """Return a standard error in the contract's metric, for one of 1 in the metric that lifts are measured in."""
    ratios = [
        round_.stderr / round_.lift.stderr
        for before, round_ in itertools.pairwise(rounds)
        if round_.parent == before.champion.round and round_.stderr and round_.lift and round_.lift.stderr
    ]
    return statistics.median(ratios or [1.0])
