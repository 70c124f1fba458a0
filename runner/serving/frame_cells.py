"""Reads a pandas or Polars frame as the cells of the file that it came from, so that both get the same scores."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from runner.data.files import RawTable, from_frame
from runner.data.layout import Layout, match_column
from runner.errors import RunnerError, counted, listed
from runner.records.recipe import qualified
from runner.serving.training_profile import TrainingProfile

_EXACT_IN_A_FLOAT = 2**53
_TYPES_THAT_ARROW_HOLDS = (bool, int, float, Decimal, date, time, timedelta, bytes, list, tuple, dict, np.ndarray)
_CONVERSION_ERRORS = (pa.ArrowException, pl.exceptions.PolarsError, TypeError, ValueError, OverflowError)
_NAME_OF_A_STORED_INDEX = "__index_level_0__"


class _NamedColumn(NamedTuple):
    name: str
    cells: pl.Series


class GivenFrame:
    """A user's frame of rows to learn from or to score, or of a related table."""

    def __init__(self, frame: Any, label: str) -> None:
        """Messages call the frame `label`."""
        if not isinstance(frame, pd.DataFrame | pl.DataFrame):
            raise RunnerError(f"{label} must be a pandas or Polars DataFrame, and is a {type(frame).__name__}.")
        self._frame = frame
        self._label = label

    def read(
        self, table: str, layout: Layout, profile: TrainingProfile, ids: Collection[str], warnings: list[str]
    ) -> RawTable:
        """Return the columns that training had or that are `ids`, and add a warning of any cells that are in doubt."""
        columns = list(self._columns([*layout.types[table], *ids]))
        if not columns:  # A model with no inputs still needs the number of rows.
            return from_frame(pl.int_range(len(self._frame), eager=True).to_frame("row"), self._label)
        raw = self._as_raw_table(columns)
        self._refuse_rounded_keys(raw, table, layout, profile)
        if isinstance(self._frame, pl.DataFrame):  # Polars keeps words, and the types inside lists.
            return self._with_text_restored(raw, table, layout, profile, [], warnings)
        nested_names = [column.name for column in columns if column.cells.dtype.is_nested()]
        raw = self._with_text_restored(raw, table, layout, profile, nested_names, warnings)
        return self._with_words_restored(raw, table, profile, warnings)

    def whole(self) -> pl.DataFrame:
        """Return every column in the type that a file would give it. An index counts only where it has a name."""
        if isinstance(self._frame, pl.DataFrame):
            columns = [_NamedColumn(column.name, column) for column in self._frame]
        else:
            named = pandas_columns(self._frame)
            kept = named[: self._frame.shape[1]]
            kept += [(name, level) for name, level in named[len(kept) :] if name != _NAME_OF_A_STORED_INDEX]
            columns = [_NamedColumn(_name_of_unnamed(name), _from_pandas(column)) for name, column in kept]
        if not columns or not len(self._frame):
            raise RunnerError(f"{self._label} has no {'rows' if columns else 'columns'}. Check how it was made.")
        return self._as_raw_table(columns).frame

    def _as_raw_table(self, columns: list[_NamedColumn]) -> RawTable:
        # The names go apart from the cells, since pandas allows a name twice and Polars does not.
        cells = [_with_exact_keys(column.cells).alias(str(position)) for position, column in enumerate(columns)]
        return from_frame(pl.DataFrame(cells), self._label, [column.name for column in columns])

    def _columns(self, wanted: list[str]) -> Iterator[_NamedColumn]:
        """Yield the wanted columns. Whatever else the frame holds is never looked at."""
        wanted_names = {name.lower() for name in wanted}
        if isinstance(self._frame, pl.DataFrame):
            for column in self._frame:
                if column.name.strip().lower() in wanted_names:
                    yield _NamedColumn(column.name.strip(), column)
            return
        for name, pandas_column in pandas_columns(self._frame):
            if name.lower() not in wanted_names:
                name = _name_of_unnamed(name)
            if name.lower() in wanted_names:
                yield _NamedColumn(name, _from_pandas(pandas_column))

    def _refuse_rounded_keys(self, raw: RawTable, table: str, layout: Layout, profile: TrainingProfile) -> None:
        """Refuse keys and codes that were read as floats, and are too long to have kept their last digits."""
        for name in profile.columns.get(table, ()):
            column = _column_named(raw, name)
            if column is None or not column.dtype.is_float():
                continue
            kind = layout.types[table][name].kind
            is_label = kind == "text" or (kind == "integer" and name in layout.links(table))
            if is_label and (column.abs() > _EXACT_IN_A_FLOAT).any():
                raise RunnerError(
                    f'{self._label}: "{name}" holds floats, which have lost the last digits of its long values. '
                    f'Read it as text, with dtype={{"{name}": str}}, or with dtype_backend="pyarrow".'
                )

    def _with_text_restored(
        self,
        raw: RawTable,
        table: str,
        layout: Layout,
        profile: TrainingProfile,
        nested_names: Collection[str],
        warnings: list[str],
    ) -> RawTable:
        """Spell as in training the columns of text that the frame holds as numbers, flags or lists."""
        in_doubt = []
        for name, habits in profile.spellings.get(table, {}).items():
            column = _column_named(raw, name)
            if column is None or layout.types[table][name].kind != "text":
                continue
            if column.dtype.is_numeric() or column.dtype == pl.Boolean or column.name in nested_names:
                vocabulary = profile.column(table, name).vocabulary
                restored = habits.with_text_restored(column, vocabulary.values if vocabulary else ())
                raw = replace(raw, frame=raw.frame.with_columns(restored.cells))
                if restored.doubtful_rows:
                    in_doubt.append(f"{qualified(table, name)} ({counted(restored.doubtful_rows, 'row')})")
        if in_doubt:
            warnings.append(
                f"The frame has numbers where training had text such as 007, whose spelling is lost: "
                f"{listed(in_doubt)}. Read those columns as text."
            )
        return raw

    def _with_words_restored(
        self, raw: RawTable, table: str, profile: TrainingProfile, warnings: list[str]
    ) -> RawTable:
        """Put back the words that were values in training, and that pandas reads as blanks."""
        in_doubt = []
        for name, habits in profile.spellings.get(table, {}).items():
            column = _column_named(raw, name)
            if column is None:
                continue
            restored = habits.with_words_restored(column)
            raw = replace(raw, frame=raw.frame.with_columns(restored.cells))
            if restored.doubtful_rows:
                words = " or ".join(f'"{word}"' for word in habits.blank_words)
                in_doubt.append(f"{qualified(table, name)} ({counted(restored.doubtful_rows, 'row')}, {words})")
        if in_doubt:
            warnings.append(
                f"Blanks may be words that were values in training, and that pandas reads as blank: "
                f"{listed(in_doubt)}. Read the file with keep_default_na=False, or with Polars."
            )
        return raw


