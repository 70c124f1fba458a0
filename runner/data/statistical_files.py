"""Reads the files of SAS, Stata and SPSS, with what they say of their columns, through the extra `statistics`."""

import contextlib
import io
import re
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import polars as pl

from runner.data.declared_missing import DeclaredMissing
from runner.data.statistical_dates import Program, as_times
from runner.data.transport_files import check_transport_file, transport_letters
from runner.errors import RunnerError
from runner.records.meanings import ColumnMeaning
from runner.records.text import one_line


class _Format(NamedTuple):
    program: Program
    reader: str
    """The name of pyreadstat's function for it."""


STATISTICAL_FORMATS = {
    ".sas7bdat": _Format("SAS", "read_sas7bdat"),
    ".xpt": _Format("SAS", "read_xport"),
    ".dta": _Format("Stata", "read_dta"),
    ".sav": _Format("SPSS", "read_sav"),
    ".zsav": _Format("SPSS", "read_sav"),
}

_EXACT_IN_A_FLOAT = 2**53
_MOST_LABELLED_VALUES = 250
"""More labels than this are a list of names or places, which a model has no business to carry."""
_LONGEST_LABEL = 200
_STATA_IN_UTF_8 = re.compile(rb"<stata_dta><header><release>(?!117)")


@dataclass(frozen=True)
class StatisticalTable:
    """A file's cells, and what the file says of its columns, by their names."""

    cells: pl.DataFrame
    """A lettered missing value is written as in a CSV, and one that SPSS declares is blank."""
    meanings: dict[str, ColumnMeaning]
    declared_missing: dict[str, DeclaredMissing]


def parse_statistical(content: bytes, suffix: str, label: str, encoding: str | None) -> StatisticalTable:
    """Read a file in the format of this suffix. `encoding` overrules the file's own, unless that is truly UTF-8."""
    program = STATISTICAL_FORMATS[suffix].program
    if suffix == ".xpt":
        check_transport_file(content)
    stored, metadata = _read(content, suffix, label, encoding)
    storages = metadata.readstat_variable_types
    letters = {name: _letters_among(stored[name]) for name in metadata.missing_user_values}
    frame = pl.DataFrame([_without_letters(name, stored.pop(name), storage) for name, storage in storages.items()])
    if suffix == ".xpt":
        letters = transport_letters(content, metadata.variable_storage_width, frame)
    columns = []
    meanings = {}
    declared_missing = {}
    for name, storage in storages.items():
        values = frame[name]
        display_format = metadata.original_variable_types[name] or ""
        if ranges := metadata.missing_ranges.get(name):
            declared_missing[name] = _declared_missing(values, ranges)
            values = values.set(declared_missing[name].cells.is_not_null(), None)
        if storage != "string":
            values = _as_whole_if_all_are(as_times(values, program, display_format))
        columns.append(_as_text(values).fill_null(letters[name]) if name in letters else values)
        meaning = _meaning_of(name, metadata, is_text=storage == "string")
        if meaning.words or meaning.values:
            meanings[name] = meaning
    return StatisticalTable(pl.DataFrame(columns), meanings, declared_missing)


def _read(content: bytes, suffix: str, label: str, encoding: str | None) -> tuple[dict[str, list[Any]], Any]:
    """Return the values of each column as the file stores them, and pyreadstat's record of all else."""
    program, reader = STATISTICAL_FORMATS[suffix]
    try:
        # An `import` statement would make it a requirement of every export.
        pyreadstat = import_module("pyreadstat")
    except ImportError:
        raise RunnerError(
            f"{label}: a file of {program} is read by pyreadstat, which is not installed. "
            "Run: pip install 'governed-runner[statistics]', or pip install pyreadstat."
        ) from None
    options = {"output_format": "dict", "disable_datetime_conversion": True}
    if suffix != ".xpt":
        options["user_missing"] = True

    def read(encoding: str | None, **further: bool) -> tuple[dict[str, list[Any]], Any]:
        try:
            stored, metadata = getattr(pyreadstat, reader)(io.BytesIO(content), encoding=encoding, **options, **further)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            if "encoding" in str(error) or "character set" in str(error):
                raise UnicodeError from None
            raise ValueError(f"as a file of {program}: {error}") from None
        except UnicodeDecodeError:  # Its position is in one cell, and would be taken for a line of the file.
            raise UnicodeError from None
        return stored, metadata

    if encoding is None:
        return read(None)
    # One `encoding` serves all of a run's files, and must not garble one that says it is UTF-8 and is.
    with contextlib.suppress(UnicodeError):
        if _STATA_IN_UTF_8.match(content) or read(None, metadataonly=True)[1].file_encoding == "UTF-8":
            return read(None)
    return read(encoding.removesuffix("-sig").replace("_", "-"))


