"""Runs an agent's Python. Each call has a new process, pipes and scratch folder, so nothing passes between two."""

import contextlib
import importlib.util
import json
import os
import re
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import IO

import psutil
import pyarrow as pa

from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded
from runner.workers.messages import Message, receive, send
from runner.workers.pool import HOME, ONE_THREAD, Killed, Limits, Pool
from runner.workers.sandbox import lockdown

_SYSTEM = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo", "/dev/urandom"]
_MACHINE = ["/proc/self/maps", "/proc/self/cgroup", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"]
_PRINTED_BYTES, _REPLY_BYTES = 20_000, 2**30
_TIMEOUTS_FOR_NEEDED_WORK = 3


class Sandbox:
    def __init__(self, protected: Iterable[Path], contract: Contract, size: int) -> None:
        """`protected` are what the self-test must fail to read: the data and the workspace."""
        self.protected = [path.resolve() for path in protected]
        self.contract, self._size = contract, size
        self._pool: Pool | None = None

    @cached_property
    def fault(self) -> str:
        """Why code cannot be confined on this machine, or nothing where the self-test passes."""
        with tempfile.TemporaryDirectory() as outside:
            (scratch := Path(outside, "scratch")).mkdir()
            protected = [outside, *map(str, self.protected)]
            test = {"readable": _readable(), "scratch": str(scratch), "protected": protected}
            command = [sys.executable, "-I", "-S", lockdown.__file__, json.dumps(test)]
            for _ in range(3):
                result = subprocess.run(command, capture_output=True, env=_environment(), start_new_session=True)
                if result.returncode != -signal.SIGKILL:
                    break
        return str(json.loads(result.stdout)) if result.returncode == 0 else "its self-test crashed"

    @property
    def refusal(self) -> str:
        if not self.fault or self.contract.scope.unsafe_python:
            return ""
        return (
            f"Python is off, because no sandbox works here: {self.fault}. SQL is not affected. "
            "To run Python with all your own rights, set `scope.unsafe_python: true`."
        )

    def run(self, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        """The replies are well-formed JSON and Arrow, and otherwise whatever the code chose to send."""
        if self.refusal:
            raise RoundEnded("refused", "scope.languages", self.refusal)
        if self._pool is None:
            self._pool = Pool(lambda: _Template(confined=not self.fault), self._size)
        replies = self._pool.run(tasks, limits if limits.memory else _Ceiling(limits, self.contract))
        for reply in replies:
            limits.note(reply.values["printed"])
        return replies

    def resize(self, size: int) -> None:
        self._size = size
        if self._pool is not None:
            self._pool.resize(size)

    def close(self) -> None:
        self.resize(0)


class _Ceiling(Limits):
    """Work that the run cannot do without has no limits, but an agent's code must not hold it up for ever."""

    def __init__(self, inner: Limits, contract: Contract) -> None:
        self._inner, self.memory = inner, _TIMEOUTS_FOR_NEEDED_WORK * contract.resources.memory
        self._seconds = _TIMEOUTS_FOR_NEEDED_WORK * contract.resources.experiment_timeout
        self._deadline = time.monotonic() + self._seconds

    def check(self) -> None:
        self._inner.check()
        if time.monotonic() > self._deadline:
            reason = f"Its Python ran for over {format_seconds(self._seconds)}."
            raise RoundEnded("failed", "resources.experiment_timeout", reason)

    def excuse(self, seconds: float) -> None:
        self._deadline += seconds


@cache
def _packages() -> list[str]:
    # Not all of sys.path: it may hold the project's folder, with the data in it.
    found = [importlib.util.find_spec(name) for name in ("numpy", "pandas", "polars", "pyarrow")]
    homes = [str(Path(spec.origin).parents[1]) for spec in found if spec and spec.origin]
    return list(dict.fromkeys([*(p for p in sys.path if Path(p).name in ("site-packages", "dist-packages")), *homes]))


def _readable() -> list[str]:
    interpreter = [sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "lib")]
    return [*interpreter, *_packages(), *_SYSTEM, *_MACHINE]


def _environment() -> dict[str, str]:
    loader = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    python = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "PYTHONPATH": os.pathsep.join([*_packages(), HOME])}
    return {**ONE_THREAD, **loader, **python, "JOBLIB_MULTIPROCESSING": "0", "TZ": "UTC"}


