"""What may be said of a column's values under each `agent.privacy`."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from runner.data.labels import Floats, Target, each_target
from runner.data.profiles import ROWS_TO_SHOW_A_VALUE as _FEWEST
from runner.errors import counted

_LEVELS, _BINS, _EXAMPLES = 20, 10, 8


def profile(cells: pl.DataFrame, labels: Floats, target: Target, privacy: str) -> list[str]:
    """`cells` has each `value`, the `row` of `base` that sees it, and which `stored` row of a file it comes from."""
    values = cells["value"]
    lines = [f"{counted(cells.height, 'row')}: {_shape(values)}."]
    known = cells.drop_nulls("value")
    if values.dtype.is_numeric() and values.n_unique() > _LEVELS:
        groups = list(_bins(known))
    elif values.dtype.is_temporal():
        groups = list(_levels(known.with_columns(pl.col("value").dt.year())))
    else:
        groups = list(_levels(known))
    groups += [("blank", blanks)] if _is_common(blanks := cells.filter(values.is_null())) else []
    for name, group in groups:
        outcome = _outcome(labels[group["row"].unique().to_numpy()], target)
        lines.append(f"- {name}: {group.height / cells.height:.0%} of rows, {outcome}")
    if not groups:
        lines.append(f"No value is shared by {_FEWEST} rows.")
    if privacy == "rows":
        lines.append(f"Examples: {[str(value)[:80] for value in values.drop_nulls().head(_EXAMPLES)]}")
    return lines


def output(values: pl.Series, privacy: str) -> str:
    """One line about a feature. Its code may have spread one cell over every row, so no value is safe to show."""
    if privacy == "schema":
        return f"- {values.name}: {'text' if values.dtype == pl.String else 'number'}"
    line, known = f"- {values.name}: {_shape(values)}", values.drop_nulls()
    if privacy == "rows":
        return f"{line}; first values {[str(value)[:40] for value in values.head(_EXAMPLES)]}"
    if values.dtype.is_numeric() and known.n_unique() > 2 * _FEWEST:
        middle = _without_extremes(known.cast(pl.Float64).to_numpy())
        return f"{line}; without its extremes, mean {middle.mean():.2g} and deviation {middle.std():.2g}"
    return line


def _shape(values: pl.Series) -> str:
    return f"{values.drop_nulls().n_unique():,} distinct, {values.null_count() / max(len(values), 1):.0%} blank"


def _is_common(group: pl.DataFrame) -> bool:
    # A related table repeats one stored row for every decision that sees it.
    return min(group["row"].n_unique(), group["stored"].n_unique()) >= _FEWEST


def _levels(known: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    counts = known.group_by("value").agg(pl.len(), holders=pl.min_horizontal(pl.col("row", "stored").n_unique()))
    common = counts.filter(pl.col("holders") >= _FEWEST).sort("len", "value", descending=[True, False])
    for value in common["value"][:_LEVELS]:
        yield repr(value)[:60], known.filter(pl.col("value") == value)


def _bins(known: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each is named by its rounded mean, and never by an edge, which would be one row's value."""
    stored = known.unique(["stored", "value"])["value"].cast(pl.Float64).to_numpy()
    if len(stored) < 3 * _FEWEST:
        return
    middle = _without_extremes(stored)
    edges = np.unique(np.quantile(stored, np.linspace(0, 1, min(_BINS, len(stored) // (2 * _FEWEST)) + 1)[1:-1]))
    numbered = known.with_columns(bin=np.searchsorted(edges, known["value"].cast(pl.Float64).to_numpy()))
    for group in numbered.sort("bin").partition_by("bin"):
        if _is_common(group):
            values = group.unique(["stored", "value"])["value"].cast(pl.Float64).to_numpy()
            yield f"about {np.clip(values, middle.min(), middle.max()).mean():.3g}", group


def _without_extremes(values: Floats) -> Floats:
    """The highest and lowest are replaced by a mean of their neighbours, so no outlier shows through an average."""
    ordered, half = np.sort(values), _FEWEST // 2
    return np.clip(values, ordered[half : half + _FEWEST].mean(), ordered[-half - _FEWEST : -half].mean())


def _outcome(labels: Floats, target: Target) -> str:
    if target.task == "multiclass":
        shares = np.bincount(labels.astype(int)) / len(labels)
        return f"mostly class {shares.argmax()} ({shares.max():.0%})"
    means = "/".join(format(own.mean(), ".0%" if target.task == "binary" else ".3g") for own in each_target(labels))
    return f"{means} positive" if target.task == "binary" else f"mean outcome {means}"
