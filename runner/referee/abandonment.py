"""When a challenger's first folds are bad enough that the rest would be wasted."""

from collections.abc import Sequence
from typing import NamedTuple

from runner.errors import RoundEnded
from runner.records.recipe import Recipe
from runner.records.text import figure

FIRST_FOLDS = 2
"""The number is fixed, so that a verdict does not depend on the number of workers."""
_FEWEST_ROWS = 10_000
_FEWEST_FOLDS = 4
_HOPELESS = -0.5
"""In standard errors. A gain that would just be promoted four times in five falls below it about once in fifty."""


class EarlyGain(NamedTuple):
    """A challenger's gain over one rival on the first folds alone, and its standard error."""

    gain: float
    stderr: float


class Abandoned(RoundEnded):
    """A challenger is rejected on its first folds, where it had this gain over the champion."""

    def __init__(self, reason: str, gain: float, stderr: float) -> None:
        super().__init__("rejected", "promotion", reason)
        self.gain = gain
        self.stderr = stderr


def applies(rows: int, folds: int, challenger: Recipe, parent: Recipe) -> bool:
    """Return whether a challenger may be abandoned, which takes a large CV and a challenger like its parent.

    Another family may be worth its place in a blend, and a simpler model wins without a gain.
    """
    is_alike = challenger.families == parent.families and len(challenger.inputs) >= len(parent.inputs)
    return rows >= _FEWEST_ROWS and folds >= _FEWEST_FOLDS and is_alike


def abandon_if_behind(gains: Sequence[EarlyGain], score: float, folds: int) -> None:
    """End the round if the challenger is clearly behind every rival. `gains` are over the champion, then the parent."""
    if not all(early.gain < _HOPELESS * early.stderr for early in gains):
        return
    over_champion = gains[0]
    gain = figure(over_champion.gain, signed=True, like=score)
    stderr = figure(over_champion.stderr, like=score)
    reason = f"Abandoned after {FIRST_FOLDS} of {folds} folds, where it was behind ({gain} ± {stderr})."
    raise Abandoned(reason, over_champion.gain, over_champion.stderr)
