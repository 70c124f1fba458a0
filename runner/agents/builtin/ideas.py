"""An idea is a proposal in the making, labelled with what a nudge might call it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from runner.records.brief import ColumnProfile
from runner.records.text import sql_name

_IDENTIFIER = re.compile(
    r"(?i:(^|[_ ])(id|key|code|uuid|zip|postcode)([_ ]|$)|[_ ]no$|^(account|number)$)|[a-z](Id|ID|No|Code|Key)$"
)


@dataclass(frozen=True)
class Output:
    name: str
    expression: str
    columns: tuple[str, ...] = ()
    """As the contract would name them."""


@dataclass(frozen=True)
class Idea:
    name: str
    hypothesis: str
    kinds: tuple[str, ...]
    table: str | None = None
    outputs: tuple[Output, ...] = ()
    source: str = ""
    """What follows the select list."""
    other: dict[str, Any] = field(default_factory=dict)
    """The rest of the proposal, for an idea that is not a list of outputs."""

    def topics(self) -> set[str]:
        columns = {f"column {name}" for output in self.outputs for name in output.columns}
        return {*(f"idea {kind}" for kind in self.kinds), *([f"table {self.table}"] if self.table else []), *columns}


def select(outputs: Iterable[Output], source: str) -> str:
    lines = "".join(f",\n  {output.expression} AS {sql_name(output.name)}" for output in outputs)
    return f"SELECT _row{lines}\n{source}\n"


def label(*parts: object) -> str:
    """A feature's name, from parts that may hold anything."""
    return "_".join(
        filter(
            None,
            (
                re.sub(r"\W+", "_", str(part).replace("-", "m" if isinstance(part, int) else "_")).strip("_")
                for part in parts
            ),
        )
    )


def names_things(column: ColumnProfile) -> bool:
    return column.is_key or bool(_IDENTIFIER.search(column.name))


def is_amount(column: ColumnProfile) -> bool:
    return column.kind in ("integer", "number") and column.distinct > 1 and not names_things(column)


def is_date(column: ColumnProfile) -> bool:
    return column.kind in ("date", "datetime")
