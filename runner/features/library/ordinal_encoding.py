"""A value's place in a given order, or among the training rows' sorted values."""

from typing import Any

import polars as pl

ARGS: dict[str, Any] = {}


def fit(tables: dict[str, pl.DataFrame]) -> dict[str, list[str]]:
    rows = tables["base"].join(tables["features"], on="_row")
    found = {name: rows[name].drop_nulls().unique().sort().cast(pl.String).to_list() for name in ARGS["columns"]}
    return {name: list(dict.fromkeys(ARGS["order"])) or values for name, values in found.items()}


def transform(tables: dict[str, pl.DataFrame], state: dict[str, list[str]]) -> pl.DataFrame:
    rows = tables["base"].join(tables["features"], on="_row")
    places = {
        f"{name}_ordinal": rows[name].cast(pl.String).cast(pl.Enum(order), strict=False).to_physical()
        for name, order in state.items()
    }
    return rows.select("_row", **places)
