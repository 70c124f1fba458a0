"""The model card's section on an additive model: a chart of each shape, and tables of the shapes and the pairs."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from runner.errors import counted, listed
from runner.records.stored_shapes import StoredAxis, StoredShapes, StoredTerm
from runner.records.text import amount
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.charts import Chart, PlotSeries
from runner.reports.evidence import RunEvidence

_MOST_SHAPES = 60
_MOST_PAIRS = 12
_MOST_SERIES = 6
"""More lines than this cannot be told apart."""
_MOST_RANGES_AS_BARS = 12
_MOST_CATEGORIES_IN_A_CHART = 36
_QUANTILES_IN_THE_TABLE = (0.05, 0.25, 0.5, 0.75, 0.95)
_ROOM_FOR_THE_OUTER_RANGES = 0.06
"""The lowest and the highest range have no end, and are each drawn this share of the chart wide."""


def section(evidence: RunEvidence) -> Iterator[Block]:
    """Yield the section, if the final model is one additive model."""
    figures = cast(StoredShapes, evidence.model_figures("shapes.json"))
    if not figures:
        return
    outputs = figures["outputs"][:_MOST_SERIES]
    shapes = figures["shapes"][:_MOST_SHAPES]
    yield Heading("Shapes", level=3)
    yield Paragraph(_introduction(figures))
    yield _table_of_shapes(shapes, outputs)
    if left_out := list(_left_out(figures)):
        yield Paragraph(" ".join(left_out), "note")
    every_worth = [worth for shape in shapes for of_place in shape["worth"] for worth in of_place[: len(outputs)]]
    scale = [min(every_worth, default=0), max(every_worth, default=0)]
    for shape in shapes:
        yield _chart(shape, outputs, scale)
    if figures["pairs"]:
        yield Heading("Pairs", level=3)
        yield Paragraph(
            "A pair adds to its two inputs' shapes. It holds only what neither does alone, unless a direction keeps "
            "more in it. A figure in brackets is for a cell that no training row fell in."
        )
        for pair in figures["pairs"][:_MOST_PAIRS]:
            yield from _pair(pair, figures["outputs"])


def _introduction(figures: StoredShapes) -> str:
    outputs = figures["outputs"]
    starts = [_signed(worth, _decimals(figures["intercept"])) for worth in figures["intercept"]]
    if len(outputs) > 1:
        starts = [f"{start} for {name}" for name, start in zip(outputs, starts, strict=True)]
    calibration = " Calibration then moves that sum, and keeps its order." if figures["is_calibrated"] else ""
    return (
        f"The model adds {counted(len(figures['shapes']), 'shape')} and {counted(len(figures['pairs']), 'pair')} to "
        f"{listed(starts, _MOST_SERIES)}, on the scale of {figures['scale']}.{calibration} Each averages zero over the "
        "training rows, and its size is its mean distance from zero. The table gives what a number adds at the 5th, "
        "25th, 50th, 75th and 95th percentile, and what the commonest categories add. In a chart, a value that "
        "lies exactly at a step belongs to the range on its left."
    )


def _left_out(figures: StoredShapes) -> Iterator[str]:
    if unused := figures["unused"]:
        yield f"No term uses {counted(len(unused), 'input')}: {listed(unused, most=30)}."
    for noun, count, most in (
        ("smaller shape", len(figures["shapes"]), _MOST_SHAPES),
        ("smaller pair", len(figures["pairs"]), _MOST_PAIRS),
        ("further output", len(figures["outputs"]), _MOST_SERIES),
    ):
        if count > most:
            yield f"The card leaves out {counted(count - most, noun)}, which the model's shapes.json holds."
    if others := figures["other_targets"]:
        yield f"It leaves out the models of {counted(len(others), 'other target')}: {listed(others)}."


def _table_of_shapes(shapes: Sequence[StoredTerm], outputs: Sequence[str]) -> Table:
    rows = []
    for shape in shapes:
        (axis,) = shape["axes"]
        names = _place_names(axis)
        values = _count_values(axis)
        typical = _typical_places(shape)
        decimals = _decimals(shape["worth"])
        more = f"; and {values - len(typical):,} more" if "categories" in axis and values > len(typical) else ""
        for output, output_name in enumerate(outputs):
            added = [_signed(of_place[output], decimals) for of_place in shape["worth"]]
            cells = [f"{name}: {figure}" for name, figure in zip(names, added, strict=True)]
            title = _title(axis) + (f", for {output_name}" if len(outputs) > 1 else "")
            along = "; ".join(cells[place] for place in typical) + more
            rows.append([title, along, "; ".join(cells[values:]), amount(shape["spread"], digits=3)])
    return Table(["Input", "What its values add", "What blanks and others add", "Size"], rows, text_columns=3)


def _typical_places(shape: StoredTerm) -> list[int]:
    """Return the places of the commonest categories, or of the ranges that hold some quantiles."""
    (axis,) = shape["axes"]
    values = _count_values(axis)
    if "categories" in axis or values <= len(_QUANTILES_IN_THE_TABLE):
        return list(range(min(values, len(_QUANTILES_IN_THE_TABLE))))
    share_so_far = np.cumsum(shape["shares"][:values])
    places = np.searchsorted(share_so_far, np.array(_QUANTILES_IN_THE_TABLE) * share_so_far[-1])
    return sorted({int(place) for place in places})


def _chart(shape: StoredTerm, outputs: Sequence[str], scale: Sequence[float]) -> Chart:
    """Return a shape's chart. All are on one scale, whose ends are given, so that they can be compared."""
    (axis,) = shape["axes"]
    title = f"{axis['input']}: size {amount(shape['spread'], digits=3)}"
    values = _count_values(axis)
    if "edges" in axis and values > _MOST_RANGES_AS_BARS:
        series = _steps(shape, outputs)
        if len(outputs) > 1 or len(axis["others"]) >= _MOST_SERIES:
            title += ". The table has its blanks and special values"
        return Chart(title, _title(axis), "what it adds", series, y_holds=scale)

    places = list(range(min(values, _MOST_CATEGORIES_IN_A_CHART)))
    if len(places) < values:
        title += f". The {len(places)} commonest of its {values:,} categories are drawn"
    if "categories" in axis:
        places.sort(key=lambda place: shape["worth"][place][0])
    places += range(values, len(shape["worth"]))
    names = _place_names(axis)
    series = [
        PlotSeries(
            name,
            range(len(places)),
            [shape["worth"][place][output] for place in places],
            "bars" if len(outputs) == 1 else "points",
        )
        for output, name in enumerate(outputs)
    ]
    labels = [names[place] for place in places]
    return Chart(title, _title(axis), "what it adds", series, labels, names_every_place=True, y_holds=scale)


