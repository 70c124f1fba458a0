"""What an agent may see of a run at one moment."""

from dataclasses import dataclass

from runner.leaks.visibility import Visibility
from runner.records.brief import Brief


@dataclass(frozen=True)
class AgentView:
    """The run as it stood after some event. Nothing in it changes, so any thread may hold it."""

    brief: Brief
    visibility: Visibility
