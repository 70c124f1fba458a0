"""Picks the next idea: what a nudge asked for, else the first untried one, else the kind tried least lately."""

import itertools
from collections.abc import Iterator, Sequence

from runner.agents.builtin import nudges, revisions, rows
from runner.agents.builtin.ideas import Idea, Output, select
from runner.agents.builtin.tables import TableIdeas
from runner.errors import listed
from runner.records.brief import Brief
from runner.records.proposal import Proposal
from runner.records.recipe import qualified

_ROUNDS_FOR_A_NUDGE = 3


class BuiltinAgent:
    name = "builtin"
    waits = False

    def propose(self, brief: Brief) -> Proposal | None:
        for nudge in reversed(brief.nudges):
            answered = sum(nudge.nudge in round_.answers for round_ in brief.rounds)
            if answered < _ROUNDS_FOR_A_NUDGE and (proposal := self._answer(nudge.matched, brief)):
                return proposal.model_copy(update={"answers": (nudge.nudge,)})
        return next(filter(None, (_proposal(idea, brief) for idea in self._ideas(brief))), None)

    def read_nudge(self, text: str, brief: Brief) -> tuple[tuple[str, ...], str]:
        matched = nudges.topics_in(text, brief)
        if not matched:
            return (
                (),
                "Nothing was matched. The built-in agent knows the names of tables and columns, "
                f"and these ideas: {listed(nudges.KINDS, 20)}.",
            )
        effect = (
            "Those ideas go first."
            if self._answer(matched, brief)
            else "No untried idea that the contract allows fits it."
        )
        return matched, f"Matched {listed(matched, 12)}. {effect}"

    def take_over(self, work: str, brief: Brief) -> Proposal | None:
        """Its next idea for work that is described as a nudge would describe it."""
        if topics := nudges.topics_in(work, brief):
            return self._answer(topics, brief)
        return next(filter(None, (_proposal(idea, brief) for idea in self._ideas(brief) if not idea.other)), None)

    def _answer(self, topics: tuple[str, ...], brief: Brief) -> Proposal | None:
        if not topics:
            return None
        focused = []
        for table in (brief.base, *brief.tables):
            for column in (c for c in table.columns if f"column {qualified(table.name, c.name)}" in topics):
                if table is brief.base:
                    focused += [
                        rows.pair_idea(brief, kind, column.name) for kind in ("ratios", "differences", "products")
                    ]
                else:
                    focused.append(TableIdeas(table).about(column))
        ideas = sorted([*focused, *self._ideas(brief)], key=lambda idea: -len(idea.topics().intersection(topics)))
        return next(
            filter(None, (_proposal(idea, brief) for idea in ideas if idea.topics().intersection(topics))), None
        )

    def _ideas(self, brief: Brief) -> Iterator[Idea]:
        # The tables with the most to say go first: each later one must beat a champion that already has them.
        profiles = sorted(
            (table for table in brief.tables if table.coverage),
            key=lambda table: (table.most_rows == 1, not table.is_events, -table.coverage // 0.5, -len(table.columns)),
        )
        tables = [TableIdeas(table) for table in profiles]
        deeper = [
            idea for ideas in itertools.zip_longest(*(table.deeper() for table in tables)) for idea in ideas if idea
        ]
        suspects = rows.suspected_columns(brief)
        own = rows.column_ideas([column for column in brief.base.columns if column.name not in suspects])
        once: list[Sequence[Idea | None]] = [
            [table.first() for table in tables],
            [_first_time(rows.pair_idea(brief, "ratios")), *own],
            [*itertools.islice(revisions.model_ideas(brief), 2), *deeper[: 2 * len(tables)]],
            [_first_time(revisions.bundle_idea(brief, self.name)), _first_time(revisions.prune_idea(brief))],
            [_first_time(revisions.tune_idea(brief)), *deeper[2 * len(tables) :], *revisions.model_ideas(brief)],
        ]
        lost_before = {lesson.name for lesson in brief.lessons if (lesson.gain or 0) < 0}
        yield from sorted(filter(None, itertools.chain.from_iterable(once)), key=lambda idea: idea.name in lost_before)
        recurring = [
            revisions.bundle_idea(brief, self.name),
            *(rows.pair_idea(brief, kind) for kind in ("differences", "products", "ratios")),
            revisions.prune_idea(brief),
            revisions.tune_idea(brief),
        ]
        last_tried = {_stem(round_.name): round_.round for round_ in brief.rounds}
        yield from sorted(filter(None, recurring), key=lambda idea: last_tried.get(_stem(idea.name), 0))


def _stem(name: str) -> str:
    return name.rpartition("_")[0]


def _first_time(idea: Idea | None) -> Idea | None:
    return idea if idea and idea.name.endswith("_1") else None


def _proposal(idea: Idea, brief: Brief) -> Proposal | None:
    """The idea as a proposal, unless it was tried, is empty, or is out of scope."""
    scope, fields = brief.contract.scope, dict(idea.other)
    if not fields:
        if not (outputs := _new_outputs(idea, brief)):
            return None
        fields = {"action": "add_features", "sql": select(outputs, idea.source)}
    if fields["action"] not in scope.actions or ("sql" in fields and "sql" not in scope.languages):
        return None
    for round_ in brief.rounds:
        # What the clock cut short gets another go, and so does what is left of an idea that touched a leak.
        again = round_.rule == "stopping.max_time" or (round_.held and round_.proposal.get("sql") != fields.get("sql"))
        if not again and (round_.name == idea.name[:120] or round_.proposal.get("sql", "") == fields.get("sql")):
            return None
    return Proposal(name=idea.name[:120], hypothesis=idea.hypothesis[:4000], **fields)


def _new_outputs(idea: Idea, brief: Brief) -> list[Output]:
    recipe = brief.recipe
    held = (name for round_ in brief.rounds for name in round_.held)
    taken = {name.lower() for name in (*recipe.inputs, *recipe.computed(), *held)}
    outputs = []
    for output in idea.outputs:
        if output.name.lower() not in taken:
            taken.add(output.name.lower())
            outputs.append(output)
    return outputs[: max(brief.contract.simplicity.max_features - len(recipe.inputs), 0)]
