"""The mean and deviation of numbers among the training rows of a group, and each row's gap from that mean."""

from typing import Any

import polars as pl

ARGS: dict[str, Any] = {}


def _rows(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    rows = tables["base"].join(tables["features"], on="_row").sort("_row")
    numbers = (rows[name].cast(pl.Float64).alias(str(i)) for i, name in enumerate(ARGS["columns"]))
    return rows.select(
        "_row", *numbers, group=pl.concat_str(pl.col(ARGS["by"]).cast(pl.String).fill_null(""), separator="\x1f")
    )


def fit(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    numbers = pl.exclude("_row", "group")
    return (
        _rows(tables)
        .group_by("group", maintain_order=True)
        .agg(numbers.mean().name.suffix("m"), numbers.std().name.suffix("s"))
    )


def transform(tables: dict[str, pl.DataFrame], state: pl.DataFrame) -> pl.DataFrame:
    rows, by, outputs = _rows(tables).join(state, on="group", how="left"), "_".join(ARGS["by"]), {}
    for i, name in enumerate(ARGS["columns"]):
        outputs[f"{name}_mean_by_{by}"] = rows[f"{i}m"]
        outputs[f"{name}_deviation_by_{by}"] = rows[f"{i}s"]
        outputs[f"{name}_gap_by_{by}"] = rows[str(i)] - rows[f"{i}m"]
    return rows.select("_row", **outputs)
