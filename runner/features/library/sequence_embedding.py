"""Histories as documents. An event's words are its bands and categories, and their changes since the event before."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

ARGS: dict[str, Any] = {}
_LATEST, _FADING, _LEVELS = 60, 0.9, 6


def _events(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    events = tables[ARGS["table"]]
    cells = (events[name].to_physical().alias(str(i)) for i, name in enumerate(ARGS["columns"]))
    ordered = events.select("_row", "_age_days", *cells).sort(pl.all())
    ordered = ordered.with_columns(
        place=pl.int_range(pl.len()).over("_row"), gap=pl.col("_age_days").diff().over("_row")
    )
    return ordered.filter(pl.col("place") < _LATEST).drop("_age_days")


def _alphabet(column: pl.Series) -> list[Any]:
    known = column.drop_nulls()
    if column.dtype == pl.String:
        counts = known.value_counts().sort("count", column.name, descending=True)
        return counts[column.name][:_LEVELS].to_list()
    return (
        np.unique(np.quantile(known.cast(pl.Float64), [0.25, 0.5, 0.75], method="lower")).tolist() if len(known) else []
    )


def _documents(events: pl.DataFrame, alphabets: dict[str, list[Any]]) -> tuple[np.ndarray, Any]:
    numbers, row = np.unique(events["_row"].to_numpy(), return_inverse=True)
    place, size, blocks = events["place"].to_numpy(), _LEVELS + 1, []
    for name, alphabet in alphabets.items():
        if events[name].dtype == pl.String:
            words = (
                events[name]
                .cast(pl.Enum(alphabet), strict=False)
                .to_physical()
                .fill_null(_LEVELS)
                .to_numpy()
                .astype(int)
            )
        else:
            values = events[name].cast(pl.Float64).to_numpy()
            words = np.where(np.isnan(values), _LEVELS, np.searchsorted(alphabet, values))
        follows = place > 0
        pairs = size + words[follows] * size + np.roll(words, 1)[follows]
        weights = _FADING ** np.concatenate([place, place[follows]])
        at = np.concatenate([row, row[follows]]), np.concatenate([words, pairs])
        blocks.append(sparse.coo_array((weights, at), shape=(len(numbers), size + size**2)))
    return numbers, sparse.hstack(blocks, format="csr").sqrt()


def fit(tables: dict[str, pl.DataFrame]) -> dict[str, Any]:
    events = _events(tables)
    alphabets = {column.name: _alphabet(column) for column in events.drop("_row", "place")}
    documents = _documents(events, alphabets)[1]
    count = max(documents.shape[0], 1)
    mean = documents.sum(axis=0) / count
    axes = np.linalg.eigh((documents.T @ documents).toarray() / count - np.outer(mean, mean))[1][:, ::-1]
    axes = axes[:, : ARGS["components"]]
    return {"alphabets": alphabets, "axes": axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])}


def transform(tables: dict[str, pl.DataFrame], state: dict[str, Any]) -> pl.DataFrame:
    numbers, documents = _documents(_events(tables), state["alphabets"])
    scores = (documents @ state["axes"]).T
    return pl.DataFrame({"_row": numbers} | {f"{ARGS['table']}_sequence_{k + 1}": own for k, own in enumerate(scores)})
