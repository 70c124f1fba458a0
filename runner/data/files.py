"""Reads a file of any format into a table of cells. Training data, related tables and `predict` all come this way."""

import bz2
import glob
import gzip
import hashlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import duckdb
import fastexcel
import polars as pl

from runner.contract.spelling import Spelling
from runner.data.delimited import line_of_row, parse_delimited
from runner.data.foreign_formats import refuse_foreign_format
from runner.data.headers import name_columns, without_empty_rows
from runner.data.json_lines import parse_json
from runner.data.workbooks import Worksheet, parse_workbook
from runner.errors import RunnerError, listed
from runner.records.storage import digest
from runner.records.text import sql_name

_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
_READING_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    duckdb.Error,
    fastexcel.FastExcelError,
)
_LONGEST_CAUSE = 200
_CHARACTERS_TO_TELL_TEXT = 1000
_TOTAL = r"(?i)^(grand |sub)?totals?:?$"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
_FILE_AND_PART = re.compile(r"(.*\.(?:duckdb|xlsx|xlsm|xls)):(.+)", re.IGNORECASE)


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


class _Address(NamedTuple):
    files: str
    """The name of a file, or a glob."""
    part: str
    """The table of a database or the sheet of a workbook, which is empty if none is named."""


class _Unpacked(NamedTuple):
    content: bytes
    suffix: str
    """The suffix that tells the content's format, in lower case."""


def read_table(pattern: str, folder: Path, spelling: Spelling, shared_only: bool = False) -> RawTable:
    """Read a file, all the files that match a glob as one table, `file.duckdb:table` or `book.xlsx:sheet`.

    Files whose columns differ are refused or, with `shared_only`, give the columns that all of them have.
    """
    part = _address_of(pattern).part
    tables = [_read_file(path, spelling, part) for path in matching_files(pattern, folder)]
    if shared_only:
        tables = _with_shared_columns(tables)
    return _stack(tables, str(folder / pattern))


def from_frame(frame: pl.DataFrame, label: str, header: list[str] | None = None) -> RawTable:
    """Treat a frame like a file's cells. `header` gives the columns' names, if they are not the frame's."""
    named = name_columns(header or frame.columns, frame, label)
    return RawTable(named, label, lambda row: f"{label}, row {row + 1}")


def matching_files(pattern: str, folder: Path) -> list[Path]:
    """Return the file of that very name, or else those that match it as a glob. There must be at least one."""
    files = _address_of(pattern).files
    if (folder / files).exists():
        return [folder / files]
    names = sorted(glob.glob(files, root_dir=folder, recursive=True))
    if not names:
        raise FileNotFoundError(folder / files)
    return [folder / name for name in names]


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


def _address_of(pattern: str) -> _Address:
    if match := _FILE_AND_PART.fullmatch(pattern):
        return _Address(*match.groups())
    return _Address(pattern, "")


def _with_shared_columns(tables: list[RawTable]) -> list[RawTable]:
    shared = [name for name in tables[0].frame.columns if all(name in table.frame.columns for table in tables)]
    if not shared:
        return tables
    return [replace(table, frame=table.frame[shared]) for table in tables]


def _stack(parts: list[RawTable], label: str) -> RawTable:
    """Join files with the same columns into one table, in which each row still knows its file and line."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts[1:]:
        if unshared := set(part.frame.columns) ^ set(first.frame.columns):
            raise RunnerError(
                f"{part.label}: its columns differ from those of {first.label} in {listed(sorted(unshared))}."
            )

    def place(row: int) -> str:
        for part in parts:
            if row < part.frame.height:
                break
            row -= part.frame.height
        return part.place(row)

    frame = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    notes = tuple(note for part in parts for note in part.notes)
    return RawTable(frame, label, place, digest([part.fingerprint for part in parts]), first.separator, notes)


def _read_file(path: Path, spelling: Spelling, part: str) -> RawTable:
    """Read one file, or the named part of a database or a workbook, and put any failure in words that name the fix."""
    if not path.exists():
        raise FileNotFoundError(path)
    try:
        if part and path.suffix.lower() == ".duckdb":
            raw = _read_database(path, part)
        else:
            raw = _read_by_suffix(path, spelling, part)
    except UnicodeError as error:
        raise RunnerError(
            f"{_place_of_bad_byte(path, error)}: this is not {spelling.encoding or 'utf-8'} text. Set `data.encoding` "
            "to the file's encoding (cp1252 and utf-16 are usual on Windows), or save it as UTF-8."
        ) from None
    except _READING_ERRORS as error:
        raise RunnerError(f"{path}: the file cannot be read ({_cause(error)}). Check it, or export it again.") from None
    if raw.frame.is_empty():
        raise RunnerError(f"{path}, line 2: there are no rows under the header. Export the file again.")
    _refuse_total_row(raw)
    return raw


def _place_of_bad_byte(path: Path, error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return str(path)
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"{path}, line {line}"


def _cause(error: Exception) -> str:
    message = str(error).strip()
    return message.splitlines()[0][:_LONGEST_CAUSE] if message else type(error).__name__


def _refuse_total_row(raw: RawTable) -> None:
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
    content, suffix = _unpack(path)
    label = str(path)
    if suffix == ".duckdb":
        raise ValueError(f"name its table, as in {path.name}:applications")
    if suffix in (".parquet", ".pq"):
        raw = from_frame(pl.read_parquet(io.BytesIO(content)), label)
    elif suffix in _WORKBOOK_SUFFIXES:
        raw = _stack([_from_sheet(sheet) for sheet in parse_workbook(content, path, sheets)], f"{label}:{sheets}")
    elif suffix in (".json", ".jsonl", ".ndjson"):
        raw = _from_json(_decode(content, spelling), label)
    else:
        refuse_foreign_format(content, suffix, label)
        raw = _from_delimited(_decode(content, spelling), label, spelling.separator)
    return replace(raw, fingerprint=hashlib.sha256(content).hexdigest())


def _unpack(path: Path) -> _Unpacked:
    """Return a file's bytes, decompressed if its suffix says that they are compressed."""
    content = path.read_bytes()
    name = Path(path.name.lower())
    if name.suffix in _DECOMPRESSORS:
        return _Unpacked(_DECOMPRESSORS[name.suffix](content), Path(name.stem).suffix)
    if name.suffix == ".zip":
        return _only_member(content)
    return _Unpacked(content, name.suffix)


def _only_member(content: bytes) -> _Unpacked:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files, not one, so unpack it")
        return _Unpacked(archive.read(names[0]), Path(names[0].lower()).suffix)


def _decode(content: bytes, spelling: Spelling) -> str:
    text = content.decode(spelling.encoding or "utf-8").removeprefix("\ufeff")
    # UTF-16 without a byte order mark can pass for UTF-8, with a NUL beside each letter.
    if "\0" in text[:_CHARACTERS_TO_TELL_TEXT]:
        raise UnicodeError
    return text


def _from_delimited(text: str, label: str, stated_separator: str | None) -> RawTable:
    parsed = parse_delimited(text, label, stated_separator)
    # `place` outlives this call, and must not keep the untrimmed cells in memory.
    separator = parsed.separator
    header_line = parsed.header_line

    def place(row: int) -> str:
        return f"{label}, line {line_of_row(text, separator, header_line, row) or '?'}"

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
