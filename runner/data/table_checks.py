"""Checks that what the contract says of a table fits the table. Each fault here would be a silent leak or loss."""

from collections.abc import Mapping

import polars as pl

from runner.contract.data_section import BASE
from runner.data.column_types import NUMERIC, TEMPORAL
from runner.data.count_checks import check_counts
from runner.data.files import RawTable
from runner.data.frames import KEY, columns_mentioned, first_place, link_column, where_key
from runner.data.join_warnings import near_misses, share_among
from runner.data.layout import Layout
from runner.errors import ContractError, counted, listed
from runner.records.events import Warned
from runner.records.recipe import qualified


def check_layout(layout: Layout) -> None:
    """Refuse a contract under which the tables could not be cut in time, judging by their columns' types alone."""
    check_counts(layout)
    _check_decision_time(layout)
    for name in layout.data.tables:
        _check_join_is_not_on_unseen(layout, name)
        _check_clock(layout, name)
        _check_known_at(layout, name)
        _check_where_is_not_late(layout, name)
    _check_zones(layout)


def _check_decision_time(layout: Layout) -> None:
    time = layout.data.time
    if time and layout.types[BASE][time].kind not in TEMPORAL:
        message = (
            f'"{time}" holds numbers, not dates. Say what they count, as in `date_format: days since 1960-01-01` for '
            "SAS and Stata or `days since 1899-12-30` for a spreadsheet, or just `days`, `months` or `seconds` if the "
            'origin is not known. If they spell dates, give their format, such as "%Y%m%d".'
        )
        raise ContractError(("data", "time"), message)


def _check_join_is_not_on_unseen(layout: Layout, name: str) -> None:
    """Refuse a join on the target, the weight or the fold."""
    data = layout.data
    if data.parent_of(name) != BASE:
        return
    if unseen := data.unseen.keys() & set(data.tables[name].linked_by):
        raise ContractError(("data", "tables", name), f'a join on "{unseen.pop()}" would show it to the model.')


def _check_clock(layout: Layout, name: str) -> None:
    """Refuse a table that does not say when its rows happened, or says it with a column of the wrong kind."""
    table = layout.data.tables[name]
    types = layout.types[name]
    key = ("data", "tables", name)
    date_columns = [column for column, column_type in types.items() if column_type.kind in TEMPORAL]
    if layout.data.time and not (table.is_events or table.timeless):
        choice = "`time` or `offset`"
        if date_columns:
            choice = f"`time: {date_columns[0]}` (its date columns: {listed(date_columns)})"
        raise ContractError(
            key,
            f'table "{name}" has no time column, so its rows may come from after the decision.\n'
            f"Add {choice}, or `timeless: true` if it never changes.",
        )
    if table.time and table.time not in date_columns:
        fix = (
            "Set `date_format`, such as `days since 1960-01-01` or just `days` if it counts as the decision times do, "
            "or use `offset` if it counts from each decision."
        )
        raise ContractError((*key, "time"), f'"{table.time}" does not hold dates. {fix}')
    if table.offset and types[table.offset].kind not in NUMERIC:
        raise ContractError((*key, "offset"), f'"{table.offset}" does not hold numbers. For dates, use `time`.')


def _check_known_at(layout: Layout, name: str) -> None:
    """Refuse a moment under `known_at` that cannot be compared with a decision."""
    table = layout.data.tables[name]
    types = layout.types[name]
    for when in table.known_at.values():
        if when not in types or types[when].kind in TEMPORAL:
            is_comparable = bool(layout.data.time)
            fix = "Add `data.time`."
        else:
            is_comparable = bool(table.offset) and types[when].kind in NUMERIC
            fix = (
                "Name a column of dates or, in a table with `offset`, of offsets. "
                "For a count of days, set `date_format`, such as `days since 1960-01-01`."
            )
        if not is_comparable:
            message = f'"{when}" cannot be compared with the decision. {fix}'
            raise ContractError(("data", "tables", name, "known_at"), message)


