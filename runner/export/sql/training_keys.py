"""Finds again the values that a model's statistics keep only as hashes, by hashing those of the training file."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.data.layout import Layout
from runner.errors import RunnerError
from runner.export.sql.refusal import Inexpressible
from runner.features.statistics.cells import Cells, Hashes, hashes_of
from runner.features.statistics.sets import StatisticsOfRows
from runner.records.arrays import from_stored
from runner.records.recipe import FeatureSet

_BITS_DROPPED_FROM_A_HASH = np.uint64(12)


class TrainingCells(NamedTuple):
    """The rows of the training file."""

    rows: pl.DataFrame
    columns: dict[str, pl.Series]
    """The columns of `base` and the features that statistics read."""
    ids: pl.Series | None


class TrainingKeys:
    """Reads the training file when it is first asked for a value. A hash that no row of it gives is refused."""

    def __init__(self, layout: Layout, read: Callable[[], TrainingCells]) -> None:
        self._layout = layout
        self._read = read

    @cached_property
    def _cells(self) -> TrainingCells:
        try:
            return self._read()
        except RunnerError as error:
            raise Inexpressible(
                f"keeps its keys as hashes, and the run's data cannot be read for them: {error}"
            ) from None

    def groups(self, by: Sequence[str], hashes: Hashes) -> list[pl.Series]:
        """Return, for each of some columns, its value in each of these groups."""
        rows = _rows_with(hashes, Cells(self._cells.columns).keys(by))
        return [self._cells.columns[name].gather(rows) for name in by]

    def texts(self, name: str, numbers: Floats) -> pl.Series:
        """Return the texts that the past of statistics among earlier rows keeps as these numbers."""
        column = self._cells.columns[name]
        return column.gather(_rows_with(numbers, (hashes_of(column) >> _BITS_DROPPED_FROM_A_HASH).astype(float)))

    def ids(self, feature_set: FeatureSet, past: Mapping[str, Any]) -> pl.Series:
        """Return the id of each row in the past of a set of statistics among earlier rows."""
        cells = self._cells
        if cells.ids is None:
            raise Inexpressible("knows its training rows by their ids, which the training file no longer has")
        rows = StatisticsOfRows(feature_set, cells.rows, cells.columns, self._layout).as_past(cells.ids)
        return cells.ids.gather(_rows_with(from_stored(past["rows_by_id"]), from_stored(rows["rows_by_id"])))


def _rows_with(wanted: np.ndarray, present: np.ndarray) -> Rows:
    """Return a row that has each of the wanted hashes."""
    distinct, rows = np.unique(present, return_index=True)
    if not np.isin(wanted, distinct).all():
        raise Inexpressible("keeps its keys as hashes, and the run's data no longer holds all of them")
    return np.asarray(rows[np.searchsorted(distinct, wanted)])
