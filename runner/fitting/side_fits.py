"""Fits that are made on spare cores before a round asks for them. A fit is the same wherever it is made."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from runner.fitting.jobs import Job
from runner.models.task_messages import FitReply
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import TaskRunner
from runner.workers.spare import SparePool


@dataclass(frozen=True)
class SideTask:
    """A job of one model as a worker's task, under its `fit_key`. The job keeps the task's shared columns in place."""

    key: str
    job: Job
    message: Message


class SideFits:
    """The fits that the round under way is likely to ask for, and after them those of later rounds."""

    def __init__(self, spare: SparePool, pool: TaskRunner) -> None:
        self._spare = spare
        self._pool = pool
        self._soon: list[SideTask] = []
        self._later: list[SideTask] = []

    def fit_soon(self, tasks: Sequence[SideTask]) -> None:
        """Replace the fits for the round under way."""
        self._soon = self._as_held(tasks)
        self._tell_spare_pool()

    def fit_later(self, tasks: Sequence[SideTask]) -> None:
        """Replace the fits for later rounds."""
        self._later = self._as_held(tasks)
        self._tell_spare_pool()

    def have_begun(self, tasks: Sequence[SideTask]) -> bool:
        """Return whether any of these fits is under way or made."""
        return any(self._spare.has_begun(task.key) for task in tasks)

    def count_unfinished(self, tasks: Sequence[SideTask]) -> int:
        """Return how many of these fits are waiting or under way."""
        return sum(self._spare.is_unfinished(task.key) for task in tasks)

    def seconds_saved(self, tasks: Sequence[SideTask]) -> float:
        """Return how long a round would have waited for the work that has gone into these fits."""
        at_once = max(min(self._pool.size, len(tasks)), 1)
        return sum(self._spare.seconds_given(task.key) for task in tasks) / at_once

    def take(self, keys: Collection[str], limits: Limits) -> dict[str, FitReply]:
        """Return the replies to those of these fits that are made here. All the others are the caller's to make."""
        wanted = [task.key for task in (*self._soon, *self._later) if task.key in keys]
        if not wanted:
            return {}
        results = self._spare.finish(wanted, limits) if any(map(self._spare.has_begun, wanted)) else {}
        self._soon = [task for task in self._soon if task.key not in keys]
        self.fit_later([task for task in self._later if task.key not in keys])
        replies = {}
        for key, result in results.items():
            if result.reply:
                reply = FitReply.from_message(result.reply)
                # The worker's own clock ran on through its pauses.
                replies[key] = replace(reply, seconds=min(reply.seconds, result.seconds))
        return replies

    def _as_held(self, tasks: Sequence[SideTask]) -> list[SideTask]:
        """Return the tasks, or those already held under their keys, whose columns a worker may be reading."""
        held = {task.key: task for task in (*self._soon, *self._later)}
        return [held.get(task.key, task) for task in tasks]

    def _tell_spare_pool(self) -> None:
        self._spare.want({task.key: task.message for task in (*self._soon, *self._later)})
