"""The four-fifths rule: how often each protected group is approved, against the most approved of its column."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from runner.records.stored_figures import StoredScores

FOUR_FIFTHS = 0.8
FEWEST_ROWS_OF_A_YARDSTICK = 50
"""The highest of many small groups' rates would mostly be noise."""
_STANDARD_ERRORS_IN_95_PERCENT = 1.96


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
        against = max(large if len(large) > 1 else peers, key=lambda one: one["approved"])
        if against["approved"]:
            yield from (_ratio(group, against) for group in peers if group is not against)


def _ratio(group: StoredScores, against: StoredScores) -> GroupRatio:
    """Return the ratio with Katz's interval. Half a row is added to each count, since one may be zero."""
    ratio = group["approved"] / against["approved"]
    rates = [(one["approved"] * one["rows"] + 0.5) / (one["rows"] + 0.5) for one in (group, against)]
    variance = sum((1 - rate) / (rate * one["rows"]) for rate, one in zip(rates, (group, against), strict=True))
    factor = math.exp(_STANDARD_ERRORS_IN_95_PERCENT * variance**0.5)
    centre = rates[0] / rates[1]
    return GroupRatio(group, against, ratio, min(centre / factor, ratio), max(centre * factor, ratio))
