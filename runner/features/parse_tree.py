"""DuckDB's parse tree of a query, as `json_serialize_sql` gives it, and ways to walk it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import duckdb

from runner.errors import RoundEnded

Node = dict[str, Any]

_SERIALISE = "SELECT json_serialize_sql(?::VARCHAR, skip_null := true, skip_empty := true, skip_default := true)"
_MOST_ERROR_CHARACTERS = 300


def parse(database: duckdb.DuckDBPyConnection, sql: str) -> Node:
    """Return the tree of the one query in this SQL, or end the round. A key whose value is empty is left out of it."""
    try:
        tree = json.loads(database.execute(_SERIALISE, [sql]).fetchall()[0][0])
    except RecursionError:
        raise RoundEnded("failed", "sql", "The query nests too deep. Split it up.") from None
    if tree["error"] and tree["error_type"] == "parser":
        line = sql.encode()[: int(tree.get("position", 0))].count(b"\n") + 1
        message = tree["error_message"][:_MOST_ERROR_CHARACTERS]
        raise RoundEnded("failed", "sql", f"Line {line} of the query cannot be parsed: {message}.")
    if tree["error"]:  # It can be parsed, but DuckDB serialises only a SELECT.
        raise not_a_query()
    if not tree.get("statements"):
        raise RoundEnded("failed", "sql", "There is no query, only comments.")
    if len(tree["statements"]) > 1:
        raise not_a_query()
    query: Node = tree["statements"][0]["node"]
    return query


def not_a_query() -> RoundEnded:
    """Return the refusal of SQL that is anything but one SELECT."""
    return RoundEnded(
        "refused", "integrity", "A feature is one SELECT. It cannot write, change settings or hold several statements."
    )


def walk(tree: Any) -> Iterator[Node]:
    """Yield every node in a tree, or in a list of trees. It does not recurse, so no query is too deep for it."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


def without(node: Node, *keys: str) -> Node:
    """Return a node without the branches under some of its keys."""
    return {key: branch for key, branch in node.items() if key not in keys}


def cte_names(nodes: Iterable[Node]) -> set[str]:
    """Return the lower-case names that these nodes define in a WITH."""
    return {entry["key"].lower() for node in nodes for entry in node.get("cte_map", {}).get("map", [])}
