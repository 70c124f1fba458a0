"""Features that one proposal could compute, of which a screen picks those that are worth a round."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.contract.actions import STATISTICS_TOOL
from runner.records.statistics import Statistic
from runner.records.text import sql_name

NEEDS = "\0"
"""Marks the place in a source's inner select list where the items that the chosen outputs need are written."""
JOINS = "\1"
"""Marks the place in a source where the joins that the chosen outputs need are written."""


class Frame(NamedTuple):
    """A query without its outputs."""

    head: str
    """All up to and including `_row`."""
    tail: str
    """All from the outermost FROM on."""


@dataclass(frozen=True)
class Output:
    """One candidate feature: an item of a query's select list, or else a statistic."""

    name: str
    expression: str = ""
    columns: tuple[str, ...] = ()
    """The columns that it reads, as the contract would name them."""
    needs: tuple[str, ...] = ()
    """The items of the inner select list that the expression reads. They take the place of `NEEDS` in the source."""
    joins: tuple[str, ...] = ()
    """The joins that the expression reads. They take the place of `JOINS` in the source."""
    statistic: Statistic | None = None
    helpers: tuple["Output", ...] = ()
    """The items of the query that the statistic reads. They are computed, and are no inputs."""


@dataclass(frozen=True)
class Candidates:
    """The outputs that a screen chooses among, which all come from one source."""

    outputs: tuple[Output, ...]
    source: str
    """The SQL that follows the select list."""
    keep: int
    """The most outputs that the screen may choose."""
    compete: bool = True
    """Whether they are chosen for their worth. If not, the screen only leaves out those that could undo a direction."""


def select(outputs: Iterable[Output], source: str) -> str:
    """Return the query that computes these outputs from this source."""
    outputs = list(outputs)
    needs: list[str] = []
    joins: list[str] = []
    for output in outputs:
        needs += output.needs
        joins += output.joins
    inner_items = "".join(f", {item}" for item in dict.fromkeys(needs))
    joined = "".join(f"\n{join}" for join in dict.fromkeys(joins))
    select_list = f"_row,\n  {select_items(outputs)}" if outputs else "_row"
    return f"SELECT {select_list}\n{source.replace(NEEDS, inner_items).replace(JOINS, joined)}\n"


def select_items(outputs: Iterable[Output]) -> str:
    """Return the outputs as the items of a select list, one to a line."""
    return ",\n  ".join(f"{output.expression} AS {sql_name(output.name)}" for output in outputs)


def code_of(outputs: Iterable[Output], source: str) -> dict[str, Any]:
    """Return the keys of a proposal that adds these outputs: a query, statistics, or both."""
    outputs = list(outputs)
    statistics = [output.statistic for output in outputs if output.statistic]
    if not statistics:
        return {"sql": select(outputs, source)}
    written = [statistic.model_dump(mode="json", exclude_defaults=True) for statistic in statistics]
    code: dict[str, Any] = {"tool": STATISTICS_TOOL, "args": {"statistics": written}}
    items = {item.name: item for output in outputs for item in (output.helpers if output.statistic else [output])}
    if items:
        code |= {"sql": select(items.values(), source), "features": [output.name for output in outputs]}
    return code
