"""The supervisor's end of a worker process on this machine. `child.py` holds the other end."""

import contextlib
import fcntl
import mmap
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

import psutil

from runner.errors import RoundEnded, RunnerError
from runner.families import allowance
from runner.workers.messages import Message, raise_if_ending, receive, send
from runner.workers.worker import Worker, WorkerKilled, was_killed

# The folder that holds the `runner` package. On a worker's path, it makes the worker run the supervisor's own code.
IMPORT_ROOT = str(Path(__file__).parents[2])
ONE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}

# A thread of a fit that waits for another spins only briefly, since that one may have lost its core.
_BRIEF_SPINNING = {"GOMP_SPINCOUNT": "20000"}

# The SDK's own variables may hold a secret under any name, as in a header or an address.
_NAME_OF_A_SECRET = re.compile(r"KEY|TOKEN|SECRET|CREDENTIAL|^ANTHROPIC_")

_PIPE_BYTES = 2**18
_MOST_LOG_BYTES = 20_000


class ProcessWorker(Worker):
    """A warm process that runs the functions of one module. A thread waits on its pipes, so that no call blocks."""

    def __init__(self, module: str, inherits: tuple[int, ...] = ()) -> None:
        """The process `inherits` these open files of the supervisor's."""
        threads_file = _file_of_zeros(allowance.SHARED_BYTES)
        self._threads = mmap.mmap(threads_file.fileno(), allowance.SHARED_BYTES)
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "runner.workers.child", module, str(os.getpid()), str(threads_file.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env=_worker_environment(),
            pass_fds=(threads_file.fileno(), *inherits),
            # Ctrl-C is the supervisor's to handle. If it dies, the system hangs up on a group that is paused.
            process_group=0,
        )
        threads_file.close()
        assert self._process.stdin is not None and self._process.stdout is not None
        self._tasks = self._process.stdin
        self._replies = self._process.stdout
        # A fold crosses a wide pipe three times as fast. Only Linux widens one, and only within a quota.
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(self._tasks, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._thread = ThreadPoolExecutor(1)
        self._idle_memory = 0
        self.ready = self._thread.submit(self._await_greeting)

    @property
    def alive(self) -> bool:
        """Whether the process is still there."""
        return self._process.poll() is None

    def submit(self, task: Message) -> Future[Message]:
        """Start on a task, and return the reply to come."""
        self._threads[allowance.TAKEN] = 1
        return self._thread.submit(self._exchange, task)

    def allow_threads(self, count: int) -> None:
        self._threads[allowance.ALLOWED] = min(count, allowance.MOST_THREADS)

    def threads(self) -> int:
        return self._threads[allowance.TAKEN]

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def memory(self) -> int:
        """Return the bytes that the process holds, beyond what the interpreter and its libraries take."""
        try:
            return int(psutil.Process(self._process.pid).memory_info().rss) - self._idle_memory
        except psutil.Error:
            return 0

    def kill(self) -> None:
        """End the process, and close what led to it."""
        self._process.kill()
        self._process.wait()
        self._thread.shutdown()
        for stream in (self._tasks, self._replies, self._printed):
            with contextlib.suppress(OSError):
                stream.close()

    def _await_greeting(self) -> None:
        greeting = self._exchange(None)
        if fault := greeting.values.get("cannot_start"):
            raise RunnerError(fault)
        self._idle_memory = self.memory()

    def _exchange(self, task: Message | None) -> Message:
        """Send the task, if there is one, and wait for the process's next message."""
        try:
            if task is not None:
                send(self._tasks, task)
            reply = receive(self._replies)
        except (EOFError, OSError):
            raise self._cause_of_death() from None
        raise_if_ending(reply)
        return reply

    def _cause_of_death(self) -> RoundEnded:
        """Wait for the process to end, and return the error that says how it did, with the last that it printed."""
        status = self._process.wait()
        self._printed.seek(0)
        log = self._printed.read()[-_MOST_LOG_BYTES:].decode(errors="replace")
        if was_killed(status):
            return WorkerKilled(log)
        return RoundEnded("failed", "resources", f"Its worker process crashed (status {status}).", log)


def _file_of_zeros(size: int) -> BinaryIO:
    """Return a file with no name, in memory where the system has such, so that a full disk cannot fail its mapping."""
    if hasattr(os, "memfd_create"):
        file: BinaryIO = open(os.memfd_create("threads"), "r+b")  # noqa: SIM115
    else:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(bytes(size))
    file.flush()
    return file


def _worker_environment() -> dict[str, str]:
    """Return the supervisor's environment without its credentials, and with one thread for each library."""
    inherited = {name: value for name, value in os.environ.items() if not _NAME_OF_A_SECRET.search(name)}
    import_path = [IMPORT_ROOT]
    if inherited_path := os.getenv("PYTHONPATH"):
        import_path.append(inherited_path)
    return {**inherited, **ONE_THREAD_ENVIRONMENT, **_BRIEF_SPINNING, "PYTHONPATH": os.pathsep.join(import_path)}
