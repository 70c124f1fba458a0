"""Writes users' text so that it stays text in a query, a spreadsheet, a terminal or markdown, and formats scores."""

import re
from collections.abc import Iterable
from decimal import Decimal

STANDARD_ERRORS_IN_95_PERCENT = 1.96

_RESERVED_NAME = r"_row|_age_days|_runner.*|\*|\^.*\$"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
"""Control characters other than the tab and the newline, line separators, and marks that reorder text."""
_MARKUP = re.compile(
    r"[\\`*\[\]|~]"
    # An underscore inside a word starts no emphasis, and column names read better without a backslash there.
    r"|(?<![^\W_])_|_(?![^\W_])"
    r"|^[#>+=-]"  # The start of a heading, a quotation or a list.
    r"|&(?=#?\w+;)"  # The start of an HTML entity.
)
_EARLIEST_YEAR = 1700
_LATEST_YEAR = 2200
_KEY_IN_BACKTICKS = re.compile(r"`([a-z][\w.: ]*)`")
_START_OF_TAG = r"<(?=[^\s=\d])"
_ESCAPED_CONTRACT_KEY = r"\\`([a-z]+(?:[._][a-z]+)*(?:: true)?)\\`"


def is_reserved(name: str) -> bool:
    """Return whether runner uses this column name itself, or Polars would take it for a pattern."""
    return re.fullmatch(_RESERVED_NAME, name, re.IGNORECASE | re.DOTALL) is not None


def sql_name(name: str) -> str:
    """Return the name of a column or a table as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def sql_value(value: str | int | bool) -> str:
    """Return a value as a SQL literal."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value)


def number_in(cell: str) -> str:
    """Return SQL for the first number inside a text, given SQL for that text."""
    digits = rf"regexp_extract({cell}, '(^-)?[0-9]+(,[0-9]{{3}})*(\.[0-9]+)?')"
    return f"TRY_CAST(replace({digits}, ',', '') AS DOUBLE)"


def sheet_text(text: str) -> str:
    """Return the text as a cell that no spreadsheet takes for a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def printable(text: str) -> str:
    """Return the text with a replacement mark for each character that could steer a terminal."""
    return _CONTROL_CHARACTER.sub("\ufffd", text)


def one_line(text: str) -> str:
    """Return the text as one printable line, with single spaces."""
    return printable(" ".join(text.split()))


def markdown(text: str) -> str:
    """Return one line of markdown that renders as the very characters given."""
    escaped = _MARKUP.sub(lambda match: "\\" + match[0], one_line(text))
    return re.sub(_START_OF_TAG, "&lt;", escaped)


def advice(text: str) -> str:
    """Return one of runner's own sentences as `markdown` does, except that contract keys in backticks stay code."""
    return re.sub(_ESCAPED_CONTRACT_KEY, r"`\1`", markdown(text))


def without_backticks(text: str) -> str:
    """Return one of runner's own sentences for a place that shows no code, with its contract keys as plain words."""
    # A key of one word, such as `where`, would be taken for a part of the sentence.
    return _KEY_IN_BACKTICKS.sub(lambda key: f'"{key[1]}"' if key[1].isalpha() else key[1], text)


def figure(value: float, signed: bool = False, like: float | None = None) -> str:
    """Return a score to the digits that its size deserves, or a difference to the digits of the score it is `like`."""
    size = abs(value if like is None else like)
    sign = "+" if signed else ""
    if 0 < size < 0.01:
        return f"{value:{sign}.3g}"
    if size < 10:
        decimals = 4
    elif size < 1000:
        decimals = 2
    else:
        decimals = 0
    return f"{value:{sign}z,.{decimals}f}"


def format_gain(gain: float, stderr: float, score: float | None) -> str:
    """Return a gain with its standard error, as in "+0.0029 ± 0.0008", to the digits that the score deserves."""
    return f"{figure(gain, signed=True, like=score)} ± {figure(stderr, like=score)}"


def format_interval(low: float, high: float, score: float | None) -> str:
    """Return the interval of a gain, as in "-0.0010 to +0.0068", to the digits that the score deserves."""
    return f"{figure(low, signed=True, like=score)} to {figure(high, signed=True, like=score)}"


def amount(value: float, digits: int = 4, with_commas: bool = True) -> str:
    """Return a number to so many significant digits, with no exponent."""
    rounded = Decimal(f"{value:z.{digits}g}")
    return f"{rounded:,f}" if with_commas else f"{rounded:f}"


def may_be_years(values: Iterable[float]) -> bool:
    """Return whether some numbers all lie where years do."""
    return all(_EARLIEST_YEAR <= value <= _LATEST_YEAR for value in values)
