"""Scores new rows with a run's final model, or with the recipe of any round that was measured."""

import io
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from runner.contract.data_section import BASE, Spelling
from runner.data.files import RawTable, check_spared, read_table
from runner.errors import RunnerError, listed, suggestion
from runner.evaluation.evaluator import open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.features.media import Media
from runner.features.new_rows import NewRows
from runner.finishing.finish import as_model, final_job
from runner.journal.replay import load_state, recorded_contract
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.state import RunState
from runner.records.workspace import RunPaths, write_whole
from runner.rounds.files import RoundFiles
from runner.serving.final_model import FinalModel
from runner.serving.manifest import FILES
from runner.workers.pool import Limits
from runner.workers.sandbox.host import Sandbox

Reader = Callable[[Spelling], RawTable]


def file_reader(path: str) -> Reader:
    def read(spelling: Spelling) -> RawTable:
        try:
            return read_table(path, Path(), spelling)
        except FileNotFoundError:
            raise RunnerError(f"{path}: there is no such file. Check the path.") from None

    return read


def predict(
    paths: RunPaths, rows: Reader, tables: Mapping[str, Reader | str | np.ndarray], round_: int | None, reasons: int = 0
) -> tuple[FinalModel, pl.DataFrame, list[str]]:
    if not 0 <= reasons <= 1000:
        raise RunnerError(f"The number of reasons must be from 0 to 1000, and is {reasons}.")
    state = load_state(paths)
    data, data_dir = state.contract.data, paths.workspace.root / state.opened.data_dir
    for name in tables:
        if name not in (known := [*data.tables, *data.tensors]):
            raise RunnerError(f'Run "{paths.name}" has no table "{name}". {suggestion(name, known)}')
    raw, related, arrays = rows(data.spelling_of(BASE)), {}, {}
    for name, given in tables.items():
        if name in data.tensors and not callable(given):
            arrays[name] = Path(given) if isinstance(given, str) else given
        elif name in data.tables and not isinstance(given, np.ndarray):
            related[name] = (file_reader(given) if isinstance(given, str) else given)(data.spelling_of(name))
        else:
            raise RunnerError(f'"{name}" must be given as {"an array" if name in data.tensors else "a frame"}.')
    model = stored_model(paths, state) if round_ is None else _of_round(paths, state, round_)
    media = Media(model.layout.data, data_dir, paths.workspace.embeddings, state.contract.resources.workers)
    with closing(Sandbox([paths.workspace.root, data_dir], state.contract, 1)) as sandbox:
        predictions, notes = model.predict(NewRows(raw, related, arrays, media), sandbox, reasons)
    return model, predictions, notes + doubts(model, state, is_final=round_ is None)


def doubts(model: FinalModel, state: RunState, is_final: bool = True) -> list[str]:
    own, champion = state.rounds[model.manifest.round], state.champion.round
    stale = f"This is the model of round {own.round}, and the champion is now round {champion}."
    found = [f"This model is suspect: {own.suspect}"] * bool(own.suspect)
    return found + [f"{stale} Finish the run to fit it."] * (is_final and not state.finished and own.round != champion)


def check_out(paths: RunPaths, out: Path, inputs: Iterable[str]) -> None:
    state = load_state(paths)
    if paths.is_record(out):
        raise RunnerError(f"{out}: --out would overwrite the records of a run. Choose another file.")
    check_spared(out, inputs, Path())
    check_spared(out, state.contract.data.files, paths.workspace.root / state.opened.data_dir)
    check_spared(out, [state.opened.rules], paths.workspace.root)


def write_predictions(predictions: pl.DataFrame, path: Path) -> None:
    content = io.BytesIO()
    if path.suffix.lower() == ".parquet":
        predictions.write_parquet(content)
    else:
        predictions.write_csv(content)
    try:
        write_whole(path, content.getvalue())
    except (OSError, ValueError) as error:
        raise RunnerError(f"{path}: the predictions cannot be written here ({error}). Choose another --out.") from None


def stored_model(paths: RunPaths, state: RunState) -> FinalModel:
    if not state.stops:
        raise RunnerError(
            f'Run "{paths.name}" has no final model yet. Finish it with `runner stop`, or pass --round N.'
        )
    stop = state.stops[-1]
    model = FinalModel.load(paths.model(stop.model))
    paths.check_model(stop.model, {name: own for name, own in stop.files.items() if Path(name).stem in FILES.values()})
    named = (own for name in state.contract.scope.forbidden_columns for own in model.layout.named(name))
    used = {source for sources in model.recipe.sources().values() for source in sources}
    if forbidden := used & model.layout.with_copies(named):
        raise RunnerError(
            f"The final model uses {listed(sorted(forbidden))}, which the contract now forbids. "
            "Finish the run with `runner stop`, which fits a new one."
        )
    return model


def _of_round(paths: RunPaths, state: RunState, number: int) -> FinalModel:
    if not 0 <= number < len(state.rounds) or state.rounds[number].recipe is None:
        raise RunnerError(
            f'Run "{paths.name}" has no model for round {number}. Choose a round that was promoted or rejected.'
        )
    file, contract = recorded_contract(paths, state), state.contract
    with open_evaluator(file, paths.workspace) as evaluator:
        with file.locating():
            check_same_data(evaluator, state.started)
        recipe = RoundFiles(paths).recipe(state.rounds[number])
        visibility = Visibility(evaluator.dataset, contract, standing_warnings(state, contract))
        if visibility.permitted(recipe).inputs != recipe.inputs:
            raise RunnerError(
                f"Round {number} uses a column that is now forbidden or quarantined. Choose a later round."
            )
        evaluator = evaluator.opened(recipe, Limits())
        job = final_job(evaluator, recipe, Limits())
        job = replace(job, fold=replace(job.fold, scored=job.fold.scored[:0]))
        return as_model(
            evaluator, paths.name, number, job, evaluator.fitter.fit([job], Limits(), evaluator.dataset.labels)[0]
        )
