"""Gives a driver's Python values their Arrow types.

A column's type follows from all its values, and not from its first batch or from what the database declares: a batch
may be all NULL, and SQLite lets any cell hold anything.
"""

import json
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa

_PLAIN_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.large_string(),
    date: pa.date32(),
    timedelta: pa.duration("us"),
}
_TEXT = pa.large_string()
_INT64_RANGE = range(-(2**63), 2**63)


class TypedCells(NamedTuple):
    """One column of a batch."""

    cells: pa.Array
    """The values in their own type if they share one, and else as text, which loses nothing."""
    types: set[pa.DataType]
    """The type that each of the values has by itself."""


def typed_cells(values: Sequence[Any]) -> TypedCells:
    """Return a batch of one column's values as Arrow holds them."""
    classes = set(map(type, values)) - {type(None)}
    if not classes:
        return TypedCells(pa.nulls(len(values)), set())
    if len(classes) == 1 and (plain_type := _PLAIN_TYPES.get(next(iter(classes)))):
        try:
            return TypedCells(pa.array(values, plain_type), {plain_type})
        except OverflowError:
            return TypedCells(_text_of(values), {_TEXT})
    types = {_type_of(value) for value in values if value is not None}
    if classes == {datetime} and len(types) == 1:
        return TypedCells(pa.array(values, next(iter(types))), types)
    return TypedCells(_text_of(values), types)


def common_type(types: Collection[pa.DataType]) -> pa.DataType:
    """Return the type of a column whose values have these types. A mixture is text, which is read as a file's is."""
    if set(types) == {pa.int64(), pa.float64()}:
        return pa.float64()
    return next(iter(types)) if len(types) == 1 else _TEXT


def converted(cells: pa.ChunkedArray, to: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """Return a batch of cells in their column's type. A value comes out the same whichever batch it was in."""
    if to == _TEXT and cells.type != _TEXT:
        return _text_of(cells.to_pylist())
    return cells.cast(to, safe=False)


def _type_of(value: Any) -> pa.DataType:
    if isinstance(value, datetime):
        return pa.timestamp("us", "UTC" if value.tzinfo else None)
    if isinstance(value, Decimal) and not _is_whole(value):
        return pa.float64()
    if isinstance(value, Decimal) or type(value) is int:
        # A longer key stays exact as text.
        return pa.int64() if int(value) in _INT64_RANGE else _TEXT
    return _PLAIN_TYPES.get(type(value), _TEXT)


def _is_whole(value: Decimal) -> bool:
    return value.is_finite() and value == value.to_integral_value()


def _text_of(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else _spelled(value) for value in values], _TEXT)


def _spelled(value: Any) -> str:
    if isinstance(value, Decimal):
        return format(value.to_integral_value() if _is_whole(value) else value, "f")
    if isinstance(value, bytes | bytearray | memoryview):
        return rf"\x{value.hex()}"
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
