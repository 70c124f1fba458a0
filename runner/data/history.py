"""Prepares the table `history`, and the origin from which each row is forecast, for training and prediction alike."""

from datetime import datetime

import numpy as np
import polars as pl

from runner.contract.data_section import HISTORY
from runner.contract.units import Span
from runner.data.column_types import as_text
from runner.data.dates import later_by
from runner.data.extremes import without_extremes
from runner.data.files import RawTable
from runner.data.frames import KEY, link_column, typed_frame
from runner.data.labels import Target
from runner.data.layout import Layout, match_column
from runner.errors import counted

ORIGIN = "_runner_origin"
"""The column that holds the time at which a row's forecast is made."""

_SECONDS_PER_DAY = 86_400


def with_outcomes(frame: pl.DataFrame, target: Target, layout: Layout, is_newer: bool = False) -> pl.DataFrame:
    """Return `history` with two labels as 1 and 0, and with an outcome blank if it was not due by `as_of`.

    `is_newer` says that the table is a later extract than the one which `as_of` dates. Under a horizon, a row with no
    outcome is no part of the past, and is dropped.
    """
    names = [name for name in target.names if name in frame.columns]
    as_of = layout.data.as_of
    if as_of and layout.label_delay and not is_newer:
        decided_by = layout.latest_decision_days(frame[str(layout.data.time)])
        is_due = later_by(decided_by, layout.label_delay).dt.date() <= as_of
        frame = frame.with_columns(pl.when(is_due).then(pl.col(name)).alias(name) for name in names)
    if target.task == "binary":
        classes = [label.lower().removesuffix(".0") for label in target.classes]
        for name in names:
            cells = as_text(frame[name]).str.to_lowercase()
            frame = frame.with_columns(cells.replace_strict(classes, [0, 1], default=None, return_dtype=pl.Int64))
    if layout.horizon:
        frame = frame.drop_nulls(names)
    if target.task == "regression" and layout.caps_extremes:
        frame = without_extreme_outcomes(frame, layout)
    return frame


def with_later_rows(frame: pl.DataFrame, to_score: RawTable, layout: Layout) -> pl.DataFrame:
    """Return a `history` that has no outcomes with those rows to score that come after it, as each other's past."""
    if layout.shows_outcomes:
        return frame
    time = str(layout.data.time)
    given = [
        name for name in frame.columns if name in layout.types[HISTORY] and match_column(name, to_score.frame.columns)
    ]
    later = typed_frame(to_score, layout, HISTORY, given, children=())
    if not frame.is_empty():
        later = later.filter(later[time] > frame[time].max())
    return pl.concat([frame, later], how="diagonal_relaxed").select(frame.columns)


def without_extreme_outcomes(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Blank the outcomes that dwarf the rest, and would come back as lags. A cap would be another row's label."""
    names = [name for name in layout.data.targets if name in frame.columns]
    return frame.with_columns(without_extremes(frame[name], layout.extreme_outcomes.get(name)) for name in names)


def with_origins(rows: pl.DataFrame, layout: Layout, history: pl.DataFrame | None) -> tuple[pl.DataFrame, list[str]]:
    """Return the rows with their `ORIGIN` if there is a horizon, and a warning if any lies too far past it.

    A row that lies past the last label of its series is forecast from that label.
    """
    time = layout.data.time
    horizon = layout.horizon
    if not (horizon and layout.last_label and time):
        return rows, []
    times = rows[time].cast(pl.Datetime("us"))
    origins = regular_origins(times, layout.last_label, horizon)
    if history is not None:
        series_ends = _series_ends(rows, history, time)
        origins = series_ends.zip_with((series_ends < times).fill_null(False), origins)
    return rows.with_columns(origins.alias(ORIGIN)), _warn_beyond_horizon(times, origins, horizon)


def regular_origins(times: pl.Series, last_label: datetime, horizon: Span) -> pl.Series:
    """Return for each time the latest origin before it. Origins lie whole horizons before the last label."""
    times = times.cast(pl.Datetime("us"))
    end = pl.Series([last_label], dtype=pl.Datetime("us"))
    first_time = pl.concat([times, end]).min()
    assert isinstance(first_time, datetime)
    # Months differ in length, so the count has a margin: the earliest origin must come before the first time.
    most_steps = int(1.1 * (last_label - first_time).total_seconds() / _SECONDS_PER_DAY / horizon.days) + 2
    offsets = pl.Series([f"-{step * horizon.months}mo{step * horizon.seconds}s" for step in range(most_steps, -1, -1)])
    origins = end.new_from_index(0, len(offsets)).dt.offset_by(offsets)
    if not horizon.seconds and end.dt.month_end().equals(end):
        origins = origins.dt.month_end()
    return origins.gather(np.searchsorted(origins.to_numpy(), times.to_numpy()) - 1)


def _series_ends(rows: pl.DataFrame, history: pl.DataFrame, time: str) -> pl.Series:
    """Return for each row the last time that its series has in `history`, or null if it has none."""
    ends = history.drop_nulls(KEY).group_by(KEY).agg(end=pl.col(time).max().cast(pl.Datetime("us")))
    series = rows[link_column(HISTORY)]
    return series.replace_strict(ends[KEY], ends["end"], default=None, return_dtype=pl.Datetime("us"))


def _warn_beyond_horizon(times: pl.Series, origins: pl.Series, horizon: Span) -> list[str]:
    reach = later_by(origins, horizon)
    if not horizon.seconds:
        reach = reach.dt.month_end()
    beyond = int((times > reach).sum())
    if not beyond:
        return []
    return [f"{counted(beyond, 'row')} to score lie over {horizon} past the last label, further than was tested."]
