"""Reads numbers, text, keys and codes from a column of any type, as `data/columns.py` reads a file's cells.

Every cell is first made text, which is the one cast that every type has.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.contract.codes import PADDED_DIGITS, identity_of, number_of
from runner.data import dates, missing
from runner.data.column_types import ColumnType
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.steps import case

PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
TRUE_WORDS = ("true", "t", "yes", "y")
FALSE_WORDS = ("false", "f", "no", "n")
"""With `TRUE_WORDS`, the texts of which a loader may make a flag."""

_GROUPING_SPACES = " \u00a0\u202f'\u2019"
_CURRENCY = "[$¢£¤¥₠-₿฿]|USD|EUR|GBP|CHF"
_ERROR_OF_NINE_DIGITS = 1e-8


class KnownSpellings(NamedTuple):
    """What a column of text held in training, by which a loader's numbers and flags become that text again."""

    values: tuple[str, ...] = ()
    width: int | None = None
    """The number of digits to which whole numbers were padded."""


class CodedCell(NamedTuple):
    """The forms of one cell in which a code is looked for."""

    text: str
    amount: str
    """The cell as a number, or NULL."""
    iso_text: str
    """The cell with any date in it written year first."""
    was_number: str
    """The condition that the column is one of numbers in the database."""


def refusal_of_cell(dialect: SqlDialect, column: str, cell: str, fault: str, sql_type: str) -> str:
    """Return an expression that stops the query, and names a column and quotes its cell. `column` is SQL too."""
    return dialect.failure(f"concat({column}, ' holds ', {cell}, {dialect.text(f', which {fault}')})", sql_type)


def is_missing_word(dialect: SqlDialect, text: str, column_type: ColumnType) -> str:
    """Return the condition that a text stands for no value, in a column of numbers, flags or dates."""
    words = ", ".join(map(dialect.text, missing.MISSING_WORDS))
    letters = "^([.][A-Za-z_]|[A-Z_])$" if column_type.letters == "all" else "^[.][A-Za-z_]$"
    return f"(lower({text}) IN ({words}) OR {dialect.matches(text, letters)})"


def number_text(dialect: SqlDialect, cell: str, column_type: ColumnType) -> str:
    """Return a cell of a column of numbers as text, with the decimal mark of the training file."""
    text = dialect.trimmed(dialect.as_text(cell))
    if column_type.decimal == ".":
        return text
    return case([(dialect.has_type(cell, "number"), f"replace({text}, '.', ',')")], text)


def numbers_in(dialect: SqlDialect, texts: Mapping[str, str], column_type: ColumnType, is_lenient: bool) -> str:
    """Return an array of the numbers in some texts, which are given by their columns' names and written alike.

    A text that is neither a number nor a word for a missing one stops the query or, if `is_lenient`, is NULL.
    """
    mark = column_type.decimal
    grouping = f"[{',' if mark == '.' else '.'}{_GROUPING_SPACES}]"
    in_groups = f"[1-9][0-9]{{0,2}}({grouping}[0-9]{{2,3}})*{grouping}[0-9]{{3}}"
    written = f"^[-+]?(({in_groups}|[0-9]+)([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
    bare = dialect.replaced("cell", f" *({_CURRENCY}) *| *%$", "", everywhere=True)
    bare = dialect.replaced(f"replace({bare}, '\u2212', '-')", "^[(](.*)[)]$|^([0-9][^-]*)-$", r"-\1\2")
    digits = f"replace({dialect.replaced(bare, grouping, '', everywhere=True)}, ',', '.')"
    branches = [("cell IS NULL", "NULL")]
    if mark == ".":
        branches.append((dialect.matches("cell", PLAIN_NUMBER), "CAST(cell AS float8)"))
    branches += [
        (is_missing_word(dialect, "cell", column_type), "NULL"),
        (dialect.matches("lower(cell)", "^[-+]?inf(inity)?$"), "CAST(cell AS float8)"),
        (dialect.matches(bare, written), f"CAST({digits} AS float8)"),
    ]
    if is_lenient:
        return dialect.for_each(list(texts.values()), case(branches))
    branches += [("lower(cell) = 'true'", "1"), ("lower(cell) = 'false'", "0")]
    column = f"(ARRAY[{', '.join(map(dialect.text, texts))}])[place]"
    refusal = refusal_of_cell(dialect, column, "cell", "is not a number", "float8")
    return dialect.for_each(list(texts.values()), case(branches, refusal))


def plain_text(dialect: SqlDialect, cell: str, width: int | None) -> str:
    """Return a cell as text. In a column of numbers 7.0 is 7, or 007 under a `width` of 3."""
    return case(
        [(dialect.has_type(cell, "number"), _digits(dialect, cell, width))], dialect.trimmed(dialect.as_text(cell))
    )


