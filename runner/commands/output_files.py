"""The file that a command's `--out` names: what it may not overwrite, and how a frame is written to it."""

import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from runner.contract.addresses import files_at
from runner.data.files import refuse_overwriting_inputs
from runner.errors import RunnerError
from runner.journal.replay import load_state
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths

_BYTES_TO_TELL_TEXT = 100
_DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".duckdb")


def check_output_path(paths: RunPaths, out: Path, inputs: Iterable[str]) -> None:
    """Raise if writing to `out` would overwrite the command's inputs, or the run's records, data or contract."""
    state = load_state(paths)
    if paths.is_record(out):
        raise RunnerError(f"{out}: --out would overwrite the records of a run. Choose another file.")
    if out.suffix.lower() in _DATABASE_SUFFIXES and _is_a_database(out):
        raise RunnerError(f"{out}: --out names a whole database. Name a table, as in {out.name}:scores.")
    refuse_overwriting_inputs(out, filter(None, map(files_at, inputs)), Path())
    refuse_overwriting_inputs(out, state.contract.data.files, paths.workspace.root / state.opened.data_dir)
    refuse_overwriting_inputs(out, [state.opened.rules], paths.workspace.root)


def _is_a_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" in file.read(_BYTES_TO_TELL_TEXT)


def write_predictions(predictions: pl.DataFrame, path: Path) -> None:
    """Write a frame whole: as Parquet if the path ends in `.parquet`, and else as CSV."""
    content = io.BytesIO()
    if path.suffix.lower() == ".parquet":
        predictions.write_parquet(content)
    else:
        predictions.write_csv(content)
    try:
        write_whole(path, content.getvalue())
    except (OSError, ValueError) as error:
        raise RunnerError(f"{path}: the predictions cannot be written here ({error}). Choose another --out.") from None
