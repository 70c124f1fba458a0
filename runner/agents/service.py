"""All that the supervisor offers an agent that works while rounds run. Every answer is already safe to send."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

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


Topic = Literal["errors", "interactions", "unused", "drift"]
"""What an agent may ask about the champion."""


@dataclass(frozen=True)
class GroupedQuery:
    """A question about the groups of a table's rows. Each expression is SQL of one row."""

    table: str
    by: tuple[str, ...]
    mean: str = ""
    where: str = ""


class Laboratory(Protocol):
    """What any agent may call: read about the data and the run, and have work done on the discovery rows."""

    def description(self, search: str, page: int) -> ToolAnswer:
        """Show the data's description and dictionary."""

    def rounds(self, numbers: Sequence[int], text: str) -> ToolAnswer:
        """Look up earlier rounds by their numbers, or by a text that they mention."""

    def library(self) -> ToolAnswer:
        """List the ready-made tools that a proposal can name."""

    def profile(self, table: str, expression: str) -> ToolAnswer:
        """Describe a column or an expression."""

    def query(self, query: GroupedQuery) -> ToolAnswer:
        """Describe the groups of a table's rows."""

    def diagnose(self, topics: Sequence[Topic]) -> ToolAnswer:
        """Answer questions about the champion."""

    def dry_run(self, proposal: dict[str, Any]) -> ToolAnswer:
        """Run a proposal on a small sample, with every check of a round but the score."""

    def screen(self, proposal: dict[str, Any]) -> ToolAnswer:
        """Give one proposal's rough gain."""

    def experiment(self, proposals: Sequence[dict[str, Any]]) -> ToolAnswer:
        """Give the rough gain of every variant of these proposals."""


class AgentService(Laboratory, Protocol):
    """What Claude may call besides: read the brief, queue proposals and check its budget."""

    def brief(self) -> Brief:
        """Return the brief as it stands, with what the agent has recorded since the latest round."""

    def pages(self, brief: Brief, size: float) -> tuple[str, str]:
        """Return the brief in words, as the page that seldom changes and the rest. A `size` below 1 shortens it."""

    def room(self) -> int:
        """Return how many more proposals could get a round, beyond those that wait."""

    def has_its_turn(self) -> bool:
        """Return whether another plan is worth its cost now. One that answers a nudge always is."""

    def waiting(self) -> int:
        """Return how many proposals wait in the queue."""

    def record(self, event: ev.Usage | ev.Reading | ev.Lessons | ev.Searched | ev.Noted | ev.Warned) -> None:
        """Write an event to the journal."""

    def submit(self, drafted: Callable[[int], ev.Drafted]) -> None:
        """Queue a proposal. `drafted` is given the draft's number, and returns its event."""

    def reserve(self, role: str, least: float, most: float) -> ev.Call:
        """Journal as many of `most` dollars as the cap allows, before a call. Raise OutOfMoney below `least`."""

    def log(self, line: str) -> None:
        """Keep a line that shows what is about to be sent."""
