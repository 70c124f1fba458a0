"""Users' text stays text, in a query, a terminal and a markdown page."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# An underscore inside a word starts no emphasis, and column names read better without a backslash there.
_MARKUP = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|&(?=#?\w+;)")


def is_reserved(name: str) -> bool:
    """A column name that runner uses itself, or that Polars would take for a pattern."""
    return re.fullmatch(r"_row|_age_days|_runner.*|\*|\^.*\$", name, re.IGNORECASE | re.DOTALL) is not None


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_value(value: str | int | bool) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def number_in(cell: str) -> str:
    """SQL for the first number inside a text."""
    digits = rf"regexp_extract({cell}, '(^-)?[0-9]+(,[0-9]{{3}})*(\.[0-9]+)?')"
    return f"TRY_CAST(replace({digits}, ',', '') AS DOUBLE)"


def sheet_text(text: str) -> str:
    """A cell that no spreadsheet takes for a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def markdown(text: str) -> str:
    """One line that renders as the very characters given."""
    return re.sub(r"<(?=[^\s=\d])", "&lt;", _MARKUP.sub(lambda match: "\\" + match[0], one_line(text)))


def advice(text: str) -> str:
    """Like `markdown`, but for runner's own sentences, whose names of contract keys stay code."""
    return re.sub(r"\\`([a-z]+(?:[._][a-z]+)*(?:: true)?)\\`", r"`\1`", markdown(text))


def figure(value: float, signed: bool = False, like: float | None = None) -> str:
    """A score, or with `like` a difference between scores, to the digits that the score deserves."""
    size = abs(value if like is None else like)
    decimals = 4 if size < 10 else 2 if size < 1000 else 0
    if 0 < size < 0.01:
        return f"{value:{'+' if signed else ''}.3g}"
    return f"{value:{'+' if signed else ''}z,.{decimals}f}"
