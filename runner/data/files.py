"""Reads a file of any format into a table of cells. Training data, related tables and `predict` all come this way."""

import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import duckdb
import fastexcel
import polars as pl
import pyarrow as pa

from runner.contract.spelling import Spelling
from runner.data.arrow_files import ARROW_SUFFIXES, parse_arrow
from runner.data.compression import inner_name, opened
from runner.data.declared_missing import DeclaredMissing, stack_declared
from runner.data.delimited import Delimited, line_of_row, parse_delimited
from runner.data.file_patterns import address_of
from runner.data.file_patterns import matching_files as matching_files
from runner.data.foreign_formats import refuse_foreign_format
from runner.data.headers import name_columns, without_empty_rows
from runner.data.json_lines import parse_json
from runner.data.parquet_folders import (
    PARQUET_SUFFIXES,
    ParquetPart,
    doubts_about_parts,
    is_folder_of_parts,
    parquet_parts,
)
from runner.data.part_schemas import merge_parts
from runner.data.statistical_files import STATISTICAL_FORMATS, parse_statistical
from runner.data.workbooks import Worksheet, parse_workbook
from runner.errors import RunnerError, listed
from runner.records.meanings import ColumnMeaning
from runner.records.storage import digest
from runner.records.text import sql_name

_READING_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pa.ArrowException,
    duckdb.Error,
    fastexcel.FastExcelError,
)
_LONGEST_CAUSE = 200
_CHARACTERS_TO_TELL_TEXT = 1000
_SHARE_OF_STRAY_NULS = 0.1
_TOTAL = r"(?i)^(grand |sub)?totals?:?$"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")


class ParsedTimes(NamedTuple):
    """A column of text, and the times that the known formats made of it."""

    cells: pl.Series
    settings: tuple[object, ...]
    """All else that the reading depends on."""
    times: pl.Series


@dataclass(frozen=True)
class RawTable:
    """Cells as the file holds them, trimmed, and with blanks as nulls."""

    frame: pl.DataFrame
    label: str
    """The table's name in messages."""
    place: Callable[[int], str]
    """Gives the file and line of a row, for messages."""
    fingerprint: str = ""
    separator: str = ","
    notes: tuple[str, ...] = ()
    """Warnings about the file itself, such as that only one of its sheets was read."""
    parsed_times: dict[str, ParsedTimes] = field(default_factory=dict, compare=False, repr=False)
    """The last reading of each column as times. It is slow, and is needed to infer a type and again to convert."""
    meanings: Mapping[str, ColumnMeaning] = field(default_factory=dict)
    """What the file's own labels say of its columns."""
    declared_missing: Mapping[str, DeclaredMissing] = field(default_factory=dict)
    """The values that the file itself declares missing, by column. They are blank in `frame`."""
    whole: "RawTable | None" = field(default=None, compare=False, repr=False)
    """If these are only some of a file's rows, the whole or a sample of it. That decides how any of them is read."""
    notations: dict[str, dict[str, str]] = field(default_factory=dict, compare=False, repr=False)
    """For a `whole`, the decimal mark or the order of dates that has been chosen for each column."""


def read_table(pattern: str, folder: Path, spelling: Spelling, shared_only: bool = False) -> RawTable:
    """Read a file, all the files that match a glob, a folder of parts, `file.duckdb:table` or `book.xlsx:sheet`.

    Files whose columns differ are refused or, with `shared_only`, give the columns that all of them have. The parts of
    a folder give every column that any of them has.
    """
    if parts := parquet_parts(pattern, folder):
        return _read_parts(parts, pattern, folder)
    part = address_of(pattern).part
    tables = [_read_file(path, spelling, part) for path in matching_files(pattern, folder)]
    if shared_only:
        tables = _with_shared_columns(tables)
    return stack_tables(tables, str(folder / pattern))


def from_frame(frame: pl.DataFrame, label: str, header: list[str] | None = None) -> RawTable:
    """Treat a frame like a file's cells. `header` gives the columns' names, if they are not the frame's."""
    named = name_columns(header or frame.columns, frame, label)
    return RawTable(named, label, lambda row: f"{label}, row {row + 1}")


def refuse_overwriting_inputs(out: Path, patterns: Iterable[str], folder: Path) -> None:
    """Refuse an output path that is one of the input files which these patterns name."""
    for pattern in patterns:
        try:
            inputs = matching_files(pattern, folder)
            is_input = out.resolve() in map(Path.resolve, inputs)
        except FileNotFoundError:
            continue
        if is_input:
            raise RunnerError(f"{out}: --out would overwrite an input. Choose another file.")
        if any(is_folder_of_parts(path) and out.resolve().is_relative_to(path.resolve()) for path in inputs):
            raise RunnerError(f"{out}: --out would be among the parts of an input. Choose another folder.")


