"""The levels of `agent.privacy`, and what each lets an agent be told of a column's values.

- `schema` gives names and types, and no value or statistic.
- `aggregates` adds counts, rounded means and outcome rates of large groups of rows, and the values that many share.
- `rows` adds cells of discovery rows, and whatever an agent's code prints or raises on them.

Nothing that derives from the holdout's labels is told at any level.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from runner.data.labels import Floats, Target, labels_by_target
from runner.data.profiles import ROWS_TO_SHOW_A_VALUE
from runner.errors import counted

Privacy = Literal["schema", "aggregates", "rows"]

_MOST_LEVELS = 20
"""A profile lists no more values than this, and puts a number that has more of them into bins."""
_MOST_BINS = 10
_MOST_CLASSES = 3
_LONGEST_TITLE = 40
_EXAMPLES = 8
"""How many cells are shown under `rows`."""


class _RowGroup(NamedTuple):
    """Rows that are many enough to be described together."""

    name: str
    cells: pl.DataFrame


def may_show_aggregates(privacy: Privacy) -> bool:
    """Return whether an agent may be told a column's statistics, and the values that many rows share."""
    return privacy != "schema"


def may_show_rows(privacy: Privacy) -> bool:
    """Return whether an agent may be shown single cells, and logs, which may hold any cell."""
    return privacy == "rows"


def describe_column(cells: pl.DataFrame, labels: Floats, target: Target, privacy: Privacy) -> list[str]:
    """Describe a column's values, and the outcome in each large group of them. The level must allow aggregates.

    `cells` has three columns: a `value`, the `row` of `base` that sees it, and the `stored` row of a file that holds
    it.
    """
    values = cells["value"]
    lines = [f"{counted(cells.height, 'row')}: {_distinct_and_blank(values)}."]
    groups = _large_groups(cells, _MOST_BINS)
    for group in groups:
        outcome = _describe_outcome(labels[group.cells["row"].unique().to_numpy()], target)
        lines.append(f"- {group.name}: {group.cells.height / cells.height:.0%} of rows, {outcome}")
    if not groups:
        lines.append(f"No value is shared by {ROWS_TO_SHOW_A_VALUE} rows.")
    if may_show_rows(privacy):
        examples = [str(value)[:80] for value in values.drop_nulls().head(_EXAMPLES)]
        lines.append(f"Examples: {examples}")
    return lines


