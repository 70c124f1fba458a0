"""One input's part of a scorecard, as it is stored."""

from typing import Literal, NotRequired, TypedDict

import numpy as np

from runner.families.bins import InputBins, blank_bin, count_bins
from runner.families.training import Floats


class Leaving(TypedDict):
    """Why an input gets no points."""

    why: Literal["weak", "chance", "collinear", "sign", "flat"]
    rival: NotRequired[int]
    """The position of the stronger input with which it is collinear."""
    correlation: NotRequired[float]


class InputCard(InputBins, total=False):
    """An input's bins, and what the fit has found out about them so far. A first edition's card has only `worth`.

    A group is the bins that are weighed as one. Only a category's values are ever several to a group.
    """

    groups: list[int]
    """For a category whose values are grouped, the number of each value's group."""
    is_set: bool
    """Whether the contract gave the edges or the groups."""
    trend: str
    """The way in which a number's evidence is held to run: "increasing", "decreasing", "peak" or "valley"."""
    rows: list[int]
    """The training rows in each bin."""
    weights: list[float]
    """Their weight, where the mean row's is 1."""
    means: list[list[float]]
    """The weighted mean of their labels, as bins × outputs. It says nothing where there is no row."""
    evidence: list[list[float]]
    """How far the margin of each bin's group lies from that of all rows, as bins × outputs."""
    iv: float
    """With two classes, the information value."""
    left: Leaving
    points: list[int]
    """With two classes, each bin's whole points."""
    worth: list[list[float]]
    """What each bin adds to the margin, as bins × outputs."""


def groups_of_bins(card: InputCard) -> np.ndarray:
    """Return the number of each bin's group. Those of blanks and of special values come last, as their bins do."""
    if "groups" not in card:
        return np.arange(count_bins(card))
    first_apart = max(card["groups"], default=-1) + 1
    apart = first_apart + np.arange(count_bins(card) - blank_bin(card))
    return np.concatenate([np.array(card["groups"], int), apart])


def mean_over_rows(card: InputCard, by_bin: Floats) -> Floats:
    """Return the weighted mean over the training rows of a figure that is given for each bin."""
    return np.asarray(np.average(by_bin, axis=0, weights=card["weights"]))
