"""How many threads a fit may take. A worker and its supervisor tell each other through two bytes that they share.

Only a family whose results do not depend on the number of threads may ask.
"""

import mmap

SHARED_BYTES = 2
ALLOWED = 0
TAKEN = 1
MOST_THREADS = 16

_CELLS_FOR_A_THREAD = 1_000_000
"""With fewer cells each, threads spend their time waiting for each other."""

_shared: list[mmap.mmap] = []


def follow(descriptor: int) -> None:
    """Take this process's allowance from the file that its supervisor has opened for it."""
    _shared.append(mmap.mmap(descriptor, SHARED_BYTES))


def take_threads(cells: int) -> int:
    """Return how many threads the next stage of a fit on so many cells is to use. Outside a worker that is one."""
    if not _shared:
        return 1
    count = max(min(_shared[0][ALLOWED], cells // _CELLS_FOR_A_THREAD), 1)
    _shared[0][TAKEN] = count
    return count
