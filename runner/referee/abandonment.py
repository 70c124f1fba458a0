"""When the first folds are bad enough that the rest would be wasted."""

from runner.errors import RoundEnded
from runner.records.recipe import Recipe
from runner.records.text import figure

_FEWEST_ROWS, _FEWEST_FOLDS = 10_000, 4
_HOPELESS = -0.5
"""In standard errors. A gain that would just be promoted four times in five falls below it about once in fifty."""


def applies(rows: int, folds: int, challenger: Recipe, parent: Recipe) -> bool:
    """Another family may be worth its place in a blend, and a simpler model wins without a gain."""
    is_alike = challenger.families == parent.families and len(challenger.inputs) >= len(parent.inputs)
    return rows >= _FEWEST_ROWS and folds >= _FEWEST_FOLDS and is_alike


def check(looks: list[tuple[float, float]], score: float, folds: int) -> None:
    """`looks` are its gain and error against the champion, then against its parent."""
    if all(gain < _HOPELESS * stderr for gain, stderr in looks):
        gain, stderr = figure(looks[0][0], True, score), figure(looks[0][1], like=score)
        raise Abandoned(f"Abandoned after 2 of {folds} folds, where it was behind ({gain} ± {stderr}).", *looks[0])


class Abandoned(RoundEnded):
    def __init__(self, reason: str, gain: float, stderr: float) -> None:
        super().__init__("rejected", "promotion", reason)
        self.gain, self.stderr = gain, stderr
