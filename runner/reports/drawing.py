"""Draws a chart with Matplotlib, as SVG for a page or as PNG for Word. Neither needs a script or a network."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from runner.records.storage import digest
from runner.records.text import amount, may_be_years, one_line
from runner.reports.charts import Chart, PlotSeries, SeriesStyle

_PIXELS_PER_INCH = 72
"""At this resolution one unit of the SVG is one point of Matplotlib's, so text has the size that is asked for."""
_RESOLUTION_OF_IMAGES = 200
_HEIGHT = 240
_MOST_HEIGHT = 300
_HEIGHT_WITHOUT_PLACES = 64
_HEIGHT_OF_A_LINE = 19
_WIDTH_OF_A_CHARACTER = 7
_WIDTH_OF_A_KEYS_MARK = 40
_WIDTH_OF_THE_Y_AXIS = 70
_LONGEST_LABEL = 22
_LONGEST_TITLE = 34
_MOST_MARKS_ON_A_LINE = 30
_MOST_MARKS_AS_SHAPES = 400
"""More marks than this are drawn as one image, which keeps the chart of a night's rounds small."""

_GREY = "#8a94a3"
_COLOURS = ("#2358b8", "#c2410c", "#0b7a55", "#8e5bc7", "#a16207", "#be185d", "#0e8aa8", "#4d5664", "#65851a")
_LOOKS: dict[SeriesStyle, dict[str, Any]] = {
    "line": {},
    "dashes": {"linestyle": "--", "linewidth": 1.2},
    "steps": {"drawstyle": "steps-post"},
    "dashed steps": {"drawstyle": "steps-post", "linestyle": "--"},
    "points": {"linestyle": "", "marker": "o", "markersize": 7},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3.5, "markeredgewidth": 0, "color": _GREY, "zorder": 1},
    "whiskers": {"linewidth": 1, "alpha": 0.3, "color": _GREY, "zorder": 1},
}
_SETTINGS: dict[str, Any] = {
    "svg.fonttype": "none",
    # A column's name may hold dollar signs.
    "text.parse_math": False,
    "font.size": 12,
    "text.color": "#3b4452",
    "axes.labelcolor": "#3b4452",
    "axes.edgecolor": "#b9c0ca",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#dfe3e9",
    "xtick.color": "#3b4452",
    "ytick.color": "#3b4452",
    "xtick.bottom": False,
    "ytick.left": False,
    "lines.linewidth": 2,
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "savefig.dpi": _RESOLUTION_OF_IMAGES,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_SETTINGS_LOCK = threading.Lock()
"""Matplotlib's settings are global, and the live page draws in several threads."""


def as_svg(chart: Chart, width: int) -> str:
    """Return an `svg` element of this many pixels, whose plot has the id `plot-area`."""
    output = io.StringIO()
    with _drawn(chart, width) as figure:
        figure.savefig(output, format="svg", transparent=True, metadata=_NO_METADATA)
    document = output.getvalue()
    return document[document.index("<svg") :]


def as_png(chart: Chart, width: int) -> bytes:
    """Return an image that is sharp in print."""
    output = io.BytesIO()
    with _drawn(chart, width) as figure:
        figure.savefig(output, format="png")
    return output.getvalue()


@contextmanager
def _drawn(chart: Chart, width: int) -> Iterator[Figure]:
    # The salt gives the ids in each chart of a page their own values, and the same ones every time.
    salt: dict[str, Any] = {"svg.hashsalt": digest([repr(chart), width])}
    with _SETTINGS_LOCK, matplotlib.style.context(["default", _SETTINGS, salt]), warnings.catch_warnings():
        # A browser has fonts for the scripts that Matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield _figure(chart, width)


def _figure(chart: Chart, width: int) -> Figure:
    series = [one for one in chart.series if one.points()]
    names = [_label(one.name, _LONGEST_TITLE) for one in series]
    widths_in_key = [_WIDTH_OF_A_KEYS_MARK + _WIDTH_OF_A_CHARACTER * len(name) for name in names]
    key_columns = len(names) if sum(widths_in_key) <= width else max(width // max(widths_in_key), 1)
    height = max(_HEIGHT, min(width // 3, _MOST_HEIGHT))
    if chart.names_every_place:
        height = _HEIGHT_WITHOUT_PLACES + _HEIGHT_OF_A_LINE * len(chart.x_labels)
    height += _HEIGHT_OF_A_LINE * math.ceil(len(series) / key_columns)

    figure = Figure(figsize=(width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH), layout="constrained")
    axes = figure.add_subplot()
    axes.patch.set_gid("plot-area")
    axes.set_prop_cycle(color=_COLOURS)
    marks = [_draw_series(axes, one, chart.names_every_place) for one in series]
    if chart.names_every_place:
        _set_axes_on_their_side(axes, chart)
    else:
        _set_axes(axes, chart, width)
    figure.legend(marks, names, loc="outside lower left", ncols=key_columns)
    return figure


def _draw_series(axes: Axes, series: PlotSeries, is_on_its_side: bool) -> Artist:
    """Draw a series, and return what stands for it in the key."""
    x, y = np.array(series.points()).T
    if series.style == "bars":
        # An empty line takes the next colour, which bars would not.
        (line,) = axes.plot([], [])
        thickness = 0.8 * min(np.diff(np.unique(x)), default=1)
        draw = axes.barh if is_on_its_side else axes.bar
        return draw(x, y, thickness, color=line.get_color(), alpha=0.55).patches[0]
    look = _LOOKS["points" if len(x) == 1 and series.style == "line" else series.style]
    if series.style == "line" and len(x) <= _MOST_MARKS_ON_A_LINE:
        look = {"marker": "o", "markersize": 4} | look
    if series.style == "whiskers":
        # A gap after each pair of ends makes one line of them all.
        x, y = (np.insert(values, range(2, len(values), 2), np.nan) for values in (x, y))
    is_dense = len(x) > _MOST_MARKS_AS_SHAPES and series.style in ("dots", "whiskers")
    (line,) = axes.plot(*((y, x) if is_on_its_side else (x, y)), rasterized=is_dense, **look)
    return line


def _set_axes(axes: Axes, chart: Chart, width: int) -> None:
    axes.set_xlabel(_label(chart.x_title, width // _WIDTH_OF_A_CHARACTER - 10))
    axes.set_ylabel(_label(chart.y_title, _LONGEST_TITLE))
    axes.grid(axis="y")
    axes.update_datalim([(0, value) for value in chart.y_holds], updatex=False)
    if chart.y_range:
        axes.set_ylim(*chart.y_range)
    if chart.x_range:
        axes.set_xlim(*chart.x_range)
    _number_ticks(axes.yaxis, "y" in chart.shares, most=5)
    room = width - _WIDTH_OF_THE_Y_AXIS
    if chart.x_labels:
        labels = [_label(label, _LONGEST_LABEL) for label in chart.x_labels]
        step = math.ceil(len(labels) * (max(map(len, labels)) + 1) * _WIDTH_OF_A_CHARACTER / room)
        axes.set_xticks(range(0, len(labels), step), labels[::step])
        axes.set_xlim(-0.5, len(labels) - 0.5)
        return
    xs = [x for one in chart.series for x in one.x]
    longest = len(amount(max(map(abs, xs))))
    most = room // (_WIDTH_OF_A_CHARACTER * max(longest + 2, 8))
    is_whole = all(x == int(x) for x in xs)
    _number_ticks(axes.xaxis, "x" in chart.shares, most, is_whole, is_year=is_whole and may_be_years(xs))


def _set_axes_on_their_side(axes: Axes, chart: Chart) -> None:
    axes.set_xlabel(_label(chart.y_title, _LONGEST_TITLE), loc="right")
    axes.set_ylabel(_label(chart.x_title, 2 * len(chart.x_labels) + 6))
    axes.grid(axis="x")
    axes.update_datalim([(value, 0) for value in chart.y_holds], updatey=False)
    axes.set_yticks(range(len(chart.x_labels)), [_label(label, _LONGEST_LABEL) for label in chart.x_labels])
    axes.set_ylim(len(chart.x_labels) - 0.5, -0.5)
    _number_ticks(axes.xaxis, "y" in chart.shares, most=3)


def _number_ticks(axis: Axis, is_share: bool, most: int, is_whole: bool = False, is_year: bool = False) -> None:
    def label(value: float, _position: int) -> str:
        # A tick at zero may be off by a rounding error, whose digits are not to show.
        value = round(value, 12)
        return f"{amount(100 * value, 6)}%" if is_share else amount(value, 8, with_commas=not is_year)

    is_integer = is_whole and not is_share
    locator = MaxNLocator(
        max(most, 2), steps=[1, 2, 2.5, 5, 10], integer=is_integer, min_n_ticks=1 if is_integer else 2
    )
    axis.set_major_locator(locator)
    axis.set_major_formatter(FuncFormatter(label))


def _label(text: str, most_characters: int) -> str:
    text = one_line(text).encode(errors="replace").decode()
    return text if len(text) <= most_characters else f"{text[: most_characters - 1]}…"
