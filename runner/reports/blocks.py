"""The blocks that a document is made of. They hold plain text, which each way of rendering them escapes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from runner.reports.charts import Chart

LONGEST_UNBROKEN_WORD = 26
"""In a table, a word of more characters may be broken at the end of a line."""
_CHARACTERS_ACROSS_A_PHONE = 42
_CHARACTERS_ACROSS_A_SHEET = 112


@dataclass(frozen=True, eq=False)
class Heading:
    """A title. Level 1 is the document's, and a page's contents link to those of levels 2 and 3."""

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
    is_suspect: bool = False

    def as_row(self) -> list[str]:
        """Return its title, value and remark, where it is shown as plain text."""
        return [self.title, f"{self.value} (suspect)" if self.is_suspect else self.value, self.remark]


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
    is_grid: bool = False
    """Whether its numbers are read across as well as down, so that a phone must keep them in rows and columns."""

    @property
    def fits_a_phone(self) -> bool:
        """Whether its columns can stand side by side on a narrow screen."""
        return sum(self.least_widths()) <= _CHARACTERS_ACROSS_A_PHONE

    def in_parts(self) -> list["Table"]:
        """Return the table as parts that each fit a sheet of paper, and repeat the columns of text."""
        if not self.rows:
            return []
        widths = self.least_widths()
        texts = list(range(self.text_columns))
        parts = [list(texts)]
        for column in range(self.text_columns, len(self.header)):
            is_full = sum(widths[taken] for taken in [*parts[-1], column]) > _CHARACTERS_ACROSS_A_SHEET
            if is_full and parts[-1] != texts:
                parts.append(list(texts))
            parts[-1].append(column)
        return [self._with_columns(columns) for columns in parts]

    def _with_columns(self, columns: Sequence[int]) -> "Table":
        header, *rows = ([row[column] for column in columns] for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows)

    def least_widths(self) -> list[int]:
        """Return the characters that each column needs for its longest word and the space beside it."""
        columns = zip(self.header, *self.rows, strict=True)
        longest_words = [max(map(len, " ".join(column).split()), default=0) for column in columns]
        return [min(length, LONGEST_UNBROKEN_WORD) + 2 for length in longest_words]


@dataclass(frozen=True)
class Code:
    """Text whose lines and spaces are kept. A page folds it away under its title."""

    title: str
    text: str


@dataclass(frozen=True)
class Folded:
    """Blocks that a screen folds away under their title. Elsewhere the title is a heading of the lowest level."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Paragraph | Bullets | KeyFigures | Table | Code | Folded | Chart
