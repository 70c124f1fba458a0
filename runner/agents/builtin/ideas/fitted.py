"""Ideas that need fitting: encodings, neighbours, a model over child rows, and histories as sequences."""

from collections.abc import Iterator
from typing import Any

from runner.agents.builtin import pairs
from runner.agents.builtin.ideas import Ground, Idea, is_amount, label
from runner.errors import listed

_ROUNDS_FIRST, _SHORTEST_RUN, _COST = 10, 300, 10


def are_due(ground: Ground) -> bool:
    """Each is fitted five times in every fold, and so is every later challenger that keeps it."""
    brief = ground.brief
    return len(brief.rounds) > _ROUNDS_FIRST and brief.contract.stopping.max_time > _SHORTEST_RUN


def ideas(ground: Ground) -> Iterator[Idea]:
    if not ground.brief.python:
        return

    def idea(name: str, claim: str, family: str, tool: str, table: str | None = None, **args: Any) -> Iterator[Idea]:
        other = {"tool": tool, "args": args | ({"table": table} if table else {})}
        if args["columns"]:
            yield Idea(ground, name, claim, family, (family,), table, other=other, cost=_COST)

    by_worth = sorted(ground.columns, key=lambda column: -ground.importances.get(column.name, 0))
    many = [c.name for c in by_worth if c.kind == "text" and not c.is_key and c.distinct > 20][:6]
    groups = [c.name for c in by_worth if c.kind == "text" and not c.is_key and 3 < c.distinct < ground.brief.rows / 30]
    leading = [amount.name for amount in pairs.amounts(ground)[:6]]
    claim = f"each value of {listed(many, 3)} has an outcome rate of its own."
    yield from idea("target_means", claim, "encodings", "target_encoding", columns=many)
    claim = f"rare values of {listed(many, 3)} differ from common ones."
    yield from idea("frequencies", claim, "encodings", "frequency_encoding", columns=many)
    for group in groups[:1]:
        claim = f"an amount means more when set against others of the same {group}."
        yield from idea(
            label("peers_by", group), claim, "encodings", "group_statistics", columns=leading[:4], by=[group]
        )
    claim = f"rows that are close in {listed(leading, 3)} have like outcomes."
    count = min(max(round(ground.brief.rows**0.5 / 2), 5), 100)
    yield from idea("neighbours", claim, "neighbours", "neighbour_target_mean", columns=leading, neighbours=count)
    for table in (table for table in ground.tables if table.most_rows > 1):
        columns = [c.name for c in table.columns if not c.is_key and (is_amount(c) or c.levels)][:15]
        claim = f"one {table.name} row, read whole, can tell of the outcome where column averages do not."
        yield from idea(label(table.name, "model"), claim, "child_model", "child_model", table.name, columns=columns)
        claim = f"the order of {table.name} rows falls into a few patterns, and they differ in their outcome."
        name = label(table.name, "sequences")
        yield from idea(
            name, claim, "sequences", "sequence_embedding", table.name, columns=columns[:8] * table.is_events
        )
