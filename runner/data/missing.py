"""The words that people and programs write in a cell that has no value."""

import string

import polars as pl

# These are missing in a column of numbers, dates or flags. In a column of text they are values: NA is Namibia.
_WORDS = ["na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n"]
_MARKS = ["?", "-", "--", "\u2013", "\u2014", "."]
_SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#num!", "#ref!"]
MISSING_WORDS = _WORDS + _MARKS + _SPREADSHEET_ERRORS
"""All of those, in lower case."""

DOTTED_LETTERS = [f".{letter}" for letter in string.ascii_letters + "_"]
"""The kinds of missing value in Stata (.a to .z) and in SAS (.A to .Z, and ._)."""
BARE_LETTERS = list(string.ascii_uppercase + "_")
"""SAS exports its missing values without their dot."""


def is_missing(column: pl.Series) -> pl.Series:
    """Mark the cells that are blank, or that hold a word for a missing value."""
    if column.dtype != pl.String:
        return column.is_null()
    return column.str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)


def stated_values(column: pl.Series) -> pl.Series:
    """Return the distinct values that are not missing, in the order in which they first appear."""
    values = column.drop_nulls().unique(maintain_order=True)
    return values.filter(~is_missing(values))


def is_lettered(column: pl.Series) -> pl.Series:
    """Mark the cells of text that SAS or Stata could have written for a missing value, with a dot or without."""
    return column.is_in(DOTTED_LETTERS + BARE_LETTERS).fill_null(False)
