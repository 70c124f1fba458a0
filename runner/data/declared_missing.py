"""The values that a file itself declares missing, as one of SPSS does."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

MissingRange = tuple[float, float]
"""The lowest and the highest of some numbers that all mean a missing value."""


class DeclaredMissing(NamedTuple):
    """What a file declares missing in one column. The reader has already blanked those cells."""

    codes: tuple[str, ...]
    ranges: tuple[MissingRange, ...]
    cells: pl.Series
    """What each blanked cell held, and null in every other row."""


def stack_declared(parts: Sequence[tuple[DeclaredMissing | None, int]]) -> DeclaredMissing:
    """Join what several files declare of one column. Each comes with its number of rows."""
    declared = [part for part, _ in parts if part]
    cells = [(part.cells if part else declared[0].cells.clear(height)).to_frame() for part, height in parts]
    return DeclaredMissing(
        codes=tuple(dict.fromkeys(code for part in declared for code in part.codes)),
        ranges=tuple(dict.fromkeys(span for part in declared for span in part.ranges)),
        cells=pl.concat(cells, how="vertical_relaxed").to_series(),
    )


def lie_within(numbers: pl.Series, ranges: Sequence[MissingRange]) -> pl.Series:
    """Mark the numbers that are in any of these ranges."""
    return pl.select(pl.any_horizontal(numbers.is_between(*span) for span in ranges)).to_series().fill_null(False)
