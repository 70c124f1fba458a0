"""Works out where each mark of a chart goes. A template draws the marks, and the page's style sheet colours them.

A chart holds numbers and fixed words only, which is why the live page may take its SVG as it is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from runner.records.events import Round

_LEFT_MARGIN = 58
_RIGHT_MARGIN = 14
_TOP_MARGIN = 12
_BOTTOM_MARGIN = 40
_MOST_Y_TICKS = 5
_PIXELS_PER_X_TICK = 110
_DENSE_BELOW_PIXELS_PER_ROUND = 5
_STANDARD_ERRORS_IN_95_PERCENT = 1.96
_ONE_OUTLIER_IN = 20
"""At each side, one in this many of the bars' ends may lie outside the chart, so that they do not flatten the rest."""


class Pixel(NamedTuple):
    """A place in a chart, measured from its top left corner."""

    x: float
    y: float


class ErrorBar(NamedTuple):
    """An upright line in a chart, from the place of an interval's low end to that of its high end."""

    x: float
    y_low: float
    y_high: float


class AxisRange(NamedTuple):
    """The values at the two ends of an axis."""

    low: float
    high: float

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1. A value beyond an end is put at that end."""
        return min(max((value - self.low) / (self.high - self.low), 0), 1)

    def ticks(self, most: int) -> list[float]:
        """Return about `most` values or fewer, in steps of 1, 2 or 5 times a power of ten."""
        length = self.high - self.low
        power_of_ten = 10 ** math.floor(math.log10(length / most))
        steps = [power_of_ten * factor for factor in (1, 2, 5, 10)]
        step = next(step for step in steps if length / step <= most + 0.5)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [round(multiple * step, 12) for multiple in multiples]


@dataclass(frozen=True)
class ChartFrame:
    """A chart's size in pixels and its two axes, which together say where a value is drawn."""

    width: int
    height: int
    x_range: AxisRange
    y_range: AxisRange
    has_whole_x: bool = False
    """Whether only whole numbers make sense along the x axis."""

    @property
    def left(self) -> int:
        return _LEFT_MARGIN

    @property
    def right(self) -> int:
        return self.width - _RIGHT_MARGIN

    @property
    def pixels_per_x(self) -> float:
        return (self.right - self.left) / (self.x_range.high - self.x_range.low)

    def x(self, value: float) -> float:
        """Return the distance from the chart's left edge at which a value is drawn."""
        return round(self.left + self.x_range.share(value) * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        """Return the distance from the chart's top edge at which a value is drawn."""
        inner_height = self.height - _TOP_MARGIN - _BOTTOM_MARGIN
        return round(_TOP_MARGIN + (1 - self.y_range.share(value)) * inner_height, 1)

    def pixel(self, x_value: float, y_value: float) -> Pixel:
        return Pixel(self.x(x_value), self.y(y_value))

    def x_ticks(self) -> list[float]:
        ticks = self.x_range.ticks(max(self.width // _PIXELS_PER_X_TICK, 2))
        if self.has_whole_x:
            return [tick for tick in ticks if tick == int(tick)]
        return ticks

    def y_ticks(self) -> list[float]:
        return self.y_range.ticks(_MOST_Y_TICKS)


@dataclass(frozen=True)
class ScoreChart:
    """Each round's score with the 95% interval of its gain, and a line that follows the champion's score."""

    template: ClassVar[str] = "score_chart.svg"
    frame: ChartFrame
    bars: list[ErrorBar]
    promotions: list[Pixel]
    other_rounds: list[Pixel]
    baseline: Pixel
    last_x: float
    """Where the champion's line ends."""
    is_dense: bool
    """Whether the rounds lie so close that their marks should be drawn finer."""


@dataclass(frozen=True)
class CalibrationChart:
    """The mean outcome of each band of the score against its mean prediction, with the line where they are equal."""

    template: ClassVar[str] = "calibration_chart.svg"
    frame: ChartFrame
    diagonal: tuple[Pixel, Pixel]
    bands: list[Pixel]


class _ScoredRound(NamedTuple):
    number: int
    score: float
    low: float
    high: float
    is_promoted: bool


def score_chart(rounds: Sequence[Round], width: int = 880, height: int = 300) -> ScoreChart | None:
    """Lay out the scores by round, or return None if no round has one. A far worse score sits at the edge."""
    scored = _scored_rounds(rounds)
    if not scored:
        return None
    last_round = len(rounds) - 1
    x_length = max(last_round, 1)
    x_range = AxisRange(-0.02 * x_length, 1.02 * x_length)
    frame = ChartFrame(width, height, x_range, _score_range(rounds, scored), has_whole_x=True)
    promoted = [round_ for round_ in rounds if round_.verdict == "promoted"]
    return ScoreChart(
        frame,
        bars=[ErrorBar(frame.x(round_.number), frame.y(round_.low), frame.y(round_.high)) for round_ in scored],
        promotions=[frame.pixel(round_.round, round_.champion.score) for round_ in promoted],
        other_rounds=[frame.pixel(round_.number, round_.score) for round_ in scored if not round_.is_promoted],
        baseline=frame.pixel(0, rounds[0].champion.score),
        last_x=frame.x(last_round),
        is_dense=len(rounds) > width / _DENSE_BELOW_PIXELS_PER_ROUND,
    )


def _scored_rounds(rounds: Sequence[Round]) -> list[_ScoredRound]:
    scored = []
    for round_ in rounds:
        score = round_.score
        if score is not None:
            margin = _STANDARD_ERRORS_IN_95_PERCENT * (round_.stderr or 0)
            is_promoted = round_.verdict == "promoted"
            scored.append(_ScoredRound(round_.round, score, score - margin, score + margin, is_promoted))
    return scored


def _score_range(rounds: Sequence[Round], scored: Sequence[_ScoredRound]) -> AxisRange:
    """Return a range that holds every champion's score, and all of the bars but their most outlying ends."""
    bar_ends = sorted(end for round_ in scored for end in (round_.low, round_.high))
    outliers = len(bar_ends) // _ONE_OUTLIER_IN
    champion_scores = [round_.champion.score for round_ in rounds]
    return range_around([bar_ends[outliers], bar_ends[-1 - outliers], *champion_scores])


def calibration_chart(bands: Sequence[tuple[int, float, float]]) -> CalibrationChart:
    """Lay out the bands of the score, each of which gives its rows, its mean prediction and its mean outcome."""
    means = [mean for _rows, predicted, observed in bands for mean in (predicted, observed)]
    axis = range_around(means)
    frame = ChartFrame(width=400, height=340, x_range=axis, y_range=axis)
    return CalibrationChart(
        frame,
        diagonal=(frame.pixel(axis.low, axis.low), frame.pixel(axis.high, axis.high)),
        bands=[frame.pixel(predicted, observed) for _rows, predicted, observed in bands],
    )


def range_around(values: Sequence[float]) -> AxisRange:
    """Return a range that holds the values with some room to spare. It has a length even if they are all equal."""
    low = min(values)
    high = max(values)
    room = (high - low) * 0.08 or abs(high) * 0.02 or 1
    return AxisRange(low - room, high + room)
