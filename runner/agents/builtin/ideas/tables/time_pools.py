"""Pools of candidates about when a table's events came: the last few, other windows, trends and rhythm."""

from collections.abc import Iterator

from runner.agents.builtin.ideas.tables import windows
from runner.agents.builtin.ideas.tables.outline import TableOutline
from runner.agents.builtin.ideas.tables.signals import EVERY_ROW, SQL_AGGREGATES, CandidatePool, TableSignals
from runner.agents.builtin.ideas.tables.windows import within
from runner.records.candidates import NEEDS, Output
from runner.records.text import sql_name

_COUNTS_OF_LAST_EVENTS = (1, 3, 5, 10, 20)
_COUNT_WITH_EXTREMES = 5
_WEIGHT_BY_PLACE = "pow(0.85, least(_runner_nth, 100))"
_MULTIPLES_OF_THE_MIDDLE_WINDOW = (1 / 6, 1 / 3, 2 / 3, 2, 4, 8)
_WINDOWS_IN_THE_LONG_RUN = 4
_WINDOWS_IN_A_SLOPE = 2


def pools(signals: TableSignals) -> Iterator[CandidatePool]:
    """Yield the pools about time, for a table of events."""
    table = signals.table
    yield CandidatePool(
        suffix="last_few",
        hypothesis=f"the last few {table.name} rows say more than a window of fixed length.",
        family="sequences",
        kind="recency",
        candidates=_last_few(signals),
        source=_numbered_events(table),
    )
    yield CandidatePool(
        suffix="windows",
        hypothesis=f"some other span of time suits {table.name} better, or a gradual fading.",
        family="aggregates",
        kind="recency",
        candidates=_other_windows(signals),
        source=table.source,
    )
    yield CandidatePool(
        suffix="trend",
        hypothesis=f"a recent change in {table.name} says more than its long-run level.",
        family="trends",
        kind="trends",
        candidates=_trends(signals),
        source=table.source,
    )
    yield CandidatePool(
        suffix="rhythm",
        hypothesis=f"{table.name} rows come in a rhythm, and a break in it tells.",
        family="sequences",
        kind="recency",
        candidates=_rhythm(signals),
        source=_active_days(table),
    )


def _numbered_events(table: TableOutline) -> str:
    """Return a source in which each event has its place, `_runner_nth`, which is 1 for the latest."""
    place = "dense_rank() OVER (PARTITION BY _row ORDER BY _age_days) AS _runner_nth"
    return f"FROM (SELECT _row, {place}{NEEDS} FROM {sql_name(table.name)}) GROUP BY _row"


def _last_few(signals: TableSignals) -> Iterator[Output]:
    """Yield aggregates of the last few events, over `_numbered_events`."""
    for signal in signals.of_all_kinds:
        needs = tuple(sql_name(name) for name in signal.columns)
        for count in _COUNTS_OF_LAST_EVENTS:
            statistics = ["mean"]
            if count == _COUNT_WITH_EXTREMES and not signal.is_flag:
                statistics += ["min", "max"]
            for statistic in statistics:
                sql = f"{SQL_AGGREGATES[statistic]}({signal.sql}) FILTER (_runner_nth <= {count})"
                yield signals.output(signal, f"last{count}_{statistic}", sql, needs)
        yield signals.output(signal, "lately", windows.weighted_mean(signal.sql, _WEIGHT_BY_PLACE), needs)
        if signal.is_flag:
            yield signals.output(signal, "events_since", f"min(_runner_nth) FILTER ({signal.sql} = 1)", needs)
            yield signals.output(signal, "streak", f"min(_runner_nth) FILTER ({signal.sql} = 0)", needs)


