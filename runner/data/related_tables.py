"""Reads, types and checks a run's related tables. A large one stays on disk, and only its extract is held."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from runner.contract import editions
from runner.contract.data_section import HISTORY, Data
from runner.data import history, sources, table_checks
from runner.data.column_types import kind_of
from runner.data.files import RawTable
from runner.data.frames import related_frame
from runner.data.join_warnings import join_warnings
from runner.data.labels import Target
from runner.data.large.conversion import converted
from runner.data.large.parts import TableParts
from runner.data.large.sampling import SampledTable, sampled
from runner.data.large.store import TableStore
from runner.data.layout import Layout
from runner.records.events import Warned
from runner.threads import map_in_threads


def sample_large_tables(data: Data, edition: int, folder: Path, store: TableStore) -> dict[str, SampledTable]:
    """Return a sample of each related table that is large."""
    if edition < editions.LARGE_TABLES_STAY_ON_DISK:
        return {}
    large = {}
    for name, table in data.tables.items():
        if name != HISTORY and (source := sources.large_related(data, folder, name)):
            large[name] = sampled(source, table.special_values, table.columns is not None, store)
    return large


def as_of_a_sample(notes: list[Warned], large: Mapping[str, SampledTable]) -> list[Warned]:
    """Return the warnings about columns, with a word on those whose counts are of a sample."""
    marked = []
    for note in notes:
        table = note.columns[0].partition(".")[0] if note.columns else ""
        if table in large:
            sample = f"This is of a sample of {len(large[table].positions):,} of its {large[table].rows:,} rows."
            note = note.model_copy(update={"reason": f"{note.reason} {sample}"})
        marked.append(note)
    return marked


def typed_tables(
    raws: Mapping[str, RawTable], large: Mapping[str, SampledTable], layout: Layout, target: Target, store: TableStore
) -> tuple[dict[str, pl.DataFrame], dict[str, TableParts]]:
    """Return each related table as a frame, which for a large one is its extract, and the parts of the large ones."""
    data = layout.data

    def build(table: str) -> pl.DataFrame:
        return related_frame(raws[table], layout, table, layout.offered(table), data.children_of(table))

    frames = map_in_threads(build, [table for table in data.tables if table not in large], store.threads)
    if data.history:
        frames[HISTORY] = history.with_outcomes(frames[HISTORY], target, layout)
    parts = {}
    for table in data.parents_first(large):
        offered = layout.offered(table)
        parts[table] = converted(large[table], layout, table, offered, data.children_of(table), frames, store)
        frames[table] = parts[table].extract
    return {table: frames[table] for table in data.tables}, parts


def with_kinds_on_disk(layout: Layout, parts: Mapping[str, TableParts]) -> Layout:
    """Return the layout with the kinds that the large tables turned out to have, which may be wider than a sample's."""
    types = dict(layout.types)
    for table, on_disk in parts.items():
        held = [column for column in on_disk.extract if column.name in types[table]]
        types[table] = types[table] | {
            column.name: types[table][column.name].model_copy(update={"kind": kind_of(column.dtype)}) for column in held
        }
    return layout.model_copy(update={"types": types})


def check_related(
    layout: Layout,
    rows: pl.DataFrame,
    labelled: int,
    frames: Mapping[str, pl.DataFrame],
    raws: Mapping[str, RawTable],
    on_disk: Mapping[str, tuple[SampledTable, TableParts]],
) -> list[Warned]:
    """Refuse a table that cannot be joined, parents first, and return warnings of poor joins and undated events."""
    notes = []
    for table in layout.data.parents_first(frames):
        table_checks.check_join(layout, table, rows, frames)
        parent = frames.get(layout.data.parent_of(table), rows)
        notes += join_warnings(layout, table, parent, frames[table], labelled)
        if table in on_disk:
            notes += undated_on_disk(layout, table, *on_disk[table])
        else:
            notes += table_checks.undated_events(layout, table, frames[table], raws[table])
    return notes


def undated_on_disk(layout: Layout, name: str, table: SampledTable, parts: TableParts) -> list[Warned]:
    """Return a warning if some of a large table's events have no readable time, and refuse it if none has one."""
    spec = layout.data.tables[name]
    clock = spec.time or spec.offset
    if not clock:
        return []
    undated = parts.undated(clock)
    one_dated = parts.extract.drop_nulls(clock).head(1).select(undated.columns)
    return table_checks.undated_events(
        layout, name, pl.concat([undated, one_dated]), replace(table.sample, place=table.place)
    )
