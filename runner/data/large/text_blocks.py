"""Reads a large delimited file as blocks of whole rows."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from runner.data.files import files_in_archive

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MOST_LINES_IN_A_CELL = 10_000
"""A quote that has not closed after so many lines is taken for a stray one, such as a mark of inches."""


class TextBlock(NamedTuple):
    """Some rows of a file, and the line on which they start."""

    text: str
    first_line: int


def is_compressed(path: Path) -> bool:
    """Return whether a file's suffix says that it is compressed."""
    return path.suffix.lower() in (*_OPENERS, ".zip")


def inner_name(path: Path) -> str:
    """Return the name of what a file holds, which is empty for an archive of several files."""
    if path.suffix.lower() != ".zip":
        return path.stem if is_compressed(path) else path.name
    with zipfile.ZipFile(path) as archive:
        names = files_in_archive(archive)
    return names[0] if len(names) == 1 else ""


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file's content as a stream, decompressed if it is compressed."""
    with ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            yield stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(inner_name(path)))
        elif is_compressed(path):
            yield stack.enter_context(_OPENERS[path.suffix.lower()](path))
        else:
            yield stack.enter_context(path.open("rb"))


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
