"""Work that no verdict waits for yet. It runs on the cores that are left over, and is paused when they are needed."""

import contextlib
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass

import psutil

from runner.records.clock import awake_time
from runner.workers.cores import Cores, share_out
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.worker import Worker

_SECONDS_BETWEEN_CHECKS = 0.04
_SECONDS_BETWEEN_LOOKS_AT_MEMORY = 0.5
_SHARE_OF_MEMORY_TO_START = 0.55
_SHARE_OF_MEMORY_TO_GO_ON = 0.75
"""Spare work gives way once all the run's processes together hold this share of `resources.memory`."""
_SECONDS_AFTER_GIVING_WAY = 30
_MOST_IDLE_BYTES = 500e6


@dataclass(frozen=True)
class SpareResult:
    """What came of a task. It has no reply if it failed, and is then left to fail again where a verdict waits."""

    reply: Message | None
    seconds: float
    """For how long it was not paused."""


@dataclass
class _Begun:
    worker: Worker
    reply: Future[Message]
    seconds: float = 0.0
    is_paused: bool = False


class SparePool:
    """Works through a list of tasks, each under a key, in a thread and in workers of its own."""

    def __init__(self, new_worker: Callable[[], Worker], cores: Cores) -> None:
        self._new_worker = new_worker
        self._cores = cores
        self._lock = threading.Lock()
        self._has_news = threading.Event()
        self._has_results = threading.Event()
        self._tasks: dict[str, Message] = {}
        """Each task that has no result yet, the most wanted first."""
        self._awaited: set[str] = set()
        self._begun: dict[str, _Begun] = {}
        self._results: dict[str, SpareResult] = {}
        self._idle_workers: list[Worker] = []
        self._thread: threading.Thread | None = None
        self._share_of_memory = 0.0
        self._next_look_at_memory = 0.0
        self._next_start = 0.0
        cores.on_change = self._has_news.set

    def want(self, tasks: Mapping[str, Message]) -> None:
        """Work on these tasks in this order, and forget all others, with their results."""
        with self._lock:
            self._results = {key: result for key, result in self._results.items() if key in tasks}
            self._tasks = {key: task for key, task in tasks.items() if key not in self._results}
            for key in self._begun.keys() - self._tasks.keys():
                self._begun.pop(key).worker.kill()
            if self._tasks and self._thread is None:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
        self._has_news.set()

    def has_begun(self, key: str) -> bool:
        """Return whether a task is under way, or has its result."""
        with self._lock:
            return key in self._begun or key in self._results

    def is_unfinished(self, key: str) -> bool:
        """Return whether a task is wanted, and has no result yet."""
        with self._lock:
            return key in self._tasks

    def seconds_given(self, key: str) -> float:
        """Return for how long a task has had a core."""
        with self._lock:
            task = self._begun.get(key) or self._results.get(key)
            return task.seconds if task else 0.0

    def finish(self, keys: Collection[str], limits: Limits) -> dict[str, SpareResult]:
        """Give those of these tasks that it has all the cores, and return their results."""
        self._cores.use(self, 0)
        try:
            with self._lock:
                self._awaited = set(keys)
            self._has_news.set()
            while any(map(self.is_unfinished, keys)):
                self._has_results.wait(_SECONDS_BETWEEN_CHECKS)
                self._has_results.clear()
                limits.check()
            with self._lock:
                return {key: self._results.pop(key) for key in keys if key in self._results}
        finally:
            with self._lock:
                self._awaited = set()
            self._cores.use(self, None)

    def close(self) -> None:
        """Forget every task, and kill the workers."""
        self.want({})
        with self._lock:
            thread = self._thread
        if thread:
            thread.join()
        while self._idle_workers:
            self._idle_workers.pop().kill()

    def _work(self) -> None:
        last_look = awake_time()
        while True:
            self._has_news.clear()
            with self._lock:
                now = awake_time()
                self._collect(now - last_look)
                last_look = now
                if not self._tasks:
                    self._thread = None
                    return
                try:
                    self._give_way_to_memory(now)
                    self._fill_cores(now)
                except (OSError, RuntimeError):  # The system has no room for another process, or another thread.
                    self._give_up()
            self._has_news.wait(_SECONDS_BETWEEN_CHECKS)

    def _collect(self, seconds_passed: float) -> None:
        for key, begun in list(self._begun.items()):
            if not begun.is_paused:
                begun.seconds += seconds_passed
            if not begun.reply.done():
                continue
            del self._begun[key]
            reply = None if begun.reply.exception() else begun.reply.result()
            self._end(key, SpareResult(reply, begun.seconds))
            if reply and begun.worker.memory() < _MOST_IDLE_BYTES:
                begun.worker.resume()
                self._idle_workers.append(begun.worker)
            else:
                begun.worker.kill()

    def _end(self, key: str, result: SpareResult) -> None:
        del self._tasks[key]
        self._results[key] = result
        self._has_results.set()

    def _give_up(self) -> None:
        """Leave every task that has not begun to its round."""
        for key in self._tasks.keys() - self._begun.keys():
            self._end(key, SpareResult(None, 0))

    def _in_order(self) -> list[str]:
        return sorted(self._tasks, key=lambda key: key not in self._awaited)

    def _give_way_to_memory(self, now: float) -> None:
        """If the run is short of memory, kill the idle workers or else the least wanted task."""
        if now < self._next_look_at_memory or not self._cores.memory:
            return
        self._next_look_at_memory = now + _SECONDS_BETWEEN_LOOKS_AT_MEMORY
        self._share_of_memory = _bytes_of_all_processes() / self._cores.memory
        if self._share_of_memory <= _SHARE_OF_MEMORY_TO_GO_ON:
            return
        self._next_start = now + _SECONDS_AFTER_GIVING_WAY
        if self._idle_workers:
            while self._idle_workers:
                self._idle_workers.pop().kill()
        elif begun := [key for key in self._in_order() if key in self._begun]:
            self._begun.pop(begun[-1]).worker.kill()

    def _fill_cores(self, now: float) -> None:
        """Run the most wanted tasks on the free cores, and pause the others."""
        may_start = now >= self._next_start and self._share_of_memory < _SHARE_OF_MEMORY_TO_START
        if not may_start:
            for key in self._awaited.intersection(self._tasks) - self._begun.keys():
                self._end(key, SpareResult(None, 0))
        free = max(self._cores.free, 1 if self._awaited else 0)
        to_run = [key for key in self._in_order() if may_start or key in self._begun][:free]
        for key, begun in self._begun.items():
            if begun.is_paused and key in to_run:
                begun.worker.resume()
            elif not begun.is_paused and key not in to_run:
                begun.worker.pause()
            begun.is_paused = key not in to_run
        for key in to_run:
            if key not in self._begun:
                self._begin(key)
        share_out(free, [self._begun[key].worker for key in to_run if key in self._begun])

    def _begin(self, key: str) -> None:
        worker = self._idle_workers.pop() if self._idle_workers else self._new_worker()
        worker.allow_threads(1)
        self._begun[key] = _Begun(worker, worker.submit(self._tasks[key]))
        self._begun[key].reply.add_done_callback(lambda _: self._has_news.set())


def _bytes_of_all_processes() -> int:
    supervisor = psutil.Process()
    total = 0
    for process in (supervisor, *supervisor.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total
