"""CSV and TSV as spreadsheets save them. Every cell comes out as text; `columns` decides what it means."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.csv

from runner.errors import RunnerError

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 60


@dataclass(frozen=True)
class Delimited:
    header: list[str]
    cells: pl.DataFrame
    separator: str
    header_line: int


def parse_delimited(text: str, label: str, separator: str | None) -> Delimited:
    csv.field_size_limit(2**31 - 1)
    start = text[:2_000_000]
    samples = {s: list(itertools.islice(records(start, s), _SAMPLE_ROWS)) for s in separator or _SEPARATORS}
    separator = max(samples, key=lambda s: _regularity([cells for _, cells in samples[s]]))
    if not samples[separator]:
        raise RunnerError(f"{label}, line 1: the file is empty. It needs a header and at least one row.")
    line, header = samples[separator][header_position([cells for _, cells in samples[separator]])]
    spanned = line + sum(cell.count("\n") for cell in header)
    body = text[sum(map(len, itertools.islice(io.StringIO(start, newline=""), spanned))) :]
    names = [str(i) for i in range(len(header))]
    if text.count('"') % 2:
        _refuse_broken_row(text, label, separator, line, len(header))
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(body.encode() + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.replace(separator, "").strip() else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        _refuse_broken_row(text, label, separator, line, len(header))
        raise RunnerError(f"{label}: the file cannot be read as a table ({error}).") from None
    return Delimited(header, pl.DataFrame(table), separator, line)


def records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line it starts on."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    line = 1
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield line, cells
        line = reader.line_num + 1


def header_position(rows: Sequence[Sequence[str]]) -> int:
    """Passes over titles and notes above the header, which fill few of the table's columns."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = Counter(filled).most_common(1)[0][0]
    for position, (count, cells) in enumerate(zip(filled, rows, strict=True)):
        unnamed_index = count == len(cells) - 1 and not cells[0].strip()
        is_comment = cells[0].startswith(("# ", "sep=")) and count < usual
        if (count >= min(2, max(filled)) and count > usual / 2 and not is_comment) or unnamed_index:
            return position
    return 0


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """The true separator splits most lines into the same number of cells."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(((lines, width) for width, lines in widths.items()), default=(0, 0))


def _refuse_broken_row(text: str, label: str, separator: str, header_line: int, width: int) -> None:
    # A quote that is never closed swallows this marker along with the rest of the file.
    rows = itertools.pairwise(itertools.chain(records(text + "\n\ufffe", separator), [None]))
    for row, following in rows:
        assert row is not None
        line, cells = row
        if following is None and cells != ["\ufffe"]:
            raise RunnerError(f"{label}, line {line}: a quote opens here and never closes. The file may be cut off.")
        if following is not None and line > header_line and len(cells) != width:
            raise RunnerError(
                f"{label}, line {line}: the row has {len(cells)} cells and the header (line {header_line}) has "
                f"{width}. Quote any cell that holds {separator!r}, or export the file again if it was cut off."
            )