def _other_windows(signals: TableSignals) -> Iterator[Output]:
    """Yield counts over many windows, and each signal's statistics over every other one, sharp and fading."""
    many_windows = _many_windows(signals.table)
    for days in many_windows:
        yield signals.output(EVERY_ROW, f"count_{days}d", f"count(*){within(days)}")
        yield signals.output(EVERY_ROW, f"faded_count_{days}d", f"sum({windows.fading_weight(days)})")
        yield signals.output(EVERY_ROW, f"active_days_{days}d", f"count(DISTINCT floor(_age_days)){within(days)}")
    for signal in signals.of_all_kinds:
        statistics = ("mean", "sum") if signal.is_flag else ("mean", "sum", "min", "max")
        for days in many_windows[::2]:
            for statistic in statistics:
                sql = f"{SQL_AGGREGATES[statistic]}({signal.sql}){within(days)}"
                yield signals.output(signal, f"{statistic}_{days}d", sql)
            faded = windows.weighted_mean(signal.sql, windows.fading_weight(days))
            yield signals.output(signal, f"faded_{days}d", faded)
        if signal.is_flag:
            yield signals.output(signal, "days_since", f"min(_age_days) FILTER ({signal.sql} = 1)")


def _many_windows(table: TableOutline) -> list[int]:
    """Return the table's own windows, and others on both sides of the middle one, the shortest first."""
    middle = table.middle_window or 1
    others = {max(round(middle * multiple), 1) for multiple in _MULTIPLES_OF_THE_MIDDLE_WINDOW}
    return sorted(others.union(table.windows))


def _trends(signals: TableSignals) -> Iterator[Output]:
    """Yield each window's share of the long run and, for signals that vary, its change and its slope."""
    for signal in (EVERY_ROW, *signals.of_all_kinds):
        for days in signals.table.windows:
            recent = f"coalesce(sum({signal.sql}){within(days)}, 0)"
            long_run = f"sum({signal.sql}){within(_WINDOWS_IN_THE_LONG_RUN * days)}"
            yield signals.output(signal, f"recent_share_{days}d", f"{recent} / {long_run}")
            if signal is not EVERY_ROW:
                slope_days = _WINDOWS_IN_A_SLOPE * days
                yield signals.output(signal, f"change_{days}d", windows.change_from_earlier(signal.sql, days))
                yield signals.output(signal, f"slope_{slope_days}d", windows.slope(signal.sql, slope_days))


def _active_days(table: TableOutline) -> str:
    """Return a source of the days with events: each one's age `day`, its `gap` to the one before, and its `nth`."""
    days = f"SELECT _row, floor(_age_days) AS day FROM {sql_name(table.name)} GROUP BY ALL"
    gaps = f"SELECT _row, day, lead(day) OVER w - day AS gap, row_number() OVER w AS nth FROM ({days})"
    return f"FROM ({gaps} WINDOW w AS (PARTITION BY _row ORDER BY day)) GROUP BY _row"


def _rhythm(signals: TableSignals) -> Iterator[Output]:
    """Yield the gaps between days with events, and how the present wait compares with them, over `_active_days`."""
    gaps = {
        "gap_mean": "mean(gap)",
        "gap_median": "median(gap)",
        "gap_min": "min(gap)",
        "gap_max": "max(gap)",
        "gap_stddev": "stddev_pop(gap)",
    }
    for count in (1, 3, 6):
        gaps[f"gap_last{count}"] = f"avg(gap) FILTER (nth <= {count})"
    expressions = dict(gaps)
    for name, sql in gaps.items():
        if name != "gap_min":
            expressions[f"overdue_by_{name}"] = f"min(day) / {sql}"
    for count in (2, 3, 5, 10):
        expressions[f"days_since_{count}_back"] = f"min(day) FILTER (nth = {count})"
    expressions["gap_unevenness"] = "stddev_pop(gap) / avg(gap)"
    expressions["days_per_day"] = "count(*) / (max(day) + 1)"
    for days in signals.table.windows:
        expressions[f"active_spans_{days}d"] = f"count(DISTINCT day // {days})"
    for name, sql in expressions.items():
        yield signals.output(EVERY_ROW, name, sql)
