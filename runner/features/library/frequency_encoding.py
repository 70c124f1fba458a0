"""The share of the training rows that have each column's value."""

from typing import Any

import polars as pl

ARGS: dict[str, Any] = {}


def fit(tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    rows = tables["base"].join(tables["features"], on="_row")
    return {name: rows[name].alias("value").value_counts(normalize=True).sort("value") for name in ARGS["columns"]}


def transform(tables: dict[str, pl.DataFrame], state: dict[str, pl.DataFrame]) -> pl.DataFrame:
    rows = tables["base"].join(tables["features"], on="_row")
    outputs = []
    for name, shares in state.items():
        found = rows[name].to_frame("value").join(shares, "value", "left", nulls_equal=True, maintain_order="left")
        outputs.append(found["proportion"].fill_null(0).alias(f"{name}_frequency"))
    return rows.select("_row", *outputs)
