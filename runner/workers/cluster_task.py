"""What runs on a Dask worker. Dask cannot end one task, so the work is done by a warm process that can be killed."""

import threading
import time

import distributed

from runner._version import VERSION
from runner.errors import RoundEnded
from runner.workers.limits import Limits
from runner.workers.messages import as_bytes, ending_reply, from_bytes
from runner.workers.pool import Pool

_SECONDS_BETWEEN_CHECKS = 0.5

# Each of the Dask worker's threads keeps one process for each module. The key is the module and the thread.
_pools: dict[tuple[str, int], Pool] = {}


class _WhileWanted(Limits):
    """Limits that end a task once the supervisor has called it off, or has gone."""

    def __init__(self, memory: int | None, cancel_event: str) -> None:
        self.memory = memory
        self._cancel_event = cancel_event
        self._last_checked = time.monotonic()

    def check(self) -> None:
        if time.monotonic() < self._last_checked + _SECONDS_BETWEEN_CHECKS:
            return
        self._last_checked = time.monotonic()
        dask_worker = distributed.get_worker()
        is_orphan = dask_worker.state.tasks[dask_worker.get_current_task()].state == "cancelled"
        if is_orphan or distributed.Event(self._cancel_event).is_set():
            raise RoundEnded("failed", "resources", "It was called off.")


def serve(version: str, module: str, task: bytes, memory: int | None, cancel_event: str) -> bytes:
    """Return a module's reply to a task. The supervisor ends it early by setting the Dask event `cancel_event`."""
    if version != VERSION:
        raise ValueError(f"a worker has runner {VERSION}")
    pool = _pool_of_this_thread(module)
    try:
        (reply,) = pool.run([from_bytes(task)], _WhileWanted(memory, cancel_event))
    except RoundEnded as ended:
        reply = ending_reply(ended)
    return as_bytes(reply)


def _pool_of_this_thread(module: str) -> Pool:
    key = (module, threading.get_ident())
    if key not in _pools:
        _pools[key] = Pool.of(module, 1)
    return _pools[key]
