"""Measures many columns at once, in threads. NumPy and Polars release the interpreter's lock while they sort."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Result = TypeVar("_Result")

_FEWEST_CELLS_FOR_THREADS = 1_000_000
"""On fewer, threads would save less time than it takes to import joblib and start them."""


def measure_columns(
    measure: Callable[[str], _Result], names: Sequence[str], *, rows: int, threads: int
) -> dict[str, _Result]:
    """Return what `measure` gives for each name, in the order of the names. `rows` is how many one call reads.

    A thread cannot be killed, so `measure` must be the project's own code, brief, and change nothing that is shared.
    The calling thread only waits, and Ctrl-C reaches it there.
    """
    threads = min(threads, len(names))
    if threads < 2 or rows * len(names) < _FEWEST_CELLS_FOR_THREADS:
        return {name: measure(name) for name in names}
    from joblib import Parallel, delayed

    results = Parallel(n_jobs=threads, backend="threading")(delayed(measure)(name) for name in names)
    return dict(zip(names, results, strict=True))
