"""Tells by measuring what a column of whole numbers holds: codes, a count of days, or an amount.

Neighbouring amounts are about as common as each other, and have like outcomes. Neighbouring codes are and have not.
Only the labels of discovery rows are read.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from runner.data.dataset import Dataset
from runner.data.labels import Floats, Rows, labels_by_target
from runner.data.splits import Splits
from runner.records.brief import ColumnProfile, TableProfile

_MOST_ROWS = 50_000
_FEWEST_VALUES_OF_A_CODE = 8
_ROWS_FOR_A_VALUE = 2
_HEIGHT_OF_A_PEAK = 3
"""A value is a peak if it is this many times as common as both of its neighbours, with room for chance."""
_SHARE_AT_PEAKS_OF_CODES = 0.15
_CORRELATION_OF_A_TAIL = 0.5
"""Values that grow rarer as they rise, with this rank correlation, are the tail of an amount."""
_ROUND_SHARE_OF_AMOUNTS = 0.5
_STDERRS_OF_AN_EFFECT = 4.0
_SHARE_OF_PAIRS_SAVED = 0.2
_KEYS_FOR_DAY_COUNTS = 2


def with_roles_of_integers(base: TableProfile, dataset: Dataset, splits: Splits) -> TableProfile:
    """Return the profile of `base` with its codes and its counts of days marked."""
    rows = dataset.rows[_latest(splits.development, dataset)]
    discovery = splits.discovery[:_MOST_ROWS]
    # Rows that are not independent would make any value that they share look like an effect.
    discovery = discovery[np.unique(splits.clusters[discovery], return_index=True)[1]]
    outcomes = _outcomes(splits.labels[discovery], splits.is_regression)
    whole = [column for column in base.columns if _may_be_a_code(column, rows[column.name])]
    codes = {
        column.name
        for column in whole
        if column.distinct * _ROWS_FOR_A_VALUE <= len(splits.development)
        and _is_code(rows[column.name], dataset.rows[column.name].gather(discovery), outcomes)
    }
    keys = [column for column in base.columns if column.name in codes or column.kind == "text"]
    keys = [column for column in keys if column.distinct * _ROWS_FOR_A_VALUE <= len(splits.development)]
    keys = sorted(keys, key=lambda column: -column.distinct)[:_KEYS_FOR_DAY_COUNTS]
    counters = set()
    if time := dataset.layout.data.time:
        days = rows[time].cast(pl.Date).cast(pl.Int64)
        counters = {
            column.name for column in whole for key in keys if _counts_days(rows[column.name], rows[key.name], days)
        }
    columns = [
        replace(column, is_code=column.name in codes - counters, counts_days=column.name in counters)
        for column in base.columns
    ]
    return replace(base, columns=tuple(columns))


def _latest(rows: Rows, dataset: Dataset) -> Rows:
    """Return the latest of these rows. In a stretch of time, a key recurs as often as it really does."""
    if time := dataset.layout.data.time:
        rows = rows[np.argsort(dataset.rows[time].gather(rows).to_numpy(), kind="stable")]
    return rows[-_MOST_ROWS:]


def _may_be_a_code(column: ColumnProfile, values: pl.Series) -> bool:
    if column.is_key or column.kind not in ("integer", "number") or column.distinct < _FEWEST_VALUES_OF_A_CODE:
        return False
    return bool((values.drop_nulls() % 1 == 0).all())


def _outcomes(labels: Floats, is_regression: bool) -> Floats:
    """Return one number for each row: the rank of its amount, or whether it is of the commonest class."""
    first = pl.Series(labels_by_target(labels)[0])
    outcomes = first.rank() if is_regression else first == first.mode().min()
    return outcomes.cast(pl.Float64).to_numpy()


def _is_code(values: pl.Series, of_discovery: pl.Series, outcomes: Floats) -> bool:
    """Return whether a column's values have outcomes of their own, or counts of their own and no outcome in order."""
    distinct, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)
    if len(distinct) < _FEWEST_VALUES_OF_A_CODE:
        return False
    # People round amounts, which gives their counts peaks too.
    is_rounded = counts[distinct % 5 == 0].sum() > _ROUND_SHARE_OF_AMOUNTS * counts.sum()
    trend_of_counts = pl.select(pl.corr(pl.Series(distinct), pl.Series(counts), method="spearman")).item()
    if is_rounded:
        return False
    of_values, in_order = _evidence_of_effects(of_discovery, outcomes)
    if _has_many_peaks(counts) and in_order < _STDERRS_OF_AN_EFFECT:
        return True
    is_a_tail = trend_of_counts < -_CORRELATION_OF_A_TAIL
    return of_values > _STDERRS_OF_AN_EFFECT and not is_a_tail


def _has_many_peaks(counts: np.ndarray) -> bool:
    """Return whether many rows hold values that are far commoner than their neighbours. One, such as 0, is usual."""
    inner = counts[1:-1]
    peaks = inner[inner > _HEIGHT_OF_A_PEAK * (np.maximum(counts[:-2], counts[2:]) + 1)]
    return bool(peaks.sum() - peaks.max(initial=0) > _SHARE_AT_PEAKS_OF_CODES * (counts.sum() - counts.max()))


def _evidence_of_effects(values: pl.Series, outcomes: Floats) -> tuple[float, float]:
    """Return, in standard errors, how far neighbouring values differ in outcome, and how far outcomes follow order."""
    is_known = values.is_not_null().to_numpy()
    outcomes = outcomes[is_known]
    _, of_row, counts = np.unique(values.drop_nulls().to_numpy(), return_inverse=True, return_counts=True)
    if len(counts) < _FEWEST_VALUES_OF_A_CODE or not np.ptp(outcomes):
        return 0.0, 0.0
    standardised = (outcomes - outcomes.mean()) / outcomes.std()
    means = np.bincount(of_row, standardised) / counts
    # Under chance, each of these has a mean of 1. A steep but smooth effect moves only a few, so all are capped.
    steps = np.minimum(np.diff(means) ** 2 / (1 / counts[1:] + 1 / counts[:-1]), 9)
    of_values = (steps.mean() - 1) * np.sqrt(len(steps) / 3)
    in_order = abs(np.corrcoef(of_row, standardised)[0, 1]) * np.sqrt(len(outcomes))
    if in_order**2 > steps.sum():
        return 0.0, float(in_order)
    return float(of_values), float(in_order)


def _counts_days(values: pl.Series, key: pl.Series, days: pl.Series) -> bool:
    """Return whether the day less the value repeats within a key, far more often than the day plus the value."""
    frame = pl.DataFrame({"key": key, "value": values.cast(pl.Float64), "day": days})
    frame = frame.drop_nulls().filter(pl.col("value") != 0).unique()
    starts = frame.select("key", pl.col("day") - pl.col("value")).n_unique()
    ends = frame.select("key", pl.col("day") + pl.col("value")).n_unique()
    return ends - starts > _SHARE_OF_PAIRS_SAVED * frame.height
