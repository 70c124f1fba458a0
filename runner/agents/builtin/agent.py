"""The built-in agent picks its next idea: what a nudge asked for, or else what the scheduler calls for."""

from collections.abc import Iterator, Sequence

from runner.agents import AgentProposal
from runner.agents.builtin import arms, nudges, own_rounds, scheduler, side_models
from runner.agents.builtin.grammar.vocabulary import FeatureVocabulary
from runner.agents.builtin.ideas import ensembles, fitted, pairs
from runner.agents.builtin.ideas.idea import Idea
from runner.agents.builtin.ideas.tables import aggregates, pools
from runner.agents.builtin.parent_round import ParentRound
from runner.agents.builtin.proposing import first_proposal
from runner.agents.builtin.track_record import TrackRecord
from runner.errors import listed
from runner.records.brief import Brief
from runner.records.recipe import qualified

_ROUNDS_FOR_A_NUDGE = 3
_SCREENS_FOR_A_NUDGE = 6
"""Draws never run out, and one without winners takes no round."""


class BuiltinAgent:
    """An agent that draws features and models without end, and gives its time to what the journal shows to pay."""

    name = own_rounds.AUTHOR
    waits_for_inbox = False

    def propose(self, brief: Brief, seconds: float) -> AgentProposal | None:
        """Answer the latest nudge that is still owed rounds, or else propose the next idea that there is time for."""
        for nudge in reversed(brief.nudges):
            rounds_given = sum(nudge.nudge in round_.answers for round_ in brief.rounds)
            screens_given = sum(nudge.nudge in screen.answers for screen in brief.screens)
            if rounds_given >= _ROUNDS_FOR_A_NUDGE or screens_given >= _SCREENS_FOR_A_NUDGE:
                continue
            if agent_proposal := _proposal_about(nudge.matched, brief, answers=(nudge.nudge,)):
                return agent_proposal
        if scheduler.evidence_to_stop(brief):
            return None
        return scheduler.next_proposal(brief, seconds)

    def propose_on_the_side(
        self, brief: Brief, seconds: float, under_way: Sequence[AgentProposal]
    ) -> AgentProposal | None:
        return side_models.next_on_the_side(brief, seconds, under_way)

    def evidence_to_stop(self, brief: Brief) -> str | None:
        return scheduler.evidence_to_stop(brief)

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
        return first_proposal(idea for idea in _ideas_of_features(ParentRound.best(brief)) if idea.outputs)


def _ideas_of_features(parent: ParentRound) -> Iterator[Idea]:
    """Yield the ideas of the opening and of the arms of features, with the arms that have had least time first."""
    vocabulary = FeatureVocabulary(parent)
    record = TrackRecord(parent.brief, by_the_clock=False)
    yield from arms.opening(vocabulary).ideas()
    for arm in sorted(arms.of_features(vocabulary), key=lambda arm: (record.spent(arm.name), -arm.prior)):
        yield from arm.ideas()


def _all_ideas(parent: ParentRound) -> Iterator[Idea]:
    """Yield the ideas of every arm, and then those that the arms may hold back, for a nudge to choose from."""
    yield from _ideas_of_features(parent)
    for arm in arms.of_the_library(FeatureVocabulary(parent), TrackRecord(parent.brief, by_the_clock=False).cost_of):
        yield from arm.ideas()
    for table in parent.tables_of_many_rows:
        yield from pools.ideas(parent, table)
    yield from fitted.ideas(parent)
    yield from ensembles.on_request(parent)


def _proposal_about(topics: tuple[str, ...], brief: Brief, answers: tuple[int, ...] = ()) -> AgentProposal | None:
    """Propose the untried idea that touches the most of these topics, however long it may take."""
    if not topics:
        return None

    def topics_touched(idea: Idea) -> int:
        return len(idea.topics().intersection(topics))

    best = ParentRound.best(brief)
    ideas = [*_ideas_about_columns(best, topics), *_all_ideas(best)]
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
