"""What a contract asks of a scorecard, as the family is given it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypedDict

BASE_SCORE = 600
BASE_ODDS = 50.0
POINTS_TO_DOUBLE = 20.0
MIN_IV = 0.02
"""Below this information value an input is, by the usual rule of thumb, of no use."""
MAX_CORRELATION = 0.9


class PointsScale(TypedDict):
    """Points are `offset + factor * margin`."""

    offset: float
    factor: float


class InputRules(TypedDict, total=False):
    """What a person has said of one input's bins."""

    edges: list[float]
    groups: list[list[str]]
    shape: str


@dataclass(frozen=True, kw_only=True)
class CardRules:
    """The contract's `scorecard` section, whose keys these are, and its `audit.adverse`."""

    base_score: int = BASE_SCORE
    base_odds: float = BASE_ODDS
    points_to_double: float = POINTS_TO_DOUBLE
    points: str = "ordered"
    min_bin_share: float | None = None
    max_bins: int | None = None
    min_iv: float = MIN_IV
    max_correlation: float = MAX_CORRELATION
    adverse: str = "higher"
    bins: dict[int, InputRules] = field(default_factory=dict)
    """By the position of the input."""

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        """Return the rules that a task carries, in which a position is text, as every key in JSON is."""
        bins = {int(position): rules for position, rules in values.get("bins", {}).items()}
        return replace(cls(**values), bins=bins)

    def of_input(self, position: int) -> InputRules:
        """Return what has been said of the input at this position, which is mostly nothing."""
        return self.bins.get(position, {})

    def scale(self, problem: str) -> PointsScale:
        """Return the scale of the points. With two classes more points are safer; otherwise they are the margin."""
        if problem != "binary":
            return PointsScale(offset=0.0, factor=1.0)
        per_log_odds = self.points_to_double / math.log(2)
        return PointsScale(
            offset=self.base_score - per_log_odds * math.log(self.base_odds),
            factor=-per_log_odds if self.adverse == "higher" else per_log_odds,
        )
