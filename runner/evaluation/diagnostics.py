"""The figures of a model card: stability, calibration, bad rates and proxies."""

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.evaluation.strength import column_strength

_BINS, _LEVELS, _LEAST_SHARE, _FEWEST, _CODES = 10, 20, 1e-4, 20, 8


def psi(expected: pl.Series, actual: pl.Series) -> float:
    """Over the deciles of `expected`, or its commonest values. Blanks have a bin of their own."""
    if not len(expected) or not len(actual):
        return 0.0
    known = expected.drop_nulls().alias("value")
    if known.dtype == pl.String:
        levels = known.value_counts().sort("count", "value", descending=True)["value"][:_LEVELS]
        each = [c.replace_strict(levels, range(len(levels)), default=_LEVELS).to_numpy() for c in (expected, actual)]
    else:
        edges = _edges(known.cast(pl.Float64).to_numpy())
        each = [np.searchsorted(edges, column.to_numpy()) for column in (expected, actual)]
    before, after = (
        np.maximum(np.bincount(np.where(c.is_null(), _LEVELS + 1, bins), minlength=_LEVELS + 2) / len(c), _LEAST_SHARE)
        for c, bins in zip((expected, actual), each, strict=True)
    )
    return float((after - before) @ np.log(after / before))


def _edges(values: Floats) -> Floats:
    """A value that fills a decile has a bin to itself, or a flag that is mostly 1 would have a single bin."""
    deciles = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower")) if len(values) else values
    tied = [edge for edge in deciles if np.mean(values == edge) >= 1 / _BINS]
    return np.union1d(deciles, np.nextafter(tied, -np.inf))


def calibration(labels: Floats, predictions: Floats, weights: Floats) -> list[tuple[int, float, float]]:
    """The rows, mean prediction and mean outcome of each tenth. Equal predictions stay together."""
    band = np.searchsorted(np.quantile(predictions, np.arange(1, _BINS) / _BINS), predictions)
    return [
        (int(own.sum()), *(float(np.average(values[own], weights=weights[own])) for values in (predictions, labels)))  # type: ignore[misc]
        for own in (band == number for number in np.unique(band))
    ]


def approved(risks: Floats, weights: Floats, rate: float) -> Floats:
    """How far each row is approved when the safest take up this share. Rows that tie at the cut-off share its place."""
    level = np.unique(risks, return_inverse=True)[1]
    sizes = np.bincount(level, weights)
    return np.asarray(np.clip((rate * weights.sum() - np.cumsum(sizes) + sizes) / sizes, 0, 1)[level])


def groups(column: pl.Series) -> dict[str, Rows]:
    """The positions of its commonest values, or of its quarters. A group of under 20 rows is left out."""
    found = {}
    if column.dtype.is_numeric() and column.n_unique() > _CODES:
        values = column.cast(pl.Float64).to_numpy()
        edges = np.unique(np.quantile(values[~np.isnan(values)], [0.25, 0.5, 0.75], method="lower"))
        names = [*(f"up to {edge:,.6g}" for edge in edges), f"over {edges[-1]:,.6g}"]
        found = {name: (np.searchsorted(edges, values) == k) & ~np.isnan(values) for k, name in enumerate(names)}
    elif column.dtype.is_temporal():
        return groups(column.dt.year())
    else:
        counts = column.drop_nulls().alias("value").value_counts().sort("count", "value", descending=[True, False])
        found = {str(value)[:60]: column.eq_missing(value).to_numpy() for value in counts["value"][:_LEVELS].sort()}
    found["(blank)"] = column.is_null().to_numpy()
    return {name: np.flatnonzero(inside) for name, inside in found.items() if inside.sum() >= _FEWEST}


def proxy_strength(column: pl.Series, protected: dict[str, Rows]) -> float:
    """The best area under the ROC curve with which this one input tells a group of a protected column from the rest."""
    each = [rows for rows in protected.values() if len(rows) <= len(column) - _FEWEST]
    each = each[:1] if len(each) == 2 and sum(map(len, each)) == len(column) else each
    flags = (np.bincount(rows, minlength=len(column)).astype(np.float64) for rows in each)
    return max((column_strength("binary", flag, column) for flag in flags), default=0.5)
