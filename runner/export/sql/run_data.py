"""The run's own data, as far as an export of SQL needs it: a sample to try the query on, and the training rows."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from runner.contract.data_section import BASE, FEATURES
from runner.data import sources
from runner.data.files import RawTable
from runner.data.frames import POSITION, apply_where, columns_mentioned, typed_frame
from runner.data.large.store import TableStore, say_nothing
from runner.data.snapshots import scratch_folder
from runner.data.whole_tables import WholeTables
from runner.export.sql.training_keys import TrainingCells
from runner.features.engine import FeatureEngine
from runner.features.large_input import InputBatches, RunTables
from runner.features.media import Media
from runner.features.new_rows import NewRows, columns_read
from runner.features.statistics.sets import apply_statistics
from runner.journal.replay import recorded_snapshots
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.serving.extras import Extras
from runner.serving.final_model import FinalModel
from runner.workers.limits import Limits
from runner.workers.pool import Pool
from runner.workers.run_workers import SQL_TASKS
from runner.workers.sandbox.host import Sandbox

_SAMPLED_ROWS = 500


@dataclass
class RunData:
    """Reads the files that a run was given, or its snapshots. Whatever cannot be read raises a `RunnerError`."""

    model: FinalModel
    media: Media
    sandbox: Sandbox
    scratch: TableStore
    large_tables: RunTables

    @cached_property
    def sample(self) -> dict[str, RawTable]:
        """Some rows of the test file or else the training file, and the related tables. Of a large one, its start."""
        data, folder = self.media.data, self.media.folder
        rows = sources.read_named(data, folder, data.test, "test") if data.test else self.training_file
        tables = {BASE: _some_rows(rows)}
        for name in data.parents_first(columns_read(self.model.layout, self.model.recipe)):
            large = sources.large_related(data, folder, name)
            tables[name] = next(large.pending())() if large else sources.read_related(data, folder, name)
        return tables

    def predictions(self, extras: Extras) -> pl.DataFrame:
        """Return what `predict` makes of the sample."""
        related = {name: cells for name, cells in self.sample.items() if name != BASE}
        return self.model.predict(NewRows(self.sample[BASE], related, {}, self.media), self.sandbox, extras).frame

    def training_cells(self) -> TrainingCells:
        """Return the rows of the training file, with the features that the model's statistics read."""
        model = self.model
        with_statistics = [feature_set for feature_set in model.recipe.sets if feature_set.statistics]
        columns = tuple(dict.fromkeys(name for one in with_statistics for name in one.open_reads(BASE)))
        features = tuple(dict.fromkeys(name for one in with_statistics for name in one.open_reads(FEATURES)))
        recipe = Recipe(columns=columns, features=features, sets=model.recipe.sets).without(())
        batches = InputBatches({BASE: self.training_file}, model.layout, recipe, self.scratch, self.large_tables)
        (new,) = batches.batches(lambda raw: NewRows(raw, {}, {}, self.media), may_split=False)
        rows, frames = new.read(model.layout, recipe, model.manifest.target, [])
        ids = new.ids(model.manifest.form)
        values: dict[str, pl.Series] = {}
        workers = 1 if recipe.sets else 0
        with closing(WholeTables(model.layout, frames)) as related, closing(Pool.of(SQL_TASKS, workers)) as pool:
            engine = FeatureEngine(rows, related, pool, self.sandbox)
            for feature_set in recipe.sets:
                if feature_set.statistics:
                    outputs = self._statistics(feature_set.definition, rows, values, ids)
                else:
                    outputs = engine.compute(feature_set, values, Limits(), None)
                values |= {feature.name: outputs[feature.output] for feature in feature_set.features}
        return TrainingCells(rows, {name: rows[name] for name in columns} | values, ids)

    def _statistics(
        self, definition: str, rows: pl.DataFrame, features: dict[str, pl.Series], ids: pl.Series | None
    ) -> pl.DataFrame:
        """Return statistics that others build on, from the whole set, whose past knows a row by all that it reads."""
        model = self.model
        feature_set = next(one for one in model.recipe.sets if one.definition == definition)
        return apply_statistics(feature_set, rows, features, model.layout, model.state["features"][definition], ids)

    @cached_property
    def training_file(self) -> RawTable:
        """The rows of the training file that the run took."""
        data = self.media.data
        raw = sources.read_named(data, self.media.folder, data.train, "train")
        return _admitted(raw, self.model)


@contextmanager
def run_data(paths: RunPaths, state: RunState, model: FinalModel) -> Iterator[RunData]:
    """Yield the reader of a run's data."""
    data_dir = paths.workspace.root / state.opened.data_dir
    data = model.layout.data.with_snapshots(recorded_snapshots(paths, state, state.contract.data))
    media = Media(data, data_dir, paths.workspace.embeddings, 1)
    with scratch_folder() as scratch, closing(Sandbox([paths.workspace.root, data_dir], state.contract, 1)) as sandbox:
        large_tables = RunTables(paths.workspace.large_tables, state.started.data)
        yield RunData(model, media, sandbox, TableStore(Path(scratch), 1, say_nothing), large_tables)


def _admitted(raw: RawTable, model: FinalModel) -> RawTable:
    """Return the rows of the training file that `data.where` admits. The others may not be fit to score."""
    layout = model.layout
    if not layout.data.where:
        return raw
    tested = typed_frame(raw, layout, BASE, columns_mentioned(layout.data.where, layout.types[BASE]), ())
    return _rows_at(raw, apply_where(tested, layout.data.where, BASE, layout)[POSITION])


def _some_rows(raw: RawTable) -> RawTable:
    """Return rows from all over a file."""
    step = max(raw.frame.height // _SAMPLED_ROWS, 1)
    return _rows_at(raw, pl.int_range(0, raw.frame.height, step, eager=True))


def _rows_at(raw: RawTable, positions: pl.Series) -> RawTable:
    declared = {name: one._replace(cells=one.cells.gather(positions)) for name, one in raw.declared_missing.items()}
    return replace(
        raw,
        frame=raw.frame[positions],
        place=lambda row: raw.place(positions[row]),
        parsed_times={},
        declared_missing=declared,
        whole=raw.whole or raw,
    )
