"""From a table of inputs to the matrix that every family takes. It is learned on a fold's training rows alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.families.training import Matrix

_FEWEST_ROWS_FOR_A_CATEGORY = 3
_MOST_CATEGORIES = 250


@dataclass(frozen=True)
class Encoding:
    """How each input becomes a column of numbers."""

    columns: list[dict[str, Any]]
    """For text, its known `categories`, the commonest first. For a number, the `fill` for a blank, or None."""

    @classmethod
    def learn(cls, inputs: pa.Table) -> Self:
        """Find the categories of each text, and a filling for each number that has no blanks in these rows."""
        columns: list[dict[str, Any]] = []
        for column in inputs.columns:
            if not pa.types.is_floating(column.type):
                columns.append({"categories": _common_categories(column)})
            elif column.null_count:
                columns.append({"fill": None})
            else:
                # LightGBM would score a first blank as zero, which is a real and often extreme value.
                columns.append({"fill": float(np.median(column.to_numpy()))})
        return cls(columns)

    @property
    def categorical(self) -> list[int]:
        """The positions of the inputs that are categories."""
        return [position for position, column in enumerate(self.columns) if "categories" in column]

    def matrix(self, inputs: pa.Table, rows: int) -> Matrix:
        """Return the inputs as rows × inputs. A category that is not known becomes a blank.

        The number of rows is given, since a table without columns does not know it.
        """
        matrix = np.empty((rows, len(self.columns)), dtype=np.float32, order="F")
        for position, (column, encoding) in enumerate(zip(inputs.columns, self.columns, strict=True)):
            if "categories" in encoding:
                column = pc.index_in(column, pa.array(encoding["categories"], column.type)).cast(pa.float32())
            elif encoding["fill"] is not None:
                column = column.fill_null(encoding["fill"])
            matrix[:, position] = column.to_numpy()
        return matrix


def values_by_frequency(column: pa.ChunkedArray) -> pa.Table:
    """Return the column's `values` with their `counts`, the commonest first and equally common ones in order."""
    counts = pa.Table.from_struct_array(pc.value_counts(column))
    return counts.sort_by([("counts", "descending"), ("values", "ascending")])


def _common_categories(column: pa.ChunkedArray) -> list[str]:
    commonest = values_by_frequency(column.drop_null())[:_MOST_CATEGORIES].to_pylist()
    return [row["values"] for row in commonest if row["counts"] >= _FEWEST_ROWS_FOR_A_CATEGORY]
