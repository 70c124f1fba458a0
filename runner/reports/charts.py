"""What a chart shows: its series, its named axes and their units. `drawing.py` draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

SeriesStyle = Literal["line", "dashes", "steps", "dashed steps", "bars", "points", "dots", "whiskers"]


class PlotSeries(NamedTuple):
    """Some values to draw in one style and one colour. A value of None is left out."""

    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    style: SeriesStyle = "line"
    """With `steps`, each value holds from its x to the next one.

    `dots` and `whiskers` are grey and stay in the background. The values of `whiskers` are the two ends of each.
    """

    def points(self) -> list[tuple[float, float]]:
        """Return the pairs of x and y that can be drawn."""
        return [(x, y) for x, y in zip(self.x, self.y, strict=True) if y is not None and math.isfinite(y)]


@dataclass(frozen=True, eq=False)
class Chart:
    """A block of a document. One whose series have no value is left out, and markdown gives only its title."""

    title: str
    x_title: str
    y_title: str
    series: Sequence[PlotSeries]
    x_labels: Sequence[str] = ()
    """The names of the places 0, 1, 2 and so on. Where they lack room, only some are shown."""
    shares: Literal["", "x", "y", "xy"] = ""
    """The axes that are in percent."""
    names_every_place: bool = False
    """Whether the chart lies on its side, so that each of `x_labels` has a line to itself."""
    y_holds: Sequence[float] = ()
    """Values that the y axis must reach, so that several charts can share a scale."""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    is_wide: bool = False
    """Whether it takes the whole width of a page that has the room."""

    @property
    def has_values(self) -> bool:
        return any(one.points() for one in self.series)


def calibration_chart(bands: Sequence[tuple[int, float, float]], is_share: bool, rows: str) -> Chart:
    """Return the mean outcome of each band of the score against its mean prediction. `rows` says whose they are."""
    _, predicted, observed = zip(*bands, strict=True)
    ends = [min(*predicted, *observed), max(*predicted, *observed)]
    series = [
        PlotSeries("a band of the score", predicted, observed, "points"),
        PlotSeries("as predicted", ends, ends, "dashes"),
    ]
    return Chart(f"Calibration on {rows}", "predicted", "observed", series, shares="xy" if is_share else "")
