"""All that the supervisor offers an agent that works while rounds run. Every answer is already safe to send."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from runner.records import events as ev
from runner.records.brief import Brief


class Closed(Exception):
    """The run is ending, and whatever the agent was doing is dropped."""


class OutOfMoney(Exception):
    """What is left under `max_cost_usd` does not cover the call."""


@dataclass(frozen=True)
class Answer:
    text: str
    ok: bool = True


class Service(Protocol):
    def brief(self) -> Brief: ...

    def pages(self, brief: Brief, size: float) -> tuple[str, str]:
        """The brief in words: what seldom changes, and the rest."""

    def room(self) -> int:
        """How many more proposals could get a round, beyond those that wait."""

    def waiting(self) -> int: ...

    def profile(self, table: str, expression: str) -> Answer: ...

    def dry_run(self, proposal: dict[str, Any]) -> Answer: ...

    def screen(self, proposal: dict[str, Any]) -> Answer: ...

    def rounds(self, numbers: Sequence[int], text: str) -> Answer: ...

    def library(self) -> Answer: ...

    def record(self, event: ev.Usage | ev.Reading | ev.Lessons | ev.Searched | ev.Noted | ev.Warned) -> None: ...

    def submit(self, drafted: Callable[[int], ev.Drafted]) -> None:
        """Queues a proposal, which is told its number."""

    def reserve(self, role: str, least: float, most: float) -> ev.Call:
        """Journals as much of `most` as the cap allows, before the call is made. Raises OutOfMoney below `least`."""

    def log(self, line: str) -> None:
        """Keeps what is about to be sent."""
