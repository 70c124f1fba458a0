"""Measures many columns at once, where there are enough cells for threads to pay."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from runner.threads import map_in_threads

_Result = TypeVar("_Result")

_FEWEST_CELLS_FOR_THREADS = 1_000_000
"""On fewer, threads would save less time than it takes to import joblib and start them."""


def measure_columns(
    measure: Callable[[str], _Result], names: Sequence[str], *, rows: int, threads: int
) -> dict[str, _Result]:
    """Return what `measure` gives for each name, in the order of the names. `rows` is how many one call reads."""
    if rows * len(names) < _FEWEST_CELLS_FOR_THREADS:
        threads = 1
    return map_in_threads(measure, names, threads)
