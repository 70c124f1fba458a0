"""What the contract says of a related table must fit the table. Each fault here would be a silent leak or loss."""

import polars as pl

from runner.contract.data_section import BASE
from runner.data.columns import NUMERIC, TEMPORAL
from runner.data.files import RawTable
from runner.data.frames import KEY, POSITION, link_column, mentioned, where_key
from runner.data.layout import Layout
from runner.errors import ContractError, counted, listed
from runner.records.events import Warned
from runner.records.recipe import qualified


def check_timing(layout: Layout, name: str) -> None:
    data, types = layout.data, layout.types[name]
    table, key = data.tables[name], ("data", "tables", name)
    dated = [column for column, found in types.items() if found.kind in TEMPORAL]
    if data.time and not (table.is_events or table.timeless):
        choice = f"`time: {dated[0]}` (its date columns: {listed(dated)})" if dated else "`time` or `offset`"
        raise ContractError(
            key,
            f'table "{name}" has no time column, so its rows may come from after the decision.\n'
            f"Add {choice}, or `timeless: true` if it never changes.",
        )
    if table.time and table.time not in dated:
        fix = "Set `date_format`, or use `offset` if it counts from the decision."
        raise ContractError((*key, "time"), f'"{table.time}" does not hold dates. {fix}')
    if table.offset and types[table.offset].kind not in NUMERIC:
        raise ContractError((*key, "offset"), f'"{table.offset}" does not hold numbers. For dates, use `time`.')
    for when in table.known_at.values():
        is_date = when not in types or when in dated
        if not (data.time if is_date else table.offset and types[when].kind in NUMERIC):
            needs = (
                "Add `data.time`." if is_date else "Name a column of dates or, in a table with `offset`, of offsets."
            )
            raise ContractError((*key, "known_at"), f'"{when}" cannot be compared with the decision. {needs}')
    if late := mentioned(table.where, {*table.known_at, *table.known_at.values()} & (types.keys() - {table.time})):
        message = f"`where` tests {listed(sorted(late))}, which is learned later, so the rows it keeps would leak it."
        raise ContractError(where_key(name), f"{message} Filter in the feature's SQL instead.")


def check_zones(layout: Layout) -> None:
    data = layout.data
    if data.timezone or not data.time:
        return
    zoned = layout.types[BASE][data.time].zoned
    for name, table in data.tables.items():
        clocks = [layout.types[name][c] for c in (table.time, *table.known_at.values()) if c in layout.types[name]]
        if table.timezone or any(clock.zoned != zoned for clock in clocks if clock.kind in TEMPORAL):
            raise ContractError(
                ("data", "tables", name),
                f'of the times in table "{name}" and the decision times, only some have a time zone. '
                "Set `data.timezone` to the zone of those that have none, such as UTC or Europe/Prague.",
            )


def match_rate(parent: pl.DataFrame, frame: pl.DataFrame, name: str) -> float:
    """The share of the parent's rows that have any row in this table, visible or not."""
    return int(parent[link_column(name)].is_in(frame[KEY].drop_nulls().unique().implode()).sum()) / max(
        parent.height, 1
    )


def check_join(layout: Layout, name: str, rows: pl.DataFrame, frames: dict[str, pl.DataFrame]) -> None:
    data = layout.data
    table, parent = data.tables[name], data.parent_of(name)
    if match_rate(frames.get(parent, rows), frames[name], name) == 0:
        raise ContractError(
            ("data", "tables", name, "key"),
            f'no row of table "{name}" matches {parent} on {listed(table.key)} = {listed(table.linked_by)}. '
            "Check `key`, `parent_key` and `where`; keys are compared exactly, so 007 is not 7.",
        )
    check_offset_key(layout, name, rows)


def check_offset_key(layout: Layout, name: str, rows: pl.DataFrame) -> None:
    root = layout.data.lineage(name)[0]
    if layout.data.tables[name].offset and rows[link_column(root)].drop_nulls().is_duplicated().any():
        raise ContractError(
            ("data", "tables", name, "offset"),
            f'table "{name}" counts time from the decision, but several rows to predict share one '
            f"{listed(layout.data.tables[root].linked_by)}, so it is unclear from which. Use a unique key, or `time`.",
        )


def undated_events(layout: Layout, name: str, frame: pl.DataFrame, raw: RawTable) -> list[Warned]:
    table = layout.data.tables[name]
    if not (clock := table.time or table.offset) or not frame[clock].has_nulls():
        return []
    undated = frame.filter(frame[clock].is_null())[POSITION]
    found = (
        f'{counted(len(undated), "row")} of table "{name}" with no readable "{clock}" (first: {raw.place(undated[0])})'
    )
    if len(undated) == frame.height:
        raise ContractError(("data", "tables", name, "time"), f"there are only {found}. Set `date_format`.")
    reason = f"No decision can see the {found}. Correct them, or set `date_format`."
    return [Warned(rule="data.tables", reason=reason, columns=(qualified(name, clock),))]
