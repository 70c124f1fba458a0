"""Tables of the real types that hold no real cell. Whatever an agent's Python says about them, anyone may read."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from runner.contract.data_section import BASE, FEATURES, ROW
from runner.workers.messages import INPUTS, LABELS, label_columns

_EVENTS_FOR_EACH_ROW = 3
_CELLS_IN_A_TENSOR = 3


def made_up_tables(schemas: Mapping[str, pa.Schema], row_count: int) -> dict[str, pa.Table]:
    """Return a table for each schema, for so many rows. Each of many rows has some events, and a row alone has none."""
    return {name: _made_up_table(name, schema, row_count) for name, schema in schemas.items()}


def labels_schema(target_count: int) -> pa.Schema:
    """Return the schema of the labels and weights that `fit` is sent."""
    label_names = label_columns(np.zeros((0, target_count)))
    return pa.schema({ROW: pa.int64(), **dict.fromkeys([*label_names, "weight"], pa.float64())})


def _made_up_table(name: str, schema: pa.Schema, row_count: int) -> pa.Table:
    if name in (BASE, FEATURES, INPUTS, LABELS):
        row_numbers = np.arange(row_count)
    elif row_count > 1:
        row_numbers = np.repeat(np.arange(row_count), _EVENTS_FOR_EACH_ROW)
    else:
        row_numbers = np.arange(0)
    positions = np.arange(len(row_numbers))
    columns = {}
    for column_number, field in enumerate(schema):
        if field.name == ROW:
            values = pa.array(row_numbers)
        elif name == LABELS and field.name == "weight":
            values = pa.array(np.ones(len(positions)))
        elif name == LABELS:
            values = pa.array(positions % 2)
        else:
            values = _made_up_cells(field.type, column_number, positions)
        columns[field.name] = values.cast(field.type)
    return pa.table(columns)


def _made_up_cells(cell_type: pa.DataType, column_number: int, positions: np.ndarray) -> pa.Array:
    """Return cells that can be cast to a type. The figures are arbitrary: they give repeats, blanks and variety."""
    if pa.types.is_nested(cell_type):
        return pa.array([_made_up_tensor(position) for position in positions])
    stride = 2 * column_number + 1
    numbers = pa.array(1001 + (positions * stride) % 29, mask=positions % 17 == 5)
    if pa.types.is_large_string(cell_type) or pa.types.is_string(cell_type):
        texts = [None if number is None else f"made up {number % 4}" for number in numbers.to_pylist()]
        return pa.array(texts, cell_type)
    if pa.types.is_temporal(cell_type):
        return numbers.cast(pa.int32()).cast(pa.date32())
    return numbers


def _made_up_tensor(position: int) -> list[dict[str, int]]:
    return [{"i": (position + cell) % 7, "j": cell, "value": position % 5} for cell in range(_CELLS_IN_A_TENSOR)]
