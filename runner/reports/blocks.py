"""The blocks that a document is made of. They hold plain text, which `as_html` and `as_markdown` each escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from runner.reports.charts import CalibrationChart, ScoreChart
from runner.reports.plots import Plot


@dataclass(frozen=True)
class Heading:
    """A title. Level 1 is the document's, and a page's menu links to those of level 2."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """Running text. Its style is a class of the style sheet."""

    text: str
    style: Literal["", "lead", "note", "quote"] = ""


@dataclass(frozen=True)
class Bullets:
    """A list, which is left out if it is empty. Its style is a class of the style sheet."""

    items: Sequence[str]
    style: Literal["", "concerns"] = ""


class KeyFigure(NamedTuple):
    """A number that is shown large, with a title above it and a remark below."""

    title: str
    value: str
    remark: str


@dataclass(frozen=True)
class KeyFigures:
    """Figures that stand side by side."""

    items: Sequence[KeyFigure]


@dataclass(frozen=True)
class Table:
    """Rows of cells under a header. A table with no rows is left out."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many columns, from the left, hold text. The others hold numbers, and are aligned to the right."""


@dataclass(frozen=True)
class Code:
    """Text whose lines and spaces are kept. A page folds it away under its title."""

    title: str
    text: str


@dataclass(frozen=True)
class Chart:
    """A place for a chart, which stays empty if there is nothing to draw. Markdown leaves it out."""

    drawing: ScoreChart | CalibrationChart | Plot | None


Block = Heading | Paragraph | Bullets | KeyFigures | Table | Code | Chart
