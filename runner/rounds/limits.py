"""The clock, the signals and the control files: everything that can end a round from outside."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded
from runner.inbox.controls import ControlFiles
from runner.records.clock import awake_time
from runner.records.pulse import read_pulse
from runner.records.storage import write_json
from runner.records.workspace import RunPaths
from runner.referee import stopping
from runner.workers.limits import Limits

_SECONDS_TO_CLOSE = 4.0
"""Kept back from `max_time` for writing the reports and closing the workers."""
_SECONDS_BETWEEN_PULSES = 1
_MOST_CHARACTERS_PRINTED = 40_000
_SEARCHES_IN_THE_TIME_LEFT = 6
"""A search within a round stops once the run has less time left than this many such searches would take."""


class RoundInterrupted(Exception):
    """A `stop` or `pause` arrived in mid-round. The round is abandoned and leaves no trace."""


class RunLimits(Limits):
    """Keeps a live run's time, and ends whatever work is under way when a limit, a signal or the inbox says so."""

    def __init__(
        self,
        paths: RunPaths,
        controls: ControlFiles,
        began: float,
        show: Callable[[str, float], None],
        check_workspace: Callable[[], None],
    ) -> None:
        """The run's time counts from `began`, by `awake_time`. `show` is told its activity and that time.

        `check_workspace` raises if the run's folder is no longer the one that this supervisor holds.
        """
        self._paths = paths
        self.controls = controls
        self._began = began
        self._check_workspace = check_workspace
        self._show = show
        self._seconds_before_resume = 0.0
        self._next_pulse = 0.0
        self._activity = ""
        self._step = ""
        self._contract: Contract | None = None
        """The contract whose limits bind the work under way, if any do."""
        self._deadline = 0.0
        self._reserve = 0.0
        self.is_interrupted = False
        """Whether a signal has come, which the next check raises as `KeyboardInterrupt`."""
        self.printed = ""
        """What an agent's Python has printed in this round."""
        self.round_seconds = 0.0
        """What it took to cross-validate the champion."""
        self.final_seconds = 0.0
        """What it will take to open the holdout and fit the final model."""
        self.ensemble_seconds = 0.0
        """What Claude or an outside agent must leave for the last ensemble of the search that works beside it."""

    def carry_over(self, elapsed: float, champion_seconds: float) -> None:
        """Go on from the times in the run's last pulse or, where it has none, from these times in its journal."""
        pulse = read_pulse(self._paths.pulse)
        self._seconds_before_resume = max(elapsed, pulse.elapsed)
        self.round_seconds = champion_seconds if pulse.round_seconds is None else pulse.round_seconds
        self.final_seconds = champion_seconds if pulse.final_seconds is None else pulse.final_seconds

    def charge(self, seconds: float) -> None:
        """Count work that was done for the run while its clock was stopped."""
        self._seconds_before_resume += seconds

    @property
    def elapsed(self) -> float:
        """The seconds that the run has used, summed over its resumes."""
        return self._seconds_before_resume + awake_time() - self._began

    def spare(self, contract: Contract) -> float:
        """Return the seconds that are left for rounds."""
        kept = self.final_seconds + stopping.seconds_for_fairer_models(contract, self.round_seconds) + _SECONDS_TO_CLOSE
        return contract.stopping.max_time - self.elapsed - kept

    @contextmanager
    def limiting(self, contract: Contract, reserve: float = 0.0) -> Iterator[None]:
        """Hold work that the run can do without to the contract's limits on time and memory.

        It must leave `reserve` seconds. The baseline, a compliance round and the final model are not limited.
        """
        self._contract = contract
        self._reserve = reserve
        self.memory = contract.resources.memory_bytes
        self._deadline = awake_time() + contract.resources.experiment_timeout
        try:
            yield
        finally:
            self._contract = None
            self.memory = None

    @contextmanager
    def judging(self) -> Iterator[None]:
        """Time the way from a challenger's score to its verdict, so that a later ensemble can leave room for it."""
        began = awake_time()
        try:
            yield
        finally:
            self.seconds_to_judge = max(self.seconds_to_judge, awake_time() - began)

    def check(self) -> None:
        if self.is_interrupted:
            raise KeyboardInterrupt
        now = awake_time()
        if now > self._next_pulse:
            self._next_pulse = now + _SECONDS_BETWEEN_PULSES
            self.pulse()
        contract = self._contract
        if contract is None:
            return
        if any(file.command in ("stop", "pause") for file in self.controls.meant()):
            raise RoundInterrupted
        if now > self._deadline:
            limit = format_seconds(contract.resources.experiment_timeout)
            raise RoundEnded("failed", "resources.experiment_timeout", f"It ran out of time: the limit is {limit}.")
        if self.spare(contract) < self._reserve:
            cause = "The run's time ran out before it had a score"
            if self._reserve:
                cause += ", since what is left is kept for the last ensemble"
            raise RoundEnded("failed", "stopping.max_time", f"{cause}. A longer run can try it again.")

    def has_time_for(self, seconds: float) -> bool:
        if self._contract is None or not seconds:
            return True
        return seconds < min(self.spare(self._contract), self._deadline - awake_time())

    def can_finish(self, seconds: float) -> bool:
        if self._contract is None:
            return True
        # The time that is kept back for the present champion's final fits would be free for another's.
        return seconds < self.spare(self._contract) + self.final_seconds

    def has_search_had_its_time(self, since: float) -> bool:
        if self._contract is None:
            return False
        now = awake_time()
        return now - since > min(self._deadline - now, self.spare(self._contract) / _SEARCHES_IN_THE_TIME_LEFT)

    def excuse(self, seconds: float) -> None:
        self._deadline += seconds

    def doing(self, activity: str) -> None:
        self._activity = activity
        self._step = ""
        self._show(activity, self.elapsed)

    def step(self, progress: str) -> None:
        self._step = f", {progress}"

    def note(self, printed: str) -> None:
        if printed not in self.printed and len(self.printed) < _MOST_CHARACTERS_PRINTED:
            self.printed += printed

    def forget_printed(self) -> None:
        """Begin a round's record of what Python printed."""
        self.printed = ""

    def pulse(self) -> None:
        """Write the run's activity and times to its folder, for `status` and for a resume after a crash."""
        self._check_workspace()
        times = {"elapsed": self.elapsed, "round_seconds": self.round_seconds, "final_seconds": self.final_seconds}
        write_json(self._paths.pulse, {"activity": self._activity, **times, "ensemble_seconds": self.ensemble_seconds})
        self._show(self._activity + self._step, self.elapsed)
