"""Reads arrays that follow the rows, as a column in which each row lists its cells: `i`, `j` and `value`."""

import math
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from runner.errors import RunnerError, counted, listed

Shape = tuple[int, int]
"""The range of `i` and of `j`. `i` is an array's second axis, and `j` runs over all the later ones."""

_NOT_NUMBERS = "it is no array of numbers"
_NUMERIC_DTYPE_KINDS = "biuf"


class _SparseCells(NamedTuple):
    """An array's cells that are not zero. The last three fields have one entry for each."""

    shape: tuple[int, ...]
    rows: np.ndarray
    positions: np.ndarray
    """Each cell's position within its row, once the row is flattened."""
    values: np.ndarray


def read_tensor(source: Path | np.ndarray, rows: int, label: str) -> tuple[pl.Series, Shape]:
    """Return an array, or a .npy or .npz file, as a column of its finite cells that are not zero, and a row's shape."""
    try:
        cells = _load(source)
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile) as error:
        message = f"{label}: it cannot be read as a tensor ({_cause(error)}). Save it as .npy or .npz."
        raise RunnerError(message) from None
    if cells.shape[0] != rows:
        raise RunnerError(
            f"{label}: its shape is {cells.shape}, and there are {counted(rows, 'row')}. "
            "Its first axis must follow the rows."
        )
    is_finite = np.isfinite(cells.values)
    order = np.flatnonzero(is_finite)[np.lexsort((cells.positions[is_finite], cells.rows[is_finite]))]
    height = math.prod(cells.shape[1:2])
    width = math.prod(cells.shape[2:])
    i, j = np.divmod(cells.positions[order], width)
    return _as_column(rows, cells.rows[order], i, j, cells.values[order]), (height, width)


def from_vectors(vectors: np.ndarray, present: np.ndarray) -> pl.Series:
    """Return a column with one of the vectors for each row that is `present`. The other rows have no cells."""
    count, length = vectors.shape
    rows = np.repeat(np.flatnonzero(present), length)
    i = np.tile(np.arange(length), count)
    return _as_column(len(present), rows, i, np.zeros(len(i)), vectors.ravel())


def _as_column(row_count: int, rows: np.ndarray, i: np.ndarray, j: np.ndarray, values: np.ndarray) -> pl.Series:
    """Gather cells, which must be sorted by their `rows`, into one list for each row."""
    fields = [i.astype(np.int32), j.astype(np.int32), values.astype(np.float32)]
    cells = pa.StructArray.from_arrays(fields, ["i", "j", "value"])
    row_starts = np.searchsorted(rows, np.arange(row_count + 1))
    return pl.Series(pa.LargeListArray.from_arrays(row_starts, cells))


def _cause(error: Exception) -> str:
    # NumPy takes any file that it does not know for a pickle, and advises to allow those.
    if "pickle" in str(error):
        return _NOT_NUMBERS
    return getattr(error, "strerror", None) or str(error)


def _load(source: Path | np.ndarray) -> _SparseCells:
    stored = source if isinstance(source, np.ndarray) else np.load(source, allow_pickle=False)
    if isinstance(stored, np.ndarray):
        return _from_dense(stored)
    with stored:
        return _from_archive(dict(stored))


def _from_dense(array: np.ndarray) -> _SparseCells:
    if array.dtype.kind not in _NUMERIC_DTYPE_KINDS or not array.ndim:
        raise ValueError(_NOT_NUMBERS)
    flat = array.reshape(len(array), math.prod(array.shape[1:]))
    rows, positions = np.nonzero(flat)
    return _SparseCells(array.shape, rows, positions, flat[rows, positions])


def _from_archive(arrays: dict[str, np.ndarray]) -> _SparseCells:
    """Read a .npz file that holds one array, a SciPy matrix, or the `sparse` package's COO or GCXS."""
    if len(arrays) == 1:
        return _from_dense(*arrays.values())
    if not {"data", "shape"} <= arrays.keys():
        raise ValueError(f"it holds several arrays: {listed(arrays)}")
    shape = tuple(map(int, arrays["shape"]))
    values = arrays["data"].astype(np.float64)
    if np.nan_to_num(arrays.get("fill_value", 0)) != 0:
        raise ValueError("its fill value is neither zero nor NaN")
    if "indptr" in arrays:
        coordinates = _decompress_coordinates(arrays, shape)
    elif "coords" in arrays:
        coordinates = arrays["coords"]
    else:
        coordinates = np.array([arrays["row"], arrays["col"]])
    is_nonzero = values != 0
    flat_indices = np.ravel_multi_index(tuple(coordinates[:, is_nonzero]), shape)
    rows, positions = np.divmod(flat_indices, math.prod(shape[1:]))
    return _SparseCells(shape, rows, positions, values[is_nonzero])


def _decompress_coordinates(arrays: dict[str, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Return the coordinates, as axes × cells, of an array in CSR, CSC or GCXS format.

    Each of those stores a matrix whose rows run over the compressed axes, and whose columns over the others.
    """
    if "compressed_axes" in arrays:
        compressed_axes = list(arrays["compressed_axes"])
    else:
        compressed_axes = [1 if "csc" in str(arrays.get("format")) else 0]
    other_axes = [axis for axis in range(len(shape)) if axis not in compressed_axes]
    row_starts = arrays["indptr"]
    matrix_rows = np.repeat(np.arange(len(row_starts) - 1), np.diff(row_starts).astype(np.int64))
    matrix_width = math.prod(shape[axis] for axis in other_axes)
    flat_indices = matrix_rows * matrix_width + arrays["indices"].astype(np.int64)
    stored_axes = compressed_axes + other_axes
    coordinates = np.array(np.unravel_index(flat_indices, [shape[axis] for axis in stored_axes]))
    return coordinates[np.argsort(stored_axes)]