def text_as_in_training(dialect: SqlDialect, cell: str, column: str, known: KnownSpellings) -> str:
    """Return a cell of a column of text. If a loader made numbers or flags of it, training's spelling is put back."""
    text = dialect.as_text(cell)
    refusal = refusal_of_cell(dialect, dialect.text(column), text, "could have been several texts. Load text", "text")

    def only(spellings: Sequence[str]) -> str:
        return dialect.text(spellings[0]) if len(spellings) == 1 else refusal

    flags = []
    for flag, words in (("true", TRUE_WORDS), ("false", FALSE_WORDS)):
        flags.append((f"{text} = '{flag}'", only([value for value in known.values if value.lower() in words])))
    has_flag_words = any(value.lower() in TRUE_WORDS + FALSE_WORDS for value in known.values)
    branches = [(dialect.has_type(cell, "boolean"), case(flags if has_flag_words else [(f"{text} <> ''", refusal)]))]
    amount = f"CAST({text} AS float8)"
    respelled = [(f"{amount} = {dialect.number(number)}", only(texts)) for number, texts in _respelled(known).items()]
    branches.append((dialect.has_type(cell, "number"), case(respelled, _digits(dialect, cell, known.width))))
    clocks = [value for value in known.values if re.fullmatch("[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?", value)]
    if shortened := {whole: value for value in clocks if (whole := _with_seconds(value)) != value}:
        as_written = [(f"{text} = '{whole}'", dialect.text(value)) for whole, value in shortened.items()]
        branches.append((dialect.has_type(cell, "time of day"), case(as_written, text)))
    return case(branches, dialect.trimmed(text))


def _with_seconds(clock: str) -> str:
    """Return a time of day such as 9:30 as a database spells it."""
    return ":".join(part.zfill(2) for part in [*clock.split(":"), "00"][:3])


def _digits(dialect: SqlDialect, cell: str, width: int | None) -> str:
    digits = dialect.replaced(dialect.number_as_text(cell), "[.]0+$|([.][0-9]*[1-9])0+$", r"\1")
    if not width:
        return digits
    return case([(dialect.matches(digits, f"^[0-9]{{1,{width}}}$"), f"lpad({digits}, {width}, '0')")], digits)


def _respelled(known: KnownSpellings) -> dict[float, list[str]]:
    """Return the spellings of each number that training wrote otherwise than `_digits` does, such as 1.50."""
    spellings: dict[float, list[str]] = {}
    for value in known.values:
        if (number := number_of(value)) is not None:
            spellings.setdefault(number, []).append(value)

    def plain(number: float) -> str:
        digits = repr(number).removesuffix(".0")
        return digits.zfill(known.width) if known.width and digits.isdigit() else digits

    return {number: texts for number, texts in spellings.items() if texts != [plain(number)]}


def holds_code(dialect: SqlDialect, cell: CodedCell, code: str, date_formats: Iterable[str], is_special: bool) -> str:
    """Return the condition that a cell is some spelling of a code, as `data/code_cells.py` finds it."""
    number = number_of(code)
    if number is None and code.startswith("."):
        return f"lower({cell.text}) = {dialect.text(code.lower())}"
    conditions = [f"{cell.text} = {dialect.text(code)}"]
    if number is None:
        conditions += [dialect.matches(cell.iso_text, pattern) for pattern in _patterns_of_time(code, date_formats)]
        return f"({' OR '.join(conditions)})"
    is_equal = f"{cell.amount} = {dialect.number(number)}"
    with np.errstate(over="ignore"):
        rounded = float(np.float32(number))
    if rounded != number and np.isfinite(rounded) and not rounded.is_integer():
        error = dialect.number(abs(rounded) * _ERROR_OF_NINE_DIGITS)
        is_equal = f"({is_equal} OR abs({cell.amount} - {dialect.number(rounded)}) < {error})"
    if is_special and isinstance(identity_of(code), str):
        is_equal += f" AND {cell.was_number}"
    elif is_special:
        is_equal += f" AND NOT {dialect.matches(cell.text, PADDED_DIGITS)}"
    return f"({' OR '.join([*conditions, is_equal])})"


def _patterns_of_time(code: str, date_formats: Iterable[str]) -> list[str]:
    """Return a pattern for each time that a code may spell. A code that is a day matches any time of that day."""
    patterns = [f"^{code}($|[ T])"] if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", code) else []
    for date_format in date_formats:
        moment = dates.parse_dates(pl.Series([code]), date_format, "UTC")[0]
        if moment is not None:
            clock = f"{moment:%H:%M:%S}"
            patterns.append(f"^{moment:%Y-%m-%d}" + ("($|[ T])" if clock == "00:00:00" else f"[ T]{clock}"))
    return list(dict.fromkeys(patterns))
