"""The leading principal components of standardised numbers. A blank counts as the mean."""

from typing import Any

import numpy as np
import polars as pl

ARGS: dict[str, Any] = {}


def _matrix(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    rows = tables["base"].join(tables["features"], on="_row").sort("_row")
    return rows.select("_row", *(rows[name].cast(pl.Float64) for name in ARGS["columns"]))


def fit(tables: dict[str, pl.DataFrame]) -> dict[str, np.ndarray]:
    numbers = _matrix(tables).drop("_row")
    mean, scale = (np.nan_to_num(found.to_numpy()[0]) for found in (numbers.mean(), numbers.std()))
    scale[scale == 0] = 1
    standard = np.nan_to_num((numbers.to_numpy() - mean) / scale)
    axes = np.linalg.eigh(standard.T @ standard)[1][:, ::-1][:, : ARGS["components"]]
    # An axis may come out either way round, and should mean the same in every fold.
    return {
        "mean": mean,
        "scale": scale,
        "axes": axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])]),
    }


def transform(tables: dict[str, pl.DataFrame], state: dict[str, np.ndarray]) -> pl.DataFrame:
    rows = _matrix(tables)
    scores = np.nan_to_num((rows.drop("_row").to_numpy() - state["mean"]) / state["scale"]) @ state["axes"]
    return rows.select("_row", **{f"{ARGS['columns'][0][:80]}_pca_{k + 1}": own for k, own in enumerate(scores.T)})
