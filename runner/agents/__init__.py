"""Agents propose. They get a brief, and Claude a `Service` too: no rows, no labels, no way to score themselves."""

from dataclasses import dataclass
from typing import Protocol

from runner.records.brief import Brief
from runner.records.candidates import Candidates
from runner.records.proposal import Proposal


@dataclass(frozen=True)
class Wish:
    proposal: Proposal
    family: str
    candidates: Candidates | None = None
    """If there are any, the supervisor screens them first, and the proposal's `sql` is that of the winners."""
    ahead: tuple[Proposal, ...] = ()
    """Changes of model that it means to propose next."""


class Agent(Protocol):
    name: str
    waits: bool
    """Whether having nothing to propose means waiting for the inbox, rather than a plateau."""

    def propose(self, brief: Brief, seconds: float) -> Wish | None:
        """`seconds` are left for rounds."""

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        """What in the nudge it recognised, and a reply for the journal."""
