"""Agents propose. They get a brief, and Claude a service too, but no rows, no labels and no way to score themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from runner.records.brief import Brief
from runner.records.candidates import Candidates
from runner.records.proposal import Proposal


@dataclass(frozen=True)
class AgentProposal:
    """A proposal as an agent hands it to the supervisor, with what the supervisor needs before its round."""

    proposal: Proposal
    family: str
    """The family of idea."""
    candidates: Candidates | None = None
    """If there are any, the supervisor screens them first, and the proposal's code becomes that of the winners."""
    arm: str | None = None
    """The arm of the built-in search that brings it."""
    only_for_the_library: bool = False
    """Whether its model is to wait for the next ensemble, even if it would be promoted alone."""
    reserve: float = 0.0
    """The seconds of the run that its screen and its round must leave for the last ensemble."""
    cost: float = 1.0
    """What it is expected to take, in cross-validations of the best round's model."""
    needs_no_turn: bool = False
    """Whether it may have its round as soon as spare cores have fitted it."""
    seconds_aside: float = 0.0
    """What its round is spared by the fits that spare cores have made."""

    @property
    def changes_only_the_model(self) -> bool:
        """Whether its round is nothing but the fits of one cross-validation."""
        return self.proposal.action == "set_model"


class Agent(Protocol):
    """An agent that answers at once, in the supervisor's own thread."""

    name: str
    """The author that the journal gives for its rounds."""
    waits_for_inbox: bool
    """Whether having nothing to propose means waiting for the inbox, rather than a plateau."""

    def propose(self, brief: Brief, seconds: float) -> AgentProposal | None:
        """Return the next proposal, given the seconds that are left for rounds, or None if there is none."""

    def propose_on_the_side(
        self, brief: Brief, seconds: float, under_way: Sequence[AgentProposal]
    ) -> AgentProposal | None:
        """Return a change of model for spare cores to fit beside these proposals, or None if there is none."""

    def evidence_to_stop(self, brief: Brief) -> str | None:
        """Return the evidence that the gain still to be had is under `min_gain`, if there is any."""

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        """Return the topics that the agent recognised in a nudge, and its reply for the journal."""
