"""Whether a challenger is better enough, and surely enough, to become the champion."""

from dataclasses import dataclass

from scipy.special import stdtrit

from runner.contract.schema import Contract
from runner.records.events import PairedTest
from runner.records.text import figure

_POWER = 0.8
"""A gain counts as detectable if it would be promoted this often."""
_UPPER_END_OF_AN_INTERVAL = 0.975
"""A 95% interval leaves out 2.5% on each side."""


@dataclass(frozen=True)
class Ruling:
    """Whether a challenger is promoted, the key of the contract that settled it, and the reason for the journal."""

    promoted: bool
    rule: str
    reason: str


def judge_gain(test: PairedTest, contract: Contract) -> Ruling:
    """Promote a gain that exceeds its margin of error, reaches `min_gain` and, over time, holds in most periods."""
    promotion = contract.promotion
    # By Bonferroni, the best of so many variants passes by chance no more often than a single one would.
    level = promotion.confidence if test.looks == 1 else 1 - (1 - promotion.confidence) / test.looks
    margin = margin_of_error(test.stderr, test.freedom, level)
    min_gain = promotion.min_gain.of(test.against)
    is_over_time = contract.cv == "time"
    folds = len(test.fold_gains)
    folds_won = sum(gain > 0 for gain in test.fold_gains)
    tally = f"in {folds_won} of {folds} {'periods' if is_over_time else 'folds'}"
    confidence = f"{promotion.confidence * 100:g}% confidence"
    if test.looks > 1:
        confidence += f" in the best of {test.looks:,} variants"

    if test.gain < -margin:
        return Ruling(promoted=False, rule="promotion", reason=f"Worse than the champion, at {confidence}.")
    if test.gain <= margin:
        needed = figure(max(margin, min_gain), signed=True, like=test.score)
        reason = f"Inconclusive: better {tally}, and {confidence} needs {needed}."
        return Ruling(promoted=False, rule="promotion.confidence", reason=reason)
    if test.gain < min_gain:
        needed = figure(min_gain, signed=True, like=test.score)
        reason = f"Better, but by less than the contract's {needed}."
        return Ruling(promoted=False, rule="promotion.min_gain", reason=reason)
    if is_over_time and folds_won * 2 <= folds:
        reason = f"Inconclusive: better overall, but only {tally}, and a gain must hold in most."
        return Ruling(promoted=False, rule="promotion", reason=reason)
    return Ruling(promoted=True, rule="promotion", reason=f"Better {tally}.")


def margin_of_error(stderr: float, freedom: int, confidence: float) -> float:
    """Return the one-sided margin of error by Student's t, with `freedom` degrees of freedom."""
    return float(stdtrit(freedom, confidence)) * stderr


def interval_margin(stderr: float, freedom: int) -> float:
    """Return half the width of a 95% interval."""
    return margin_of_error(stderr, freedom, _UPPER_END_OF_AN_INTERVAL)


def detectable_gain(stderr: float, freedom: int, score: float, contract: Contract) -> float:
    """Return the true gain over this score that would be promoted four times in five."""
    margin = margin_of_error(stderr, freedom, contract.promotion.confidence)
    needed = max(margin, contract.promotion.min_gain.of(score))
    return needed + margin_of_error(stderr, freedom, _POWER)
