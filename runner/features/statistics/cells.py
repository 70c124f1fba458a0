"""Columns as a statistic reads them: as keys, by a hash that no library's version can change, and as numbers."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from runner.data.labels import Floats, Rows

Hashes = NDArray[np.uint64]

_HASH_OF_A_BLANK = np.uint64(0x9E3779B97F4A7C15)


class Groups(NamedTuple):
    """The rows that share their values of some columns."""

    keys: Hashes
    """The hash of each group's values, in ascending order."""
    of_row: Rows


class Cells:
    """The keys and the numbers of some columns. Each is worked out when it is first asked for.

    Several threads may ask at once, so each reads a copy of a column, which costs nothing.
    """

    def __init__(self, columns: Mapping[str, pl.Series]) -> None:
        self._columns = columns
        self._hashes: dict[str, Hashes] = {}
        self._groups: dict[tuple[str, ...], Groups] = {}

    def numbers(self, name: str) -> Floats:
        """Return a column's numbers, with NaN for a blank."""
        return as_numbers(self._columns[name].clone())

    def keys(self, names: Sequence[str]) -> Hashes:
        """Return for each row one hash of its values of these columns. A blank is a value like any other."""
        for name in names:
            if name not in self._hashes:
                self._hashes[name] = hashes_of(self._columns[name].clone())
        return combined([self._hashes[name] for name in names])

    def groups(self, names: Sequence[str]) -> Groups:
        """Return the groups of rows that share their values of these columns."""
        key = tuple(names)
        if key not in self._groups:
            # Numbering the keys as they come and sorting only the distinct ones is much faster than sorting them all.
            numbered = pa.array(self.keys(names)).dictionary_encode()
            keys, places = np.unique(numbered.dictionary.to_numpy(), return_inverse=True)
            self._groups[key] = Groups(keys, places[numbered.indices.to_numpy()])
        return self._groups[key]


def as_numbers(column: pl.Series) -> Floats:
    """Return a column of numbers, flags or times in double precision, with NaN for whatever is not finite."""
    if column.dtype.is_temporal():
        column = column.cast(pl.Datetime("us")).to_physical()
    values = column.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def hashes_of(column: pl.Series) -> Hashes:
    """Return a hash of each cell. A whole number has the same one whether it is typed as an integer or not."""
    if column.dtype == pl.String:
        texts = column.drop_nulls().unique()
        digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
        of_texts = pl.Series(np.frombuffer(digests, "<u8"))
        hashes = column.replace_strict(texts, of_texts, default=int(_HASH_OF_A_BLANK), return_dtype=pl.UInt64)
        return hashes.fill_null(int(_HASH_OF_A_BLANK)).to_numpy()
    # Adding zero makes -0.0 into 0.0.
    numbers = as_numbers(column) + 0.0
    return np.where(np.isnan(numbers), _HASH_OF_A_BLANK, numbers.view(np.uint64))


def combined(hashes: Sequence[Hashes]) -> Hashes:
    """Return for each row one hash of several, which depends on their order."""
    result = np.zeros(len(hashes[0]), np.uint64)
    for part in hashes:
        result = _mixed((result + _HASH_OF_A_BLANK) ^ part)
    return result


def _mixed(bits: Hashes) -> Hashes:
    """Return the bits after SplitMix64's finaliser, by which each of them moves all the others."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def as_feature(name: str, values: Floats) -> pl.Series:
    """Return values in single precision, as every feature's are, and blank where they are not finite."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return pl.Series(name, np.where(np.isfinite(single), single, np.float32("nan")), nan_to_null=True)
