"""Renders blocks as HTML and charts as SVG. All markup is in `templates/`, and Jinja escapes every value."""

from collections.abc import Sequence
from functools import cache

import jinja2

from runner.records.text import one_line, printable
from runner.reports.blocks import Block
from runner.reports.charts import ScoreChart


def as_html(title: str, blocks: Sequence[Block]) -> str:
    """Return a page that holds its own style sheet and charts, and loads nothing."""
    return _environment().get_template("page.html").render(title=title, blocks=blocks)


def as_svg(chart: ScoreChart) -> str:
    """Return the chart of scores as a document of its own, for the live page."""
    return _environment().get_template("score_chart.svg").render(chart=chart)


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
        anchor=_anchor,
        class_name=_class_name,
        one_line=one_line,
        printable=printable,
    )
    return environment


def _anchor(heading: str) -> str:
    """Return the id by which a link finds a heading."""
    return "".join(letter if letter.isalnum() else "-" for letter in heading.lower())


def _class_name(value: object) -> str:
    return type(value).__name__
