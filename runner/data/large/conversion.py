"""Converts a large table, once, into typed parts on disk. A row's part follows the key of `base` that leads to it."""

import math
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from runner._version import VERSION
from runner.contract.data_section import BASE
from runner.data.frames import KEY, LINK_PREFIX, POSITION, link_column, related_frame
from runner.data.key_index import KeyHashes, in_order_of_keys, key_hashes
from runner.data.large.batches import PendingBatch
from runner.data.large.parts import EXTRACT, PART, TableParts, part_path
from runner.data.large.sampling import SampledTable
from runner.data.large.store import TableStore
from runner.data.layout import Layout
from runner.threads import in_order_from_threads

PART_BYTES = 12_000_000
"""About so many bytes of CSV go into one part."""
_ROWS_IN_A_ROW_GROUP = 122_880
_WIDER_KIND = {"integer": "number", "date": "datetime"}


def converted(
    table: SampledTable,
    layout: Layout,
    name: str,
    columns: Collection[str],
    children: Collection[str],
    ancestors: Mapping[str, pl.DataFrame],
    store: TableStore,
) -> TableParts:
    """Return the parts of a related table as `related_frame` would type it. `ancestors` are the tables above it."""
    data = layout.data
    version = {
        "code": [VERSION, pl.__version__, layout.edition],
        "cells": [table.sample.fingerprint, data.spelling_of(name).model_dump(), data.timezone],
        "columns": [sorted(columns), sorted(children)],
        "contract": [data.tables[one].model_dump(mode="json") for one in (name, *sorted(children))],
        "types": [_types_as_inferred(layout, one) for one in (data.parent_of(name), name, *sorted(children))],
    }

    def convert(folder: Path) -> None:
        homes = _homes_of_links(layout, name, ancestors)
        _Conversion(table, layout, name, columns, children, homes, store, folder).run()

    return TableParts(store.entry(f"{name} from {table.source.label}", version, convert))


def _types_as_inferred(layout: Layout, table: str) -> dict[str, object]:
    """Return a table's types, but for whether a conversion has widened them. Those of `base` only decide joins."""
    kinds = {name: _WIDER_KIND.get(column.kind, column.kind) for name, column in layout.types[table].items()}
    if table == BASE:
        return {name: kinds[name] for name in sorted(layout.links(BASE))}
    return {
        name: [kinds[name], column.model_dump(mode="json", exclude={"kind"})]
        for name, column in layout.types[table].items()
    }


def _homes_of_links(
    layout: Layout, name: str, ancestors: Mapping[str, pl.DataFrame]
) -> tuple[KeyHashes, KeyHashes] | None:
    """Return the sorted hashes of the keys by which a parent reaches a table, and the home of each, if it is nested."""
    parent = layout.data.parent_of(name)
    if parent == BASE:
        return None
    frame = ancestors[parent]
    homes = _homes(frame[KEY], _homes_of_links(layout, parent, ancestors))
    links = key_hashes(frame[link_column(name)])
    order = np.argsort(links, kind="stable")
    return links[order], homes[order]


def _homes(keys: pl.Series, of_links: tuple[KeyHashes, KeyHashes] | None) -> KeyHashes:
    """Return for each key the hash of a key of `base` that leads to it. One that nothing leads to keeps its own."""
    hashes = key_hashes(keys)
    if of_links is None or not len(of_links[0]):
        return hashes
    links, homes = of_links
    places = np.minimum(np.searchsorted(links, hashes), len(links) - 1)
    return np.where(links[places] == hashes, homes[places], hashes)


@dataclass(frozen=True)
class _Conversion:
    """Types each batch and deals its rows out by part, and then gathers and sorts each part."""

    table: SampledTable
    layout: Layout
    name: str
    columns: Collection[str]
    children: Collection[str]
    homes_of_links: tuple[KeyHashes, KeyHashes] | None
    store: TableStore
    folder: Path

    @property
    def _part_count(self) -> int:
        return math.ceil(self.table.source.size / PART_BYTES)

    @property
    def _dealt_folder(self) -> Path:
        return self.folder / "dealt"

    def run(self) -> None:
        self._dealt_folder.mkdir()
        threads = self.store.threads
        rows_before = [0]
        empty_frames = []
        for rows, empty in in_order_from_threads(self._deal, enumerate(self.table.source.pending()), threads):
            rows_before.append(rows_before[-1] + rows)
            empty_frames.append(empty)
            self.store.report(f"converting {self.name}: {rows_before[-1] / self.table.rows:.0%}")
        # One batch may hold a fraction, or a time of day, where the others have none.
        schema = pl.concat(empty_frames, how="vertical_relaxed").schema

        def gather(part: int) -> pl.DataFrame:
            return self._gather(part, rows_before[:-1], schema)

        extracts = []
        for extract in in_order_from_threads(gather, range(self._part_count), threads):
            extracts.append(extract)
            self.store.report(f"sorting {self.name}: {len(extracts) / self._part_count:.0%}")
        shutil.rmtree(self._dealt_folder)
        is_sampled = pl.col(POSITION).is_in(self.table.positions.implode())
        pq.write_table(pl.concat(extracts).sort(~is_sampled, POSITION).to_arrow(), self.folder / EXTRACT)
        pa.default_memory_pool().release_unused()

    def _deal(self, numbered: tuple[int, PendingBatch]) -> tuple[int, pl.DataFrame]:
        """Write a batch's typed rows as a file with a record batch for each part. Return its height and its types."""
        number, parse = numbered
        batch = self.table.as_part_of_the_whole(parse())
        frame = related_frame(batch, self.layout, self.name, self.columns, self.children)
        high_bits = _homes(frame[KEY], self.homes_of_links) >> np.uint64(32)
        parts = (high_bits * np.uint64(self._part_count) >> np.uint64(32)).astype(np.int64)
        rows = frame[np.argsort(parts, kind="stable")].rechunk().to_arrow()
        counts = np.bincount(parts, minlength=self._part_count)
        whole = pa.record_batch([column.combine_chunks() for column in rows.columns], schema=rows.schema)
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(str(self._dealt_folder / str(number)), rows.schema, options=options) as file:
            for start, count in zip(np.cumsum(counts) - counts, counts, strict=True):
                file.write_batch(whole.slice(start, count))
        return batch.frame.height, frame.clear()

    def _gather(self, part: int, rows_before: list[int], schema: pl.Schema) -> pl.DataFrame:
        """Write one part, and return its rows for the extract."""
        pieces = []
        for number, offset in enumerate(rows_before):
            with pa.OSFile(str(self._dealt_folder / str(number))) as file:
                piece = pl.DataFrame(pa.ipc.open_file(file).get_batch(part))
            piece.replace_column(piece.get_column_index(POSITION), piece[POSITION] + offset)
            pieces.append(piece if piece.schema == schema else piece.cast(schema))
        frame = in_order_of_keys(pl.concat(pieces, rechunk=True), self.layout.data.tables[self.name])
        pq.write_table(frame.to_arrow(), part_path(self.folder, part), _ROWS_IN_A_ROW_GROUP)

        keys = [pl.col(name).is_first_distinct() for name in frame.columns if name.startswith((KEY, LINK_PREFIX))]
        is_sampled = np.isin(frame[POSITION].to_numpy(), self.table.positions.to_numpy(), assume_unique=True)
        extract = frame.filter(pl.any_horizontal(*keys, pl.Series(is_sampled)))
        # Arrow copies the texts, which would otherwise keep all those of the part in memory.
        return pl.DataFrame(extract.to_arrow()).with_columns(pl.lit(part, pl.Int32).alias(PART))
