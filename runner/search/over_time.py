"""Tells which candidates go with the time. Under time CV, a screen must treat those apart.

A model's errors differ by period, so whatever goes with the time seems to explain them, and crowds out what tells the
rows of one period apart. Some of it recurs, as seasons do. The rest gives the future values that no model has seen.
"""

import numpy as np
import polars as pl

from runner.data.labels import Rows
from runner.data.splits import Splits

_PERIODS = 16
_ROWS_IN_A_PERIOD = 50
_SHARE_BETWEEN_PERIODS = 0.5
"""A candidate goes with the time if this much of the variance of its ranks lies between periods."""
_SHARE_BEFORE_THE_LATEST = 0.75
_BINS = 20
_RARITY_OF_A_NEW_BIN = 0.1
"""A bin is new if its share of the earlier rows is under this much of its share of the latest."""
_MOST_SHARE_IN_NEW_BINS = 0.7


def periods_of(rows: Rows, splits: Splits) -> Rows:
    """Give each of these rows a span of time. Unless the folds follow time, that is the same for all."""
    if not splits.by_time:
        return np.zeros(len(rows), np.int64)
    count = min(max(len(rows) // _ROWS_IN_A_PERIOD, 1), _PERIODS)
    return np.unique(splits.parts(rows, splits.labels[rows], count, seed=0), return_inverse=True)[1]


def goes_with_the_time(candidate: pl.Series, periods: Rows) -> bool:
    """Return whether a candidate differs more between periods than within them."""
    if not periods.any():
        return False
    ranks = candidate.rank().fill_null(0).cast(pl.Float64).to_numpy()
    mean_ranks = np.bincount(periods, ranks) / np.bincount(periods)
    return bool(mean_ranks[periods].var() > _SHARE_BETWEEN_PERIODS * ranks.var())


def latest_of(rows: Rows, splits: Splits) -> Rows:
    """Return the last quarter of these rows, and those of the same time. Without earlier ones, there are none."""
    if not splits.by_time or not len(rows):
        return rows[:0]
    times = splits.units[rows]
    start = np.quantile(times, _SHARE_BEFORE_THE_LATEST, method="higher")
    return rows[times >= start] if start > times.min() else rows[:0]


def is_new_in_the_latest(candidate: pl.Series, is_latest: np.ndarray) -> bool:
    """Return whether most of the latest rows have values that the earlier rows hardly have. Blank is a value too."""
    if not is_latest.any():
        return False
    bins = ((candidate.rank("min").cast(pl.Int64) - 1) * _BINS // len(candidate)).fill_null(_BINS).to_numpy()
    latest_shares = np.bincount(bins[is_latest], minlength=_BINS + 1) / is_latest.sum()
    earlier_shares = np.bincount(bins[~is_latest], minlength=_BINS + 1) / (~is_latest).sum()
    is_new = earlier_shares < _RARITY_OF_A_NEW_BIN * latest_shares
    return bool(latest_shares[is_new].sum() > _MOST_SHARE_IN_NEW_BINS)
