"""The round that an idea builds on, and what follows from it: its inputs, their importances and the usable data."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from runner.contract import editions
from runner.contract.data_section import HISTORY
from runner.families.registry import cost_of
from runner.records.brief import Brief, ColumnProfile, TableProfile
from runner.records.events import Round
from runner.records.recipe import Recipe


@dataclass(frozen=True)
class ParentRound:
    """A measured round that ideas may build on, with the brief in which it stands."""

    brief: Brief
    round: Round

    @classmethod
    def best(cls, brief: Brief) -> Self:
        """Return the best round of the search tree, which may look better than the champion without having won."""
        return cls(brief, brief.tree.nodes[0])

    @classmethod
    def champion(cls, brief: Brief) -> Self:
        return cls(brief, brief.champion)

    @property
    def number(self) -> int:
        return self.round.round

    @property
    def recipe(self) -> Recipe:
        return self.brief.recipes[self.number]

    @property
    def cost(self) -> float:
        """What its cross-validation takes, as a multiple of that of one model of the first family."""
        return sum(cost_of(family) for family in self.recipe.families)

    @property
    def room_for_features(self) -> int:
        """How many more inputs the contract allows it."""
        return self.brief.contract.simplicity.max_features - len(self.recipe.inputs)

    @cached_property
    def taken_names(self) -> set[str]:
        """The names, in lower case, of the columns of `base` and of all that its recipe computes."""
        return {name.lower() for name in (*self.recipe.computed(), *(one.name for one in self.brief.base.columns))}

    @property
    def anchors(self) -> set[str]:
        """The inputs that its model measures amounts from, which it needs however little it uses them otherwise."""
        steps = [step for step in self.recipe.model.steps if step.tool in ("relative_to", "follow_trend")]
        return {name for step in steps for name in step.columns}

    @cached_property
    def branch(self) -> list[Round]:
        """The round and its ancestors, the nearest first."""
        return self.brief.tree.branch(self.round)

    @cached_property
    def changes_of_inputs(self) -> list[int]:
        """The numbers of the rounds on its branch that added or dropped inputs, the nearest first."""
        return [round_.round for round_ in self.branch if round_.added or round_.dropped]

    @property
    def inputs_since(self) -> int:
        """The number of the round that gave it its present inputs. What was tried on those need not be tried again."""
        return self.changes_of_inputs[0] if self.changes_of_inputs else 0

    def derives_from_directed(self, columns: Iterable[str]) -> bool:
        """Return whether any of these raw columns has a direction that binds what is derived from it."""
        contract = self.brief.contract
        if contract.edition < editions.DIRECTIONS_BIND_SOURCES:
            return False
        directed = {name.lower() for name in contract.scope.monotone}
        # A bare name means a related table's column only where `base` has none of that name.
        bare = directed - {column.name.lower() for column in self.brief.base.columns}
        return any(name.lower() in directed or name.lower().partition(".")[2] in bare for name in columns)

    def importance(self, name: str) -> float:
        """Return an input's share of the model's gain, as last measured on the branch, or 0 if it was not."""
        return self._importances.get(name, 0)

    @cached_property
    def importances_of_sources(self) -> defaultdict[str, float]:
        """The importance of each raw column: every input's is shared evenly among the raw columns behind it."""
        importances: defaultdict[str, float] = defaultdict(float)
        for name, sources in self.recipe.sources().items():
            for source in sources:
                importances[source] += self.importance(name) / len(sources)
        return importances

    @cached_property
    def _importances(self) -> dict[str, float]:
        return self.brief.tree.importances(self.round)

    @cached_property
    def suspects(self) -> set[str]:
        """The sources of a quarantined feature, and groups of columns that may leak. More features would leak more."""
        trusted = {name.lower() for name in self.brief.contract.integrity.trusted}
        suspects: set[str] = set()
        for warning in self.brief.warnings:
            if warning.effect == "suspected" and len(warning.columns) > 1:
                suspects.update(name for name in warning.columns if name.lower() not in trusted)
        return suspects

    @property
    def columns(self) -> list[ColumnProfile]:
        """The columns of `base` that are not suspected of a leak."""
        return [column for column in self.brief.base.columns if column.name not in self.suspects]

    @property
    def columns_by_importance(self) -> list[ColumnProfile]:
        """The same columns, the most important first."""
        return sorted(self.columns, key=lambda column: -self.importance(column.name))

    @property
    def tables(self) -> list[TableProfile]:
        """The related tables, those with the most to say first: each later one must add to a model that has them."""
        tables = [table for table in self.brief.tables if table.coverage]
        if self.is_forecast or not self.brief.contract.tells_when_outcomes_are_known:
            # Without outcomes, statistics of earlier rows say the same at a fraction of the cost.
            tables = [table for table in tables if table.name != HISTORY]
        return sorted(tables, key=_place_of_table)

    @property
    def tables_of_many_rows(self) -> list[TableProfile]:
        """The related tables of which a row of `base` may see more than one row."""
        return [table for table in self.tables if table.most_rows > 1]

    @property
    def is_forecast(self) -> bool:
        """Whether the task is to forecast amounts from each series' own history."""
        contract = self.brief.contract
        return bool(contract.data.history and contract.evaluation.horizon and contract.evaluation.is_regression)


def _place_of_table(table: TableProfile) -> tuple[bool, bool, bool, int]:
    """Return a key that puts first the tables of many rows, then of events, then that most rows see, then the wide."""
    return table.most_rows == 1, not table.is_events, table.coverage <= 0.5, -len(table.columns)
