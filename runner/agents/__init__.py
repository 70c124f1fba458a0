"""Agents propose. They get a brief, and Claude a `Service` too: no rows, no labels, no way to score themselves."""

from typing import Protocol

from runner.agents.builtin.agent import BuiltinAgent
from runner.agents.files import FilesAgent
from runner.records.brief import Brief
from runner.records.proposal import Proposal


class Agent(Protocol):
    name: str
    waits: bool
    """Whether having nothing to propose means waiting for the inbox, rather than a plateau."""

    def propose(self, brief: Brief) -> Proposal | None: ...

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        """What in the nudge it recognised, and a reply for the journal."""


def agent_for(kind: str) -> Agent:
    return FilesAgent() if kind == "files" else BuiltinAgent()
