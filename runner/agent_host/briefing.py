"""Makes the brief: the one filtered view of a run that agents get.

The brief holds only what `make_brief` copies into it. These are left out:

- every row of data;
- the `holdout` and `stopped` events, which tell of the holdout's labels;
- forbidden and quarantined columns, both from the tables and from the recipes that an agent may build on;
- a column's commonest values, where `agent.privacy` allows no aggregates.

The other statistics of a column stay in it for the built-in agent, which runs on this machine. Any other agent reads
the brief only as text, from which `table_text` leaves them out under `privacy: schema`.
"""

import contextlib
import dataclasses
from typing import TypedDict

from runner.agent_host.disclosure import Privacy, may_show_aggregates
from runner.contract.data_section import BASE
from runner.errors import RunnerError
from runner.evaluation.evaluator import Evaluator
from runner.leaks.permitted import permitted_recipe
from runner.leaks.visibility import Visibility
from runner.records import events as ev
from runner.records.brief import Brief, ColumnProfile, Lesson, TableProfile
from runner.records.meanings import ColumnMeaning
from runner.records.recipe import Recipe
from runner.records.search_tree import SearchTree
from runner.records.state import RunState
from runner.rounds.files import RoundFiles


class _ResearchFields(TypedDict):
    """The fields of a brief that Claude's own work changes between rounds."""

    lessons: ev.Lessons
    reading: ev.Reading | None
    plateau: ev.Plateau | None
    web_searches: tuple[ev.Searched, ...]
    queue: tuple[ev.Drafted, ...]
    spent_usd: float


def make_brief(
    evaluator: Evaluator, state: RunState, visibility: Visibility, recipe: Recipe, files: RoundFiles
) -> Brief:
    """Return all that an agent is told of the run as it stands. `recipe` is the champion's."""
    contract = state.contract
    splits = evaluator.splits
    profiles = _visible_profiles(evaluator, visibility, contract.agent.privacy)
    tree, recipes = _rounds_to_build_on(state, visibility, recipe, files)
    return Brief(
        # The rules.
        contract=contract,
        python="python" in contract.scope.languages and not evaluator.workers.sandbox.refusal,
        tools=evaluator.own_tools,
        # The data.
        description=evaluator.dataset.description,
        dictionary=evaluator.dataset.dictionary.text,
        base=profiles[BASE],
        tables=tuple(profile for name, profile in profiles.items() if name != BASE),
        rows=len(splits.development),
        repeats=len(splits.repeats),
        can_screen=len(splits.discovery) < len(splits.development),
        outputs=evaluator.dataset.target.outputs,
        # The search so far.
        champion=state.champion,
        recipe=recipe,
        rounds=tuple(state.rounds),
        opened_at=state.opened_at,
        screens=tuple(state.screens),
        tree=tree,
        recipes=recipes,
        # Advice: from people, from the leak screen, from an earlier run and from Claude itself.
        nudges=tuple(state.nudges),
        warnings=tuple(warning for warning in state.warnings if warning.rule == "integrity"),
        earlier_rounds=tuple(Lesson(**lesson) for lesson in state.started.lessons),
        **_research_fields(state),
    )


def with_latest_research(brief: Brief, state: RunState) -> Brief:
    """Return the brief with what Claude has read, learned, queued and spent since it was made."""
    return dataclasses.replace(brief, **_research_fields(state))


def _visible_profiles(evaluator: Evaluator, visibility: Visibility, privacy: Privacy) -> dict[str, TableProfile]:
    """Return each table's profile, with only the columns and the values that an agent may see."""
    visible_columns = visibility.tables()
    profiles = {}
    for name, table in evaluator.profiles.items():
        columns = [column for column in table.columns if column.name in visible_columns[table.name]]
        # Values are kept from the built-in agent too, or they would reach Claude in its features' names and code.
        if not may_show_aggregates(privacy):
            columns = [dataclasses.replace(column, levels=(), words=()) for column in columns]
        other_tables = visible_columns.keys() - {name}
        if explained := evaluator.dataset.dictionary.meanings(name, visible_columns[name], other_tables):
            columns = [dataclasses.replace(column, meaning=explained.get(column.name, "")) for column in columns]
        columns = [
            _with_meaning(column, evaluator.dataset.layout.types[name][column.name].meaning) for column in columns
        ]
        profiles[name] = dataclasses.replace(table, columns=tuple(columns))
    return profiles


def _with_meaning(column: ColumnProfile, meaning: ColumnMeaning | None) -> ColumnProfile:
    """Add a file's labels to a profile. A value's label may be private, so it is shown only with the value."""
    if meaning is None:
        return column
    labels = {str(value): meaning.of_value(value) for value in (*column.levels, *column.codes)}
    value_meanings = tuple(sorted((value, words) for value, words in labels.items() if words))
    return dataclasses.replace(column, meaning=meaning.words or column.meaning, value_meanings=value_meanings)


def _rounds_to_build_on(
    state: RunState, visibility: Visibility, champion_recipe: Recipe, files: RoundFiles
) -> tuple[SearchTree, dict[int, Recipe]]:
    """Return the search tree, and by round the recipes of its nodes, as far as the contract still permits them."""
    tree = SearchTree(tuple(state.rounds), tuple(state.screens), state.contract.agent.search)
    recipes = {state.champion.round: champion_recipe}
    for node in tree.nodes:
        with contextlib.suppress(RunnerError):  # A round whose folder was deleted cannot be built on.
            recipes.setdefault(node.round, permitted_recipe(files.recipe(node), visibility))
    tree.nodes = [node for node in tree.nodes if node.round in recipes] or [state.champion]
    return tree, recipes


def _research_fields(state: RunState) -> _ResearchFields:
    return _ResearchFields(
        lessons=state.lessons,
        reading=state.reading,
        plateau=state.plateau,
        web_searches=tuple(state.searches),
        queue=tuple(state.queue.values()),
        spent_usd=state.spending.settled,
    )
