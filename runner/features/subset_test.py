"""A row feature depends on one row and its own past, so it is the same whichever other rows are there."""

from typing import Any

import numpy as np
import polars as pl

from runner.data.labels import Rows
from runner.errors import RoundEnded, listed
from runner.features.engine import Batch, Columns, Engine
from runner.records.recipe import FeatureSet
from runner.workers.pool import Limits

_RANDOM_ROWS, _PREFIX_ROWS, _REORDERED_ROWS, _UNUSUAL_ROWS, _ROWS_ALONE = 5000, 1500, 1000, 600, 3
_OTHER_ROWS = "It depends on other rows, on their order or on _row. Use only a row's own values and its own past."


def subset_test(
    engine: Engine,
    group: FeatureSet,
    features: Columns,
    values: pl.DataFrame,
    secret: str,
    limits: Limits,
    among: Rows | None = None,
    state: Any = None,
    brief: bool = False,
) -> None:
    """`secret` is unknown to agents, and seeds the subsets along with the code itself.

    A fitted feature's `values` are for the sorted rows `among`, under `state`. A `brief` test is for each of its folds.
    """
    random = np.random.RandomState([int(secret[:8], 16), int(group.definition[:8], 16)])
    everything = np.arange(engine.rows.height) if among is None else among
    count = len(everything)

    def batch(rows: Rows, shuffle: int | None = None) -> Batch:
        whole = everything[np.isin(engine.cohorts[everything], engine.cohorts[rows])]
        return Batch(whole, random.permutation(len(whole)) * 3 + random.randint(1, 10**6), shuffle, state)

    def some(rows: Rows, most: int) -> Rows:
        # Cohorts are drawn whole: drawing their rows would bring nearly every cohort back.
        cohorts = pl.Series(engine.cohorts[rows]).unique().sort().to_numpy()
        share = min(0.5, engine.rows_at_once(group, most) / max(len(rows), 1))
        return rows[np.isin(engine.cohorts[rows], random.permutation(cohorts)[: max(int(share * len(cohorts)), 1)])]

    unusual = everything[_unusual_rows(values, random)]
    subsets = [
        ("among a random part of the rows", batch(np.union1d(some(everything, _RANDOM_ROWS), some(unusual, count))))
    ]
    if (time := engine.data.time) and not brief:
        by_time = everything[engine.rows[time].gather(everything).arg_sort().to_numpy()]
        prefix = by_time[: max(int(count * random.uniform(0.3, 0.7)), 1)]
        subsets.append(("without the later rows", batch(prefix[-engine.rows_at_once(group, _PREFIX_ROWS) :])))
    alone = [] if brief else [*random.permutation(unusual)[: _ROWS_ALONE - 1], everything[random.randint(count)]]
    subsets += [("for one row alone", batch(np.array([row]))) for row in alone]
    if group.reads.keys() & engine.data.tables.keys() and not brief:
        subsets.append(
            ("with each row's events in another order", batch(some(everything, _REORDERED_ROWS), random.randint(2**31)))
        )

    results = engine.run(group, features, [subset for _, subset in subsets], limits)
    for (how, subset), again in zip(subsets, results, strict=True):
        reordered, at = subset.shuffle is not None, np.searchsorted(everything, subset.rows)
        if names := [c.name for c in values if moved(c, c.gather(at), again[c.name], reordered)]:
            order = "sort by _age_days" if group.python else "ORDER BY or arg_max"
            advice = f"Say which event you mean with {order}, and break ties." if reordered else _OTHER_ROWS
            raise RoundEnded("refused", "integrity", f"{listed(names, 4)} changed when recomputed {how}. {advice}")


def _unusual_rows(values: pl.DataFrame, random: np.random.RandomState) -> Rows:
    """Rows off each column's commonest value, so that a feature which is rarely set is still tested where it is."""
    each, sample = max(_UNUSUAL_ROWS // values.width, 2), values.gather_every(values.height // _RANDOM_ROWS + 1)
    off = (column.ne_missing(sample[column.name].mode().sort()[0]).arg_true().to_numpy() for column in values)
    generator = np.random.default_rng(random.randint(2**31))
    picks = [generator.choice(rows, min(each, len(rows)), replace=False) for rows in off]
    return np.unique(np.concatenate(picks)).astype(np.int64)


def moved(column: pl.Series, before: pl.Series, after: pl.Series, reordered: bool) -> bool:
    differs = before.ne_missing(after).to_numpy()
    if not differs.any() or not column.dtype.is_float():
        return bool(differs.any())
    # Sums differ in their last bits with the order of their terms. In the usual order that may touch a few rows,
    # and no more: a difference too small to notice but present everywhere is as good as any other to a tree.
    sizes = np.abs(column.drop_nulls().to_numpy())
    scale = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
    rounding = np.isclose(before.to_numpy()[differs], after.to_numpy()[differs], rtol=1e-6, atol=1e-8 * max(scale, 1))
    return not rounding.all() or (not reordered and differs.sum() > max(0.002 * len(before), 1))
