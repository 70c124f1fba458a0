"""Reads a large delimited file as blocks of whole rows."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runner.data.compression import opened

_MOST_LINES_IN_A_CELL = 10_000
"""A quote that has not closed after so many lines is taken for a stray one, such as a mark of inches."""


class TextBlock(NamedTuple):
    """Some rows of a file, and the line on which they start."""

    text: str
    first_line: int


def text_blocks(path: Path, encoding: str | None, characters: int) -> Iterator[TextBlock]:
    """Yield a file's text in blocks of about so many characters. None ends inside a line, or inside quotes."""
    first_line = 1
    with opened(path) as content, io.TextIOWrapper(content, encoding or "utf-8", newline="") as file:
        while text := file.read(characters):
            lines = [file.readline()]
            quotes = text.count('"') + lines[0].count('"')
            while quotes % 2 and lines[-1] and len(lines) < _MOST_LINES_IN_A_CELL:
                lines.append(file.readline())
                quotes += lines[-1].count('"')
            text += "".join(lines)
            yield TextBlock(text, first_line)
            first_line += text.count("\n") or text.count("\r")
