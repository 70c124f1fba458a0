"""The first step: an entry becomes a valid proposal that is in scope, with the recipe that it builds on."""

from dataclasses import dataclass, replace

from runner.inbox.entry import Entry
from runner.records.proposal import Proposal
from runner.records.recipe import Recipe
from runner.referee import scope
from runner.rounds.attempt import Attempt
from runner.rounds.context import RoundContext
from runner.rounds.early_endings import reporting


@dataclass(frozen=True)
class AdmittedProposal:
    """A proposal that the contract lets go on to be built."""

    proposal: Proposal
    parent_round: int
    parent: Recipe
    attempt: Attempt


def admit(entry: Entry, context: RoundContext) -> AdmittedProposal:
    """Check an entry's form and scope and find its parent, or end its round."""
    attempt = Attempt(entry, entry.written)
    with reporting(attempt):
        proposal = entry.proposal()
        answers = tuple(number for number in proposal.answers if 0 < number <= len(context.state.nudges))
        attempt = replace(attempt, written=proposal.as_json(), answers=answers)
    with reporting(attempt):
        # A released column comes back as SQL, even where agents may write none.
        if not entry.is_caused_by("release"):
            scope.check_proposal(proposal, context.contract.scope)
        parent_round, parent = context.parent_of(proposal, context.champion.recipe)
    attempt = replace(attempt, parent_round=parent_round, recipes=(parent,))
    return AdmittedProposal(proposal, parent_round, parent, attempt)
