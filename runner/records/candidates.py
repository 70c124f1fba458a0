"""Features that one query could compute, of which a screen picks those that are worth a round."""

from collections.abc import Iterable
from dataclasses import dataclass

from runner.records.text import sql_name

NEEDS = "\0"


@dataclass(frozen=True)
class Output:
    name: str
    expression: str
    columns: tuple[str, ...] = ()
    """As the contract would name them."""
    needs: tuple[str, ...] = ()
    """Items of the inner select list, which take the place of `NEEDS` in the source."""


@dataclass(frozen=True)
class Candidates:
    outputs: tuple[Output, ...]
    source: str
    """What follows the select list."""
    keep: int


def select(outputs: Iterable[Output], source: str) -> str:
    chosen = list(outputs)
    lines = "".join(f",\n  {output.expression} AS {sql_name(output.name)}" for output in chosen)
    needs = "".join(f", {item}" for item in dict.fromkeys(item for output in chosen for item in output.needs))
    return f"SELECT _row{lines}\n{source.replace(NEEDS, needs)}\n"
