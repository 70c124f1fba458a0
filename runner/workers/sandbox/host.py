"""The way in to the sandbox: whether it works on this machine, and running an agent's Python in it."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import Pool
from runner.workers.sandbox import lockdown
from runner.workers.sandbox.environment import readable_paths, sandbox_environment
from runner.workers.sandbox.template_worker import TemplateWorker
from runner.workers.worker import MOST_ATTEMPTS

# In work that the run cannot do without, Python may take this many times a proposal's time and memory.
_ALLOWANCE_FOR_NEEDED_WORK = 3


class Sandbox:
    """Runs an agent's Python. Each call has a new process, pipes and scratch folder, so nothing passes between two."""

    def __init__(self, protected: Iterable[Path], contract: Contract, size: int) -> None:
        """Start nothing yet. `protected` are what the self-test must fail to read: the data and the workspace."""
        self.protected = [path.resolve() for path in protected]
        self.contract = contract
        self._size = size
        self._pool: Pool | None = None

    @cached_property
    def fault(self) -> str:
        """Why code cannot be confined on this machine. It is empty where the self-test passes."""
        return _run_self_test(self.protected)

    @property
    def refusal(self) -> str:
        """Why no Python may run. It is empty where the sandbox works, or the contract accepts the risk of none."""
        if not self.fault or self.contract.scope.unsafe_python:
            return ""
        return (
            f"Python is off, because no sandbox works here: {self.fault}. SQL is not affected. "
            "To run Python with all your own rights, set `scope.unsafe_python: true`."
        )

    def run(self, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        """Return a reply for each of `guest.answer`'s tasks, with what its code printed as the value `printed`.

        The replies are well-formed JSON and Arrow, and otherwise whatever the code chose to send.
        """
        if self.refusal:
            raise RoundEnded("refused", "scope.languages", self.refusal)
        if self._pool is None:
            self._pool = Pool(lambda: TemplateWorker(confined=not self.fault), self._size)
        is_limited = bool(limits.memory)
        replies = self._pool.run(tasks, limits if is_limited else _NeededWorkLimits(limits, self.contract))
        for reply in replies:
            limits.note(reply.values["printed"])
        return replies

    def resize(self, size: int) -> None:
        """Set how many calls may run at once."""
        self._size = size
        if self._pool is not None:
            self._pool.resize(size)

    def close(self) -> None:
        """Kill every process of the sandbox."""
        self.resize(0)


class _NeededWorkLimits(Limits):
    """Work that the run cannot do without has no limits, but an agent's code must not hold it up for ever."""

    def __init__(self, limits: Limits, contract: Contract) -> None:
        self._limits = limits
        self.memory = _ALLOWANCE_FOR_NEEDED_WORK * contract.resources.memory
        self._seconds = _ALLOWANCE_FOR_NEEDED_WORK * contract.resources.experiment_timeout
        self._deadline = time.monotonic() + self._seconds

    def check(self) -> None:
        self._limits.check()
        if time.monotonic() > self._deadline:
            reason = f"Its Python ran for over {format_seconds(self._seconds)}."
            raise RoundEnded("failed", "resources.experiment_timeout", reason)

    def excuse(self, seconds: float) -> None:
        self._deadline += seconds


def _run_self_test(protected: list[Path]) -> str:
    """Run `lockdown.self_test` in a process of its own, and return what it found wrong, if anything."""
    with tempfile.TemporaryDirectory() as outer_folder:
        scratch = Path(outer_folder, "scratch")
        scratch.mkdir()
        arguments = {
            "readable": readable_paths(),
            "scratch": str(scratch),
            "protected": [outer_folder, *map(str, protected)],
        }
        command = [sys.executable, "-I", "-S", lockdown.__file__, json.dumps(arguments)]
        for _ in range(MOST_ATTEMPTS):
            result = subprocess.run(command, capture_output=True, env=sandbox_environment(), start_new_session=True)
            if result.returncode != -signal.SIGKILL:  # Being killed from outside says nothing of the sandbox.
                break
    if result.returncode != 0:
        return "its self-test crashed"
    return str(json.loads(result.stdout))
