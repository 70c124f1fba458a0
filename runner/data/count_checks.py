"""Checks that times which are counted from no stated origin are never compared with anything but their like."""

from runner.contract import editions
from runner.contract.data_section import BASE, HISTORY
from runner.contract.time_counts import TimeCount, parse_count
from runner.data.column_types import TEMPORAL
from runner.data.layout import Layout, fixed_date
from runner.data.precision import is_coarse
from runner.errors import ContractError, Key
from runner.records.recipe import qualified


def check_counts(layout: Layout) -> None:
    """Refuse a count that the contract's edition does not know, or that has no origin and would need one."""
    tables = [table for table in layout.types if table != HISTORY]
    for table in tables:
        if layout.data.spelling_of(table).count_format and layout.edition < editions.STRICTER_READING:
            message = f"times as counts need edition {editions.STRICTER_READING}. Remove `edition`, in a new run."
            raise ContractError(_key_of(layout, table), message)
    _check_decisions_are_counted(layout)
    times = {
        (table, name): parse_count(column_type.count) if column_type.count else None
        for table in tables
        for name, column_type in layout.types[table].items()
        if column_type.kind in TEMPORAL
    }
    for (table, name), count in times.items():
        if count and count.origin is None and (rival := _what_needs_an_origin(layout, count, times)):
            raise ContractError(
                _key_of(layout, table),
                f'"{qualified(table, name)}" counts {count.unit}s from no stated origin, so it cannot be compared with '
                f"{rival}. State the origin, as in `date_format: {count.unit}s since 2020-01-01`, or do without that.",
            )


def _check_decisions_are_counted(layout: Layout) -> None:
    """Refuse a count with no origin under `data`, unless it is that of the decision times."""
    count = layout.data.count_without_origin
    time = layout.data.time
    if count and not (time and layout.types[BASE][time].count):
        fault = f'"{time}" holds no such numbers' if time else "there is no `data.time`"
        message = f"it says that the decision times count {count.unit}s from no stated origin, but {fault}."
        raise ContractError(("data", "date_format"), f"{message} Correct `time`, state the origin, or remove the key.")


def _what_needs_an_origin(
    layout: Layout, count: TimeCount, times: dict[tuple[str, str], TimeCount | None]
) -> str | None:
    """Return, in words, the first thing in the run that lies on the real calendar or counts in another unit."""
    data = layout.data
    for (table, name), other in times.items():
        if other is None or other.origin:
            return f'the real dates in "{qualified(table, name)}", which `columns` can leave out'
        if other.unit != count.unit:
            return f'the {other.unit}s in "{qualified(table, name)}"'
    if data.as_of:
        return "the date in `as_of`"
    for table, spec in data.tables.items():
        for when in spec.known_at.values():
            if when not in layout.types[table] and fixed_date(when):
                return f"the date {when} under `known_at`"
    for source in (data, *data.tables.values()):
        if source.precision and is_coarse(source.precision) and source.precision != count.unit:
            return f"the calendar's periods that `precision: {source.precision}` speaks of"
    return None


def _key_of(layout: Layout, table: str) -> Key:
    """Return the place in the contract of the `date_format` that a table goes by."""
    if table != BASE and layout.data.tables[table].date_format:
        return ("data", "tables", table, "date_format")
    return ("data", "date_format")
