"""Finds the rows of some keys in a related table that is held in memory, without reading the others."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.contract.data_section import RelatedTable
from runner.data.frames import KEY, POSITION

KeyHashes = NDArray[np.uint64]


def key_hashes(keys: pl.Series) -> KeyHashes:
    """Return a hash of each key. Two keys that share one are only fetched together, and no join confuses them."""
    return keys.hash().to_numpy()


def in_order_of_keys(frame: pl.DataFrame, table: RelatedTable) -> pl.DataFrame:
    """Return a table's rows by the hash of their key, and the newest first.

    A hash of the cells breaks ties, so that the order of the file, which can follow the labels, is lost.
    """
    clock = table.time or table.offset
    criteria = [frame[KEY].hash(), *([frame[clock]] if clock else []), frame.drop(POSITION).hash_rows()]
    named = pl.DataFrame({str(place): column for place, column in enumerate(criteria)})
    descending = [False] + [True] * (named.width - 1)
    return frame[named.select(pl.arg_sort_by(named.columns, descending=descending)).to_series()]


class KeyIndex:
    """A related table in the order of its keys."""

    def __init__(self, frame: pl.DataFrame, table: RelatedTable) -> None:
        self._frame = in_order_of_keys(frame, table).rechunk()
        self._hashes = key_hashes(self._frame[KEY])

    def rows_of(self, keys: pl.Series, columns: list[str]) -> pl.DataFrame:
        """Return these columns of every row that has one of the keys."""
        wanted = np.unique(key_hashes(keys.drop_nulls()))
        starts = np.searchsorted(self._hashes, wanted, side="left")
        counts = np.searchsorted(self._hashes, wanted, side="right") - starts
        rows_before = np.cumsum(counts) - counts
        positions: NDArray[np.int64] = np.repeat(starts - rows_before, counts) + np.arange(counts.sum())
        return self._frame.select(columns)[positions]
