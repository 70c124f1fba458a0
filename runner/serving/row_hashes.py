"""Hashes by which a row is known when it comes again, be it a training row or one that was monitored before."""

import io
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from runner.contract.data_section import BASE
from runner.data.frames import link_column
from runner.data.layout import Layout
from runner.features.new_rows import children_read, columns_read
from runner.features.statistics.cells import Hashes, combined, hashes_of
from runner.records.recipe import Recipe
from runner.records.storage import write_whole

TRAINING_ROWS_FILE = "training-rows.npy"


class RowHashes(NamedTuple):
    """Three hashes of each row. An id alone would not do, since each month's file may number its rows from 1."""

    of_cells: Hashes
    """Of its time, and the cells and keys that the model reads."""
    of_identity: Hashes
    """Of its id with its time or, where there is none, with its cells. Without ids it is the hash of its cells."""
    of_id: Hashes
    """Of its id alone, or else of its cells. A later extract may have revised a row, and a refit must still know it."""

    @classmethod
    def of(cls, rows: pl.DataFrame, ids: pl.Series | None, layout: Layout, recipe: Recipe) -> Self:
        """Hash typed rows of `base`, whose ids are given as text."""
        time = layout.data.time
        reads = columns_read(layout, recipe)
        names = sorted(name for name in reads[BASE] if layout.kind(BASE, name) != "tensor")
        names += sorted(link_column(table) for table in children_read(BASE, layout, reads))
        of_time = hashes_of(rows[time]) if time else np.zeros(rows.height, np.uint64)
        of_cells = combined([of_time, *(hashes_of(_rounded(rows[name])) for name in names)])
        if ids is None:
            return cls(of_cells, of_cells, of_cells)
        of_id = hashes_of(ids)
        return cls(of_cells, combined([of_id, of_time if time else of_cells]), of_id)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Return the hashes that were saved in a folder, or None if it has none that can be read."""
        try:
            return cls(*np.load(folder / TRAINING_ROWS_FILE, allow_pickle=False))
        except (OSError, ValueError, EOFError):
            return None

    def save(self, folder: Path) -> None:
        """Write each kind of hash in ascending order, which tells nothing of the order of the rows."""
        content = io.BytesIO()
        np.save(content, np.sort(np.stack(self), axis=1), allow_pickle=False)
        write_whole(folder / TRAINING_ROWS_FILE, content.getvalue())


def _rounded(column: pl.Series) -> pl.Series:
    """Return numbers in single precision, since two readers of one file may differ in a number's last bit."""
    return column.cast(pl.Float32) if column.dtype.is_numeric() else column
