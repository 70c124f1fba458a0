"""Infers the types of all the tables' columns, for those columns that a run can use."""

from collections.abc import Mapping
from typing import NamedTuple

from runner.contract import editions
from runner.contract.data_section import BASE, HISTORY, Data
from runner.data.column_types import TEMPORAL, ColumnType
from runner.data.columns import ColumnNote, ColumnTyper
from runner.data.files import RawTable
from runner.data.frames import columns_mentioned
from runner.data.layout import Layout
from runner.data.odd_rows import refuse_odd_rows
from runner.data.precision import Precision, is_finer_than_written, with_stated_unit
from runner.data.special_values import code_column_types, split_off_codes
from runner.records.events import Warned
from runner.records.recipe import qualified
from runner.threads import map_in_threads


class _TypedTable(NamedTuple):
    types: dict[str, ColumnType]
    notes: list[Warned]


def infer_layout(data: Data, edition: int, raws: Mapping[str, RawTable], threads: int, notes: list[Warned]) -> Layout:
    """Return the layout of the files as they are, the target included. Warnings are added to `notes`."""
    files = [table for table in raws if table != HISTORY]
    typed_tables = map_in_threads(lambda table: _infer_table(data, edition, table, raws), files, threads)
    types = {}
    for table, typed_table in typed_tables.items():
        types[table] = typed_table.types
        notes.extend(typed_table.notes)
    if data.history:
        types[HISTORY] = types[BASE]
    return Layout(data=data, types=types, edition=edition)


def _infer_table(data: Data, edition: int, table: str, raws: Mapping[str, RawTable]) -> _TypedTable:
    if edition >= editions.STRICTER_READING:
        refuse_odd_rows(raws[table], data, table)
    source = data if table == BASE else data.tables[table]
    time_columns = _time_columns(data, table)
    typer = ColumnTyper(split_off_codes(raws[table], data, table), data.spelling_of(table), data.timezone, edition)
    roles = _columns_with_roles(data, table)
    types = {}
    for name in _usable_columns(data, table, raws):
        missing = source.missing_values.get(name, ())
        types[name] = typer.infer(name, missing, is_time=name in time_columns, is_label=name in roles)
    if edition >= editions.TIMES_HAVE_PRECISION:
        types |= _clocks_with_precision(data, table, types, typer)
    types |= code_column_types(data, table, types)
    notes = [Warned(rule="data", reason=note.reason, columns=(qualified(table, note.column),)) for note in typer.notes]
    return _TypedTable(types, notes)


def _clocks_with_precision(
    data: Data, table: str, types: Mapping[str, ColumnType], typer: ColumnTyper
) -> dict[str, ColumnType]:
    """Return the types of the columns that date a table's rows or cells, each with its precision."""
    source = data if table == BASE else data.tables[table]
    moments = [] if table == BASE else data.tables[table].known_at.values()
    clocks = {}
    for name, column_type in types.items():
        if name not in (source.time, *moments) or column_type.kind not in TEMPORAL:
            continue
        precision = typer.precision_of(name, column_type, holds_decisions=table == BASE)
        stated = source.precision
        if stated and name == source.time and is_finer_than_written(stated, precision):
            reason = (
                f'Unverified: "{name}" of table "{table}" is written to the {precision.certain[-1]}, and `precision: '
                f"{stated}` dates each row to the start of that. No code can check that."
            )
            typer.notes.append(ColumnNote(name, reason))
            precision = Precision(units=(stated,), certain=(stated,), overhang=precision.overhang)
        elif stated:
            precision = with_stated_unit(precision, stated, holds_decisions=table == BASE)
        clocks[name] = column_type.model_copy(update={"precision": precision})
    return clocks


def _time_columns(data: Data, table: str) -> set[str | None]:
    """Return the columns that the contract says hold times. Beside an `offset`, `known_at` may name offsets."""
    if table == BASE:
        return {data.time}
    spec = data.tables[table]
    if spec.offset:
        return {spec.time}
    return {spec.time, *spec.known_at.values()}


def _usable_columns(data: Data, table: str, raws: Mapping[str, RawTable]) -> list[str]:
    """Return the columns of a file that its `columns` lists or that the contract gives a part, in the file's order."""
    names = raws[table].frame.columns
    if table != BASE and raws[table].fingerprint == raws[BASE].fingerprint:
        # The training file as a related table would show each row the labels of others, the holdout's too.
        names = [name for name in names if name not in data.unseen]
    source = data if table == BASE else data.tables[table]
    if source.columns is None:
        return names
    needed = {*source.columns, *_columns_with_roles(data, table), *columns_mentioned(source.where, names)}
    return [name for name in names if name in needed]


def _columns_with_roles(data: Data, table: str) -> set[str | None]:
    if table == BASE:
        columns = {data.id, data.group, data.cohort, data.time, *data.unseen, *data.embedded.values()}
    else:
        spec = data.tables[table]
        columns = {*spec.key, spec.time, spec.offset, *spec.known_at.values()}
    for child in data.children_of(table):
        columns.update(data.tables[child].linked_by)
    return columns