def pandas_columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """Return a frame's columns by their names as text, and then each level of its index that no column is named as."""
    columns = [(str(name).strip(), column) for name, column in frame.items()]
    taken_names = [name for name, _ in columns]
    for level, level_name in enumerate(frame.index.names):
        name = _NAME_OF_A_STORED_INDEX if level_name is None else str(level_name).strip()
        if not match_column(name, taken_names):
            columns.append((name, pd.Series(frame.index.get_level_values(level))))
            taken_names.append(name)
    return columns


def _name_of_unnamed(name: str) -> str:
    """Return what the reader of files calls a column with no header, given what pandas calls it."""
    if unnamed := re.fullmatch(r"Unnamed: ([0-9]+)", name):
        return f"column {int(unnamed[1]) + 1}"
    return name


def _column_named(raw: RawTable, name: str) -> pl.Series | None:
    name_in_frame = match_column(name, raw.frame.columns)
    return raw.frame[name_in_frame] if name_in_frame else None


def _from_pandas(column: pd.Series) -> pl.Series:
    """Return a column in the type that its file would give it, or else as text, which is typed like a file's cells."""
    if isinstance(column.dtype, pd.CategoricalDtype | pd.SparseDtype | pd.PeriodDtype | pd.IntervalDtype):
        column = column.astype(object)
    if isinstance(column.dtype, pd.DatetimeTZDtype):  # Polars knows fewer zones than pandas.
        column = column.dt.tz_convert("UTC")
    if column.dtype != object or _holds_one_arrow_type(column):
        try:
            return pl.Series(pa.array(column, _map_type(column), from_pandas=True))
        except _CONVERSION_ERRORS:
            pass
    cells = [None if is_blank else str(cell) for cell, is_blank in zip(column, column.isna(), strict=True)]
    return pl.Series(cells, dtype=pl.String)


def _with_exact_keys(column: pl.Series) -> pl.Series:
    """Return whole decimals, as a database's keys often are, in a type that keeps all their digits."""
    is_whole_decimal = isinstance(column.dtype, pl.Decimal) and column.dtype.scale == 0
    if not is_whole_decimal and column.dtype != pl.Int128:
        return column
    integers = column.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == column.null_count() else column.cast(pl.String)


def _map_type(column: pd.Series) -> pa.DataType | None:
    """Return the type of a column of Parquet's maps, which pandas gives as lists of pairs, or None for any other."""
    if column.dtype != object:
        return None
    pairs = [item for cell in column if isinstance(cell, list) for item in cell]
    if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        return None
    keys, values = zip(*pairs, strict=True)
    return pa.map_(pa.array(keys).type, pa.array(values).type)


def _holds_one_arrow_type(column: pd.Series) -> bool:
    """Return whether a column of objects can go through Arrow, which would coerce a mixture in silence."""
    types = set(map(type, column.dropna()))
    return len(types) == 1 and types.pop() in _TYPES_THAT_ARROW_HOLDS
