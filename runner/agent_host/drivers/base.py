"""What the supervisor's loop may ask of any agent."""

from abc import ABC, abstractmethod

from runner.agent_host.view import AgentView
from runner.agents import AgentProposal
from runner.inbox.entry import Entry
from runner.records.brief import Brief
from runner.referee.stopping import Stop
from runner.rounds.context import RoundContext


class AgentDriver(ABC):
    """Stands between the loop and one agent, and turns the agent's proposals into entries."""

    activity = "waiting for the inbox"
    """What the run is said to be doing while the agent has no entry."""

    @abstractmethod
    def update_view(self, view: AgentView) -> None:
        """Show the agent the run as it stands. The loop does so before it looks for each entry."""

    @abstractmethod
    def least_seconds(self) -> float:
        """Return the time that must be left for another of this agent's rounds to begin."""

    @abstractmethod
    def next_entry(self, brief: Brief) -> Entry | AgentProposal | None:
        """Return the agent's next entry, if it has one, or a proposal whose candidates the loop must screen first."""

    def placed(self, entry: Entry, brief: Brief) -> Entry:
        """Return an entry from the inbox as it is to be judged beside this agent's work."""
        return entry

    def fill_spare_cores(self, brief: Brief, context: RoundContext) -> None:  # noqa: B027
        """Start on models that the agent would propose later. The loop asks for that before each round and screen."""

    @abstractmethod
    def reason_to_stop(self, brief: Brief) -> Stop | None:
        """Return why no entry is to be expected, or None if one may yet come. It is asked when there is no entry."""

    @abstractmethod
    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        """Return what the agent recognises in a nudge, and a reply for the journal."""

    @abstractmethod
    def close(self) -> None:
        """End whatever work the agent has under way."""
