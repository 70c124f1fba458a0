"""What a pool asks of a worker, be it a process here, a sandbox or a thread of a cluster."""

import signal
from concurrent.futures import Future
from typing import Any, Protocol

from runner.errors import RoundEnded
from runner.workers.messages import Message

# How often a task, or a worker's start, is tried in all while its process keeps being killed.
MOST_ATTEMPTS = 3


class Worker(Protocol):
    """Something that works on one task at a time, and can be killed in the middle of it."""

    ready: Future[Any]
    """Done once the worker can take a task. It holds the error if the worker could not start."""

    @property
    def alive(self) -> bool:
        """Whether the worker's process is still there."""

    def submit(self, task: Message) -> Future[Message]:
        """Start on a task, and return the reply to come."""

    def memory(self) -> int:
        """Return the bytes that the worker's tasks hold, beyond what the interpreter and its libraries take."""

    def kill(self) -> None:
        """End the worker and its task for good."""

    def allow_threads(self, count: int) -> None:
        """Let the task take so many threads from its next stage on, if it can use them."""
        return

    def threads(self) -> int:
        """Return how many threads the task has taken."""
        return 1

    def pause(self) -> None:
        """Have the task give up its core, if it can, until it is resumed."""
        return

    def resume(self) -> None:
        """Let a paused task go on."""
        return


class WorkerKilled(RoundEnded):
    """A worker was killed from outside. That says nothing of its task, which a pool tries again."""

    def __init__(self, log: str = "") -> None:
        reason = f"Its worker process was killed {MOST_ATTEMPTS} times, as when the system runs out of memory."
        super().__init__("failed", "resources", reason, log)


def was_killed(exit_status: int) -> bool:
    """Return whether a process with this exit status was told to end, and did not crash."""
    return exit_status in (-signal.SIGKILL, -signal.SIGTERM)
