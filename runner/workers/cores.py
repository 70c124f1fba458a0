"""The cores of one run, and how many of them the work that a verdict waits for is using."""

import threading
from collections.abc import Callable, Sequence

import psutil

from runner.contract import machine
from runner.workers.worker import Worker

_SHARE_OF_THE_MACHINE = 0.85
"""The rest is for the workers' libraries, and for what a task takes between two looks at it."""


class Cores:
    """Every pool of a run says here what it uses. What is left over goes to spare work."""

    def __init__(self, count: int, memory: int | None = None) -> None:
        self.count = count
        self.memory = memory
        """The bytes beyond which fewer tasks run at once, even where no limit would end them."""
        self.largest_task = 0
        """The most bytes that a task has been seen to hold."""
        self.on_change: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._used_by: dict[object, int] = {}

    @property
    def free(self) -> int:
        """How many cores no verdict waits for. The supervisor has one whenever it does not wait for a pool."""
        with self._lock:
            return self.count - (sum(self._used_by.values()) if self._used_by else 1)

    def room_for_tasks(self, limit: int) -> float:
        """Return the bytes that busy workers may hold together: the limit, or less if the supervisor leaves less."""
        left = _SHARE_OF_THE_MACHINE * machine.usable_memory() - psutil.Process().memory_info().rss
        return min(limit, left)

    def use(self, user: object, count: int | None) -> None:
        """Note that the supervisor waits for a pool that uses so many cores or, with None, that it no longer does."""
        with self._lock:
            if self._used_by.get(user) == count:
                return
            if count is None:
                del self._used_by[user]
            else:
                self._used_by[user] = count
        self.on_change()


def share_out(cores: int, workers: Sequence[Worker]) -> None:
    """Divide some cores among busy workers, as threads that they may take. Each has at least one."""
    for place, worker in enumerate(workers):
        worker.allow_threads(max(cores // len(workers) + (place < cores % len(workers)), 1))
