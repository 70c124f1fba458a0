"""Which new features say little that an input does not, since they put the rows in nearly the same order."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from runner.data.labels import Floats
from runner.models.codes import without_codes
from runner.records.findings import Repeat

_CORRELATION_OF_A_REPEAT = 0.97
_MOST_FEATURES_COMPARED = 100


def find_repeats(new: list[str], columns: Mapping[str, pl.Series]) -> Iterator[Repeat]:
    """Yield each new number that ranks the rows nearly as an older input does, or as a new one before it."""
    numbers = [name for name, column in columns.items() if column.dtype != pl.String]
    compared = [name for name in new if name in numbers][:_MOST_FEATURES_COMPARED]
    names = [*(name for name in numbers if name not in new), *compared]
    if not compared:
        return
    scores = np.stack([_standard_ranks(columns[name]) for name in names])
    for place in range(max(len(names) - len(compared), 1), len(names)):
        correlations = scores[:place] @ scores[place]
        nearest = int(np.abs(correlations).argmax())
        if abs(correlations[nearest]) >= _CORRELATION_OF_A_REPEAT:
            yield Repeat(feature=names[place], of=names[nearest], correlation=round(float(correlations[nearest]), 2))


def _standard_ranks(column: pl.Series) -> Floats:
    """Return a column's ranks, with blanks in the middle, as a vector whose product with another is a correlation."""
    ranks = without_codes(column).rank("average")
    centred = (ranks - (ranks.count() + 1) / 2).fill_null(0).to_numpy()
    return np.asarray(centred / max(float(np.linalg.norm(centred)), 1))
