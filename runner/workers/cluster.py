"""The supervisor's end of a Dask cluster. A task and its reply cross as bytes, and no file is shared."""

import contextlib
import uuid
from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from threading import Thread
from typing import Any

from runner._version import VERSION
from runner.errors import RoundEnded, RunnerError
from runner.records.clock import awake_time
from runner.workers.limits import Limits
from runner.workers.messages import Message, as_bytes, from_bytes, raise_if_ending
from runner.workers.pool import Pool
from runner.workers.worker import Worker

try:
    import dask
    import distributed
except ImportError:
    raise RunnerError("resources.cluster needs Dask. Run: pip install 'governed-runner[cluster]'.") from None

from runner.workers import cluster_task

_SECONDS_TO_CONNECT = 5
_SECONDS_BETWEEN_WORKER_COUNTS = 1
_MOST_SECONDS_WITHOUT_WORKERS = 60
_MOST_CAUSE_CHARACTERS = 200


class Cluster:
    """A connection to a Dask scheduler, whose workers run the tasks that processes here would otherwise."""

    def __init__(self, address: str) -> None:
        self.address = address
        # Rows travel inside the task, where the scheduler can hand them to another worker if the first one dies.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"})
        try:
            self.client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, TypeError, ValueError, RuntimeError) as error:
            reason = f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
            raise RunnerError(f"resources.cluster: {reason}") from None

    @property
    def is_connected(self) -> bool:
        """Whether the client has the scheduler, as far as it knows."""
        return bool(self.client.status == "running")

    @property
    def size(self) -> int:
        """How many tasks are sent at once. With no worker on the cluster, one is sent to wait for the first."""
        return max(self.count_threads(), 1)

    def count_threads(self) -> int:
        """Ask the scheduler how many threads its workers have, and raise if it does not answer."""
        if self.is_connected:
            with contextlib.suppress(OSError):
                return sum(self.client.nthreads().values())
        raise self.lost_scheduler()

    def run(self, module: str, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        """Return the reply of a module's functions to each task, in the order of the tasks."""
        pool = Pool(lambda: self.worker(module, limits.memory), self.size)
        with contextlib.closing(pool):
            return pool.run(tasks, _ClusterLimits(self, limits))

    def worker(self, module: str, memory_limit: int | None) -> Worker:
        """Return what stands for one of the cluster's threads, and runs a module's functions there."""
        return _ClusterWorker(self, module, memory_limit)

    def close(self) -> None:
        """Leave the scheduler, which goes on running."""
        with contextlib.suppress(OSError):
            self.client.close(timeout=_SECONDS_TO_CONNECT)

    def fault(self, cause_and_fix: str) -> RunnerError:
        """Return an error that suspends the run. Its sentence has the scheduler as its subject."""
        return RunnerError(
            f"resources.cluster: the scheduler at {self.address} {cause_and_fix}, and run this again to resume."
        )

    def lost_scheduler(self) -> RunnerError:
        """Return the error for a scheduler that has gone away."""
        return self.fault("no longer answers. Start it")


class _ClusterLimits(Limits):
    """The caller's limits, and one more on the time for which the cluster may have no worker.

    Dask would wait for a worker for ever, and so would a baseline or a final fit.
    """

    def __init__(self, cluster: Cluster, limits: Limits) -> None:
        self._cluster = cluster
        self._limits = limits
        self._last_counted = awake_time()
        self._last_had_workers = self._last_counted

    def check(self) -> None:
        self._limits.check()
        now = awake_time()
        if now < self._last_counted + _SECONDS_BETWEEN_WORKER_COUNTS:
            return
        if self._cluster.count_threads():
            self._last_had_workers = now
        elif now > self._last_had_workers + _MOST_SECONDS_WITHOUT_WORKERS:
            raise self._cluster.fault("has had no worker for a minute. Start one with `dask worker`")
        else:
            self._limits.excuse(now - self._last_counted)
            self._limits.doing("waiting for a Dask worker")
        self._last_counted = now


class _ClusterWorker(Worker):
    """A pool's worker that stands for one of the cluster's threads."""

    def __init__(self, cluster: Cluster, module: str, memory_limit: int | None) -> None:
        self._cluster = cluster
        self._module = module
        self._memory_limit = memory_limit
        self._cancel_event = f"runner-{uuid.uuid4()}"
        self._reply: Future[Message] | None = None
        self.ready: Future[Any] = Future()
        self.ready.set_result(None)

    @property
    def alive(self) -> bool:
        return True

    def submit(self, task: Message) -> Future[Message]:
        self._reply = Future()
        Thread(target=self._deliver_reply, args=(as_bytes(task), self._reply), daemon=True).start()
        return self._reply

    def memory(self) -> int:
        """Return 0, since the limit on memory is held where the task runs."""
        return 0

    def kill(self) -> None:
        """Give up on the task in hand, if there is one, and set the Dask event that tells its worker to end it."""
        if self._reply is None:
            return
        was_unfinished = self._reply.cancel()
        if was_unfinished and self._cluster.is_connected:
            with contextlib.suppress(OSError):
                distributed.Event(self._cancel_event, self._cluster.client).set()

    def _deliver_reply(self, task: bytes, reply: Future[Message]) -> None:
        with contextlib.suppress(InvalidStateError):  # `kill` may have cancelled the reply meanwhile.
            try:
                reply.set_result(self._run_on_cluster(task))
            except (RoundEnded, RunnerError) as error:
                reply.set_exception(error)

    def _run_on_cluster(self, task: bytes) -> Message:
        arguments = (VERSION, self._module, task, self._memory_limit, self._cancel_event)
        try:
            # Dask would name a pure task by a hash of its arguments, which hold all its rows.
            content = self._cluster.client.submit(cluster_task.serve, *arguments, pure=False).result()
        except distributed.KilledWorker as error:
            raise RoundEnded("failed", "resources", "Every Dask worker that took it died.", str(error)) from None
        except Exception as error:
            if not self._cluster.is_connected:
                raise self._cluster.lost_scheduler() from None
            message = " ".join(str(error).split())[:_MOST_CAUSE_CHARACTERS]
            advice = f"The scheduler and its workers need runner {VERSION} with the `cluster` extra"
            raise self._cluster.fault(f"could not run a task ({type(error).__name__}: {message}). {advice}") from None
        reply = from_bytes(content)
        raise_if_ending(reply)
        return reply
