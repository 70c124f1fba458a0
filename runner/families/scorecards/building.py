"""Builds a scorecard: bins, then the choice of inputs, then slopes, then points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.families.bins import bins_of
from runner.families.scorecards.binning import BinnedInput, bin_input
from runner.families.scorecards.cards import InputCard, Leaving, mean_over_rows
from runner.families.scorecards.rules import CardRules
from runner.families.scorecards.selection import leaving_inputs
from runner.families.scorecards.slopes import InputTerms, fit_slopes, with_bends
from runner.families.training import Floats, State, Training


class _Regression(NamedTuple):
    """The regression on the inputs that stay."""

    worth: dict[int, Floats]
    """By an input's position, what its bins add to the margin before any rounding, as bins × outputs."""
    intercept: Floats
    left: dict[int, Leaving]


def build(training: Training, rules: CardRules) -> State:
    """Return a scorecard's state. With two classes its points are whole, and its margins follow from them."""
    targets = training.standard_targets()
    positions = range(training.matrix.shape[1] - len(training.flagged))
    inputs = [bin_input(training, position, targets.values, rules) for position in positions]
    scale = rules.scale(training.problem)
    fitted = _regress(inputs, leaving_inputs(inputs, training, rules), training, rules)

    cards = []
    intercept = fitted.intercept
    for position, binned in enumerate(inputs):
        exact = fitted.worth.get(position, np.zeros(binned.tally.sums.shape))
        card = binned.card | _rounded(exact, training.problem, rules)
        card["rows"] = binned.tally.rows.tolist()
        card["weights"] = binned.tally.weights.tolist()
        card["means"] = (targets.centre + targets.scale * binned.tally.means).tolist()
        if position in fitted.left:
            card["left"] = fitted.left[position]
        # The intercept takes up what rounding has moved the mean row by.
        intercept = intercept + mean_over_rows(card, exact - card["worth"])
        cards.append(card)

    state: State = {"problem": training.problem, "cards": cards, "scale": scale}
    if training.problem == "binary":
        state["base_points"] = round(scale["offset"] + scale["factor"] * float(intercept[0]))
        intercept = np.array([(state["base_points"] - scale["offset"]) / scale["factor"]])
    gains = [_gain(card) for card in cards] + [0.0] * len(training.flagged)
    return state | {"intercept": intercept.tolist(), "gains": gains}


def _regress(
    inputs: Sequence[BinnedInput], left: dict[int, Leaving], training: Training, rules: CardRules
) -> _Regression:
    """Fit the slopes of the inputs that have not left, and again without any that then earn no points."""
    terms = {
        position: _terms(binned, position, training, rules)
        for position, binned in enumerate(inputs)
        if position not in left
    }
    while True:
        slopes = fit_slopes(training, list(terms.values()))
        worth = {}
        idle = {}
        for position, of_input in zip(terms, slopes.of_inputs, strict=True):
            worth[position] = terms[position].by_bin @ of_input
            rounded = np.array(_rounded(worth[position], training.problem, rules)["worth"])
            if not np.ptp(rounded[inputs[position].tally.weights > 0], axis=0).any():
                # A slope of exactly 0 is one that its bound kept from changing sign.
                idle[position] = Leaving(why="flat" if of_input.any() else "sign")
        if not idle:
            return _Regression(worth, slopes.intercept, left)
        left = left | idle
        terms = {position: of_input for position, of_input in terms.items() if position not in idle}


def _terms(binned: BinnedInput, position: int, training: Training, rules: CardRules) -> InputTerms:
    by_bin = np.array(binned.card["evidence"])
    if training.problem == "binary" and rules.points == "ordered":
        by_bin = with_bends(by_bin, binned.tally.weights > 0)
    return InputTerms(by_bin, bins_of(binned.card, training.matrix, position))


def _rounded(worth: Floats, problem: str, rules: CardRules) -> InputCard:
    """Return the part of a card that gives its bins' worth, which for two classes is that of whole points."""
    if problem != "binary":
        return InputCard(worth=worth.tolist())
    factor = rules.scale(problem)["factor"]
    points = np.round(factor * worth).astype(int)
    # Adding zero makes -0.0 into 0.0.
    return InputCard(points=points[:, 0].tolist(), worth=(points / factor + 0).tolist())


def _gain(card: InputCard) -> float:
    """Return how far an input moves a training row's margins from their mean, on average."""
    worth = np.array(card["worth"])
    return float(mean_over_rows(card, np.abs(worth - mean_over_rows(card, worth))).sum())
