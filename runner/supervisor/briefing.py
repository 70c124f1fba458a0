"""The one filtered view of a run that agents get. `holdout` and `stopped` events never enter it."""

import dataclasses
from typing import Any

from runner.contract.data_section import BASE
from runner.records.brief import Brief, Lesson, TableProfile
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.supervisor.bench import Bench
from runner.supervisor.visibility import Visibility


def make_brief(bench: Bench, state: RunState, visibility: Visibility, recipe: Recipe) -> Brief:
    contract, visible = state.contract, visibility.tables()

    def shown(table: TableProfile) -> TableProfile:
        columns = [column for column in table.columns if column.name in visible[table.name]]
        # From the built-in agent too, or values would reach Claude in the names and the code of its features.
        if contract.agent.privacy == "schema":
            columns = [dataclasses.replace(column, levels=()) for column in columns]
        return dataclasses.replace(table, columns=tuple(columns))

    profiles = {name: shown(profile) for name, profile in bench.profiles.items()}
    return Brief(
        contract=contract,
        description=bench.dataset.description,
        base=profiles.pop(BASE),
        tables=tuple(profiles.values()),
        champion=state.champion,
        recipe=recipe,
        rounds=tuple(state.rounds),
        nudges=tuple(state.nudges),
        warnings=tuple(warning for warning in state.warnings if warning.rule == "integrity"),
        lessons=tuple(Lesson(**lesson) for lesson in state.started.lessons),
        python="python" in contract.scope.languages and not bench.workers.sandbox.refusal,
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
