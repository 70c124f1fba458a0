"""What pyreadstat leaves undone for a SAS transport file: refusing those it would misread, and its lettered values."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from runner.data.missing import BARE_LETTERS

_RECORD_BYTES = 80
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8) +HEADER RECORD")
_START_OF_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(V8)? +HEADER RECORD")
_LETTER_OF_BYTE = {ord(letter): f".{letter}" for letter in BARE_LETTERS}


def check_transport_file(content: bytes) -> None:
    """Refuse the transport files of which pyreadstat would make wrong rows, or too few."""
    if content.startswith(b"**COMPRESSED**"):
        raise ValueError("PROC CPORT wrote it, and only the XPORT format is read")
    if len(_MEMBER.findall(content)) > 1:
        raise ValueError("it holds several data sets, not one")
    if len(content) % _RECORD_BYTES:
        raise ValueError("it is cut short, or is no SAS transport file")


def transport_letters(content: bytes, widths: Mapping[str, int], values: pl.DataFrame) -> dict[str, pl.Series]:
    """Return the lettered missing values of each column of numbers that has any. pyreadstat reads them as blanks.

    Rows have a fixed width, and the first byte of a missing number is its letter, or a dot.
    """
    header = _START_OF_ROWS.search(content)
    if header is None:
        raise ValueError("it has no rows")
    start = header.start() + _RECORD_BYTES
    row_bytes = sum(widths.values())
    if content[start + values.height * row_bytes :].strip(b" \0"):
        raise ValueError("it is cut short, in the middle of a row")
    rows = np.frombuffer(content, np.uint8, values.height * row_bytes, start).reshape(values.height, row_bytes)
    letters = {}
    position = 0
    for name, width in widths.items():
        if values[name].dtype.is_numeric() and values[name].has_nulls():
            first_bytes = pl.Series(rows[:, position]).set(values[name].is_not_null(), None)
            found = first_bytes.replace_strict(_LETTER_OF_BYTE, default=None, return_dtype=pl.String)
            if found.count():
                letters[name] = found
        position += width
    return letters
