"""`runner predict`: scores new rows with a run's final model, or with the recipe of any round that was measured."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from runner.commands.prediction_sources import present_snapshots, read_given_tables
from runner.commands.run_models import fit_model_of_round, model_warnings, stored_model
from runner.contract.addresses import Snapshot, database_at
from runner.contract.data_section import BASE, Data
from runner.data.files import RawTable
from runner.data.large.store import MOST_THREADS, TableStore, say_nothing
from runner.data.layout import Layout
from runner.data.snapshots import scratch_folder
from runner.errors import RunnerError, suggestion
from runner.features.large_input import InputBatches, RunTables, Scored
from runner.features.media import Media
from runner.features.new_rows import NewRows, columns_read
from runner.journal.replay import load_state, recorded_snapshots
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.serving.extras import Extras
from runner.serving.final_model import FinalModel
from runner.serving.older_profiles import profile_of
from runner.serving.surprises import refuse_if_warned
from runner.serving.training_profile import TrainingProfile
from runner.workers.sandbox.host import Sandbox

_NO_EXTRAS = Extras()


class FrameReader(Protocol):
    """A table that is in memory. It can be read as its file would be only once the model is known."""

    def read(
        self, table: str, layout: Layout, profile: TrainingProfile, ids: Collection[str], warnings: list[str]
    ) -> RawTable:
        """Return the table's cells with any columns among `ids`, and add any warnings about them to `warnings`."""


GivenTable = FrameReader | str | np.ndarray
"""A related table as a frame or an address, or a tensor as an array or a path."""


@dataclass(frozen=True)
class PredictedRows:
    """Predictions for new rows, the model that made them, and what their user should be warned of."""

    predictions: pl.DataFrame
    model: FinalModel
    warnings: list[str]


@dataclass(frozen=True)
class OpenInput:
    """Rows that are ready to be scored, with the model that is to score them."""

    state: RunState
    model: FinalModel
    sandbox: Sandbox
    score: Callable[[Callable[[NewRows], Scored]], Scored]
    """Hands each batch of the rows to a function that scores it, and joins the results."""
    warnings: list[str]
    """Those that came from opening the tables."""


def predict(
    paths: RunPaths,
    rows: FrameReader | str,
    tables: Mapping[str, GivenTable],
    extras: Extras = _NO_EXTRAS,
    round_number: int | None = None,
    strict_option: str | None = None,
    report: Callable[[str], None] = say_nothing,
) -> PredictedRows:
    """Score rows with the final model or, given a round's number, with a model fitted from that round's recipe.

    `tables` replaces related tables and gives tensors, by name.
    If a `strict_option` is named, any warning about the input is an error that names it.
    A related table that is in a database is read as it is now. A round's model makes do with the run's snapshot.
    """
    extras.check()
    with open_input(paths, rows, tables, round_number, report) as opened:
        model = opened.model
        predictions, input_warnings = opened.score(lambda new: model.predict(new, opened.sandbox, extras))
    warnings = opened.warnings + input_warnings
    if strict_option:
        refuse_if_warned(warnings, strict_option)
    warnings += model_warnings(model, opened.state, is_final=round_number is None)
    return PredictedRows(predictions, model, warnings)


@contextmanager
def open_input(
    paths: RunPaths,
    rows: FrameReader | str,
    tables: Mapping[str, GivenTable],
    round_number: int | None = None,
    report: Callable[[str], None] = say_nothing,
    with_outcomes: bool = False,
) -> Iterator[OpenInput]:
    """Open what `predict` is given, and the model. A frame keeps its labels and weights only `with_outcomes`."""
    state = load_state(paths)
    data = state.contract.data
    related, tensors = _tables_and_tensors(tables, data, paths.name)
    given = {BASE: rows, **related}
    data_dir = paths.workspace.root / state.opened.data_dir
    warnings: list[str] = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(scratch_folder()))
        # These come first, so that a fault in one does not wait for a round's model to be fitted.
        addresses = {name: address for name, address in given.items() if isinstance(address, str)}
        cells = read_given_tables(addresses, data, scratch)
        model = stored_model(paths, state) if round_number is None else fit_model_of_round(paths, state, round_number)

        snapshots = recorded_snapshots(paths, state, data)
        not_given = sorted(columns_read(model.layout, model.recipe).keys() - given.keys())
        try:
            snapshots |= present_snapshots(not_given, data, data_dir, scratch)
        except RunnerError as error:
            if round_number is None:
                raise RunnerError(f"{error} {_how_to_pass_snapshots(not_given, data, snapshots)}") from None
            warnings.append(f"Related tables are as they were when the run started. {error}")
        data_to_read = model.layout.data.with_snapshots(snapshots)
        media = Media(data_to_read, data_dir, paths.workspace.embeddings, state.contract.resources.worker_count)
        sandbox = stack.enter_context(closing(Sandbox([paths.workspace.root, data_dir, scratch], state.contract, 1)))
        frames = {name: frame for name, frame in given.items() if not isinstance(frame, str)}
        if frames:
            profile = profile_of(model.scorer(sandbox), model.layout)
            ids = [name for name in (model.layout.data.id, model.manifest.form.id) if name]
            if with_outcomes:
                ids += model.layout.data.unseen
            cells |= {name: frame.read(name, model.layout, profile, ids, warnings) for name, frame in frames.items()}
        threads = min(state.contract.resources.worker_count, MOST_THREADS)
        of_the_run = RunTables(paths.workspace.large_tables, state.started.data)
        batches = InputBatches(cells, model.layout, model.recipe, TableStore(scratch, threads, report), of_the_run)
        score = partial(batches.score, lambda raw: NewRows(raw, {}, tensors, media))
        yield OpenInput(state, model, sandbox, score, warnings)


def _how_to_pass_snapshots(tables: Collection[str], data: Data, snapshots: Mapping[str, Snapshot]) -> str:
    """Return advice on scoring with the run's own copies of those of these tables that are in databases."""
    addresses = {name: data.tables[name].path for name in tables}
    options = [
        f"--table {name}={snapshots[address].path}"
        for name, address in addresses.items()
        if address in snapshots and database_at(address)
    ]
    return f"To score with the rows that the run started with, pass {' '.join(options)}."


def _tables_and_tensors(
    tables: Mapping[str, GivenTable], data: Data, run_name: str
) -> tuple[dict[str, FrameReader | str], dict[str, Path | np.ndarray]]:
    """Sort what was given into related tables and tensors, and refuse whatever is neither."""
    known_tables = [*data.tables, *data.tensors]
    related: dict[str, FrameReader | str] = {}
    tensors: dict[str, Path | np.ndarray] = {}
    for name, given in tables.items():
        if name not in known_tables:
            raise RunnerError(f'Run "{run_name}" has no table "{name}". {suggestion(name, known_tables)}')
        if name in data.tensors and isinstance(given, str | np.ndarray):
            tensors[name] = Path(given) if isinstance(given, str) else given
        elif name in data.tables and not isinstance(given, np.ndarray):
            related[name] = given
        else:
            wanted = "an array" if name in data.tensors else "a frame"
            raise RunnerError(f'"{name}" must be given as {wanted}.')
    return related, tensors
