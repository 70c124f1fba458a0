"""Finds a column that dates the rows, where random folds let a model train on rows later than those it scores."""

import re
from collections.abc import Iterator
from datetime import date

import numpy as np
import polars as pl

from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.data.column_types import NUMERIC, TEMPORAL
from runner.data.dataset import Dataset
from runner.data.dates_in_context import is_named_as_time
from runner.data.dates_in_numbers import dates_in_numbers
from runner.data.dates_in_text import dates_in_text
from runner.data.frames import POSITION
from runner.data.labels import Floats, Rows
from runner.data.splits import Splits
from runner.errors import listed
from runner.records.events import Warned
from runner.referee.integrity import is_trusted

_FEWEST_ROWS = 50
_FEWEST_TIMES = 3
_NEARLY_ALL = 0.9
_CORRELATION_IN_ORDER = 0.95
_RISING_STEPS_OF_A_PANEL = 0.75
_LEAST_SERIAL_CORRELATION = 0.05
_STANDARD_ERRORS = 4.5
_SHARE_OF_ROWS_TO_A_FAR_ONE = 0.1
_ROWS_FOR_A_QUICK_LOOK = 200
_NAMED_AS_A_BIRTH = r"(?i)birth|born|dob"
_ANY_RECENT_DAY = date(2020, 1, 1)
"""It stands in for the decision times, which say what years a date can be from. The clock has no say in a run."""


def warn_of_time_order(dataset: Dataset, splits: Splits, outcomes: Floats, contract: Contract) -> list[Warned]:
    """Return a warning if the test rows are later than the others, the file is in time order, or labels follow time."""
    data = dataset.layout.data
    findings = {}
    for name, times, is_date in _clocks(dataset):
        finding = _finding(times, is_date, dataset, splits, outcomes)
        if finding and not is_trusted(name, contract.integrity):
            findings[name] = finding
    if not findings:
        return []
    name, *others = findings
    also = f" (see also {listed(others)})" if others else ""
    if data.time:
        remedy = "Set `evaluation.cv: time`"
    elif dataset.layout.kind(BASE, name) in TEMPORAL:
        remedy = f"If that is when each row was decided, set `data.time: {name}`"
    else:
        remedy = f"If that is when each row was decided, set `data.time: {name}` and its `data.date_format`"
    reason = (
        f'{findings[name]} "{name}"{also}, but the folds ignore time. They train on rows later than those that they '
        f"score, which flatters a model that is to predict the future. {remedy} in a new run."
    )
    return [Warned(rule="data.time", reason=reason, columns=(name,), needs_person=True)]


def _clocks(dataset: Dataset) -> Iterator[tuple[str, Floats, bool]]:
    """Yield each column that may date nearly every row, its values as numbers, and whether they are dates.

    A year or a count of days is none: it may as well describe a house or a car.
    """
    layout = dataset.layout
    names = [layout.data.time] if layout.data.time else layout.offered(BASE)
    for name in names:
        column = dataset.rows[name]
        if re.search(_NAMED_AS_A_BIRTH, name) or column.n_unique() < _FEWEST_TIMES:
            continue
        dates = _as_dates(column, layout.kind(BASE, name))
        if dates is not None and dates.head(dataset.labelled).count() >= _NEARLY_ALL * dataset.labelled:
            yield (
                name,
                dates.cast(pl.Datetime("us")).cast(pl.Float64).to_numpy(),
                not (dates.dt.ordinal_day() == 1).all(),
            )
        elif column.dtype.is_numeric() and is_named_as_time(name):
            yield name, column.cast(pl.Float64).to_numpy(), False


def _as_dates(column: pl.Series, kind: str) -> pl.Series | None:
    readings = []
    if kind in TEMPORAL:
        readings = [column]
    elif kind in NUMERIC:
        readings = dates_in_numbers(column, pl.repeat(_ANY_RECENT_DAY, len(column), eager=True)).readings
    elif kind == "text" and dates_in_text(column.head(_ROWS_FOR_A_QUICK_LOOK), _ANY_RECENT_DAY.year):
        readings = dates_in_text(column, _ANY_RECENT_DAY.year)
    return readings[0] if readings else None


def _finding(times: Floats, is_date: bool, dataset: Dataset, splits: Splits, outcomes: Floats) -> str | None:
    """Return the start of a sentence that says why these times matter, or None if they do not seem to."""
    rows = splits.development
    is_dated = np.isfinite(times[rows])
    rows = rows[is_dated]
    if len(rows) < _FEWEST_ROWS or not np.ptp(times[rows]):
        return None
    test_times = times[dataset.labelled :]
    test_times = test_times[np.isfinite(test_times)]
    if len(test_times):
        # Test rows from among the same times are as near to their neighbours as a fold's rows are.
        are_later = (test_times > np.quantile(times[rows], _NEARLY_ALL)).mean() >= _NEARLY_ALL
        are_last = (test_times >= times[rows].max()).mean() >= _NEARLY_ALL
        if are_later or (are_last and (times[rows] < times[rows].max()).mean() >= 1 / 2):
            return "The test rows come after the training rows by"
        return None
    data = dataset.layout.data
    in_file_order = times[rows][np.argsort(dataset.rows[POSITION].to_numpy()[rows])]
    is_in_order = _is_in_order(in_file_order) or (not data.group and _is_a_panel(in_file_order))
    # Order alone is no news to someone who has named the time, or the folds.
    if is_in_order and is_date and not data.time and not data.fold:
        return "The file is in the order of"
    if not is_in_order and not is_date:
        return None
    if _labels_follow(times[rows], splits.units[rows], outcomes[is_dated], counts_trend=is_in_order):
        return "Rows have like labels when they are close in"
    return None


def _is_in_order(in_file_order: Floats) -> bool:
    """Return whether the times rise or fall through the file, give or take a few rows."""
    steps = np.diff(in_file_order)
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    ranks = pl.Series(in_file_order).rank().to_numpy()
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= _CORRELATION_IN_ORDER)


def _is_a_panel(in_file_order: Floats) -> bool:
    """Return whether the times rise through one series of rows after another."""
    steps = np.diff(in_file_order)
    steps = steps[steps != 0]
    return bool(len(steps) >= _FEWEST_ROWS and (steps > 0).mean() >= _RISING_STEPS_OF_A_PANEL)


def _labels_follow(times: Floats, units: Rows, outcomes: Floats, counts_trend: bool) -> bool:
    """Return whether neighbours in time have like labels. A smooth trend may be the honest effect of an age."""
    order = np.argsort(times, kind="stable")
    outcomes = outcomes[order]
    products = (outcomes * np.roll(outcomes, 1, axis=0)).sum(axis=1)
    if not counts_trend:
        far_rows = np.roll(outcomes, int(_SHARE_OF_ROWS_TO_A_FAR_ONE * len(times)), axis=0)
        products -= (outcomes * far_rows).sum(axis=1)
    products = products[units[order] != np.roll(units[order], 1)]
    least = max(_LEAST_SERIAL_CORRELATION * len(products), _STANDARD_ERRORS * np.sqrt(products @ products))
    return bool(products.sum() > least)
