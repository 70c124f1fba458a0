"""Guesses whether the rows have a decision time, and whether they are series to forecast."""

import itertools
import math
from dataclasses import dataclass

import polars as pl

from runner.competitions.contract_draft import ContractDraft
from runner.competitions.date_names import is_of_a_decision, is_seldom_a_clock
from runner.competitions.guess_counts import likely_count_format
from runner.competitions.typed_table import MainTables, TypedTable
from runner.contract.units import DAYS_PER_MONTH
from runner.errors import listed

_LEAST_SHARE_LATER = 0.9
"""The test rows come later if more than this share of them do."""
_MOST_KEY_CANDIDATES = 8
_MOST_KEY_COLUMNS = 3
_STEP_TOLERANCE = 0.15
"""A step between two times is even if it is within this share of the median step."""
_LEAST_SHARE_EVEN = 0.7
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class _LaterTest:
    """What is known of test rows that come after the training rows."""

    days_ahead: pl.Series
    """How far each test row lies past the last training row of its series."""
    series_key: list[str] | None
    """The columns that tell series apart. It is empty for a single series, and None if the rows are not series."""


def draft_time(
    draft: ContractDraft, tables: MainTables, *, has_dated_tables: bool, not_keys: list[str], is_one_amount: bool
) -> bool:
    """Draft `data.time` and the keys that follow from it, and return whether the draft has a decision time.

    Related tables that hold dates need one, to be cut at. Only a target that is one amount can be a series, and the
    columns in `not_keys` cannot tell its series apart.
    """
    train = tables.train
    test = tables.test
    candidates = [name for name in train.date_columns if not is_seldom_a_clock(name)] or train.date_columns
    usable = [name for name in candidates if not train.cells[name].has_nulls() and (not test or name in test.columns)]
    if not usable:
        _suggest_a_count(draft, tables, not_keys)
        return False
    later_by = {name: _later_test(train, test, name, not_keys, is_one_amount) if test else None for name in usable}
    time = min(usable, key=lambda name: (later_by[name] is None, not is_of_a_decision(name)))
    later = later_by[time]
    is_suggested_by_name = test is None and not is_seldom_a_clock(time)
    if not (later or has_dated_tables or is_suggested_by_name):
        note = "If rows are decided in this order. The test rows are no later."
        draft.put("data.time", time, note=note, commented_out=True)
        return False
    draft.put("data.time", time, "the test rows come later" if later else "it may be when each row was decided")
    if others := [name for name in candidates if name != time]:
        advice = "It must be when each row was decided: a later date lets the future in."
        draft.ask_to_check("data", f"`time` is {time}, but the rows also have {listed(others)}. {advice}")
    if later and later.series_key is not None:
        draft.put("data.history", {"key": later.series_key or None}, "these are series, with one row for each time")
        horizon = _horizon(train.typed[time], max(later.days_ahead.to_list()))
        draft.put("evaluation.horizon", horizon, "the test rows lie up to this far past the last label")
    elif test and not later:
        scheme = "plain" if is_one_amount else "stratified"
        draft.put("evaluation.cv", scheme, "the test rows are mixed in time with the others")
    else:
        note = "Set it to how long an outcome takes to be known."
        draft.put("evaluation.label_delay", "30d", note=note, commented_out=True)
    return True


def _suggest_a_count(draft: ContractDraft, tables: MainTables, other_roles: list[str]) -> None:
    """Draft as comments a column of numbers that may count time. Only a person knows its unit and its origin."""
    train = tables.train
    for name in sorted(train.columns, key=lambda name: not is_of_a_decision(name)):
        is_in_every_row = not train.typed[name].has_nulls() and (not tables.test or name in tables.test.columns)
        if name not in other_roles and is_in_every_row and (count_format := likely_count_format(train, name)):
            draft.put(
                "data.time", name, note="If it counts the time at which each row was decided.", commented_out=True
            )
            note = "Its unit, and its origin if that is known, as in: days since 1960-01-01."
            draft.put("data.date_format", count_format, note=note, commented_out=True)
            advice = f"If it says when each row was decided, set `time: {name}` and `date_format: {count_format}`."
            draft.ask_to_check("data", f"{name} may be a count of time. {advice}")
            return


def _later_test(
    train: TypedTable, test: TypedTable, time: str, not_keys: list[str], may_be_series: bool
) -> _LaterTest | None:
    """Compare the test rows' times with the training rows', and return None unless nearly all come later."""
    if not train.typed[time].dtype.is_temporal() or not test.typed[time].dtype.is_temporal():
        return None
    series_key = _series_key(train, time, not_keys) if may_be_series else None
    days_ahead = _days_ahead(train, test, time, series_key or [])
    if days_ahead is None or (days_ahead >= 0).sum() <= _LEAST_SHARE_LATER * len(days_ahead):
        return None
    return _LaterTest(days_ahead, series_key)


def _series_key(train: TypedTable, time: str, not_keys: list[str]) -> list[str] | None:
    """Return the fewest columns within which no time repeats, if that leaves long and evenly spaced series."""
    frame = train.typed
    candidates = [
        column.name
        for column in frame
        if column.name not in (time, *not_keys) and (column.dtype == pl.String or column.dtype.is_integer())
    ]
    for size in range(_MOST_KEY_COLUMNS + 1):
        for key in itertools.combinations(candidates[:_MOST_KEY_CANDIDATES], size):
            if frame.select(*key, time).is_unique().all():
                return list(key) if _is_evenly_spaced(frame, time, key) else None
    return None


def _is_evenly_spaced(frame: pl.DataFrame, time: str, key: tuple[str, ...]) -> bool:
    """Return whether most rows follow their series' previous row by the usual step. A first row follows none."""
    step_seconds = pl.col(time).diff().over(key or pl.lit(0)).dt.total_seconds()
    steps = frame.sort(time).select(step_seconds).to_series()
    is_even = (steps / (steps.median() or 1) - 1).abs() < _STEP_TOLERANCE
    return bool(is_even.sum() > _LEAST_SHARE_EVEN * len(steps))


def _days_ahead(train: TypedTable, test: TypedTable, time: str, key: list[str]) -> pl.Series | None:
    """Return how far each test row lies past the end of its series in training, if any is of such a series."""
    if not set(key) <= set(test.columns):
        return None

    def keys_and_times(table: TypedTable) -> pl.DataFrame:
        # The constant gives a single series a key too. Its name is reserved, so no column of the user's has it.
        return table.cells.select(pl.lit(0).alias("_row"), *key, table.typed[time].cast(pl.Datetime))

    ends = keys_and_times(train).group_by("_row", *key).agg(pl.col(time).max().alias("_runner_end"))
    days = (pl.col(time) - pl.col("_runner_end")).dt.total_seconds() / _SECONDS_PER_DAY
    gaps = keys_and_times(test).join(ends, ["_row", *key]).select(days)
    return gaps.to_series().drop_nulls() if gaps.height else None


def _horizon(times: pl.Series, days: float) -> str:
    """Spell a number of days as the contract does: in months for monthly times, and in hours for part of a day."""
    is_monthly = times.dt.truncate("1mo").n_unique() == times.n_unique()
    if is_monthly:
        return f"{round(days / DAYS_PER_MONTH)}mo"
    if days % 1:
        return f"{math.ceil(24 * days)}h"
    return f"{days:.0f}d"
