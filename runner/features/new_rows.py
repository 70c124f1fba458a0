"""Rows to score, read as the training data was, with only the columns, tables and tensors that a recipe uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from runner.contract.addresses import label_of, needs_snapshot
from runner.contract.data_section import BASE, HISTORY, ROW
from runner.data import history, table_checks
from runner.data.column_types import as_text
from runner.data.files import RawTable
from runner.data.frames import KEY, check_cohorts, link_column, related_frame, rows_to_score
from runner.data.labels import Target
from runner.data.large.parts import TableParts
from runner.data.layout import Layout, match_column
from runner.data.sources import read_named, read_related
from runner.data.submission import Form
from runner.data.tensors import read_tensor
from runner.errors import ContractError, RunnerError
from runner.features.media import Media
from runner.records.recipe import Recipe

# A new row's image is looked for among the test images, then the training images, and then at the cell's own path.
_PLACES_OF_AN_IMAGE = ("test", "train", "")


def columns_read(layout: Layout, recipe: Recipe) -> dict[str, set[str]]:
    """Return the columns that a recipe reads by table, and with them the tables that lie between those and `base`."""
    data = layout.data
    reads = {BASE: set(recipe.columns)}
    for feature_set in recipe.sets:
        for table in feature_set.reads.keys() & layout.types.keys():
            for ancestor in data.lineage(table):
                reads.setdefault(ancestor, set())
            reads[table].update(feature_set.open_reads(table))
    reads_related_tables = len(reads) > 1
    if data.history and layout.horizon and reads_related_tables:  # The history gives each row its origin.
        reads.setdefault(HISTORY, set()).update(data.targets)
    return reads


def files_by_table(table_options: Iterable[str]) -> dict[str, str]:
    """Return the file that each `--table NAME=FILE` gives. For a name that is given twice, the last one counts."""
    files = {}
    for option in table_options:
        name, _, file = option.partition("=")
        files[name] = file
    for name, file in files.items():
        if "://" in name:  # It is not quoted, since it may hold a password.
            raise RunnerError("--table takes NAME=FILE, and got a URL.")
        if not file:
            raise RunnerError(f'--table takes NAME=FILE, and got "{name}".')
    return files


class MissingFile(RunnerError):
    """A related table was not given, and is no longer where the run read it."""


@dataclass(frozen=True)
class TypedRelated:
    """A related table that was typed once for several batches of rows."""

    frame: pl.DataFrame
    """The whole table or, if it is on disk, its extract."""
    notes: Sequence[str]
    parts: TableParts | None = None

    def for_keys(self, keys: pl.Series) -> pl.DataFrame:
        """Return every row of these keys, and a row of each other key, by which a near miss can be told."""
        is_wanted = self.frame[KEY].is_in(keys.drop_nulls().unique().implode()).fill_null(False)
        wanted = self.parts.rows_of(keys, self.frame.columns) if self.parts else self.frame.filter(is_wanted)
        others = self.frame.filter(~is_wanted).unique(KEY, keep="first", maintain_order=True)
        return pl.concat([wanted, others])


@dataclass(frozen=True)
class NewRows:
    """The rows that a user asks to have scored, and whatever came with them."""

    raw: RawTable
    tables: Mapping[str, RawTable]
    """Related tables by name. Those that are not given are read from where the run read them."""
    arrays: Mapping[str, Path | np.ndarray]
    """Tensors by name."""
    media: Media
    typed: Mapping[str, TypedRelated] = field(default_factory=dict)
    """The related tables, where the rows are one batch of several or a table is on disk."""

    def ids(self, form: Form) -> pl.Series | None:
        """Return the rows' ids as text, from the contract's id column or else the submission's, if they have either."""
        for name in (self.media.data.id, form.id):
            if name and (column := match_column(name, self.raw.frame.columns)):
                return as_text(self.raw.frame[column])
        return None

    def cells_of(self, table: str) -> RawTable | None:
        """Return the cells of `base` or of a related table, unless it is too large to hold."""
        return None if table in self.typed and self.typed[table].parts else self._whole_cells(table)

    def typed_whole(self, layout: Layout, name: str, reads: Mapping[str, set[str]]) -> TypedRelated:
        """Read and type all the rows of a related table, with the columns among these `reads`."""
        source = self._whole_cells(name)
        frame = related_frame(source, layout, name, reads[name], children_read(name, layout, reads))
        # This refuses a table with no time at all. Only those undated events that matter get a warning, later.
        table_checks.undated_events(layout, name, frame, source)
        return TypedRelated(frame, source.notes)

    def _whole_cells(self, table: str) -> RawTable:
        """Return the cells that were given, or else those of the run's file."""
        if table == BASE:
            return self.raw
        if table in self.tables:
            return self.tables[table]
        data = self.media.data
        pattern = data.tables[table].path
        if needs_snapshot(pattern) and pattern not in data.snapshots:
            raise RunnerError(
                f"{label_of(pattern)}: an export cannot read this. Pass it as a file: --table {table}=FILE."
            )
        try:
            return read_related(data, self.media.folder, table)
        except ContractError as error:
            if not isinstance(error.__context__, FileNotFoundError):
                raise
            path = self.media.folder / pattern
            raise MissingFile(f"{path}: there is no such file. Pass the table: --table {table}=FILE.") from None

    def read(
        self, layout: Layout, recipe: Recipe, target: Target, notes: list[str]
    ) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
        """Return `base` and the related tables that a recipe reads, and add any warnings about them to `notes`."""
        data = layout.data
        reads = columns_read(layout, recipe)
        embedded_from = {name: column for name, column in data.embedded.items() if name in reads[BASE]}
        base_columns = {*reads[BASE], *embedded_from.values()}
        notes += self.raw.notes
        rows = rows_to_score(self.raw, layout, base_columns, children_read(BASE, layout, reads))
        rows = rows.with_columns(pl.int_range(rows.height, dtype=pl.Int64).alias(ROW))
        try:
            check_cohorts(rows, data)
            for name in data.tensors.keys() & reads[BASE]:
                rows = rows.with_columns(self._tensor(name, layout).alias(name))
            for name, column in embedded_from.items():
                rows = rows.with_columns(
                    self.media.embedded(name, rows[column], _PLACES_OF_AN_IMAGE).column.alias(name)
                )
            related = self._read_related(layout, reads, rows, notes)
        except ContractError as error:
            raise error.under_its_key() from None

        if HISTORY in related:
            related[HISTORY] = history.with_outcomes(related[HISTORY], target, layout, is_newer=HISTORY in self.tables)
            related[HISTORY] = history.with_later_rows(related[HISTORY], self.raw, layout)
        rows, notes_on_horizon = history.with_origins(rows, layout, related.get(HISTORY))
        notes += notes_on_horizon
        return rows, related

    def _read_related(
        self, layout: Layout, reads: Mapping[str, set[str]], rows: pl.DataFrame, notes: list[str]
    ) -> dict[str, pl.DataFrame]:
        """Return the related tables that are read, and add any warnings about them to `notes`."""
        data = layout.data
        related: dict[str, pl.DataFrame] = {}
        reached = {BASE: rows}
        for name in data.parents_first(reads):
            typed = self.typed.get(name) or self.typed_whole(layout, name, reads)
            notes += typed.notes
            related[name] = typed.frame
            if name in self.typed and HISTORY not in data.lineage(name):
                keys = reached[data.parent_of(name)][link_column(name)]
                related[name] = typed.for_keys(keys)
                reached[name] = related[name].filter(pl.col(KEY).is_in(keys.drop_nulls().implode()))
            table_checks.check_offset_key(layout, name, rows)
        return related

    def _tensor(self, name: str, layout: Layout) -> pl.Series:
        """Return the tensor that came with the rows, or else the test file's, if these are rows of that file."""
        given = self.arrays.get(name)
        if given is not None:
            label = str(given) if isinstance(given, Path) else f'tables["{name}"]'
            column, shape = read_tensor(given, self.raw.frame.height, label)
            trained_shape = layout.types[BASE][name].shape
            if shape != trained_shape:
                raise RunnerError(f"{label}: a row of it is {shape}, and in training it was {trained_shape}.")
            return column
        from_test_file = self._tensor_from_test_file(name, layout)
        if from_test_file is None:
            raise RunnerError(f'{self.raw.label}: these rows need their tensor "{name}". Pass it: --table {name}=FILE.')
        return from_test_file

    def _tensor_from_test_file(self, name: str, layout: Layout) -> pl.Series | None:
        """Return the test file's tensor for these rows, or None unless that file has the id of every one."""
        data = layout.data
        tensor_file = data.tensors[name].test
        if not data.test or not data.id or not tensor_file or not (self.media.folder / tensor_file).is_file():
            return None
        id_column = match_column(data.id, self.raw.frame.columns)
        if not id_column:
            return None
        try:
            test = read_named(data, self.media.folder, data.test, "test").frame
        except ContractError:  # The test file has gone.
            return None
        test_ids = as_text(test[str(match_column(data.id, test.columns))])
        ids = as_text(self.raw.frame[id_column])
        positions = ids.replace_strict(test_ids, range(len(test_ids)), default=None, return_dtype=pl.UInt32)
        if positions.has_nulls():
            return None
        return self.media.tensor(name, "test", test.height).column.gather(positions)


def children_read(table: str, layout: Layout, reads: Mapping[str, set[str]]) -> list[str]:
    """Return the tables that join to this one, and are among those that are read."""
    return [child for child in layout.data.children_of(table) if child in reads]
