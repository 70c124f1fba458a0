"""The supervisor's end of a template process. `orders.py` describes what the two say to each other."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

import psutil
import pyarrow as pa

from runner.errors import RoundEnded
from runner.workers.messages import Message, receive, send
from runner.workers.sandbox.environment import readable_paths, sandbox_environment
from runner.workers.sandbox.orders import END_CHILD, SLOW_IMPORTS, ForkOrder
from runner.workers.worker import Worker, WorkerKilled, was_killed

_MOST_PRINTED_BYTES = 20_000
_MOST_REPLY_BYTES = 2**30
# A file counts for at least this, so that code cannot make empty ones without end.
_LEAST_FILE_BYTES = 4096


class _Child(NamedTuple):
    """The process that is running a call."""

    pid: int
    scratch: str


class _Pipe(NamedTuple):
    reading: IO[bytes]
    writing: IO[bytes]


class _Received(NamedTuple):
    """What came back from a child."""

    reply: Message | None
    """None unless it was whole and well-formed."""
    hung_up: bool
    """Whether the pipes closed before the reply was whole."""


class TemplateWorker(Worker):
    """A pool's worker that has a template process fork a new child for each task."""

    def __init__(self, confined: bool) -> None:
        self._readable = readable_paths() if confined else None
        self._control, template_control = socket.socketpair()
        with template_control:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "runner.workers.sandbox.template", str(template_control.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[template_control.fileno()],
                env=sandbox_environment(),
                cwd="/",
                start_new_session=True,
            )
        self._control_lines = self._control.makefile("rb")
        self._thread = ThreadPoolExecutor(1)
        self._child: _Child | None = None
        self.ready: Future[object] = self._thread.submit(self._read_number)

    @property
    def alive(self) -> bool:
        """Whether the template process is still there."""
        return self._process.poll() is None

    def submit(self, task: Message) -> Future[Message]:
        """Start on a task, and return the reply to come."""
        return self._thread.submit(self._exchange, task)

    def memory(self) -> int:
        """Return the bytes that the running child holds beyond the template's.

        Its scratch files count, since their folder may be in memory.
        """
        child = self._child  # It is read once, because the other thread clears it when the call ends.
        if child is None:
            return 0
        used_bytes = 0
        with contextlib.suppress(psutil.Error, OSError, RecursionError):
            used_bytes = _resident_bytes(child.pid) - _resident_bytes(self._process.pid)
            for path in Path(child.scratch).rglob("*"):
                used_bytes += max(path.lstat().st_size, _LEAST_FILE_BYTES)
        return used_bytes

    def kill(self) -> None:
        """End the template and its child, which share a process group."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._thread.shutdown()
        self._control_lines.close()
        self._control.close()

    def _exchange(self, task: Message) -> Message:
        try:
            return self._run_in_a_child(task)
        except ConnectionError:
            raise self._cause_of_death() from None

    def _run_in_a_child(self, task: Message) -> Message:
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="runner-", ignore_cleanup_errors=True))
            printed_file = stack.enter_context(tempfile.TemporaryFile())
            task_pipe = _open_pipe(stack)
            reply_pipe = _open_pipe(stack)
            order = ForkOrder(
                scratch=scratch, readable=self._readable, libraries=_slow_libraries_in(task), clock=task.values["clock"]
            )
            descriptors = [task_pipe.reading.fileno(), reply_pipe.writing.fileno(), printed_file.fileno()]
            socket.send_fds(self._control, [json.dumps(order).encode()], descriptors)
            # The child must hold the only copies of its ends, or its death would not close the pipes.
            task_pipe.reading.close()
            reply_pipe.writing.close()

            self._child = _Child(pid=self._read_number(), scratch=scratch)
            received = _send_and_receive(task, task_pipe.writing, reply_pipe.reading)
            self._child = None

            self._control.sendall(END_CHILD)
            exit_status = self._read_number()
            printed = _last_printed(printed_file)
        return _reply_or_failure(received, exit_status, printed)

    def _read_number(self) -> int:
        """Wait for the next number that the template sends."""
        line = self._control_lines.readline()
        if not line:
            raise self._cause_of_death()
        return int(line)

    def _cause_of_death(self) -> RoundEnded:
        """Wait for the template to end, and return the error that says how it did."""
        if was_killed(self._process.wait()):
            return WorkerKilled()
        return RoundEnded("failed", "resources", "The process that starts sandboxes crashed.")


def _resident_bytes(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss)


def _slow_libraries_in(task: Message) -> list[str]:
    return sorted(set(re.findall("|".join(SLOW_IMPORTS), task.values["source"])))


def _open_pipe(stack: contextlib.ExitStack) -> _Pipe:
    """Return a new pipe, both of whose ends the stack will close."""
    reading, writing = os.pipe()
    stack.enter_context(contextlib.suppress(BrokenPipeError))  # Closing a pipe flushes it.
    return _Pipe(stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb")))


def _send_and_receive(task: Message, to_child: IO[bytes], from_child: IO[bytes]) -> _Received:
    """Send a child its task and read its reply, which may be any bytes at all: the code can write to the pipe."""
    try:
        send(to_child, task)
        reply = receive(from_child, _MOST_REPLY_BYTES)
        for table in reply.tables.values():
            table.validate(full=True)
        values = dict(reply.values)  # This raises for JSON that is no mapping.
    except (EOFError, BrokenPipeError):
        return _Received(None, hung_up=True)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, pa.ArrowException):
        return _Received(None, hung_up=False)
    return _Received(Message(values, reply.tables), hung_up=False)


def _last_printed(printed_file: IO[bytes]) -> str:
    size = printed_file.seek(0, os.SEEK_END)
    printed_file.seek(max(size - _MOST_PRINTED_BYTES, 0))
    return printed_file.read().decode(errors="replace")


def _reply_or_failure(received: _Received, exit_status: int, printed: str) -> Message:
    """Return a child's reply with what it printed, or raise the reason why there is none."""
    # The status alone does not tell: the template also kills a child that lives on after a malformed reply.
    if received.hung_up and exit_status == -signal.SIGKILL:
        raise WorkerKilled(printed)
    if received.reply is None:
        ending = "crashed" if exit_status in (-signal.SIGSEGV, -signal.SIGABRT) else "ended without a result"
        raise RoundEnded("failed", "python", f"Its process {ending}; the round's log has what it printed.", printed)
    return Message(received.reply.values | {"printed": printed}, received.reply.tables)
