"""The related tables whole, in memory or on disk, and the ways in which trusted code has them cut."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing

import duckdb
import polars as pl
import pyarrow as pa

from runner.contract.data_section import ROW
from runner.data.cut_orders import CutOrder, cutting_database, register_files, sorted_cut
from runner.data.frames import KEY, LINK_PREFIX, link_column
from runner.data.history import ORIGIN
from runner.data.key_index import KeyHashes, KeyIndex, key_hashes
from runner.data.large.parts import TableParts
from runner.data.layout import Layout
from runner.data.point_in_time import DECISION, ROWS, PointInTimeCompiler
from runner.data.progress_bar import hide_progress_bar

_EVENTS_AT_ONCE = 2_000_000
_FEWEST_ROWS_AT_ONCE = 20
_ROWS_TO_ESTIMATE_EVENTS = 200
_MEMORY_BEFORE_SPILLING = "1GB"


class WholeTables:
    """Holds the related tables whole, the future included, and runs the SQL that cuts them.

    Only trusted code has one: feature code gets what `cut` returns. One thread may use it at a time.
    """

    def __init__(
        self, layout: Layout, frames: Mapping[str, pl.DataFrame], parts: Mapping[str, TableParts] | None = None
    ) -> None:
        self.layout = layout
        self.frames = frames
        """Each table. Of one that is on disk, this is the extract: a sample, and a row for each key."""
        self.parts = parts or {}
        """The tables that are on disk."""
        self.compiler = PointInTimeCompiler(layout)
        self._events_per_row: dict[tuple[str, float | None], float] = {}
        self._indexes: dict[str, KeyIndex] = {}
        self._database = self._connect()

    def changed(self, frames: Mapping[str, pl.DataFrame], layout: Layout | None = None) -> "WholeTables":
        """Return the same tables but for these frames, in a database of their own."""
        return WholeTables(layout or self.layout, {**self.frames, **frames}, self.parts)

    def cut(self, rows: pl.DataFrame, table: str, columns: Sequence[str], oldest: float | None = None) -> pa.Table:
        """Return what these rows of `base` may see of a table: `_row`, `_age_days` and the given columns."""
        if self.is_on_disk(table):
            with closing(cutting_database(pl.thread_pool_size())) as database:
                return sorted_cut(self.cut_order(rows, table, columns, oldest), database)
        # Sorted by content, so that the order of a file, which can follow the labels, reaches no feature.
        return self.query(rows, f"{self.compiler.cut(table, columns, oldest)} ORDER BY ALL")

    def cut_order(
        self, rows: pl.DataFrame, table: str, columns: Sequence[str], oldest: float | None, names_files: bool = True
    ) -> CutOrder:
        """Return all that another process needs to make a cut. One that shares no disk with this is sent no file."""
        tables = {ROWS: self._decisions(rows)}
        files = {}
        parent_rows = rows
        lineage = self.layout.data.lineage(table)
        for name, child in zip(lineage, [*lineage[1:], None], strict=True):
            keys = parent_rows[link_column(name)]
            if child is None and name in self.parts and names_files:
                files[name] = self.parts[name].files(keys)
            else:
                parent_rows = self.rows_of(name, keys, [link_column(child)] if child else columns)
                tables[name] = parent_rows.to_arrow()
        sql = PointInTimeCompiler(self.layout, events_first=True).cut(table, columns, oldest)
        return CutOrder(sql, tables, files)

    def rows_of(self, table: str, keys: pl.Series, columns: Iterable[str]) -> pl.DataFrame:
        """Return a table's rows that have these keys, uncut, with these columns and those that a cut needs."""
        spec = self.layout.data.tables[table]
        frame = self.frames[table]
        timing = [name for name in (spec.time, spec.offset, *spec.known_at.values()) if name and name in frame]
        needed = list(dict.fromkeys([KEY, *timing, *columns]))
        if table in self.parts:
            return self.parts[table].rows_of(keys, needed)
        if table not in self._indexes:
            self._indexes[table] = KeyIndex(frame, spec)
        return self._indexes[table].rows_of(keys, needed)

    def is_on_disk(self, table: str) -> bool:
        """Return whether cutting a table reads from the disk."""
        return any(name in self.parts for name in self.layout.data.lineage(table))

    def places_on_disk(self, rows: pl.DataFrame, tables: Iterable[str]) -> KeyHashes | None:
        """Return a number for each decision, such that those with near numbers read the same parts of these tables."""
        for table in tables:
            if table in self.frames and self.is_on_disk(table):
                return key_hashes(rows[link_column(self.layout.data.lineage(table)[0])])
        return None

    def query(self, rows: pl.DataFrame, sql: str) -> pa.Table:
        """Run SQL from the compiler, with these rows of `base` as its decisions."""
        self._database.register(ROWS, self._decisions(rows))
        return self._database.sql(sql).to_arrow_table()

    def rows_at_once(self, rows: pl.DataFrame, tables: Iterable[str], most: int, oldest: float | None = None) -> int:
        """Return how many of these rows can be cut together. One key may bring thousands of events to each."""
        affordable_rows = int(_EVENTS_AT_ONCE / max(self.events_per_row(rows, tables, oldest), 1))
        return max(min(affordable_rows, most), _FEWEST_ROWS_AT_ONCE)

    def events_per_row(self, rows: pl.DataFrame, tables: Iterable[str], oldest: float | None = None) -> float:
        """Estimate how many rows of these tables a decision sees."""
        cuts = {(table, oldest) for table in tables if table in self.frames}
        for table, _ in cuts - self._events_per_row.keys():
            sample = rows.gather_every(max(rows.height // _ROWS_TO_ESTIMATE_EVENTS, 1))
            counts = self.query(sample, f"SELECT count(*) FROM ({self.compiler.cut(table, [], oldest)})")
            self._events_per_row[table, oldest] = counts[0][0].as_py() / sample.height
        return sum(self._events_per_row[cut] for cut in cuts)

    def close(self) -> None:
        """Release the database. No table can be cut afterwards."""
        self._database.close()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        if self.parts:
            spill = next(iter(self.parts.values())).folder / f"spill-{uuid.uuid4().hex}"
            database = duckdb.connect(config={"memory_limit": _MEMORY_BEFORE_SPILLING, "temp_directory": str(spill)})
        else:
            database = duckdb.connect(config={"enable_external_access": False, "temp_directory": ""})
        hide_progress_bar(database)
        for name, frame in self.frames.items():
            if name in self.parts:
                register_files(database, name, self.parts[name].files())
            else:
                database.register(name, frame.to_arrow())
        return database

    def _decisions(self, rows: pl.DataFrame) -> pa.Table:
        time = self.layout.data.time
        decision_times = rows[time].cast(pl.Datetime("us")) if time else pl.lit(None, pl.Datetime("us"))
        links_and_origins = [rows[name] for name in rows.columns if name.startswith((LINK_PREFIX, ORIGIN))]
        return rows.select(ROW, decision_times.alias(DECISION), *links_and_origins).to_arrow()
