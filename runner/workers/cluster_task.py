"""What runs on a Dask worker. Dask cannot end one task, so the work is done by a warm process that can be killed."""

import threading
import time

import distributed

from runner._version import VERSION
from runner.errors import RoundEnded
from runner.workers.messages import Message, as_bytes, from_bytes
from runner.workers.pool import Limits, Pool

ADVICE = f"The scheduler and its workers need runner {VERSION} with the `cluster` extra"
_pools: dict[tuple[str, int], Pool] = {}


class _Wanted(Limits):
    def __init__(self, memory: int | None, called_off: str) -> None:
        self.memory, self._called_off, self._asked = memory, called_off, time.monotonic()

    def check(self) -> None:
        if time.monotonic() < self._asked + 0.5:
            return
        self._asked, worker = time.monotonic(), distributed.get_worker()
        is_orphan = worker.state.tasks[worker.get_current_task()].state == "cancelled"
        if is_orphan or distributed.Event(self._called_off).is_set():
            raise RoundEnded("failed", "resources", "It was called off.")


def serve(version: str, module: str, task: bytes, memory: int | None, called_off: str) -> bytes:
    if version != VERSION:
        raise ValueError(f"a worker has runner {VERSION}")
    if (key := (module, threading.get_ident())) not in _pools:
        _pools[key] = Pool.of(module, 1)
    try:
        (reply,) = _pools[key].run([from_bytes(task)], _Wanted(memory, called_off))
    except RoundEnded as ended:
        reply = Message({"ended": [ended.verdict, ended.rule, ended.reason, ended.log]})
    return as_bytes(reply)