def _letters_among(stored: list[Any]) -> pl.Series:
    """Return the lettered missing values in a column of numbers, with null in its other rows."""
    return pl.Series([f".{value}" if isinstance(value, str) else None for value in stored], dtype=pl.String)


def _without_letters(name: str, stored: list[Any], storage: str) -> pl.Series:
    """Return a column as text, or as floats with null for a lettered missing value."""
    if storage == "string":
        return pl.Series(name, stored, pl.String)
    numbers = pl.Series(name, [None if isinstance(value, str) else value for value in stored], pl.Float64).fill_nan(
        None
    )
    if storage == "float":
        # Single precision makes 0.10000000149 of the 0.1 that was typed, and that the program shows.
        as_shown = numbers.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
        numbers = numbers.zip_with((numbers == numbers.floor()).fill_null(True), as_shown)
    return numbers


def _declared_missing(values: pl.Series, ranges: list[dict[str, Any]]) -> DeclaredMissing:
    """Return what SPSS declares missing in a column. It gives a single value as a range with equal ends."""
    is_missing = pl.repeat(False, len(values), eager=True)
    codes = []
    spans = []
    for ends in ranges:
        low, high = ends["lo"], ends["hi"]
        if low == high:
            codes.append(_code_text(low))
            is_missing |= values == low
        else:
            # LO and HI have no end, which JSON could not hold.
            spans.append((max(-sys.float_info.max, low), min(sys.float_info.max, high)))
            is_missing |= values.is_between(*spans[-1])
    cells = values.set(~is_missing.fill_null(False), None)
    return DeclaredMissing(tuple(filter(None, codes)), tuple(spans), _as_whole_if_all_are(cells))


def _as_whole_if_all_are(values: pl.Series) -> pl.Series:
    """Return floats as integers if all are whole. These programs store even ids and flags as floats."""
    if not values.dtype.is_float() or not values.count():
        return values
    is_whole = (values == values.floor()) & (values.abs() < _EXACT_IN_A_FLOAT)
    return values.cast(pl.Int64) if is_whole.all() else values


def _as_text(values: pl.Series) -> pl.Series:
    """Spell values so that they read back as they are, whatever the contract's `decimal`: 1.234 could be 1234."""
    text = values.cast(pl.String)
    return text.str.replace(r"(\.[0-9]{3})$", "${1}0") if values.dtype.is_float() else text


def _meaning_of(name: str, metadata: Any, is_text: bool) -> ColumnMeaning:
    words = _tidied(metadata.column_names_to_labels.get(name) or "")
    labels = metadata.variable_value_labels.get(name, {})
    values = {}
    if len(labels) <= _MOST_LABELLED_VALUES:
        for value, label in labels.items():
            is_letter = isinstance(value, str) and not is_text
            values[f".{value}" if is_letter else _code_text(value)] = _tidied(label)
    # SAS often labels a column with its own name.
    return ColumnMeaning(words="" if words.lower() == name.lower() else words, values=values)


def _tidied(label: str) -> str:
    return one_line(label).strip()[:_LONGEST_LABEL]


def _code_text(value: str | float) -> str:
    return value.strip() if isinstance(value, str) else str(value).removesuffix(".0")
