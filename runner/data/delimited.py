"""Reads CSV and TSV as spreadsheets save them. Every cell comes out as text; `columns` decides what it means."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.csv

from runner.data.headers import ROWS_TO_FIND_A_HEADER, header_position
from runner.errors import RunnerError

_SEPARATORS = ",;\t|"
_CHARACTERS_TO_FIND_A_HEADER = 2_000_000
_LONGEST_CELL = 2**31 - 1
_BLOCK_BYTES = 1 << 24
_END_MARKER = "\ufffe"
"""Unicode reserves this as no character, so a file is not expected to hold it."""


class _TextRow(NamedTuple):
    line: int
    """The line on which the row starts. A quoted cell may carry it over several."""
    cells: list[str]


@dataclass(frozen=True)
class Delimited:
    """A delimited file, split into its header and the cells under it."""

    header: list[str]
    cells: pl.DataFrame
    separator: str
    header_line: int


def parse_delimited(text: str, label: str, separator: str | None) -> Delimited:
    """Split a file's text into cells, and find its separator if none is given. `label` names it in messages."""
    csv.field_size_limit(_LONGEST_CELL)
    opening = text[:_CHARACTERS_TO_FIND_A_HEADER]
    if not separator:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(_first_rows(opening, candidate)))
    first_rows = _first_rows(opening, separator)
    if not first_rows:
        raise RunnerError(f"{label}, line 1: the file is empty. It needs a header and at least one row.")
    header = first_rows[header_position([row.cells for row in first_rows])]
    cells = _checked_body(text, text[_end_of(header, opening) :], label, separator, header, first_line=1)
    return Delimited(header.cells, cells, separator, header.line)


def parse_later_rows(text: str, label: str, opening: Delimited, first_line: int) -> Delimited:
    """Split rows from further down a file, whose `opening` has given the header and the separator."""
    header = _TextRow(opening.header_line, opening.header)
    return replace(opening, cells=_checked_body(text, text, label, opening.separator, header, first_line))


def _checked_body(text: str, body: str, label: str, separator: str, header: _TextRow, first_line: int) -> pl.DataFrame:
    """Return the cells of the `body` with which a text ends, or refuse its first broken row."""
    if text.count('"') % 2:
        _refuse_broken_row(text, label, separator, header, first_line)
    try:
        return pl.DataFrame(_read_body(body, separator, len(header.cells)))
    except pa.ArrowInvalid as error:
        _refuse_broken_row(text, label, separator, header, first_line)
        raise RunnerError(f"{label}: the file cannot be read as a table ({error}).") from None


def line_of_row(text: str, separator: str, header_line: int, row: int, first_line: int) -> int | None:
    """Return the line on which a row under the header starts, counting only the rows that hold anything."""
    text_rows = _filled_rows(text, separator, first_line)
    lines = (text_row.line for text_row in text_rows if text_row.line > header_line)
    return next(itertools.islice(lines, row, None), None)


def _filled_rows(text: str, separator: str, first_line: int = 1) -> Iterator[_TextRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    line = first_line
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield _TextRow(line, cells)
        line = reader.line_num + first_line


def _first_rows(text: str, separator: str) -> list[_TextRow]:
    return list(itertools.islice(_filled_rows(text, separator), ROWS_TO_FIND_A_HEADER))


def _regularity(rows: list[_TextRow]) -> tuple[int, int]:
    """Return how many rows share the commonest width, and that width. The true separator gives the most such rows."""
    rows_by_width = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(((count, width) for width, count in rows_by_width.items()), default=(0, 0))


def _end_of(header: _TextRow, text: str) -> int:
    """Return the position in the text at which the line after the header starts."""
    last_line = header.line + sum(cell.count("\n") for cell in header.cells)
    lines = itertools.islice(io.StringIO(text, newline=""), last_line)
    return sum(len(line) for line in lines)


def _read_body(body: str, separator: str, width: int) -> pa.Table:
    """Read the rows under the header as text. A row of another width is an error, unless it is blank."""
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        io.BytesIO(body.encode() + b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.replace(separator, "").strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _refuse_broken_row(text: str, label: str, separator: str, header: _TextRow, first_line: int) -> None:
    """Refuse the first row that has the wrong width or a quote that never closes, if there is one."""
    # A quote that is never closed swallows this marker along with the rest of the file.
    rows = _filled_rows(f"{text}\n{_END_MARKER}", separator, first_line)
    row = next(rows)
    for following_row in rows:
        if row.line > header.line and len(row.cells) != len(header.cells):
            raise RunnerError(
                f"{label}, line {row.line}: the row has {len(row.cells)} cells and the header (line {header.line}) has "
                f"{len(header.cells)}. Quote any cell that holds {separator!r}, or export the file again if it was "
                "cut off."
            )
        row = following_row
    if row.cells != [_END_MARKER]:
        raise RunnerError(f"{label}, line {row.line}: a quote opens here and never closes. The file may be cut off.")
