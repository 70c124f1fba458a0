"""Whether a challenger is better enough, and surely enough, to become the champion."""

from dataclasses import dataclass

from scipy.special import stdtrit

from runner.contract.schema import Contract
from runner.records.events import PairedTest
from runner.records.text import figure


@dataclass(frozen=True)
class Decision:
    promoted: bool
    rule: str
    reason: str


def margin_of_error(stderr: float, freedom: int, confidence: float) -> float:
    return float(stdtrit(freedom, confidence)) * stderr


def decide(test: PairedTest, contract: Contract) -> Decision:
    promotion = contract.promotion
    margin = margin_of_error(test.stderr, test.freedom, promotion.confidence)
    least, confidence = promotion.min_gain.of(test.against), f"{promotion.confidence * 100:g}% confidence"
    won, folds = sum(gain > 0 for gain in test.fold_gains), len(test.fold_gains)
    tally = f"in {won} of {folds} {'periods' if contract.cv == 'time' else 'folds'}"
    if test.gain < -margin:
        return Decision(False, "promotion", f"Worse than the champion, at {confidence}.")
    if test.gain <= margin:
        needed = figure(max(margin, least), True, test.score)
        return Decision(
            False, "promotion.confidence", f"Inconclusive: better {tally}, and {confidence} needs {needed}."
        )
    if test.gain < least:
        needed = figure(least, True, test.score)
        return Decision(False, "promotion.min_gain", f"Better, but by less than the contract's {needed}.")
    if contract.cv == "time" and won * 2 <= folds:
        return Decision(
            False, "promotion", f"Inconclusive: better overall, but only {tally}, and a gain must hold in most."
        )
    return Decision(True, "promotion", f"Better {tally}.")


def detectable_gain(stderr: float, freedom: int, score: float, contract: Contract) -> float:
    """The true gain that would be promoted four times in five."""
    needed = max(margin_of_error(stderr, freedom, contract.promotion.confidence), contract.promotion.min_gain.of(score))
    return needed + margin_of_error(stderr, freedom, 0.8)
