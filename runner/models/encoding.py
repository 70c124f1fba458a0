"""From a table of inputs to the matrix that LightGBM takes. It is learned on a fold's training rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_ROWS_FOR_A_CATEGORY = 3
_MOST_CATEGORIES = 250


@dataclass(frozen=True)
class Encoding:
    """For each input, in order: its known `categories`, or the `fill` for a blank in a column that had none."""

    columns: list[dict[str, Any]]

    @classmethod
    def learn(cls, inputs: pa.Table) -> "Encoding":
        columns: list[dict[str, Any]] = []
        for column in inputs.columns:
            if pa.types.is_floating(column.type):
                # LightGBM would score a first blank as zero, which is a real and often extreme value.
                columns.append({"fill": None if column.null_count else float(np.median(column.to_numpy()))})
                continue
            counts = pa.Table.from_struct_array(pc.value_counts(column.drop_null()))
            common = counts.sort_by([("counts", "descending"), ("values", "ascending")])[:_MOST_CATEGORIES].to_pylist()
            columns.append({"categories": [row["values"] for row in common if row["counts"] >= _ROWS_FOR_A_CATEGORY]})
        return cls(columns)

    @property
    def categorical(self) -> list[int]:
        return [position for position, column in enumerate(self.columns) if "categories" in column]

    def matrix(self, inputs: pa.Table, rows: int) -> NDArray[np.float32]:
        matrix = np.empty((rows, len(self.columns)), dtype=np.float32, order="F")
        for position, (column, known) in enumerate(zip(inputs.columns, self.columns, strict=True)):
            if "categories" in known:
                column = pc.index_in(column, pa.array(known["categories"], column.type)).cast(pa.float32())
            elif known["fill"] is not None:
                column = column.fill_null(known["fill"])
            matrix[:, position] = column.to_numpy()
        return matrix
