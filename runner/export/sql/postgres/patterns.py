"""Regular expressions and letters, which PostgreSQL would otherwise take from the database's locale."""

import re
import sys
from functools import cache
from itertools import groupby

from runner.export.sql.dialects import POSTGRES
from runner.export.sql.postgres.values import SqlValue
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import case
from runner.records.text import number_in

_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\f\r"}
_PIECE = re.compile(
    r"(?P<letters>\\[pP](?:L|\{L\}))"
    r"|(?P<shorthand>\\[dwsDWS])"
    r"|(?P<bracket>\[\^?(?:[^\]\[\\]|\\[^A-Za-z0-9]|\\[dws])+\])"
    r"|(?P<repeat>(?:[*+?]|\{[0-9]{1,2}(?:,[0-9]{0,2})?\})(?!\?))"
    r"|(?P<plain>\\[^A-Za-z0-9]|\(\?:|\((?!\?)|[^\\\[({*+?])",
    re.DOTALL,
)
_HAS_A_CHOICE = r"(?<!\\)(\||\)[*+?{])"


def translated_pattern(pattern: SqlValue, is_extracted: bool) -> str:
    """Return a pattern of RE2's as one of PostgreSQL's.

    Of several matches at one place, RE2 takes the first and PostgreSQL the longest. So where the match itself
    `is_extracted`, alternatives and repeated groups are refused, but for the pattern of a number, in which they agree.
    """
    text = pattern.literal
    if text is None:
        raise Inexpressible("has a regular expression that is not a literal")
    refusal = Inexpressible(f"has the regular expression {text!r}, which PostgreSQL may match otherwise")
    if is_extracted and re.search(_HAS_A_CHOICE, text) and f"'{text}'" not in number_in("cell"):
        raise refusal
    pieces = list(_PIECE.finditer(text))
    if "".join(piece[0] for piece in pieces) != text:
        raise refusal
    return "".join(_translated_piece(str(piece.lastgroup), piece[0]) for piece in pieces)


def _translated_piece(kind: str, piece: str) -> str:
    if kind == "letters":
        return f"[{'^' if piece[1] == 'P' else ''}{_letters()}]"
    if kind == "shorthand":
        return f"[{'^' if piece[1].isupper() else ''}{_CLASSES[piece[1].lower()]}]"
    if kind == "bracket":
        return re.sub(r"\\(.)", lambda escape: _CLASSES.get(escape[1], escape[0]), piece)
    return r"[^\n]" if piece == "." else piece


@cache
def _letters() -> str:
    """Return the ranges of Unicode's letters, for between brackets."""
    ranges = []
    for is_letter, run in groupby(map(chr, range(sys.maxunicode + 1)), str.isalpha):
        if is_letter:
            letters = list(run)
            ranges.append(f"{letters[0]}-{letters[-1]}" if len(letters) > 1 else letters[0])
    return "".join(ranges)


def in_case(text: str, function: str) -> str:
    """Return a text under `lower` or `upper`, with each letter changed as DuckDB changes it."""
    ascii_changed = f'{function}({text} COLLATE "C")'
    before, after = map(POSTGRES.text, _changes_of_case(function))
    is_ascii = f"octet_length({text}) = length({text})"
    return case([(is_ascii, ascii_changed)], f"translate({ascii_changed}, {before}, {after})")


@cache
def _changes_of_case(function: str) -> tuple[str, str]:
    """Return the characters beyond ASCII that DuckDB's function changes, and what it makes of each."""
    import duckdb

    cased = "".join(letter for letter in map(chr, range(128, sys.maxunicode + 1)) if letter.lower() != letter.upper())
    with duckdb.connect() as database:
        ((changed,),) = database.execute(f"SELECT {function}(?)", [cased]).fetchall()
    pairs = [(before, after) for before, after in zip(cased, changed, strict=True) if before != after]
    return "".join(before for before, _ in pairs), "".join(after for _, after in pairs)
