"""Columns that the supervisor writes once, and from which every model worker on this machine picks its own rows.

They lie in one file with no name, which a worker inherits and maps, and which goes with the last process that has it.
"""

import mmap
import tempfile
import threading
import weakref
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

_BYTES_IN_A_CELL = 4
_NO_TEXT = -1


class SharedColumn(NamedTuple):
    """Where a column's cells are. Those of a text are places in its list of `texts`."""

    offset: int
    length: int
    texts: pa.Array | None


class ColumnFile:
    """The supervisor's end. A column keeps its room for as long as its series exists."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.descriptor = self._file.fileno()
        self._lock = threading.RLock()
        self._end = 0
        self._free_offsets: dict[int, list[int]] = defaultdict(list)
        self._shared: dict[int, SharedColumn] = {}

    def share(self, column: pl.Series) -> SharedColumn | None:
        """Return where a model input is, and write it if it is new. It is not shared if the disk has no room."""
        with self._lock:
            if id(column) not in self._shared:
                cells, texts = _cells_and_texts(column)
                offset = self._take_room(len(cells))
                try:
                    self._file.seek(offset)
                    self._file.write(cells.data)
                    self._file.flush()
                except OSError:
                    self._free_offsets[len(cells)].append(offset)
                    return None
                self._shared[id(column)] = SharedColumn(offset, len(cells), texts)
                weakref.finalize(column, self._release, id(column)).atexit = False
            return self._shared[id(column)]

    def _take_room(self, length: int) -> int:
        if self._free_offsets[length]:
            return self._free_offsets[length].pop()
        offset = self._end
        size = length * _BYTES_IN_A_CELL
        self._end += size + -size % mmap.ALLOCATIONGRANULARITY
        return offset

    def _release(self, identity: int) -> None:
        with self._lock:
            shared = self._shared.pop(identity)
            self._free_offsets[shared.length].append(shared.offset)


@cache
def column_file() -> ColumnFile:
    """Return this process's file of shared columns."""
    return ColumnFile()


def gather(descriptor: int, column: SharedColumn, rows: np.ndarray) -> pa.Array:
    """Return some rows of a shared column, in a worker that has inherited the file."""
    size = column.length * _BYTES_IN_A_CELL
    with mmap.mmap(descriptor, size, offset=column.offset, access=mmap.ACCESS_READ) as mapped:
        cells = np.frombuffer(mapped, np.float32 if column.texts is None else np.int32).take(rows)
    if column.texts is None:
        return pa.array(cells, mask=np.isnan(cells))
    return column.texts.take(pa.array(cells, mask=cells == _NO_TEXT))


def _cells_and_texts(column: pl.Series) -> tuple[np.ndarray, pa.Array | None]:
    if column.dtype != pl.String:
        return np.ascontiguousarray(column.to_numpy(), np.float32), None
    encoded = column.to_arrow().dictionary_encode()
    return encoded.indices.fill_null(_NO_TEXT).to_numpy(), encoded.dictionary
