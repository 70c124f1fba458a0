"""The clock, the signals and the control files: everything that can end a round from outside."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded
from runner.inbox.folder import Inbox
from runner.records.workspace import RunPaths, write_json
from runner.workers.pool import Limits

_SECONDS_TO_CLOSE = 2.5
_PRINTED = 40_000


class RoundInterrupted(Exception):
    """A `stop` or `pause` arrived in mid-round. The round is abandoned and leaves no trace."""


class RunLimits(Limits):
    def __init__(self, paths: RunPaths, inbox: Inbox, began: float, show: Callable[[str, float], None]) -> None:
        self._paths, self._inbox, self._began, self._show = paths, inbox, began, show
        self._earlier = self._next_pulse = 0.0
        self._signalled = False
        self._activity = self.printed = ""
        self._contract: Contract | None = None
        self._deadline = 0.0
        self.round_seconds = 0.0
        """What it took to cross-validate the champion."""
        self.final_seconds = 0.0
        """What it will take to open the holdout and fit the final model."""

    def carry_over(self, elapsed: float, champion_seconds: float) -> None:
        pulse = self._paths.read_pulse()
        self._earlier = max(elapsed, float(pulse.get("elapsed", 0)))
        self.round_seconds = float(pulse.get("round_seconds", champion_seconds))
        self.final_seconds = float(pulse.get("final_seconds", champion_seconds))

    @property
    def elapsed(self) -> float:
        return self._earlier + time.monotonic() - self._began

    def spare(self, contract: Contract) -> float:
        """The seconds left for rounds."""
        return contract.stopping.max_time - self.elapsed - self.final_seconds - _SECONDS_TO_CLOSE

    def doing(self, activity: str) -> None:
        self._activity = activity
        self._show(activity, self.elapsed)

    def note(self, printed: str) -> None:
        if printed not in self.printed and len(self.printed) < _PRINTED:
            self.printed += printed

    def forget_printed(self) -> None:
        self.printed = ""

    @contextmanager
    def limiting(self, contract: Contract) -> Iterator[None]:
        """For a round that the run can do without. The baseline, compliance and the final model are not limited."""
        self._contract, self.memory = contract, contract.resources.memory
        self._deadline = time.monotonic() + contract.resources.experiment_timeout
        try:
            yield
        finally:
            self._contract = self.memory = None

    def can_finish(self, seconds: float, after: float = 0) -> bool:
        if self._contract is None:
            return True
        spare = self.spare(self._contract)
        fits_round = not after or after < min(spare, self._deadline - time.monotonic())
        return fits_round and seconds + after < spare + self.final_seconds

    def is_half_gone(self, since: float) -> bool:
        """Whether a search that began then has had its share of the round's time, or of the run's."""
        now = time.monotonic()
        return self._contract is not None and now - since > min(self._deadline - now, self.spare(self._contract) / 6)

    def excuse(self, seconds: float) -> None:
        self._deadline += seconds

    def check(self) -> None:
        if self._signalled:
            raise KeyboardInterrupt
        now = time.monotonic()
        if now > self._next_pulse:
            self._next_pulse = now + 1
            self.pulse()
        if (contract := self._contract) is None:
            return
        if self._inbox.controls().keys() & {"stop", "pause"}:
            raise RoundInterrupted
        if now > self._deadline:
            limit = format_seconds(contract.resources.experiment_timeout)
            raise RoundEnded("failed", "resources.experiment_timeout", f"It ran out of time: the limit is {limit}.")
        if self.spare(contract) < 0:
            reason = "The run's time ran out before it had a score. A longer run can try it again."
            raise RoundEnded("failed", "stopping.max_time", reason)

    def pulse(self) -> None:
        times = {"elapsed": self.elapsed, "round_seconds": self.round_seconds, "final_seconds": self.final_seconds}
        write_json(self._paths.pulse, {"activity": self._activity, **times})
        self._show(self._activity, self.elapsed)

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Defers Ctrl-C, SIGTERM and a closed terminal to the next check, so that none lands inside a write."""

        def note(number: int, frame: FrameType | None) -> None:
            if self._signalled and number == signal.SIGINT:
                raise KeyboardInterrupt
            self._signalled = True

        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        # `nohup` asks for a hang-up to be ignored, and only the main thread may handle signals.
        numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
        on_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, note) for number in numbers if on_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
