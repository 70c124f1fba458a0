"""The four-fifths rule: how often each protected group is approved, against the most approved of its column."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from runner.records.stored_figures import StoredScores
from runner.records.text import STANDARD_ERRORS_IN_95_PERCENT

FOUR_FIFTHS = 0.8
FEWEST_ROWS_OF_A_YARDSTICK = 50
"""The highest of many small groups' rates would mostly be noise."""


class GroupRatio(NamedTuple):
    """One group's approval rate over that of another group of the same column, with its 95% interval."""

    group: StoredScores
    against: StoredScores
    ratio: float
    low: float
    high: float

    @property
    def in_words(self) -> str:
        return f"{self.ratio:.2f} ({self.low:.2f} to {self.high:.2f})"


def approval_ratios(groups: Sequence[StoredScores]) -> Iterator[GroupRatio]:
    """Yield each group against the most approved of its column. A small one serves only where all are small."""
    for _, of_column in groupby((one for one in groups if "approved" in one), lambda one: one["column"]):
        peers = list(of_column)
        large = [one for one in peers if one["rows"] >= FEWEST_ROWS_OF_A_YARDSTICK]
        against = max(large or peers, key=lambda one: one["approved"])
        if against["approved"]:
            yield from (_ratio(group, against) for group in peers if group is not against)


def _ratio(group: StoredScores, against: StoredScores) -> GroupRatio:
    """Return the ratio with Donner and Zou's interval, which is made from Wilson's and holds at 0% and at 100%."""
    rate, (low, high) = group["approved"], _wilson_interval(group)
    other, (other_low, other_high) = against["approved"], _wilson_interval(against)
    product = rate * other

    def root(end: float, other_end: float) -> float:
        return math.sqrt(max(product**2 - end * (2 * rate - end) * other_end * (2 * other - other_end), 0))

    least = low * (2 * rate - low) / (product + root(low, other_high)) if rate else 0
    most = (product + root(high, other_low)) / (other_low * (2 * other - other_low))
    return GroupRatio(group, against, rate / other, least, most)


def _wilson_interval(group: StoredScores) -> tuple[float, float]:
    rate, rows = group["approved"], group["rows"]
    prior_rows = STANDARD_ERRORS_IN_95_PERCENT**2
    centre = rate * rows + prior_rows / 2
    margin = math.sqrt(prior_rows * (max(rate * (1 - rate), 0) * rows + prior_rows / 4))
    return (centre - margin) / (rows + prior_rows), (centre + margin) / (rows + prior_rows)
