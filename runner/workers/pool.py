"""A pool of warm workers. One that overruns a limit is killed and replaced, and the supervisor lives on."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Protocol

from runner.records.clock import awake_time
from runner.workers.cores import Cores, share_out
from runner.workers.limits import Limits, out_of_memory
from runner.workers.messages import Message
from runner.workers.process import ProcessWorker
from runner.workers.worker import MOST_ATTEMPTS, Worker, WorkerKilled

_SECONDS_BETWEEN_CHECKS = 0.04
# Idle workers may together keep this share of the limit on memory, and each of them at least so many bytes.
_IDLE_SHARE_OF_MEMORY = 1 / 4
_IDLE_BYTES_ALWAYS_ALLOWED = 100e6

# Any more workers than these are started only once there are tasks for them.
_WORKERS_STARTED_AT_ONCE = 5


class TaskRunner(Protocol):
    """Whatever runs tasks in parallel: workers here, or on a cluster."""

    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    @property
    def is_local(self) -> bool:
        """Whether its workers can read this machine's files."""

    def run(self, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        """Return a reply for each task, in the order of the tasks."""


@dataclass(frozen=True)
class _Assignment:
    """A task that a worker has in hand. The task is kept so that it can be sent again."""

    position: int
    task: Message
    worker: Worker
    attempt: int = 1


@dataclass
class _Progress:
    """How far one call of `Pool.run` has come. Replies and errors are held by their task's position."""

    waiting: Iterator[tuple[int, Message]]
    """The tasks that have not been written yet, with their positions."""
    at_once: int
    put_back: list[tuple[int, Message]] = field(default_factory=list)
    """The tasks that gave way for lack of memory, and go before those that are waiting."""
    running: dict[Future[Message], _Assignment] = field(default_factory=dict)
    replies: dict[int, Message] = field(default_factory=dict)
    errors: dict[int, BaseException] = field(default_factory=dict)

    def start(self, assignment: _Assignment) -> None:
        assignment.worker.allow_threads(1)
        self.running[assignment.worker.submit(assignment.task)] = assignment

    def busy_workers(self) -> list[Worker]:
        return [assignment.worker for assignment in self.running.values()]

    def next_task(self) -> tuple[int, Message] | None:
        """Return the next task to start. After an error, only one that comes before it is still of use."""
        if self.put_back and self.put_back[-1][0] < min(self.errors, default=math.inf):
            return self.put_back.pop()
        return None if self.errors else next(self.waiting, None)

    def raise_first_error(self) -> None:
        """Raise the error of the first task that failed, once no task before it is still running.

        The first task gives the error, and not the quickest, so that a verdict does not depend on timing.
        """
        if not self.errors:
            return
        first_failed = min(self.errors)
        if all(assignment.position > first_failed for assignment in self.running.values()):
            raise self.errors[first_failed]


class Pool:
    """Up to a fixed number of workers, the first of which begin to start as soon as the pool is made."""

    is_local = True

    def __init__(self, new_worker: Callable[[], Worker], size: int, cores: Cores | None = None) -> None:
        """The pool tells the run's `cores` how many of them it uses."""
        self._new_worker = new_worker
        self._cores = cores or Cores(size)
        self._workers: list[Worker] = []
        self.resize(size)

    @classmethod
    def of(cls, module: str, size: int, cores: Cores | None = None, inherits: tuple[int, ...] = ()) -> "Pool":
        """Return a pool of processes that run one module's functions. A task's `task` value names its function."""
        return cls(lambda: ProcessWorker(module, inherits), size, cores)

    @property
    def size(self) -> int:
        """How many tasks can run at once."""
        return self._size

    def resize(self, size: int) -> None:
        """Let so many tasks run at once."""
        self._size = size
        while len(self._workers) > size:
            self._workers.pop().kill()
        self._workers += [self._new_worker() for _ in range(min(size, _WORKERS_STARTED_AT_ONCE) - len(self._workers))]

    def close(self) -> None:
        """Kill every worker."""
        self.resize(0)

    def run(self, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        """Return a reply for each task, in order. A task is built only when a worker is free for it."""
        self._replace([worker for worker in self._workers if not worker.alive])
        for slot in range(len(self._workers)):
            self._ready_worker(slot, limits)

        progress = _Progress(enumerate(tasks), at_once=self.size)
        try:
            while True:
                self._hand_out(progress)
                progress.raise_first_error()
                if not progress.running:
                    return [progress.replies[position] for position in sorted(progress.replies)]
                share_out(self.size, progress.busy_workers())
                self._cores.use(self, sum(worker.threads() for worker in progress.busy_workers()))
                for future in wait(progress.running, _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED).done:
                    self._collect(future, progress, limits)
                limits.check()
                self._keep_within_memory(progress, limits)
        finally:
            self._cores.use(self, None)
            self._replace([assignment.worker for future, assignment in progress.running.items() if not future.done()])
            if memory := limits.memory or self._cores.memory:
                self._replace_bloated_workers(memory)

    def _hand_out(self, progress: _Progress) -> None:
        """Start the next tasks, for as long as there is room for one."""
        while len(progress.running) < progress.at_once and (next_task := progress.next_task()):
            busy_workers = progress.busy_workers()
            if len(busy_workers) == len(self._workers):
                self._workers.append(self._new_worker())
            free_worker = next(worker for worker in self._workers if worker not in busy_workers)
            progress.start(_Assignment(*next_task, free_worker))

    def _keep_within_memory(self, progress: _Progress, limits: Limits) -> None:
        """If the busy workers hold too much, go on with fewer at once. Only a task that is too large alone fails.

        So no verdict depends on the number of workers.
        """
        memory = limits.memory or self._cores.memory
        held = [worker.memory() for worker in progress.busy_workers()] if memory else []
        self._cores.largest_task = max([self._cores.largest_task, *held])
        if limits.memory and max(held, default=0) > limits.memory:
            raise out_of_memory(limits.memory)
        if not memory or len(held) < 2 or sum(held) <= self._cores.room_for_tasks(memory):
            return
        last = progress.running.pop(max(progress.running, key=lambda future: progress.running[future].position))
        self._replace([last.worker])
        progress.put_back.append((last.position, last.task))
        progress.at_once = len(progress.running)

    def _collect(self, future: Future[Message], progress: _Progress, limits: Limits) -> None:
        """Record a finished task's reply or error. If its worker was killed, give the task to a new one instead."""
        assignment = progress.running.pop(future)
        error = future.exception()
        if isinstance(error, WorkerKilled) and assignment.attempt < MOST_ATTEMPTS:
            slot = self._workers.index(assignment.worker)
            self._replace([assignment.worker])
            successor = self._ready_worker(slot, limits)
            progress.start(replace(assignment, worker=successor, attempt=assignment.attempt + 1))
        elif error:
            progress.errors[assignment.position] = error
        else:
            progress.replies[assignment.position] = future.result()
            # The tasks that are left may be smaller than those that had to take turns.
            progress.at_once = min(progress.at_once + 1, self.size)

    def _replace(self, workers: list[Worker]) -> None:
        for worker in workers:
            worker.kill()
            self._workers[self._workers.index(worker)] = self._new_worker()

    def _replace_bloated_workers(self, memory_limit: int) -> None:
        # What a finished task left with the allocator must not be charged to the next proposal.
        allowed_bytes = max(memory_limit * _IDLE_SHARE_OF_MEMORY / len(self._workers), _IDLE_BYTES_ALWAYS_ALLOWED)
        self._replace([worker for worker in self._workers if worker.ready.done() and worker.memory() > allowed_bytes])

    def _ready_worker(self, slot: int, limits: Limits, attempt: int = 1) -> Worker:
        """Return the worker in a slot once it has started. One that is killed while it starts is replaced."""
        worker = self._workers[slot]
        while not worker.ready.done():
            began = awake_time()
            wait([worker.ready], _SECONDS_BETWEEN_CHECKS)
            limits.excuse(awake_time() - began)
            limits.check()
        if isinstance(worker.ready.exception(), WorkerKilled) and attempt < MOST_ATTEMPTS:
            self._replace([worker])
            return self._ready_worker(slot, limits, attempt + 1)
        worker.ready.result()  # This raises if the worker could not start.
        return worker
