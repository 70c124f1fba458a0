"""All that the supervisor offers an agent that works while rounds run. Every answer is already safe to send."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from runner.records import events as ev
from runner.records.brief import Brief


class ServiceClosed(Exception):
    """The run is ending, and whatever the agent was doing is dropped."""


class OutOfMoney(Exception):
    """What is left under `max_cost_usd` does not cover the call."""


@dataclass(frozen=True)
class ToolAnswer:
    """What a tool tells the agent that called it."""

    text: str
    ok: bool = True
    """Whether the call worked. If it did not, the text says why."""


class AgentService(Protocol):
    """What Claude may call: read the brief, run experiments, queue proposals and check its budget."""

    def brief(self) -> Brief:
        """Return the brief as it stands, with what the agent has recorded since the latest round."""

    def pages(self, brief: Brief, size: float) -> tuple[str, str]:
        """Return the brief in words, as the page that seldom changes and the rest. A `size` below 1 shortens it."""

    def room(self) -> int:
        """Return how many more proposals could get a round, beyond those that wait."""

    def waiting(self) -> int:
        """Return how many proposals wait in the queue."""

    def profile(self, table: str, expression: str) -> ToolAnswer:
        """Describe a column or an expression on discovery rows."""

    def dry_run(self, proposal: dict[str, Any]) -> ToolAnswer:
        """Run a proposal on a small sample, with every check of a round but the score."""

    def screen(self, proposal: dict[str, Any]) -> ToolAnswer:
        """Give a proposal's rough gain over the champion, on discovery rows."""

    def rounds(self, numbers: Sequence[int], text: str) -> ToolAnswer:
        """Look up earlier rounds by their numbers, or by a text that they mention."""

    def library(self) -> ToolAnswer:
        """List the ready-made tools that a proposal can name."""

    def record(self, event: ev.Usage | ev.Reading | ev.Lessons | ev.Searched | ev.Noted | ev.Warned) -> None:
        """Write an event to the journal."""

    def submit(self, drafted: Callable[[int], ev.Drafted]) -> None:
        """Queue a proposal. `drafted` is given the draft's number, and returns its event."""

    def reserve(self, role: str, least: float, most: float) -> ev.Call:
        """Journal as many of `most` dollars as the cap allows, before a call. Raise OutOfMoney below `least`."""

    def log(self, line: str) -> None:
        """Keep a line that shows what is about to be sent."""
