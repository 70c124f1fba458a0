"""The way in to the sandbox: whether it works on this machine, and running an agent's Python in it."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from runner.contract import editions
from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded
from runner.records.clock import awake_time
from runner.workers.cores import Cores
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import Pool
from runner.workers.sandbox import clock_settings, lockdown
from runner.workers.sandbox.clock_settings import ClockSetting
from runner.workers.sandbox.environment import readable_paths, sandbox_environment
from runner.workers.sandbox.template_worker import TemplateWorker
from runner.workers.worker import MOST_ATTEMPTS

# In work that the run cannot do without, Python may take this many times a proposal's time and memory.
_ALLOWANCE_FOR_NEEDED_WORK = 3
# This reads the clock in each of the three ways that a made-up one has to answer.
_CLOCK_SELF_TEST = """
import os, time
def fit(tables):
    return [time.gmtime().tm_year, time.gmtime(time.time()).tm_year, time.gmtime(os.stat(".").st_mtime).tm_year]
"""


class Sandbox:
    """Runs an agent's Python. Each call has a new process, pipes and scratch folder, so nothing passes between two."""

    def __init__(self, protected: Iterable[Path], contract: Contract, size: int, cores: Cores | None = None) -> None:
        """Start nothing yet. `protected` are what the self-test must fail to read: the data and the workspace."""
        self.protected = [path.resolve() for path in protected]
        self.contract = contract
        self._size = size
        self._cores = cores
        self._pool: Pool | None = None
        self._can_set_clock: bool | None = None
        self._other_clock: ClockSetting | None = None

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
        clock = self._other_clock
        if clock is None and self.hides_the_time(limits):
            clock = clock_settings.USUAL
        replies = self._run_under(clock, tasks, limits)
        for reply in replies:
            limits.note(reply.values["printed"])
        return replies

    def can_set_clock(self, limits: Limits) -> bool:
        """Return whether code can be told a made-up time on this machine. The first call tries it."""
        if self._can_set_clock is None:
            self._can_set_clock = not self.fault and self._passes_clock_self_test(limits)
        return self._can_set_clock

    def hides_the_time(self, limits: Limits) -> bool:
        """Return whether code is told a made-up time as a rule. The code of an older run keeps the real one."""
        return self.contract.edition >= editions.MADE_UP_CLOCK and self.can_set_clock(limits)

    @contextmanager
    def clock_set_to(self, clock: ClockSetting) -> Iterator[None]:
        """Tell this time to all the code that is run in the block. Ask `can_set_clock` first."""
        self._other_clock = clock
        try:
            yield
        finally:
            self._other_clock = None

    def resize(self, size: int) -> None:
        """Set how many calls may run at once."""
        self._size = size
        if self._pool is not None:
            self._pool.resize(size)

    def close(self) -> None:
        """Kill every process of the sandbox."""
        self.resize(0)

    def _run_under(self, clock: ClockSetting | None, tasks: Iterable[Message], limits: Limits) -> list[Message]:
        if self._pool is None:
            self._pool = Pool(lambda: TemplateWorker(confined=not self.fault), self._size, self._cores)
        with_clocks = (Message(task.values | {"clock": clock}, task.tables) for task in tasks)
        is_limited = bool(limits.memory)
        return self._pool.run(with_clocks, limits if is_limited else _NeededWorkLimits(limits, self.contract))

    def _passes_clock_self_test(self, limits: Limits) -> bool:
        clock = clock_settings.FAR_AHEAD
        try:
            (reply,) = self._run_under(clock, [Message({"source": _CLOCK_SELF_TEST, "calls": ["fit"]})], limits)
        except RoundEnded as ended:
            if ended.rule != "python":  # A limit says nothing of the machine.
                raise
            return False
        return set(reply.values.get("state", ())) == {time.gmtime(clock["date"]).tm_year}


class _NeededWorkLimits(Limits):
    """Work that the run cannot do without has no limits, but an agent's code must not hold it up for ever."""

    def __init__(self, limits: Limits, contract: Contract) -> None:
        self._limits = limits
        self.memory = _ALLOWANCE_FOR_NEEDED_WORK * contract.resources.memory_bytes
        self._seconds = _ALLOWANCE_FOR_NEEDED_WORK * contract.resources.experiment_timeout
        self._deadline = awake_time() + self._seconds

    def check(self) -> None:
        self._limits.check()
        if awake_time() > self._deadline:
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
