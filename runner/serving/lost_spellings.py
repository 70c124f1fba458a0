"""Gives a frame's cells the spellings that pandas or Polars took from them in reading a file.

pandas reads `n/a` as a blank, and both read `007` as 7. What the training data held often tells what the file said.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

import polars as pl

from runner.data.column_types import as_text
from runner.records.recipe import Value

_BLANK_TO_PANDAS = [
    *("NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "None", "NULL", "null"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
]
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_WHOLE_NUMBER = r"[-+]?[0-9]{1,100}"
_MAY_BE_RESPELLED = r"(?i)^[-+.0-9\[{]|^(true|false)$"
_STARTS_OF_NESTED_VALUES = ("[", "{")
_POINT_OF_A_WHOLE_NUMBER = r"(?<=[0-9])\.0(?=[,\]}])"
_NAN_IN_A_LIST = r"\bnan(?=[,\]}])"


class RestoredCells(NamedTuple):
    """A column as its file most likely had it, and the number of cells of which that cannot be told."""

    cells: pl.Series
    doubtful_rows: int = 0


class SpellingHabits(Value):
    """What is needed of a column's training cells to tell how a later file spelled its own."""

    blank_words: tuple[str, ...] = ()
    """The values that pandas reads as blanks."""
    has_blanks: bool = True
    is_plain: bool = True
    """Whether every value is spelled as it would be after a library had read it as a number, a flag or a list."""
    width: int | None = None
    """The number of digits to which whole numbers were padded, if there was one."""

    @classmethod
    def learn(cls, texts: Iterable[str], has_blanks: bool) -> Self:
        """Describe the distinct values of a column."""
        values = pl.Series(list(texts), dtype=pl.String)
        digits = values.filter(values.str.contains("^[0-9]+$"))
        lengths = digits.str.len_chars()
        padded_lengths = lengths.filter(digits.str.contains("^0[0-9]"))
        is_padded_alike = len(padded_lengths) > 0 and padded_lengths.max() == lengths.min()
        return cls(
            blank_words=tuple(values.filter(values.is_in(_BLANK_TO_PANDAS)).sort()),
            has_blanks=has_blanks,
            is_plain=all(_plain(value) == value for value in values.filter(values.str.contains(_MAY_BE_RESPELLED))),
            width=padded_lengths[0] if is_padded_alike else None,
        )

    def with_words_restored(self, column: pl.Series) -> RestoredCells:
        """Fill a pandas column's blanks with the word that they must have been, if there can be only one."""
        if not self.blank_words or not column.has_nulls():
            return RestoredCells(column)
        text = as_text(column)
        if text.is_in(_BLANK_TO_PANDAS).any():  # Such words came through, so the blanks are real.
            return RestoredCells(column)
        if self.has_blanks or len(self.blank_words) > 1:
            return RestoredCells(column, column.null_count())
        return RestoredCells(text.fill_null(self.blank_words[0]))

    def with_text_restored(self, column: pl.Series, known_values: Iterable[str]) -> RestoredCells:
        """Return numbers, flags or lists as the text that they stand for in a column that held text in training."""
        spellings_by_plain: dict[str, list[str]] = {}
        for value in known_values:
            spellings_by_plain.setdefault(_plain(value), []).append(value)
        text = as_text(column)
        restored = {}
        doubtful = []
        for cell in text.drop_nulls().unique():
            spellings = spellings_by_plain.get(_plain(cell)) or self._likely_spellings(cell)
            if len(spellings) == 1:
                restored[cell] = spellings[0]
            else:
                doubtful.append(cell)
        return RestoredCells(text.replace(restored), int(text.is_in(doubtful).sum()))

    def _likely_spellings(self, cell: str) -> list[str]:
        """Return how the file would spell a value that training did not keep, or nothing if that cannot be told."""
        plain = _plain(cell)
        if self.width and plain.isdigit():
            return [plain.zfill(self.width)]
        if self.is_plain:
            return [plain]
        return [cell] if cell.startswith(_STARTS_OF_NESTED_VALUES) else []


def _plain(text: str) -> str:
    """Return the one spelling of all those that a library reads as the same number, flag or list."""
    if re.fullmatch(_WHOLE_NUMBER, text):
        return str(int(text))
    if re.fullmatch(_NUMBER, text):
        return str(float(text)).removesuffix(".0")
    if text.lower() in ("true", "false"):
        return text.lower()
    if text.startswith(_STARTS_OF_NESTED_VALUES):
        # pandas makes floats of the integers in lists and records, if one is blank.
        return re.sub(_NAN_IN_A_LIST, "None", re.sub(_POINT_OF_A_WHOLE_NUMBER, "", text))
    return text
