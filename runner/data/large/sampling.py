"""The rows from which a large table's types are inferred: its first, some from all over, and each odd spelling."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from runner._version import VERSION
from runner.data.files import RawTable
from runner.data.frames import POSITION
from runner.data.large.batches import BatchedTable, PendingBatch
from runner.data.large.store import TableStore
from runner.data.layout import match_column
from runner.data.part_schemas import merge_parts
from runner.errors import RunnerError
from runner.threads import in_order_from_threads

_FIRST_ROWS = 20_000
_BYTES_SAMPLED = 8_000_000
_MOST_SHAPES_IN_A_COLUMN = 100
_NO_MONTH = "(?:1[3-9]|[23][0-9])"
_MARK = "[-/.]"
_CELLS = "cells.parquet"
_FACTS = "facts.json"


@dataclass(frozen=True)
class SampledTable:
    """A large table that has been read through once."""

    source: BatchedTable
    sample: RawTable
    """It has the fingerprint of the whole."""
    positions: pl.Series
    """Where each row of the sample is in the whole."""
    rows: int

    def place(self, position: int) -> str:
        """Return where a row of the whole is, for messages."""
        return _place(self.source, position)

    def as_part_of_the_whole(self, batch: RawTable) -> RawTable:
        """Return a batch that is read as the whole would be, with blanks for the columns that only others have."""
        cells = self.sample.frame
        absent = [
            pl.lit(None, pl.String).alias(name) for name in cells.columns if not match_column(name, batch.frame.columns)
        ]
        frame = batch.frame.with_columns(absent)
        shared = [str(match_column(name, frame.columns)) for name in cells.columns]
        # Each batch has a frame of its own, since several are typed at once.
        whole = replace(self.sample, frame=cells.clone(), parsed_times={})
        named = frame[shared].rename(dict(zip(shared, cells.columns, strict=True)))
        return replace(batch, frame=named, whole=whole, notes=self.sample.notes)


def sampled(
    source: BatchedTable, codes: Mapping[str, Collection[str]], shared_only: bool, store: TableStore
) -> SampledTable:
    """Return a table with its sample, which has a row for each of these `codes` that a column holds.

    Files whose columns differ are refused or, with `shared_only`, give the columns that all of them have.
    """
    store.report(f"hashing {Path(source.label).name}")
    fingerprint = source.fingerprint
    declared = sorted({code for column_codes in codes.values() for code in column_codes})
    version = [VERSION, fingerprint, source.spelling.model_dump(), declared, shared_only]
    folder = store.entry(
        f"sample of {source.label}", version, lambda partial: _draw(source, declared, shared_only, store, partial)
    )
    cells = pl.read_parquet(folder / _CELLS, glob=False, hive_partitioning=False)
    facts = json.loads((folder / _FACTS).read_bytes())
    positions = cells[POSITION]
    sample = RawTable(
        frame=cells.drop(POSITION),
        label=source.label,
        place=lambda row: _place(source, positions[row]),
        fingerprint=fingerprint,
        separator=facts["separator"],
        notes=(*source.notes, *facts["notes"]),
    )
    return SampledTable(source, sample, positions, facts["rows"])


def _place(source: BatchedTable, position: int) -> str:
    return f"{source.label}, row {position + 1:,}"


def _draw(source: BatchedTable, codes: list[str], shared_only: bool, store: TableStore, folder: Path) -> None:
    step = max(source.size // _BYTES_SAMPLED, 1)

    def parse_and_look(parse: PendingBatch) -> tuple[RawTable, dict[str, dict[str, int]]]:
        batch = parse()
        texts = [column for column in batch.frame if column.dtype == pl.String]
        return batch, {column.name: _rows_by_shape(column, codes) for column in texts}

    random = np.random.RandomState(0)
    shapes_seen: dict[str, set[str]] = {}
    drawn: dict[str, list[pl.DataFrame]] = {}
    first = None
    rows = 0
    for batch, shapes in in_order_from_threads(parse_and_look, source.pending(), store.threads):
        first = first or RawTable(batch.frame.clear(), batch.label, str, separator=batch.separator)
        if not shared_only:
            source.refuse_other_columns(first, batch)
        # Rows at even steps could all fall on one month of a panel.
        is_drawn = random.rand(batch.frame.height) < 1 / step
        is_drawn[: max(_FIRST_ROWS - rows, 0)] = True
        for name, rows_by_shape in shapes.items():
            seen = shapes_seen.setdefault(name, set())
            for shape, row in rows_by_shape.items():
                if shape not in seen and (len(seen) < _MOST_SHAPES_IN_A_COLUMN or shape.startswith("=")):
                    seen.add(shape)
                    is_drawn[row] = True
        picked = np.flatnonzero(is_drawn)
        if len(picked):
            cells = batch.frame[picked].with_columns(pl.Series(POSITION, rows + picked))
            drawn.setdefault(batch.label, []).append(cells)
        rows += batch.frame.height
        store.report(f"reading {Path(source.label).name}: {rows:,} rows")
    if first is None or not rows:
        raise RunnerError(f"{source.label}: there are no rows under the header. Export the file again.")

    by_file = {label: pl.concat(frames, how="diagonal_relaxed") for label, frames in drawn.items()}
    if shared_only and not source.is_folder:
        shared = [name for name in (*first.frame.columns, POSITION) if all(name in one for one in by_file.values())]
        by_file = {label: frame[shared] for label, frame in by_file.items()}
    cells, notes = merge_parts(by_file)
    cells.write_parquet(folder / _CELLS)
    (folder / _FACTS).write_text(json.dumps({"rows": rows, "separator": first.separator, "notes": notes}))


def _rows_by_shape(column: pl.Series, codes: list[str]) -> dict[str, int]:
    """Return the first row of each way in which a column of text is written, such as `9999-99-99` or `9.99`.

    A leading zero stays, since it makes a code of a number, and so does the place of a day that can be no month. A
    declared code is a shape of its own, after `=`.
    """
    rows = column.arg_unique()
    values = column.gather(rows)
    with_days = values.str.replace(rf"^{_NO_MONTH}({_MARK}[0-9]{{1,2}}{_MARK})", "#$1")
    with_days = with_days.str.replace(rf"^([0-9]{{1,2}}{_MARK}){_NO_MONTH}({_MARK})", "${1}#${2}")
    shapes = with_days.str.replace(r"^0([0-9])", "_$1").str.replace_all("[0-9]", "9").str.replace_all(r"\pL{2,}", "aa")
    shapes = ("=" + values).zip_with(values.is_in(codes).fill_null(False), shapes).fill_null("")
    firsts = shapes.arg_unique()
    return dict(zip(shapes.gather(firsts), rows.gather(firsts), strict=True))
