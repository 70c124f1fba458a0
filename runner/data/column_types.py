"""What a column may hold, and the type that is stored for one."""

import operator

import polars as pl
from pydantic import Field

from runner.data import lettered
from runner.data.declared_missing import MissingRange
from runner.data.time_cells import TimeType
from runner.records.meanings import ColumnMeaning
from runner.records.recipe import Kind

DTYPES: dict[Kind, pl.DataType] = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "text": pl.String(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "tensor": pl.List(pl.Struct({"i": pl.Int32, "j": pl.Int32, "value": pl.Float32})),
}
NUMERIC = ("integer", "number")
TEMPORAL = ("date", "datetime")
MICROSECONDS_IN_A_DAY = 86_400e6


class ColumnType(TimeType):
    """What a column holds, and how the training file wrote it."""

    kind: Kind
    decimal: str = "."
    missing: tuple[str, ...] = ()
    """The codes that the contract lists under `missing_values`, and those that the training file declared missing."""
    missing_ranges: tuple[MissingRange, ...] = Field(default=(), exclude_if=operator.not_)
    """The ranges of numbers that the training file declared missing."""
    meaning: ColumnMeaning | None = Field(default=None, exclude_if=operator.not_)
    """What the training file's labels say of the column."""
    letters: lettered.Letters | None = None
    """Which of the lettered values of SAS and Stata are missing here."""
    shape: tuple[int, ...] = ()
    """For a tensor, the range of `i` and of `j` in one row."""


def kind_of(dtype: pl.DataType) -> Kind:
    """Return the kind of column that a Polars type stands for. Any type that has none counts as text."""
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    for kind, known_dtype in DTYPES.items():
        if dtype.base_type() == known_dtype.base_type():
            return kind
    return "text"


def as_text(column: pl.Series) -> pl.Series:
    """Return the cells as text. A frame that turned 7 into 7.0, to make room for a blank, still says 7."""
    text = column.cast(pl.String)
    return text.str.replace(r"\.0$", "") if column.dtype.is_float() else text


def days_since_1970(column: pl.Series) -> pl.Series:
    """Return dates or times as days, with a fraction for the time of day."""
    return column.cast(pl.Datetime("us"), strict=False).cast(pl.Int64) / MICROSECONDS_IN_A_DAY
