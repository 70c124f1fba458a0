"""`runner predict`: scores new rows with a run's final model, or with the recipe of any round that was measured."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from runner.commands.run_models import fit_model_of_round, model_warnings, stored_model
from runner.contract.data_section import BASE, Data, Spelling
from runner.data.files import RawTable, read_table
from runner.errors import RunnerError, suggestion
from runner.features.media import Media
from runner.features.new_rows import NewRows
from runner.journal.replay import load_state
from runner.records.workspace import RunPaths
from runner.serving.final_model import FinalModel
from runner.workers.sandbox.host import Sandbox

TableReader = Callable[[Spelling], RawTable]
"""Reads a table, once it is told how the run's own copy of that table was written."""
GivenTable = TableReader | str | np.ndarray
"""A related table as a reader or a path, or a tensor as an array or a path."""

_MOST_REASONS = 1000


@dataclass(frozen=True)
class PredictedRows:
    """Predictions for new rows, the model that made them, and what their user should be warned of."""

    predictions: pl.DataFrame
    model: FinalModel
    warnings: list[str]


def predict(
    paths: RunPaths,
    read_rows: TableReader,
    tables: Mapping[str, GivenTable],
    round_number: int | None = None,
    reasons: int = 0,
) -> PredictedRows:
    """Score rows with the final model or, given a round's number, with a model fitted from that round's recipe.

    `tables` replaces related tables and gives tensors, by name. `reasons` is how many adverse reasons each row gets.
    """
    if not 0 <= reasons <= _MOST_REASONS:
        raise RunnerError(f"The number of reasons must be from 0 to {_MOST_REASONS}, and is {reasons}.")
    state = load_state(paths)
    data = state.contract.data
    known_tables = [*data.tables, *data.tensors]
    for name in tables:
        if name not in known_tables:
            raise RunnerError(f'Run "{paths.name}" has no table "{name}". {suggestion(name, known_tables)}')

    rows = read_rows(data.spelling_of(BASE))
    related, tensors = _read_given_tables(tables, data)
    model = stored_model(paths, state) if round_number is None else fit_model_of_round(paths, state, round_number)

    data_dir = paths.workspace.root / state.opened.data_dir
    media = Media(model.layout.data, data_dir, paths.workspace.embeddings, state.contract.resources.workers)
    with closing(Sandbox([paths.workspace.root, data_dir], state.contract, 1)) as sandbox:
        predictions, warnings = model.predict(NewRows(rows, related, tensors, media), sandbox, reasons)
    return PredictedRows(predictions, model, warnings + model_warnings(model, state, is_final=round_number is None))


def file_reader(path: str) -> TableReader:
    """Return a reader of the file at this path, which is relative to the current folder."""

    def read(spelling: Spelling) -> RawTable:
        try:
            return read_table(path, Path(), spelling)
        except FileNotFoundError:
            raise RunnerError(f"{path}: there is no such file. Check the path.") from None

    return read


def _read_given_tables(
    tables: Mapping[str, GivenTable], data: Data
) -> tuple[dict[str, RawTable], dict[str, Path | np.ndarray]]:
    """Return the related tables, which are read here, and the tensors, which stay as the paths or arrays they are."""
    related: dict[str, RawTable] = {}
    tensors: dict[str, Path | np.ndarray] = {}
    for name, given in tables.items():
        if name in data.tensors and not callable(given):
            tensors[name] = Path(given) if isinstance(given, str) else given
        elif name in data.tables and not isinstance(given, np.ndarray):
            read = file_reader(given) if isinstance(given, str) else given
            related[name] = read(data.spelling_of(name))
        else:
            wanted = "an array" if name in data.tensors else "a frame"
            raise RunnerError(f'"{name}" must be given as {wanted}.')
    return related, tensors