def describe_groups(cells: pl.DataFrame, titles: Sequence[str], labels: Floats, target: Target) -> list[str]:
    """Describe the large groups of rows that share their keys. The level must allow aggregates.

    `cells` has the `row` and the `stored` row as for `describe_column`, then a key for each title, and perhaps an
    `amount` to average.
    """
    if not _is_large(cells):
        return [f"Fewer than {ROWS_TO_SHOW_A_VALUE} rows are left."]
    amounts = cells.select("stored", value="amount").drop_nulls() if "amount" in cells else None
    groups = [_RowGroup("", cells)]
    for title, key in zip(titles, cells.drop("row", "stored").columns, strict=False):
        # Each key is cut in the same way within every group of the earlier keys.
        bands = _large_groups(cells.with_columns(value=key, place=pl.int_range(pl.len())), _MOST_BINS // len(titles))
        groups = [_within(group, band, title) for group in groups for band in bands]
        groups = [group for group in groups if _is_large(group.cells)]
    lines = [f"{counted(cells.height, 'row')}, of which {sum(group.cells.height for group in groups):,} are in groups."]
    for group in groups:
        outcome = _describe_outcome(labels[group.cells["row"].unique().to_numpy()], target)
        mean = "" if amounts is None else _describe_mean(group.cells, amounts)
        lines.append(f"- {group.name}: {group.cells.height / cells.height:.0%} of rows, {outcome}{mean}")
    return lines


def _within(group: _RowGroup, band: _RowGroup, title: str) -> _RowGroup:
    """Return the rows of a band that are in a group too. The first group, which has no name, holds every row."""
    name = f"{title} {band.name}" if len(title) <= _LONGEST_TITLE else f"({title[:_LONGEST_TITLE]}…) {band.name}"
    if not group.name:
        return _RowGroup(name, band.cells)
    return _RowGroup(f"{group.name}, {name}", band.cells.filter(pl.col("place").is_in(group.cells["place"].implode())))


def _describe_mean(cells: pl.DataFrame, amounts: pl.DataFrame) -> str:
    """Give a group's mean amount without the extremes of all the `amounts`, if enough of its rows have one."""
    stored = _stored_numbers(amounts)
    known = cells.drop_nulls("amount")
    if len(stored) < 3 * ROWS_TO_SHOW_A_VALUE or not _is_large(known):
        return ", too few amounts for a mean"
    clipped = _without_extremes(stored)
    return f", mean {np.clip(_as_floats(known['amount']), clipped.min(), clipped.max()).mean():.3g}"


def describe_feature(values: pl.Series, privacy: Privacy) -> str:
    """Describe a computed feature in one line.

    Its code may have spread one cell over every row, so a value is not safe to show just because it is common.
    """
    if not may_show_aggregates(privacy):
        kind = "text" if values.dtype == pl.String else "number"
        return f"- {values.name}: {kind}"
    line = f"- {values.name}: {_distinct_and_blank(values)}"
    if may_show_rows(privacy):
        examples = [str(value)[:40] for value in values.head(_EXAMPLES)]
        return f"{line}; first values {examples}"
    filled = values.drop_nulls()
    if values.dtype.is_numeric() and filled.n_unique() > 2 * ROWS_TO_SHOW_A_VALUE:
        clipped = _without_extremes(_as_floats(filled))
        return f"{line}; without its extremes, mean {clipped.mean():.2g} and deviation {clipped.std():.2g}"
    return line


def _distinct_and_blank(values: pl.Series) -> str:
    blank_share = values.null_count() / max(len(values), 1)
    return f"{values.drop_nulls().n_unique():,} distinct, {blank_share:.0%} blank"


def _large_groups(cells: pl.DataFrame, most_bins: int) -> list[_RowGroup]:
    """Group numbers into bins, dates by their year and all else by its value. Small groups are left out."""
    values = cells["value"]
    filled = cells.drop_nulls("value")
    if values.dtype.is_numeric() and values.n_unique() > _MOST_LEVELS:
        groups = _groups_by_bin(filled, most_bins)
    elif values.dtype.is_temporal():
        groups = _groups_by_value(filled.with_columns(pl.col("value").dt.year()))
    else:
        groups = _groups_by_value(filled)
    blanks = cells.filter(values.is_null())
    if _is_large(blanks):
        groups.append(_RowGroup("blank", blanks))
    return groups


def _is_large(cells: pl.DataFrame) -> bool:
    # A related table repeats one stored row for every decision that sees it.
    return min(cells["row"].n_unique(), cells["stored"].n_unique()) >= ROWS_TO_SHOW_A_VALUE


def _groups_by_value(cells: pl.DataFrame) -> list[_RowGroup]:
    """Return a group for each value that enough rows share, the commonest first."""
    counts = cells.group_by("value").agg(pl.len(), holders=pl.min_horizontal(pl.col("row", "stored").n_unique()))
    common = counts.filter(pl.col("holders") >= ROWS_TO_SHOW_A_VALUE).sort("len", "value", descending=[True, False])
    return [
        _RowGroup(repr(value)[:60], cells.filter(pl.col("value") == value)) for value in common["value"][:_MOST_LEVELS]
    ]


def _groups_by_bin(cells: pl.DataFrame, most_bins: int) -> list[_RowGroup]:
    """Cut numbers at quantiles. A bin is named by its rounded mean, never by an edge, which is one row's value."""
    stored = _stored_numbers(cells)
    if len(stored) < 3 * ROWS_TO_SHOW_A_VALUE:
        return []
    clipped = _without_extremes(stored)
    bins = min(most_bins, len(stored) // (2 * ROWS_TO_SHOW_A_VALUE))
    edges = np.unique(np.quantile(stored, np.linspace(0, 1, bins + 1)[1:-1]))
    binned = cells.with_columns(bin=np.searchsorted(edges, _as_floats(cells["value"])))
    groups = []
    for bin_cells in binned.sort("bin").partition_by("bin"):
        if _is_large(bin_cells):
            mean = np.clip(_stored_numbers(bin_cells), clipped.min(), clipped.max()).mean()
            groups.append(_RowGroup(f"about {mean:.3g}", bin_cells))
    return groups


def _stored_numbers(cells: pl.DataFrame) -> Floats:
    """Return each stored row's value once, however many rows of `base` see it."""
    return _as_floats(cells.unique(["stored", "value"])["value"])


def _as_floats(values: pl.Series) -> Floats:
    return values.cast(pl.Float64).to_numpy()


def _without_extremes(values: Floats) -> Floats:
    """Replace the highest and lowest values by a mean of their neighbours, so no outlier shows through an average."""
    ordered = np.sort(values)
    extremes = ROWS_TO_SHOW_A_VALUE // 2
    lowest = ordered[extremes : extremes + ROWS_TO_SHOW_A_VALUE].mean()
    highest = ordered[-extremes - ROWS_TO_SHOW_A_VALUE : -extremes].mean()
    return np.clip(values, lowest, highest)


def _describe_outcome(labels: Floats, target: Target) -> str:
    if target.task == "multiclass":
        shares = np.bincount(labels.astype(int)) / len(labels)
        commonest = np.argsort(-shares, kind="stable")[:_MOST_CLASSES]
        return ", ".join(f"{shares[place]:.0%} class {place}" for place in commonest if shares[place])
    means = [target_labels.mean() for target_labels in labels_by_target(labels)]
    if target.task == "binary":
        return "/".join(f"{mean:.0%}" for mean in means) + " positive"
    return "mean outcome " + "/".join(f"{mean:.3g}" for mean in means)
