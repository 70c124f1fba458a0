"""The built-in agent picks its next idea: what a nudge asked for, or else what the stage of the search calls for."""

import itertools

from runner.agents import AgentProposal
from runner.agents.builtin import nudges, own_rounds, stages
from runner.agents.builtin.budget import Budget
from runner.agents.builtin.ideas import pairs
from runner.agents.builtin.ideas.idea import Idea
from runner.agents.builtin.ideas.tables import aggregates
from runner.agents.builtin.parent_round import ParentRound
from runner.agents.builtin.proposing import first_proposal
from runner.errors import listed
from runner.records.brief import Brief
from runner.records.recipe import qualified

_ROUNDS_FOR_A_NUDGE = 3


class BuiltinAgent:
    """An agent that works through a fixed stock of ideas, in the order that the journal so far suggests."""

    name = own_rounds.AUTHOR
    waits_for_inbox = False

    def propose(self, brief: Brief, seconds: float) -> AgentProposal | None:
        """Answer the latest nudge that is still owed rounds, or else propose the next idea that there is time for."""
        for nudge in reversed(brief.nudges):
            rounds_given = sum(nudge.nudge in round_.answers for round_ in brief.rounds)
            if rounds_given >= _ROUNDS_FOR_A_NUDGE:
                continue
            if agent_proposal := _proposal_about(nudge.matched, brief, answers=(nudge.nudge,)):
                return agent_proposal
        budget = Budget(brief, seconds)
        return first_proposal(idea for idea in stages.ideas_in_order(brief, budget) if budget.affords(idea.cost))

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        """Return the topics that a nudge names, and a reply that says whether any idea fits them."""
        topics = nudges.topics_in(text, brief)
        if not topics:
            reply = (
                "Nothing was matched. The built-in agent knows the names of tables and columns, "
                f"and these ideas: {listed(nudges.WORDS_BY_KIND, 30)}."
            )
        elif _proposal_about(topics, brief):
            reply = f"Matched {listed(topics, 12)}. Those ideas go first."
        else:
            reply = f"Matched {listed(topics, 12)}. No untried idea that the contract allows fits it."
        return topics, reply

    def take_over(self, work: str, brief: Brief) -> AgentProposal | None:
        """Return the next proposal for work that Claude hands over, which is described as a nudge would describe it.

        Where the description names no topic, the work is taken to be the enumeration of features in SQL.
        """
        if topics := nudges.topics_in(work, brief):
            return _proposal_about(topics, brief)
        best = ParentRound.best(brief)
        ideas = itertools.chain(stages.opening(best), stages.exploring(best))
        return first_proposal(idea for idea in ideas if idea.outputs)


def _proposal_about(topics: tuple[str, ...], brief: Brief, answers: tuple[int, ...] = ()) -> AgentProposal | None:
    """Propose the untried idea that touches the most of these topics, however long it may take."""
    if not topics:
        return None

    def topics_touched(idea: Idea) -> int:
        return len(idea.topics().intersection(topics))

    best = ParentRound.best(brief)
    ideas = [*_ideas_about_columns(best, topics), *stages.all_ideas(best)]
    fitting = [idea for idea in ideas if topics_touched(idea)]
    return first_proposal(sorted(fitting, key=topics_touched, reverse=True), answers)


def _ideas_about_columns(parent: ParentRound, topics: tuple[str, ...]) -> list[Idea]:
    """Return ideas that dwell on each of the columns among these topics. Only a nudge brings such ideas up."""
    brief = parent.brief
    ideas = []
    for table in (brief.base, *brief.tables):
        for column in table.columns:
            if nudges.column_topic(qualified(table.name, column.name)) not in topics:
                continue
            if table is brief.base:
                ideas += pairs.about_column(parent, column.name)
            else:
                ideas.append(aggregates.about_column(parent, table, column))
    return ideas
