"""The driver of an agent that answers at once: the built-in agent, or the one that only waits for the inbox."""

import math

from runner.agent_host.drivers.base import AgentDriver
from runner.agent_host.drivers.side_queue import SideQueue
from runner.agent_host.view import AgentView
from runner.agents import Agent, AgentProposal
from runner.agents.builtin.agent import BuiltinAgent
from runner.fitting.side_fits import SideFits
from runner.inbox.entry import Entry, Provenance
from runner.records.brief import Brief
from runner.records.state import RunState
from runner.referee import stopping
from runner.rounds.context import RoundContext
from runner.rounds.limits import RunLimits

_SHORTEST_ROUND_SECONDS = 0.3


class ImmediateDriver(AgentDriver):
    """Calls its agent from the loop's own thread, whenever an entry is wanted."""

    def __init__(self, agent: Agent, state: RunState, limits: RunLimits, side_fits: SideFits) -> None:
        self._agent = agent
        self._state = state
        self._limits = limits
        self._side_queue = SideQueue(side_fits)
        self._contract = state.contract
        self._present: AgentProposal | None = None
        """The proposal that the loop has been handed and is about to judge."""

    def update_view(self, view: AgentView) -> None:
        """Give up what is on the side if the run is paused or amended. The agent has the brief with each question."""
        self._present = None
        if self._state.paused or self._state.contract != self._contract:
            self._side_queue.clear()
        self._contract = self._state.contract

    def least_seconds(self) -> float:
        if self._agent.waits_for_inbox:
            return self._limits.round_seconds
        # The built-in agent is told the time that is left, and knows better what each of its own rounds needs.
        return _SHORTEST_ROUND_SECONDS

    def next_entry(self, brief: Brief) -> Entry | AgentProposal | None:
        if winners := entry_for_screen_winners(self._state):
            return winners
        agent_proposal = self._agent.propose(brief, self._limits.spare(brief.contract))
        self._present = self._side_queue.choose(agent_proposal, brief) if agent_proposal else None
        return entry_for_agent_proposal(self._present, self._agent.name)

    def fill_spare_cores(self, brief: Brief, context: RoundContext) -> None:
        self._side_queue.fill(self._agent, self._present, brief, context)

    def reason_to_stop(self, brief: Brief) -> stopping.Stop | None:
        if self._agent.waits_for_inbox:
            return None
        if evidence := self._agent.evidence_to_stop(brief):
            return stopping.Stop(stopping.NO_IDEAS.rule, evidence)
        # An agent that would have a proposal if time had no end is short of time, and not of ideas.
        if not stopping.on_plateau(self._state) and self._agent.propose(brief, math.inf):
            return stopping.out_of_time(self._state)
        return stopping.NO_IDEAS

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        return self._agent.read_nudge(text, brief)

    def close(self) -> None:
        self._side_queue.clear()


def entry_for_screen_winners(state: RunState) -> Entry | None:
    """Return an entry for the candidates that won the latest screen, if they still wait for their round."""
    screen = state.pending_screen
    if screen is None or screen.proposal is None:
        return None
    note = f"The best of {screen.candidates:,} candidates on discovery rows."
    return Entry(screen.proposal, BuiltinAgent.name, provenance=Provenance(screen.family, (note,), arm=screen.arm))


def entry_for_agent_proposal(agent_proposal: AgentProposal | None, author: str) -> Entry | AgentProposal | None:
    """Turn an agent's proposal into an entry. One that has candidates to screen first is returned as it is."""
    if agent_proposal is None or agent_proposal.candidates:
        return agent_proposal
    return Entry(
        agent_proposal.proposal.as_json(),
        author,
        provenance=Provenance(agent_proposal.family, arm=agent_proposal.arm),
        seconds_aside=agent_proposal.seconds_aside,
        only_for_the_library=agent_proposal.only_for_the_library,
        reserve=agent_proposal.reserve,
    )