def _steps(shape: StoredTerm, outputs: Sequence[str]) -> list[PlotSeries]:
    """Return a number's steps for each output. With one output, blanks and each special value get a level line."""
    (axis,) = shape["axes"]
    edges = axis["edges"]
    room = _ROOM_FOR_THE_OUTER_RANGES * (edges[-1] - edges[0])
    starts = [edges[0] - room, *edges, edges[-1] + room]
    worth = np.array(shape["worth"])
    of_values, of_others = worth[: len(edges) + 1], worth[len(edges) + 1 :]
    heights = np.vstack([of_values, of_values[-1]])
    if len(outputs) > 1:
        return [PlotSeries(name, starts, heights[:, output].tolist(), "steps") for output, name in enumerate(outputs)]
    series = [PlotSeries(axis["input"], starts, heights[:, 0].tolist(), "steps")]
    for name, (level,) in zip(_place_names(axis)[len(of_values) :], of_others, strict=True):
        series.append(PlotSeries(name, [starts[0], starts[-1]], [level, level], "dashes"))
    return series[:_MOST_SERIES]


def _pair(pair: StoredTerm, outputs: Sequence[str]) -> Iterator[Block]:
    """Yield a pair's table. Of many classes it is for the one that the pair moves most."""
    down, across = pair["axes"]
    worth = np.array(pair["worth"])
    shares = np.array(pair["shares"])
    output = int((shares[..., None] * np.abs(worth)).sum(axis=(0, 1)).argmax())
    of_output = f" It is shown for {outputs[output]}, and not for the other classes." if len(outputs) > 1 else ""
    size = amount(pair["spread"], digits=3)
    yield Paragraph(f"{_title(down)} (rows) with {_title(across)} (columns): size {size}.{of_output}")
    names_down = _place_names(down)
    names_across = _place_names(across)
    decimals = _decimals(pair["worth"])
    columns = _places_with_own_bins(across)
    rows = []
    for row in _places_with_own_bins(down):
        cells = [_signed(worth[row, column, output], decimals) for column in columns]
        marked = [cell if shares[row, column] else f"({cell})" for cell, column in zip(cells, columns, strict=True)]
        rows.append([names_down[row], *marked])
    yield Table([down["input"], *(names_across[column] for column in columns)], rows, is_grid=True)


def _count_values(axis: StoredAxis) -> int:
    return len(axis["categories"]) if "categories" in axis else len(axis["edges"]) + 1


def _places_with_own_bins(axis: StoredAxis) -> list[int]:
    values = _count_values(axis)
    return [*range(values), *(place for place, other in enumerate(axis["others"], values) if other["has_own_bin"])]


def _place_names(axis: StoredAxis) -> list[str]:
    others = [other["name"] + ("" if other["has_own_bin"] else " (filled in)") for other in axis["others"]]
    if "categories" in axis:
        return [*axis["categories"], *others]
    edges = [amount(edge, digits=7, with_commas=False) for edge in axis["edges"]]
    if not edges:
        return ["any number", *others]
    return [f"≤ {edges[0]}", *(f"({low}, {high}]" for low, high in pairwise(edges)), f"> {edges[-1]}", *others]


def _title(axis: StoredAxis) -> str:
    return f"{axis['input']}, in {axis['unit']}" if axis["unit"] else axis["input"]


def _decimals(worth: Sequence[Any]) -> int:
    """Return the decimals that give the largest of these figures three significant digits."""
    return max(2 - math.floor(math.log10(np.abs(worth).max() or 1)), 0)


def _signed(worth: float, decimals: int) -> str:
    return f"{worth:+z,.{decimals}f}"
