"""Numbers less a centre and over a scale, both from the training rows."""

from typing import Any

import polars as pl

ARGS: dict[str, Any] = {}


def fit(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    rows, x = tables["base"].join(tables["features"], on="_row").sort("_row"), pl.col("x")
    centre, scale = {
        "standard": (x.mean(), x.std()),
        "minmax": (x.min(), x.max() - x.min()),
        "robust": (x.median(), x.quantile(0.75) - x.quantile(0.25)),
    }[ARGS["method"]]
    each: list[pl.DataFrame] = [rows[name].cast(pl.Float64).to_frame("x") for name in ARGS["columns"]]
    return pl.concat([values.select(centre=centre, scale=scale) for values in each])


def transform(tables: dict[str, pl.DataFrame], state: pl.DataFrame) -> pl.DataFrame:
    rows = tables["base"].join(tables["features"], on="_row")
    scaled = {
        f"{name}_scaled": (rows[name].cast(pl.Float64) - (centre or 0)) / (scale or 1)
        for name, (centre, scale) in zip(ARGS["columns"], state.rows(), strict=True)
    }
    return rows.select("_row", **scaled)
