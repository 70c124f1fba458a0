"""Which queries can take their events as the join makes them, so that the joined rows are never held or sorted."""

import re
from collections.abc import Collection
from functools import cache

import duckdb

from runner.features.parse_tree import Node, cte_names, walk

_BLIND_TO_ORDER = re.compile(
    "count(_star|_?if)?|f?sum|product|f?avg|mean|min|max|(bool|bit)_(and|or)|nullif|stddev(_.*)?|variance|(co)?var_.*|"
    "skewness|kurtosis(_pop)?|sem|entropy|median|mad|quantile(_cont|_disc)?|corr|regr_.*"
)
"""The aggregates and macros whose result does not depend on the order of the rows, but for rounding."""


def can_stream(query: Node, table: str) -> bool:
    """Return whether a query reads a table once, and gives the same whatever the order of that table's rows."""
    nodes = list(walk(query))
    readings = [node for node in nodes if str(node.get("table_name", "")).lower() == table.lower()]
    if len(readings) != 1 or cte_names(nodes):
        return False
    return not any(_may_depend_on_order(node) for node in nodes)


def _may_depend_on_order(node: Node) -> bool:
    if node.get("class") in ("WINDOW", "SUBQUERY") or node.get("modifiers"):
        return True
    if node.get("type") == "PIVOT" or node.get("ref_type") in ("POSITIONAL", "ASOF"):
        return True
    function = node.get("function_name", "").lower()
    if function not in _aggregates_and_macros():
        return False
    return not (_BLIND_TO_ORDER.fullmatch(function) or _sorts_its_input(node))


def _sorts_its_input(call: Node) -> bool:
    """Return whether a call is like `mode(x ORDER BY x)`, whose ties are among equal values."""
    orders = call.get("order_bys", {}).get("orders", [])
    arguments = call.get("arguments", [])
    if len(orders) != 1 or len(arguments) != 1:
        return False
    column = orders[0]["expression"].get("column_names")
    return bool(column) and column == arguments[0]["expression"].get("column_names")


@cache
def _aggregates_and_macros() -> Collection[str]:
    with duckdb.connect(config={"threads": 1}) as database:
        listing = "SELECT function_name FROM duckdb_functions() WHERE function_type IN ('aggregate', 'macro')"
        return {name for (name,) in database.execute(listing).fetchall()}
