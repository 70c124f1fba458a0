"""A flag for each of a column's commonest values. They are numbered, since a name must not hold a cell."""

from typing import Any

import polars as pl

ARGS: dict[str, Any] = {}


def fit(tables: dict[str, pl.DataFrame]) -> dict[str, pl.Series]:
    rows = tables["base"].join(tables["features"], on="_row")
    counts = {name: rows[name].alias("value").drop_nulls().value_counts() for name in ARGS["columns"]}
    return {
        name: own.sort("count", "value", descending=[True, False])["value"][: ARGS["levels"]]
        for name, own in counts.items()
    }


def transform(tables: dict[str, pl.DataFrame], state: dict[str, pl.Series]) -> pl.DataFrame:
    rows = tables["base"].join(tables["features"], on="_row")
    flags = {
        f"{name}_is_{place + 1}": pl.col(name).eq_missing(pl.lit(levels[place]))
        if place < len(levels)
        else pl.lit(False)
        for name, levels in state.items()
        for place in range(ARGS["levels"])
    }
    return rows.select("_row", **flags)
