"""Rows to score a batch at a time, where they or a related table are too large to hold."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from runner.contract.addresses import needs_snapshot
from runner.contract.data_section import BASE, HISTORY, Data
from runner.data import sources
from runner.data.files import RawTable, read_table, refuse_total_row, stack_tables
from runner.data.large.batches import BatchedTable, large_table_at
from runner.data.large.conversion import converted
from runner.data.large.sampling import sampled
from runner.data.large.store import TableStore
from runner.data.layout import Layout
from runner.data.related_tables import undated_on_disk
from runner.errors import ContractError, RunnerError, counted
from runner.features.new_rows import NewRows, TypedRelated, children_read, columns_read
from runner.records.recipe import Recipe

ROWS_IN_A_BATCH = 50_000

GivenCells = RawTable | BatchedTable
"""A table that has been read or, if it is large, that is still to be read."""

Scored = tuple[pl.DataFrame, list[str]]
"""Some rows' scores, and the warnings about those rows."""


class RunTables(NamedTuple):
    """Where a run keeps its large tables, and the hash that each of its tables had."""

    folder: Path
    fingerprints: Mapping[str, str]


def open_given_file(path: str, data: Data, table: str) -> GivenCells:
    """Open a user's file for `base` or a related table. Its path is relative to the current folder."""
    spelling = data.spelling_of(table)
    try:
        large = None if table == HISTORY else large_table_at(path, Path(), spelling)
        return large or read_table(path, Path(), spelling)
    except FileNotFoundError:
        raise RunnerError(f"{path}: there is no such file. Check the path.") from None


class InputBatches:
    """The rows to score and their related tables, for one model."""

    def __init__(
        self,
        given: Mapping[str, GivenCells],
        layout: Layout,
        recipe: Recipe,
        scratch: TableStore,
        of_the_run: RunTables | None = None,
    ) -> None:
        """A large related table is converted in `scratch`, unless it is one that the run has converted."""
        self._given = given
        self._layout = layout
        self._recipe = recipe
        self._scratch = scratch
        self._of_the_run = of_the_run

    def score(self, new_rows_of: Callable[[RawTable], NewRows], score: Callable[[NewRows], Scored]) -> Scored:
        """Score every row. `new_rows_of` adds to some rows whatever else came with them, but for related tables."""
        frames = []
        warnings_by_rows = {}
        done = 0
        for batch in self.batches(new_rows_of, may_split=True):
            frame, warnings = score(batch)
            frames.append(frame)
            warnings_by_rows[f"rows {done + 1:,} to {done + frame.height:,}"] = warnings
            done += frame.height
            self._scratch.report(f"scoring: {done:,} rows")
        return pl.concat(frames, how="vertical_relaxed"), _merged(warnings_by_rows)

    def batches(self, new_rows_of: Callable[[RawTable], NewRows], may_split: bool) -> Iterator[NewRows]:
        """Yield the rows in order: all at once, unless something is large and no row's score depends on another's."""
        rows = self._given[BASE]
        small = {name: cells for name, cells in self._given.items() if name != BASE and isinstance(cells, RawTable)}
        common = replace(new_rows_of(RawTable(pl.DataFrame(), rows.label, str)), tables=small)
        large = self._large_tables(common)
        if not large and isinstance(rows, RawTable):
            yield replace(common, raw=rows)
            return
        common = replace(common, typed=self._typed_tables(common, large))
        if may_split and self._are_rows_independent(common):
            yield from (replace(common, raw=piece) for batch in self._read(rows) for piece in _pieces(batch))
        else:
            yield replace(common, raw=stack_tables(list(self._read(rows)), rows.label))

    def _read(self, rows: GivenCells) -> Iterator[RawTable]:
        """Yield the rows to score as they are read. A large file is read through once before, for its notation."""
        if isinstance(rows, RawTable):
            yield rows
            return
        table = sampled(rows, self._layout.data.special_values, False, self._scratch)
        for parse in rows.pending():
            batch = parse()
            if not batch.frame.is_empty():
                refuse_total_row(batch)
                yield table.as_part_of_the_whole(batch)

    def _are_rows_independent(self, new_rows: NewRows) -> bool:
        reads = columns_read(self._layout, self._recipe)
        reads_other_rows = HISTORY in reads or any(group.reads_earlier_rows for group in self._recipe.sets)
        return not (self._layout.data.cohort or reads_other_rows or new_rows.arrays)

    def _large_tables(self, new_rows: NewRows) -> dict[str, BatchedTable]:
        data = new_rows.media.data
        large = {}
        for name in columns_read(self._layout, self._recipe).keys() - {BASE, HISTORY}:
            source = self._given.get(name)
            address = data.tables[name].path
            if source is None and (address in data.snapshots or not needs_snapshot(address)):
                source = sources.large_related(data, new_rows.media.folder, name)
            if isinstance(source, BatchedTable):
                large[name] = source
        return large

    def _typed_tables(self, new_rows: NewRows, large: Mapping[str, BatchedTable]) -> dict[str, TypedRelated]:
        """Type each related table once for all the batches, parents first."""
        layout = self._layout
        reads = columns_read(layout, self._recipe)
        typed: dict[str, TypedRelated] = {}
        try:
            for name in layout.data.parents_first(reads):
                if name in large:
                    typed[name] = self._on_disk(name, large[name], {key: one.frame for key, one in typed.items()})
                else:
                    typed[name] = new_rows.typed_whole(layout, name, reads)
        except ContractError as error:
            raise error.under_its_key() from None
        return typed

    def _on_disk(self, name: str, source: BatchedTable, ancestors: Mapping[str, pl.DataFrame]) -> TypedRelated:
        layout = self._layout
        spec = layout.data.tables[name]
        reads = columns_read(layout, self._recipe)
        store = self._scratch
        columns, children = sorted(reads[name]), children_read(name, layout, reads)
        run = self._of_the_run
        if run and name not in self._given and source.fingerprint == run.fingerprints.get(name):
            # Asked for as the run asked for it, the table need not be converted again.
            store = replace(store, folder=run.folder)
            columns, children = layout.offered(name), layout.data.children_of(name)
        table = sampled(source, spec.special_values, spec.columns is not None, store)
        parts = converted(table, layout, name, columns, children, ancestors, store)
        undated_on_disk(layout, name, table, parts)
        return TypedRelated(parts.extract, table.sample.notes, parts)


def _pieces(raw: RawTable) -> Iterator[RawTable]:
    if raw.frame.height <= ROWS_IN_A_BATCH or raw.declared_missing:
        yield raw
        return
    for start in range(0, raw.frame.height, ROWS_IN_A_BATCH):

        def place(row: int, start: int = start) -> str:
            return raw.place(start + row)

        yield replace(
            raw, frame=raw.frame.slice(start, ROWS_IN_A_BATCH), place=place, parsed_times={}, whole=raw.whole or raw
        )


def _merged(warnings_by_rows: Mapping[str, list[str]]) -> list[str]:
    """Return each warning once, as the first batch to get it has it. Those that differ only in figures are one."""
    if len(warnings_by_rows) == 1:
        return next(iter(warnings_by_rows.values()))
    alike: dict[str, list[str]] = {}
    for rows, warnings in warnings_by_rows.items():
        for warning in warnings:
            alike.setdefault(re.sub(r"\([^)]*\)|[0-9.,]+", "", warning), []).append(f"In {rows}: {warning}")
    return [
        f"{first} So too in {counted(len(others), 'later part')} of the input." if others else first
        for first, *others in alike.values()
    ]
