"""The limits within which a piece of work runs, and the error for passing the one on memory."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from runner.contract.units import format_bytes
from runner.errors import RoundEnded

_Item = TypeVar("_Item")


class Limits:
    """The time and memory that a piece of work may use, and the way by which that work reports back.

    Whatever may take long is handed one, and passes it down to the workers that it uses. This class itself allows
    anything and ignores every report, so `Limits()` means "no limits". The supervisor passes a subclass that watches
    the clock, the signals and the inbox.
    """

    memory: int | None = None
    """The bytes that the busy workers may hold together, beyond their libraries. None sets no limit."""
    seconds_to_judge = 0.0
    """The longest that a challenger has taken from its score to its verdict, which for a winner means further fits."""

    def check(self) -> None:
        """Raise if the work must end, which kills the workers that are busy. A pool calls this many times a second."""

    def excuse(self, seconds: float) -> None:
        """Give back time that went on waiting for a worker to start, which is not the proposal's doing."""

    def note(self, printed: str) -> None:
        """Take what an agent's Python printed, for the round's log. It may hold any cell."""

    def doing(self, activity: str) -> None:
        """Take a few words on what the work has come to, for whoever watches the run."""

    def step(self, progress: str) -> None:
        """Take a few words on how far that work is, such as `fit 3 of 5`."""

    def has_search_had_its_time(self, since: float) -> bool:
        """Return whether a search that began at `since`, by `awake_time`, has had its share of the time."""
        return False

    def has_time_for(self, seconds: float) -> bool:
        """Return whether this much more work fits within the round's time and the run's."""
        return True

    def can_finish(self, seconds: float) -> bool:
        """Return whether the run would end on time if all that is left, final fits included, took so many seconds."""
        return True


def in_steps(items: Collection[_Item], noun: str, limits: Limits) -> Iterator[_Item]:
    """Yield the items, and tell whoever watches the run of each as it is taken up."""
    for number, item in enumerate(items, start=1):
        limits.step(f"{noun} {number} of {len(items)}")
        yield item


def out_of_memory(limit: int) -> RoundEnded:
    """Return the error that ends a round whose workers needed more than `limit` bytes."""
    return RoundEnded("failed", "resources.memory", f"It ran out of memory: the limit is {format_bytes(limit)}.")
