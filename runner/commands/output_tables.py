"""The table that `predict --out` names: what it may not be, and how predictions are written to it."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from runner.commands.predict import PredictedRows
from runner.contract.addresses import DatabaseAddress, database_at
from runner.contract.data_section import BASE
from runner.data.databases.writing import check_table_is_free, write_table
from runner.errors import RunnerError
from runner.journal.replay import load_state
from runner.records.workspace import RunPaths


def check_output_table(paths: RunPaths, out: DatabaseAddress, inputs: Iterable[str], if_exists: str) -> None:
    """Raise if `out` is an input, the run's data or records, out of reach, or a table that may not be written to."""
    if out.is_query:
        raise RunnerError(f"{out.label}: --out is a query. Name a table.")
    if out.kind != "server" and paths.is_record(Path(out.location)):
        raise RunnerError(f"{out.label}: --out would write among the records of a run. Choose another file.")
    state = load_state(paths)
    data_dir = paths.workspace.root / state.opened.data_dir
    read = _tables_among(inputs, Path()) | _tables_among(state.contract.data.addresses.values(), data_dir)
    if _identity(out, Path()) in read:
        raise RunnerError(f"{out.label}: --out would write to an input. Choose another table.")
    check_table_is_free(out, if_exists)


def write_predictions_to_table(predicted: PredictedRows, out: DatabaseAddress, if_exists: str) -> None:
    """Write predictions to a table. Ids that are integers are stored as such, so that they join to their source."""
    frame = predicted.predictions
    layout = predicted.model.layout
    id_column = predicted.model.manifest.form.id
    if id_column in frame.columns and layout.data.id and layout.kind(BASE, layout.data.id) == "integer":
        ids = frame[str(id_column)]
        integers = ids.cast(pl.Int64, strict=False)
        if integers.cast(pl.String).equals(ids):
            frame = frame.with_columns(integers)
    write_table(frame, out, if_exists)


def _tables_among(addresses: Iterable[str], folder: Path) -> set[tuple[str, str]]:
    return {_identity(database, folder) for address in addresses if (database := database_at(address))}


def _identity(address: DatabaseAddress, folder: Path) -> tuple[str, str]:
    """Return a table's database and name, in a form that does not depend on how its file's path is written."""
    location = address.location if address.kind == "server" else str((folder / address.location).resolve())
    return location, address.part.lower()
