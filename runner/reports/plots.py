"""Lays out a chart of any series: lines, steps, bars or points, with named axes and a key."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from runner.reports.charts import AxisRange, ChartFrame, Pixel, range_around

_Style = Literal["line", "steps", "bars", "points", "level"]

_HEIGHT = 260
_SHARE_OF_ITS_PLACE_FOR_A_BAR = 0.7
_PIXELS_FOR_A_CHARACTER = 6.5
_LONGEST_SLANTED_LABEL = 22
_HEIGHT_OF_A_SLANTED_CHARACTER = 4.6


class PlotSeries(NamedTuple):
    """Some values to draw in one style and one colour. A value of None is left out."""

    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    style: _Style = "line"
    """With `steps`, each value holds from its x to the next one. A `level` is a dashed line."""


class PlotMarks(NamedTuple):
    """A series as it is drawn."""

    name: str
    style: _Style
    pixels: list[Pixel]


class PlotTick(NamedTuple):
    """A label on an axis, and its distance from the chart's edge."""

    place: float
    label: str


@dataclass(frozen=True)
class Plot:
    """A chart, laid out."""

    template: ClassVar[str] = "plot.svg"

    title: str
    x_title: str
    y_title: str
    frame: ChartFrame
    x_ticks: list[PlotTick]
    y_ticks: list[PlotTick]
    marks: list[PlotMarks]
    bar_width: float
    room_for_slanted_labels: int = 0
    """The pixels that are added below the frame, if the labels of the x axis are slanted."""


def plot(
    title: str,
    x_title: str,
    y_title: str,
    series: Sequence[PlotSeries],
    x_labels: Sequence[str] = (),
    shares: str = "",
    width: int = 560,
    y_holds: Sequence[float] = (),
    names_every_place: bool = False,
) -> Plot | None:
    """Lay out some series, or return None if they have no value.

    `x_labels` name the places 0, 1, 2 and so on. `shares` names the axes that are in percent: "x", "y" or "xy".
    The y axis also reaches the values in `y_holds`. Labels that lack room are thinned out or, with
    `names_every_place`, slanted.
    """
    points = [
        [(x, y) for x, y in zip(one.x, one.y, strict=True) if y is not None and math.isfinite(y)] for one in series
    ]
    if not any(points):
        return None
    xs = [x for of_series in points for x, _ in of_series]
    ys = [y for of_series in points for _, y in of_series] + list(y_holds)
    if any(one.style == "bars" for one in series):
        ys.append(0)
    x_range = AxisRange(-0.5, len(x_labels) - 0.5) if x_labels else range_around(xs)
    has_whole_x = all(x == int(x) for x in xs)
    frame = ChartFrame(width, _HEIGHT, x_range, range_around(ys), has_whole_x)
    x_ticks = [PlotTick(frame.x(tick), _tick_label(tick, "x" in shares)) for tick in frame.x_ticks()]
    room_for_slanted_labels = 0
    if x_labels and names_every_place:
        labels = [_cut(label, _LONGEST_SLANTED_LABEL) for label in x_labels]
        x_ticks = [PlotTick(frame.x(place), label) for place, label in enumerate(labels)]
        longest = max(map(len, labels))
        if longest * _PIXELS_FOR_A_CHARACTER > frame.pixels_per_x:
            room_for_slanted_labels = round(longest * _HEIGHT_OF_A_SLANTED_CHARACTER)
    elif x_labels:
        x_ticks = _named_ticks(frame, x_labels)
    return Plot(
        title,
        x_title,
        y_title,
        frame,
        x_ticks=x_ticks,
        y_ticks=[PlotTick(frame.y(tick), _tick_label(tick, "y" in shares)) for tick in frame.y_ticks()],
        marks=[
            PlotMarks(one.name, one.style, [frame.pixel(x, y) for x, y in of_series])
            for one, of_series in zip(series, points, strict=True)
            if of_series
        ],
        bar_width=round(
            _SHARE_OF_ITS_PLACE_FOR_A_BAR * (frame.right - frame.left) / (len(x_labels) or len(set(xs))), 1
        ),
        room_for_slanted_labels=room_for_slanted_labels,
    )


def _tick_label(value: float, is_share: bool) -> str:
    if is_share:
        return f"{100 * value:.4g}%"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.6g}"


def _cut(label: str, most_characters: int) -> str:
    return label if len(label) <= most_characters else f"{label[: most_characters - 1]}…"


def _named_ticks(frame: ChartFrame, labels: Sequence[str]) -> list[PlotTick]:
    """Return as many of the labels as have room, at equal steps, and cut any that is longer than a quarter."""
    most_characters = int((frame.right - frame.left) / min(len(labels), 4) / _PIXELS_FOR_A_CHARACTER)
    labels = [_cut(label, most_characters) for label in labels]
    step = math.ceil(max(map(len, labels)) * _PIXELS_FOR_A_CHARACTER / frame.pixels_per_x) or 1
    return [PlotTick(frame.x(place), labels[place]) for place in range(0, len(labels), step)]