class _Template:
    """The supervisor's end of `runner.workers.template`."""

    def __init__(self, confined: bool) -> None:
        self._readable = _readable() if confined else None
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "runner.workers.sandbox.template", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_environment(),
                cwd="/",
                start_new_session=True,
            )
        self._answers = self._control.makefile("rb")
        self._thread = ThreadPoolExecutor(1)
        self._running: tuple[int, str] | None = None
        self.ready: Future[object] = self._thread.submit(self._number)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def submit(self, task: Message) -> Future[Message]:
        return self._thread.submit(self._exchange, task)

    def memory(self) -> int:
        """Scratch files count, since the folder may be in memory."""
        if (running := self._running) is None:
            return 0
        used = 0
        with contextlib.suppress(psutil.Error, OSError, RecursionError):
            child, template = (psutil.Process(pid).memory_info().rss for pid in (running[0], self._process.pid))
            used = child - template
            for path in Path(running[1]).rglob("*"):
                used += max(path.lstat().st_size, 4096)
        return used

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._thread.shutdown()
        self._answers.close()
        self._control.close()

    def _loss(self) -> RoundEnded:
        is_killed = self._process.wait() in (-signal.SIGKILL, -signal.SIGTERM)
        return (
            Killed() if is_killed else RoundEnded("failed", "resources", "The process that starts sandboxes crashed.")
        )

    def _number(self) -> int:
        if not (line := self._answers.readline()):
            raise self._loss()
        return int(line)

    def _exchange(self, task: Message) -> Message:
        try:
            return self._in_a_child(task)
        except ConnectionError:
            raise self._loss() from None

    def _in_a_child(self, task: Message) -> Message:
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="runner-", ignore_cleanup_errors=True))
            printed = stack.enter_context(tempfile.TemporaryFile())
            (their_tasks, tasks), (replies, their_replies) = _pipe(stack), _pipe(stack)
            libraries = sorted(set(re.findall("sklearn|scipy|lightgbm", task.values["source"])))
            order = {"scratch": scratch, "readable": self._readable, "libraries": libraries}
            ends = [their_tasks.fileno(), their_replies.fileno(), printed.fileno()]
            socket.send_fds(self._control, [json.dumps(order).encode()], ends)
            their_tasks.close()
            their_replies.close()
            self._running = self._number(), scratch
            reply, hung_up = _talk(tasks, replies, task)
            self._running = None
            self._control.sendall(b".")
            status = self._number()
            printed.seek(max(printed.seek(0, os.SEEK_END) - _PRINTED_BYTES, 0))
            text = printed.read().decode(errors="replace")
        # The template also kills a child that lives on after a malformed reply.
        if hung_up and status == -signal.SIGKILL:
            raise Killed(text)
        if reply is None:
            how = " crashed" if status in (-signal.SIGSEGV, -signal.SIGABRT) else " ended without a result"
            raise RoundEnded("failed", "python", f"Its process{how}; the round's log has what it printed.", text)
        return Message(reply.values | {"printed": text}, reply.tables)


def _pipe(stack: contextlib.ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    stack.enter_context(contextlib.suppress(BrokenPipeError))  # Closing a pipe flushes it.
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb"))


def _talk(tasks: IO[bytes], replies: IO[bytes], task: Message) -> tuple[Message | None, bool]:
    """The reply if it is well-formed, and whether the pipes closed before it was whole."""
    try:
        send(tasks, task)
        reply = receive(replies, _REPLY_BYTES)
        for table in reply.tables.values():
            table.validate(full=True)
        return Message(dict(reply.values), reply.tables), False
    except (EOFError, BrokenPipeError):
        return None, True
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, pa.ArrowException):
        return None, False
