"""Ideas about a related table that are proposed without a screen: aggregates over each row's own past."""

from runner.agents.builtin.ideas.idea import Idea, is_amount, is_date, name_from
from runner.agents.builtin.ideas.tables import windows
from runner.agents.builtin.ideas.tables.outline import TableOutline, is_telling_share
from runner.agents.builtin.ideas.tables.windows import Window, window_suffix, within
from runner.agents.builtin.parent_round import ParentRound
from runner.errors import listed
from runner.records.brief import ColumnProfile, TableProfile
from runner.records.candidates import Output
from runner.records.text import sql_name, sql_value

_USUAL_OUTPUTS = 56
"""An idea shares about this many outputs among the table's columns."""
_MOST_OUTPUTS = 64
_FEWEST_OUTPUTS_PER_COLUMN = 2
_MOST_ENTITIES = 4
_WINDOWS_IN_A_SLOPE = 4


def overview(parent: ParentRound, profile: TableProfile) -> Idea:
    """Return the first idea about a table: its facts if each row sees one row of it at most, or else its history."""
    table = TableOutline(profile)
    if profile.most_rows == 1:
        return _facts(parent, table)
    return _history(parent, table)


def mix(parent: ParentRound, profile: TableProfile) -> Idea:
    """Return the idea of the share of a table's rows that have each common value, or a blank."""
    table = TableOutline(profile)
    levels_per_column = max(_USUAL_OUTPUTS // 2 // max(len(table.categories), 1), _FEWEST_OUTPUTS_PER_COLUMN)
    outputs = []
    for days in table.main_windows:
        for column in table.categories:
            # Without blanks, the share of the last value follows from the others.
            independent_levels = column.distinct if column.missing else column.distinct - 1
            levels = column.levels[: min(levels_per_column, max(independent_levels, 1))]
            outputs += [_share(table, column, level, days) for level in levels]
    for column in table.columns:
        if is_telling_share(column.missing):
            outputs.append(_of_column(table, column, "blank", f"avg(({sql_name(column.name)} IS NULL)::INT)"))
    hypothesis = f"the kinds of {table.name} rows matter, not only their number."
    return _idea(parent, table, "mix", hypothesis, outputs, kinds=("aggregates", "categories"))


def about_column(parent: ParentRound, profile: TableProfile, column: ColumnProfile) -> Idea:
    """Return the idea of every aggregate of one column, for a nudge that names it."""
    table = TableOutline(profile)
    if profile.most_rows == 1:
        outputs = [output for output in _facts(parent, table).outputs if table.qualified(column.name) in output.columns]
    elif column in table.amounts:
        outputs = [*_statistics(table, column), *_spread(table, column), *_recent_changes(table, column)]
    else:
        outputs = [_variety(table, column, days) for days in (None, *table.windows)]
        outputs += [_share(table, column, level, days) for level in column.levels for days in table.main_windows]
    hypothesis = f"{column.name} in {table.name} deserves a closer look."
    return _idea(parent, table, name_from("about", column.name), hypothesis, outputs)


def _facts(parent: ParentRound, table: TableOutline) -> Idea:
    """Look up the one row that each row of `base` sees. Its values are taken by `min`, since the query is grouped."""
    outputs = []
    if table.profile.is_events:
        outputs.append(_of_rows(table, "age_days", "min(_age_days)"))
    if table.profile.coverage < 1:
        outputs.append(_of_rows(table, "rows", "count(*)"))
    usable = [
        column
        for column in table.columns
        if column.distinct > 1 and (is_amount(column) or column.levels or is_date(column))
    ]
    outputs += [_of_column(table, column, "", f"min({sql_name(column.name)})") for column in usable]
    subject = f"what {table.name} says of each row"
    if usable:
        subject += f" ({listed((column.name for column in usable), 3)})"
    return _idea(parent, table, "facts", f"{subject} bears on the outcome.", outputs)


def _history(parent: ParentRound, table: TableOutline) -> Idea:
    """Count a table's rows, and give each of its amounts as many statistics as there is room for."""
    outputs = _activity(table)
    per_amount = max((_USUAL_OUTPUTS - len(outputs)) // max(len(table.amounts), 1), _FEWEST_OUTPUTS_PER_COLUMN)
    for column in table.amounts[: _USUAL_OUTPUTS // _FEWEST_OUTPUTS_PER_COLUMN]:
        outputs += _statistics(table, column)[:per_amount]
    outputs += [_variety(table, column, None) for column in table.entities[:_MOST_ENTITIES]]
    hypothesis = f"the outcome depends on how many {table.name} rows there are"
    if table.amounts:
        hypothesis += f", and their {listed((column.name for column in table.amounts), 3)}"
    if table.windows:
        hypothesis += f", overall and in the last {'/'.join(map(str, table.windows))} days"
    return _idea(parent, table, "history", f"{hypothesis}.", outputs)


def _activity(table: TableOutline) -> list[Output]:
    """Return how many rows there are and, if they are events, on how many days and how long ago."""
    all_windows = (None, *table.windows)
    outputs = [_of_rows(table, "count", f"count(*){within(days)}", days) for days in all_windows]
    if not table.windows:
        return outputs
    active_days = "count(DISTINCT floor(_age_days))"
    return [
        *outputs,
        *(_of_rows(table, "active_days", f"{active_days}{within(days)}", days) for days in all_windows),
        _of_rows(table, "days_since_last", "min(_age_days)"),
        _of_rows(table, "days_since_first", "max(_age_days)"),
        _of_rows(table, "days_between", f"max(_age_days) / {active_days}"),
    ]


def _statistics(table: TableOutline, column: ColumnProfile) -> list[Output]:
    """Return an amount's statistics, the most telling first, since a wide table gets only a few for each amount."""
    shortest = min(table.windows, default=None)
    middle = table.middle_window
    longest = max(table.windows, default=None)
    wanted = [
        ("mean", middle),
        ("last", None),
        ("mean", None),
        ("min", middle),
        ("max", middle),
        ("mean", longest),
        ("mean", shortest),
        ("min", None),
        ("max", None),
        ("sum", middle),
        ("sum", None),
        ("min", shortest),
        ("max", shortest),
        ("sum", shortest),
    ]
    cell = sql_name(column.name)
    outputs = []
    for statistic, days in dict.fromkeys(wanted):
        if statistic != "last":
            outputs.append(_of_column(table, column, statistic, f"{statistic}({cell}){within(days)}", days))
        elif table.windows:
            outputs.append(_of_column(table, column, statistic, f"arg_min({cell}, _age_days)"))
    return outputs


def _spread(table: TableOutline, column: ColumnProfile) -> list[Output]:
    cell = sql_name(column.name)
    return [
        _of_column(table, column, "std", f"stddev_pop({cell})"),
        _of_column(table, column, "median", f"median({cell})"),
        _of_column(table, column, "share_positive", f"avg(({cell} > 0)::INT)"),
    ]


def _recent_changes(table: TableOutline, column: ColumnProfile) -> list[Output]:
    days = table.middle_window
    if days is None:
        return []
    cell = sql_name(column.name)
    slope_days = _WINDOWS_IN_A_SLOPE * days
    return [
        _of_column(table, column, "change", windows.change_from_earlier(cell, days), days),
        _of_column(table, column, "slope", windows.slope(cell, slope_days), slope_days),
        _of_column(table, column, "faded", windows.weighted_mean(cell, windows.fading_weight(days))),
    ]


def _variety(table: TableOutline, column: ColumnProfile, days: Window) -> Output:
    """Return the number of different values that a column has in a window."""
    return _of_column(table, column, "kinds", f"count(DISTINCT {sql_name(column.name)}){within(days)}", days)


def _share(table: TableOutline, column: ColumnProfile, level: str | int | bool, days: Window) -> Output:
    """Return the share of the rows in a window that have this value."""
    sql = f"avg(({sql_name(column.name)} IS NOT DISTINCT FROM {sql_value(level)})::INT){within(days)}"
    return _of_column(table, column, name_from(level, "share"), sql, days)


def _of_rows(table: TableOutline, statistic: str, sql: str, days: Window = None) -> Output:
    """Name an aggregate that reads no column, as in `payments_count_30d`."""
    return Output(name_from(table.name, statistic, window_suffix(days)), sql)


def _of_column(table: TableOutline, column: ColumnProfile, statistic: str, sql: str, days: Window = None) -> Output:
    """Name an aggregate of one column, as in `payments_amount_mean_30d`."""
    name = name_from(table.name, column.name, statistic, window_suffix(days))
    return Output(name, sql, (table.qualified(column.name),))


def _idea(
    parent: ParentRound,
    table: TableOutline,
    suffix: str,
    hypothesis: str,
    outputs: list[Output],
    kinds: tuple[str, ...] = ("aggregates",),
) -> Idea:
    return Idea(
        parent=parent,
        name=name_from(table.name, suffix),
        hypothesis=hypothesis,
        family="aggregates",
        kinds=kinds,
        table=table.name,
        outputs=tuple(outputs[:_MOST_OUTPUTS]),
        source=table.source,
        cost=2,
    )
