"""Renders blocks as HTML. All markup but the charts' is in `templates/`, and Jinja escapes every value."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from weakref import WeakKeyDictionary

import jinja2

from runner.records.text import one_line, printable
from runner.reports.blocks import LONGEST_UNBROKEN_WORD, Block, Heading
from runner.reports.charts import Chart

NARROW_CHART = 350
"""The pixels that a phone has for a chart. Two such charts stand side by side on a page, and on paper."""
WIDE_CHART = 820

_drawings: WeakKeyDictionary[Chart, dict[int, str]] = WeakKeyDictionary()
"""Each chart's SVG by its width, since the report and the model card show the same charts."""


def as_html(title: str, blocks: Sequence[Block]) -> str:
    """Return a page that holds its own style sheet and charts, and loads nothing."""
    return _environment().get_template("page.html").render(title=title, blocks=blocks, anchors=_anchors(blocks))


def as_html_fragment(blocks: Sequence[Block]) -> str:
    """Return the blocks alone, for the live page."""
    return _environment().get_template("fragment.html").render(blocks=blocks, anchors={})


def svg_of(chart: Chart, width: int) -> str:
    """Return a chart as an `svg` element, in which Matplotlib has escaped all text."""
    # Matplotlib takes most of a second to import, which a command that draws nothing is spared.
    from runner.reports import drawing

    by_width = _drawings.setdefault(chart, {})
    if width not in by_width:
        by_width[width] = drawing.as_svg(chart, width)
    return by_width[width]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("runner.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        class_name=_class_name, in_runs=_in_runs, one_line=one_line, printable=printable, svg_of=svg_of
    )
    environment.globals.update(
        LONGEST_UNBROKEN_WORD=LONGEST_UNBROKEN_WORD, NARROW_CHART=NARROW_CHART, WIDE_CHART=WIDE_CHART
    )
    return environment


def _anchors(blocks: Sequence[Block]) -> dict[Heading, str]:
    """Return the id by which a link finds each heading that the contents list. No two have the same."""
    anchors = {}
    uses = Counter[str]()
    for block in blocks:
        if isinstance(block, Heading) and block.level in (2, 3):
            anchor = "".join(letter if letter.isalnum() else "-" for letter in block.text.lower())
            uses[anchor] += 1
            anchors[block] = anchor if uses[anchor] == 1 else f"{anchor}_{uses[anchor]}"
    return anchors


def _in_runs(blocks: Sequence[Block]) -> list[tuple[bool, list[Block]]]:
    """Split blocks into runs of charts, which are laid out side by side, and runs of all else."""
    return [(are_charts, list(run)) for are_charts, run in groupby(blocks, lambda block: isinstance(block, Chart))]


def _class_name(value: object) -> str:
    return type(value).__name__
