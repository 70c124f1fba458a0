"""The one filtered view of a run that agents get. `holdout` and `stopped` events never enter it."""

import contextlib
import dataclasses
from typing import Any

from runner.contract.data_section import BASE
from runner.errors import RunnerError
from runner.evaluation.evaluator import Evaluator
from runner.leaks.visibility import Visibility
from runner.records.brief import Brief, Lesson, TableProfile
from runner.records.recipe import Recipe
from runner.records.search_tree import SearchTree
from runner.records.state import RunState
from runner.rounds.files import RoundFiles


def make_brief(
    evaluator: Evaluator, state: RunState, visibility: Visibility, recipe: Recipe, files: RoundFiles
) -> Brief:
    contract, visible = state.contract, visibility.tables()

    def shown(table: TableProfile) -> TableProfile:
        columns = [column for column in table.columns if column.name in visible[table.name]]
        # From the built-in agent too, or values would reach Claude in the names and the code of its features.
        if contract.agent.privacy == "schema":
            columns = [dataclasses.replace(column, levels=()) for column in columns]
        return dataclasses.replace(table, columns=tuple(columns))

    profiles = {name: shown(profile) for name, profile in evaluator.profiles.items()}
    tree = SearchTree(tuple(state.rounds), tuple(state.screens), contract.agent.search)
    recipes = {state.champion.round: recipe}
    for node in tree.nodes:
        with contextlib.suppress(RunnerError):  # A round whose folder was deleted cannot be built on.
            recipes.setdefault(node.round, visibility.permitted(files.recipe(node)))
    tree.nodes = [node for node in tree.nodes if node.round in recipes] or [state.champion]
    return Brief(
        rows=len(evaluator.splits.development),
        repeats=len(evaluator.splits.repeats),
        can_screen=len(evaluator.splits.discovery) < len(evaluator.splits.development),
        outputs=evaluator.dataset.target.outputs,
        opened_at=state.opened_at,
        screens=tuple(state.screens),
        tree=tree,
        recipes=recipes,
        tools=evaluator.own_tools,
        contract=contract,
        description=evaluator.dataset.description,
        base=profiles.pop(BASE),
        tables=tuple(profiles.values()),
        champion=state.champion,
        recipe=recipe,
        rounds=tuple(state.rounds),
        nudges=tuple(state.nudges),
        warnings=tuple(warning for warning in state.warnings if warning.rule == "integrity"),
        lessons=tuple(Lesson(**lesson) for lesson in state.started.lessons),
        python="python" in contract.scope.languages and not evaluator.workers.sandbox.refusal,
        **research_in(state),
    )


def research_in(state: RunState) -> dict[str, Any]:
    """The fields of a brief that Claude's own work changes between rounds."""
    return {
        "summaries": state.lessons,
        "reading": state.reading,
        "plateau": state.plateau,
        "searches": tuple(state.searches),
        "queue": tuple(state.queue.values()),
        "spent_usd": state.spending.settled,
    }