def _with_shared_columns(tables: list[RawTable]) -> list[RawTable]:
    shared = [name for name in tables[0].frame.columns if all(name in table.frame.columns for table in tables)]
    if not shared:
        return tables
    return [replace(table, frame=table.frame[shared]) for table in tables]


def stack_tables(parts: list[RawTable], label: str) -> RawTable:
    """Join files with the same columns into one table, in which each row still knows its file and line."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts[1:]:
        if unshared := set(part.frame.columns) ^ set(first.frame.columns):
            raise RunnerError(
                f"{part.label}: its columns differ from those of {first.label} in {listed(sorted(unshared))}."
            )

    frame = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    declared_missing = {
        name: stack_declared([(part.declared_missing.get(name), part.frame.height) for part in parts])
        for name in frame.columns
        if any(name in part.declared_missing for part in parts)
    }
    return RawTable(
        frame,
        label,
        _place_among(parts),
        digest([part.fingerprint for part in parts]),
        first.separator,
        notes=tuple(note for part in parts for note in part.notes),
        meanings={name: meaning for part in reversed(parts) for name, meaning in part.meanings.items()},
        declared_missing=declared_missing,
    )


def _place_among(parts: list[RawTable]) -> Callable[[int], str]:
    """Return what gives the file and line of a row, once these tables have been joined end to end."""
    heights_and_places = [(part.frame.height, part.place) for part in parts]

    def place(row: int) -> str:
        for height, place_in_part in heights_and_places:
            if row < height:
                return place_in_part(row)
            row -= height
        raise IndexError(row)

    return place


def _read_parts(parts: list[ParquetPart], pattern: str, folder: Path) -> RawTable:
    """Read the parts of a folder as one table, with the columns of their partitions after their own."""
    label = str(folder / pattern)
    tables = [table for table in map(_read_part, parts) if not table.frame.is_empty()]
    if not tables:
        raise RunnerError(f"{label}: none of its parts has a row. Export it again.")
    frame, warnings = merge_parts({table.label: table.frame for table in tables})
    hashes = [table.fingerprint for table in tables]
    # Files that are named one by one, or by a glob, hash alike in a partition and outside one.
    fingerprint = digest(hashes) if len(hashes) > 1 else hashes[0]
    if any(path.is_dir() for path in matching_files(pattern, folder)):
        fingerprint = digest([hashes, [part.partition for part in parts]])
    return RawTable(frame, label, _place_among(tables), fingerprint, notes=(*doubts_about_parts(parts), *warnings))


def _read_part(part: ParquetPart) -> RawTable:
    with failures_in_words(part.path, Spelling()):
        content = part.path.read_bytes()
        cells = pl.read_parquet(io.BytesIO(content))
    raw = from_frame(with_partition(cells, part), str(part.path))
    return replace(raw, fingerprint=hashlib.sha256(content).hexdigest())


def with_partition(cells: pl.DataFrame, part: ParquetPart) -> pl.DataFrame:
    """Return some cells of a part with the columns that its folders name, unless it has those itself."""
    own_names = {name.strip().lower() for name in cells.columns}
    partition = {name: value for name, value in part.partition.items() if name.lower() not in own_names}
    return cells.with_columns(pl.lit(value, pl.String).alias(name) for name, value in partition.items())


def _read_file(path: Path, spelling: Spelling, part: str) -> RawTable:
    """Read one file, or the named part of a database or a workbook."""
    if not path.exists():
        raise FileNotFoundError(path)
    with failures_in_words(path, spelling):
        if part and path.suffix.lower() == ".duckdb":
            raw = _read_database(path, part)
        else:
            raw = _read_by_suffix(path, spelling, part)
    if raw.frame.is_empty():
        raise RunnerError(f"{path}, line 2: there are no rows under the header. Export the file again.")
    refuse_total_row(raw)
    return raw


@contextmanager
def failures_in_words(path: Path, spelling: Spelling) -> Iterator[None]:
    """Put any failure to read a file in words that name the fix."""
    try:
        yield
    except UnicodeError as error:
        raise RunnerError(
            f"{_place_of_bad_byte(path, error)}: this is not {spelling.encoding or 'utf-8'} text. Set `data.encoding` "
            "to the file's encoding (cp1252 and utf-16 are usual on Windows), or save it as UTF-8."
        ) from None
    except _READING_ERRORS as error:
        raise RunnerError(f"{path}: the file cannot be read ({_cause(error)}). Check it, or export it again.") from None


def _place_of_bad_byte(path: Path, error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return str(path)
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"{path}, line {line}"


def _cause(error: Exception) -> str:
    message = str(error).strip()
    return message.splitlines()[0][:_LONGEST_CAUSE] if message else type(error).__name__


def refuse_total_row(raw: RawTable) -> None:
    """Refuse a table that ends with a row of totals."""
    first_column = raw.frame.to_series().cast(pl.String)
    is_total = first_column.str.contains(_TOTAL).fill_null(False)
    if is_total[-1] and is_total.sum() == 1:
        last_row = raw.place(raw.frame.height - 1)
        raise RunnerError(f"{last_row}: the last row is a total, and would count as data. Remove it.")


def _read_database(path: Path, table: str) -> RawTable:
    quoted_table = ".".join(sql_name(part) for part in table.split("."))
    with duckdb.connect(path, read_only=True) as database:
        frame = database.sql(f"FROM {quoted_table}").pl()
    raw = from_frame(frame, f"{path}:{table}")
    # The file's bytes change with every write to any of its tables, so the cells are hashed instead.
    return replace(raw, fingerprint=digest(raw.frame.write_csv().encode()))


def _read_by_suffix(path: Path, spelling: Spelling, sheets: str) -> RawTable:
    with opened(path) as file:
        content = file.read()
    suffix = Path(inner_name(path)).suffix.lower()
    label = str(path)
    if suffix == ".duckdb":
        raise ValueError(f"name its table, as in {path.name}:applications")
    if suffix in PARQUET_SUFFIXES:
        raw = from_frame(pl.read_parquet(io.BytesIO(content)), label)
    elif suffix in ARROW_SUFFIXES:
        header, cells = parse_arrow(content)
        raw = from_frame(cells, label, header)
    elif suffix in STATISTICAL_FORMATS:
        table = parse_statistical(content, suffix, label, spelling.encoding)
        raw = replace(from_frame(table.cells, label), meanings=table.meanings, declared_missing=table.declared_missing)
    elif suffix in _WORKBOOK_SUFFIXES:
        raw = stack_tables([_from_sheet(sheet) for sheet in parse_workbook(content, path, sheets)], f"{label}:{sheets}")
    elif suffix in (".json", ".jsonl", ".ndjson"):
        refuse_foreign_format(content, suffix, label)
        raw = _from_json(_decode(content, spelling), label)
    else:
        refuse_foreign_format(content, suffix, label)
        text = _decode(content, spelling)
        raw = from_delimited(parse_delimited(text, label, spelling.separator), text, label)
    return replace(raw, fingerprint=hashlib.sha256(content).hexdigest())


def _decode(content: bytes, spelling: Spelling) -> str:
    return checked_text(content.decode(spelling.encoding or "utf-8"))


def checked_text(text: str) -> str:
    """Return the text with which a file begins without its byte order mark, or raise if it is no text."""
    text = text.removeprefix("\ufeff")
    # UTF-16 without a byte order mark can pass for UTF-8, with a NUL beside each letter.
    start = text[:_CHARACTERS_TO_TELL_TEXT]
    if start.count("\0") > _SHARE_OF_STRAY_NULS * len(start):
        raise UnicodeError
    if "\0" in start:
        line = start.count("\n", 0, start.index("\0")) + 1
        raise ValueError(f"line {line} holds a NUL character, which text does not")
    return text


def from_delimited(parsed: Delimited, text: str, label: str, first_line: int = 1) -> RawTable:
    """Return the cells that were parsed from a file's text, or from the part of it that starts on a later line."""
    # `place` outlives this call, and must not keep the untrimmed cells in memory.
    separator = parsed.separator
    header_line = parsed.header_line

    def place(row: int) -> str:
        return f"{label}, line {line_of_row(text, separator, header_line, row, first_line) or '?'}"

    frame = name_columns(parsed.header, parsed.cells, f"{label}, line {header_line}")
    return RawTable(without_empty_rows(frame), label, place, separator=separator)


def _from_json(text: str, label: str) -> RawTable:
    parsed = parse_json(text, label)
    places = parsed.places
    return RawTable(name_columns(parsed.header, parsed.cells, label), label, lambda row: f"{label}, {places[row]}")


def _from_sheet(sheet: Worksheet) -> RawTable:
    label = sheet.label
    first_row = sheet.first_row
    frame = without_empty_rows(name_columns(sheet.header, sheet.cells, label))
    return RawTable(frame, label, lambda row: f"{label}, row {first_row + row}", notes=sheet.notes)
