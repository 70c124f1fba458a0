"""`runner export --matrix`: the champion's inputs for every row, with its fold and its out-of-fold prediction."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from runner.commands.predict import write_predictions
from runner.data.frames import POSITION
from runner.data.labels import each_target
from runner.errors import RunnerError
from runner.evaluation import cross_validation
from runner.evaluation.evaluator import open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.journal.replay import load_state, recorded_contract
from runner.records.text import sheet_text
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles
from runner.workers.pool import Limits


def export_matrix(paths: RunPaths, out: Path) -> pl.DataFrame:
    """The holdout's labels are in it only once the run has opened them."""
    if not (state := load_state(paths)).rounds:
        raise RunnerError(f'Run "{paths.name}" has no champion yet. Try again after its round 0.')
    file, files, limits = recorded_contract(paths, state), RoundFiles(paths), Limits()
    with open_evaluator(file, paths.workspace) as evaluator:
        with file.locating():
            check_same_data(evaluator, state.started)
        dataset, splits, recipe = evaluator.dataset, evaluator.splits, files.recipe(state.champion)
        stored = files.predictions(state.champion)
        predictions = (cross_validation.measure(evaluator, recipe, limits).predictions if stored is None else stored)[0]
        values = evaluator.store.inputs(recipe, partial(evaluator.cross.everywhere, limits=limits), limits)
    count, target = dataset.rows.height, dataset.target
    part, fold = np.array(["test"] * count, "U9"), np.full(count, np.nan)
    part[splits.development], part[splits.holdout.scored] = "discovery", "holdout"
    for number, own in enumerate(splits.repeats[0], start=1):
        part[own.scored], fold[own.scored] = "scored", number

    def padded(own: np.ndarray) -> pl.Series:
        return pl.Series(np.pad(own, (0, count - len(own)), constant_values=np.nan), nan_to_null=True)

    columns = {"part": pl.Series(part), "fold": padded(fold).cast(pl.Int64)}
    if identity := dataset.layout.data.id:
        tested = [None] * (count - dataset.labelled) if dataset.test_ids is None else dataset.test_ids
        columns = {identity: pl.Series([*dataset.identities, *tested], dtype=pl.String)} | columns
    for name, labels in zip(
        target.names, each_target(dataset.labels if state.finished else splits.labels), strict=True
    ):
        columns[name] = (
            pl.Series(target.classes).gather(padded(labels).cast(pl.Int64)) if target.classes else padded(labels)
        )
    outputs = target.classes if target.task == "multiclass" else target.names
    columns |= {
        "oof" + f"_{name}" * (len(outputs) > 1): padded(own) for name, own in zip(outputs, predictions.T, strict=True)
    }
    frame = pl.DataFrame({name + "_" * (name in values): column for name, column in columns.items()} | values)
    frame = frame[np.lexsort((dataset.rows[POSITION], part == "test"))]
    write_predictions(frame if out.suffix.lower() == ".parquet" else _for_sheets(frame), out)
    return frame


def _for_sheets(frame: pl.DataFrame) -> pl.DataFrame:
    def plain(column: pl.Series) -> pl.Series:
        if column.dtype != pl.String or column.cast(pl.Float64, strict=False).count() == column.count():
            return column
        return pl.Series([cell and sheet_text(cell) for cell in column], dtype=pl.String)

    return pl.DataFrame({sheet_text(column.name): plain(column) for column in frame})
