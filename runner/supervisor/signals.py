"""Defers Ctrl-C, SIGTERM and a closed terminal to the run's next check, so that none lands inside a write."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from runner.rounds.limits import RunLimits


@contextmanager
def deferring_signals(limits: RunLimits) -> Iterator[None]:
    """Have a signal interrupt the run at its next check. A second Ctrl-C interrupts it at once."""

    def defer(number: int, frame: FrameType | None) -> None:
        if limits.is_interrupted and number == signal.SIGINT:
            raise KeyboardInterrupt
        limits.is_interrupted = True

    earlier_handlers = {number: signal.signal(number, defer) for number in _signals_to_defer()}
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _signals_to_defer() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        # Only the main thread may handle signals.
        return []
    numbers = [signal.SIGINT, signal.SIGTERM]
    # `nohup` asks for a hang-up to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers
