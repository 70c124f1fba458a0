"""An idea is a proposal in the making, labelled with what a nudge might call it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from runner.contract.data_section import HISTORY
from runner.families.registry import (
    cost_of,
)
from runner.records.brief import Brief, ColumnProfile, TableProfile
from runner.records.candidates import Output
from runner.records.events import Round
from runner.records.recipe import Recipe

_IDENTIFIER = re.compile(
    r"(?i:(^|[_ ])(id|key|code|uuid|zip|postcode)([_ ]|$)|[_ ]no$|^(account|number)$)|[a-z](Id|ID|No|Code|Key)$"
)


@dataclass(frozen=True)
class Ground:
    """The round that an idea builds on."""

    brief: Brief
    round: Round

    @property
    def recipe(self) -> Recipe:
        return self.brief.recipes[self.round.round]

    @property
    def cost(self) -> float:
        """Of its CV, as a multiple of one LightGBM's."""
        return sum(cost_of(family) for family in self.recipe.families)

    @cached_property
    def importances(self) -> dict[str, float]:
        return next((round_.importances for round_ in self.brief.tree.branch(self.round) if round_.importances), {})

    @cached_property
    def basis(self) -> int:
        """The round that gave it its present inputs. What was tried on those need not be tried again."""
        return next((r.round for r in self.brief.tree.branch(self.round) if r.added or r.dropped), 0)

    @cached_property
    def suspects(self) -> set[str]:
        """Sources of a quarantined feature, and groups of columns that may leak. Building on them would leak more."""
        trusted = {name.lower() for name in self.brief.contract.integrity.trusted}
        warned = [w for w in self.brief.warnings if w.effect == "suspected" and len(w.columns) > 1]
        return {name for warning in warned for name in warning.columns if name.lower() not in trusted}

    @property
    def columns(self) -> list[ColumnProfile]:
        return [column for column in self.brief.base.columns if column.name not in self.suspects]

    @property
    def tables(self) -> list[TableProfile]:
        """Those with the most to say first: each later one must add to a model that already has them."""
        return sorted(
            (
                table
                for table in self.brief.tables
                if table.coverage and not (self.is_forecast and table.name == HISTORY)
            ),
            key=lambda table: (table.most_rows == 1, not table.is_events, -table.coverage // 0.5, -len(table.columns)),
        )

    @property
    def is_forecast(self) -> bool:
        contract = self.brief.contract
        return bool(contract.data.history and contract.evaluation.horizon and contract.evaluation.is_regression)

    def tried(self, stem: str) -> list[int]:
        """The rounds that each earlier `stem_1`, `stem_2`... was built on."""
        named = [(r.name, r.parent or 0) for r in self.brief.rounds] + [(s.name, s.parent) for s in self.brief.screens]
        return list({name: parent for name, parent in named if name.rpartition("_")[0] == stem}.values())

    def numbered(self, stem: str) -> str:
        return f"{stem}_{1 + len(self.tried(stem))}"


@dataclass(frozen=True)
class Idea:
    ground: Ground
    name: str
    hypothesis: str
    family: str
    kinds: tuple[str, ...]
    table: str | None = None
    outputs: tuple[Output, ...] = ()
    source: str = ""
    """What follows the select list."""
    keep: int = 0
    """If there are more outputs than this, they are screened. 0 proposes them all."""
    other: dict[str, Any] = field(default_factory=dict)
    """The rest of the proposal."""
    cost: float = 1.3
    """Roughly, in cross-validations of one model."""

    def topics(self) -> set[str]:
        columns = {f"column {name}" for output in self.outputs for name in output.columns}
        return {*(f"idea {kind}" for kind in self.kinds), *([f"table {self.table}"] if self.table else []), *columns}


def label(*parts: object) -> str:
    """A feature's name, from parts that may hold anything."""
    words = (str(part).replace("-", "m" if isinstance(part, int) else "_") for part in parts)
    return "_".join(filter(None, (re.sub(r"\W+", "_", word).strip("_") for word in words)))


def names_things(column: ColumnProfile) -> bool:
    return column.is_key or bool(_IDENTIFIER.search(column.name))


def is_amount(column: ColumnProfile) -> bool:
    return column.kind in ("integer", "number") and column.distinct > 1 and not names_things(column)


def is_date(column: ColumnProfile) -> bool:
    return column.kind in ("date", "datetime")
