"""A table as `runner init` reads it: with no contract to go by, so its encoding and its types are inferred."""

import re
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import polars as pl

from runner.contract.spelling import Spelling
from runner.data.column_types import TEMPORAL, ColumnType, as_text
from runner.data.columns import ColumnTyper
from runner.data.files import RawTable, read_table
from runner.data.layout import match_column
from runner.data.notation import AmbiguousDates
from runner.errors import RunnerError

_KEY_LIKE = re.compile(r"(?i:(^|[_ .])(id|key|code|no|nbr|number|uuid)([_ .]|$))|[a-z](Id|ID|Key|Code)$|^[a-z]+id$")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True, eq=False)
class TypedTable:
    """A file's table, both as it is stored and with the types that a run would give its columns."""

    file: str
    """The file's path, relative to the data folder."""
    cells: pl.DataFrame
    typed: pl.DataFrame
    date_columns: list[str]
    """They include those whose order of day and month is in doubt, which stay text in `typed`."""
    doubts: list[str]
    """A sentence about each column whose type could not be inferred."""
    encoding: str | None
    """It is None for UTF-8, and for a file that is not text."""

    @property
    def columns(self) -> list[str]:
        return self.cells.columns

    def is_unique(self, name: str) -> bool:
        """Return whether a column has a value in every row, and never the same one twice."""
        return self.cells[name].n_unique() == self.cells.height and not self.cells[name].has_nulls()

    def column(self, name: str) -> str | None:
        """Return how this table spells a column's name, or None if it has no such column."""
        return match_column(name, self.columns)

    def values(self, name: str) -> pl.Series:
        """Return a column's distinct cells as text. There are none if the table has no such column."""
        column = self.column(name)
        if column is None:
            return pl.Series(name, [], pl.String)
        return as_text(self.cells[column]).drop_nulls().unique()

    def count_shared(self, other: "TypedTable", name: str) -> int:
        """Return how many of a column's distinct values the other table has too."""
        return int(self.values(name).is_in(other.values(name).implode()).sum())

    def has_one_row_for_each(self, name: str) -> bool:
        """Return whether the table has such a column, and it is unique."""
        column = self.column(name)
        return column is not None and self.is_unique(column)


@dataclass(frozen=True)
class MainTables:
    """The tables of a competition that are not related tables."""

    train: TypedTable
    test: TypedTable | None
    """The rows to score. Where only the sample submission lists them, as it may for images, this is that table."""
    sample: TypedTable | None
    """The sample submission."""
    why_train: str = ""
    """Why the training file was chosen. It is empty if the user named it, or if no other could be taken for it."""
    why_test: str = ""


def looks_like_a_key(name: str) -> bool:
    """Return whether a column is named as keys are, such as `customer_id` or `StoreCode`."""
    return _KEY_LIKE.search(name) is not None


def read_typed_table(folder: Path, file: str) -> TypedTable:
    """Read a file of the folder in the encoding that it seems to have, and infer its columns' types."""
    encoding = _unusual_encoding(folder / file)
    spelling = Spelling(encoding=encoding) if encoding else Spelling()
    return infer_types(file, read_table(file, folder, spelling), encoding)


def infer_types(file: str, raw: RawTable, encoding: str | None = None) -> TypedTable:
    """Give each column its type. One whose type is in doubt stays text, and the doubt is kept for the user."""
    typer = ColumnTyper(raw, Spelling(), None)
    typed_columns = []
    date_columns = []
    doubts = []
    for name in raw.frame.columns:
        try:
            column_type = typer.infer(name)
            holds_dates = column_type.kind in TEMPORAL
        except RunnerError as error:
            column_type = ColumnType(kind="text")
            holds_dates = isinstance(error, AmbiguousDates)
            _place, _, doubt = str(error).partition(": ")
            doubts.append(doubt)
        if holds_dates:
            date_columns.append(name)
        typed_columns.append(typer.convert(name, column_type, lenient=True).alias(name))
    return TypedTable(file, raw.frame, pl.DataFrame(typed_columns), date_columns, doubts, encoding)


def _unusual_encoding(path: Path) -> str | None:
    """Return the encoding of a text file that is not UTF-8."""
    if not path.name.lower().endswith((".csv", ".tsv")):
        return None
    match = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS).best()
    if match is None or match.encoding == "utf_8":
        return None
    return match.encoding.replace("_", "-")