def _check_where_is_not_late(layout: Layout, name: str) -> None:
    """Refuse a `where` that tests a column which is learned later than its row."""
    table = layout.data.tables[name]
    late_columns = {*table.known_at, *table.known_at.values()} & (layout.types[name].keys() - {table.time})
    if tested := columns_mentioned(table.where, late_columns):
        fault = f"`where` tests {listed(sorted(tested))}, which is learned later, so the rows it keeps would leak it."
        raise ContractError(where_key(name), f"{fault} Filter in the feature's SQL instead.")


def _check_zones(layout: Layout) -> None:
    """Refuse a mix of zoned and zoneless times, unless the contract gives the zone of those that have none."""
    data = layout.data
    if data.timezone or not data.time:
        return
    decisions = layout.types[BASE][data.time]
    for name, table in data.tables.items():
        types = layout.types[name]
        clocks = [types[column] for column in (table.time, *table.known_at.values()) if column in types]
        # A count from 1970 is in UTC, as times without a zone are then taken to be, so it goes with either kind.
        written = [clock for clock in clocks if clock.kind in TEMPORAL and not clock.epoch and not decisions.epoch]
        if table.timezone or any(clock.zoned != decisions.zoned for clock in written):
            raise ContractError(
                ("data", "tables", name),
                f'of the times in table "{name}" and the decision times, only some have a time zone. '
                "Set `data.timezone` to the zone of those that have none, such as UTC or Europe/Prague.",
            )


def match_rate(parent: pl.DataFrame, frame: pl.DataFrame, name: str) -> float:
    """Return the share of the parent's rows that have any row in the table `name`, visible or not."""
    return share_among(parent[link_column(name)], frame[KEY])


def check_join(layout: Layout, name: str, rows: pl.DataFrame, frames: Mapping[str, pl.DataFrame]) -> None:
    """Refuse a table that matches no row of its parent, or whose offsets could count from several of these `rows`."""
    table = layout.data.tables[name]
    parent = layout.data.parent_of(name)
    parent_frame = rows if parent == BASE else frames[parent]
    if match_rate(parent_frame, frames[name], name) == 0:
        advice = "Check `key`, `parent_key` and `where`; keys are compared exactly, so 007 is not 7."
        raise ContractError(
            ("data", "tables", name, "key"),
            f'no row of table "{name}" matches {parent} on {listed(table.key)} = {listed(table.linked_by)}. '
            + (" ".join(near_misses(layout, name, parent_frame, frames[name])) or advice),
        )
    check_offset_key(layout, name, rows)


def check_offset_key(layout: Layout, name: str, rows: pl.DataFrame) -> None:
    """Refuse a table that counts time from the decision, if several rows to predict share its key."""
    data = layout.data
    top_table = data.lineage(name)[0]
    if data.tables[name].offset and rows[link_column(top_table)].drop_nulls().is_duplicated().any():
        raise ContractError(
            ("data", "tables", name, "offset"),
            f'table "{name}" counts time from the decision, but several rows to predict share one '
            f"{listed(data.tables[top_table].linked_by)}, so it is unclear from which. Use a unique key, or `time`.",
        )


def undated_events(layout: Layout, name: str, frame: pl.DataFrame, raw: RawTable) -> list[Warned]:
    """Return a warning if some of a table's events have no readable time, and refuse it if none has one."""
    table = layout.data.tables[name]
    clock = table.time or table.offset
    if not clock or not frame[clock].has_nulls():
        return []
    count = frame[clock].null_count()
    first = first_place(raw, frame, frame[clock].is_null())
    undated = f'{counted(count, "row")} of table "{name}" with no readable "{clock}" (first: {first})'
    if count == frame.height:
        raise ContractError(("data", "tables", name, "time"), f"there are only {undated}. Set `date_format`.")
    reason = f"No decision can see the {undated}. Correct them, or set `date_format`."
    return [Warned(rule="data.tables", reason=reason, columns=(qualified(name, clock),))]
