"""Scores frames with an export, for the process of an MLflow model. Only whoever loads the model names files."""

import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import polars as pl

from runner.contract.addresses import needs_snapshot
from runner.contract.data_section import BASE
from runner.data.files import RawTable, matching_files
from runner.data.layout import match_column
from runner.errors import RoundEnded, RunnerError, suggestion
from runner.export.messages import for_mlflow, for_the_script
from runner.export.score import WARNING_PREFIX, ExportedModel, has_python
from runner.features.large_input import Scored
from runner.features.new_rows import columns_read
from runner.records.text import printable
from runner.serving.extras import Extras
from runner.serving.frame_cells import GivenFrame
from runner.serving.older_profiles import profile_of
from runner.serving.surprises import refuse_if_warned
from runner.workers.sandbox.environment import SETTINGS_THAT_MOVE_VALUES

_LOG = logging.getLogger("runner_model")
_NAME_OF_THE_ROWS = "the input"
_HOW_TO_CONFIGURE = "Pass it to `load_model` as `model_config`, or set MLFLOW_PYFUNC_INFERENCE_CONFIG to it."


class FrameScorer:
    """An export, and the places of its related tables."""

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        """`config` may give `tables`, a file for each name, and `data`, the folder of the others.

        A related table that cannot be found is a `RunnerError` now, so that no server starts without it.
        """
        self._model = ExportedModel(folder)
        self._profile = profile_of(self._model.scorer(), self._model.layout)
        self._table_files = self._given_files(config.get("tables") or {})
        self._data_dir = Path(config.get("data") or folder).absolute()
        self._check_tables_exist(has_data_dir=bool(config.get("data")))
        # Python features seed the process's random numbers, so two requests at once would disturb each other.
        self._one_at_a_time = threading.Lock()

    def predict(self, frame: pd.DataFrame, params: Mapping[str, Any]) -> pd.DataFrame:
        """Return the submission's columns for these rows, or raise a `RunnerError`. Warnings are logged."""
        extras = Extras(int(params.get("reasons", 0)), params.get("points", False), params.get("grades", False))
        extras.check()
        if not len(frame):
            raise RunnerError("The input has no rows.")
        try:
            scores, warnings = self._score(frame, extras)
        except (RunnerError, RoundEnded, OSError, duckdb.Error) as error:
            raise RunnerError(for_mlflow(for_the_script(error))) from None
        if params.get("strict"):
            refuse_if_warned(warnings, "`strict`")
        for warning in warnings:
            _LOG.warning("%s", printable(warning))
        return self._as_answer(scores, frame)

    def _given_files(self, tables: Any) -> dict[str, str]:
        if not isinstance(tables, Mapping) or not all(isinstance(file, str | Path) for file in tables.values()):
            raise RunnerError('`tables` in the model config must give a file for each name: {"NAME": "FILE"}.')
        known = self._model.layout.data.tables
        for name, file in tables.items():
            if name not in known:
                raise RunnerError(f'The model has no table "{name}". {suggestion(name, known)}')
            if "://" in str(file) or needs_snapshot(str(file)):  # It is not quoted, since it may hold a password.
                raise RunnerError(f'Table "{name}": the model reads neither SQLite nor a server. Name a file.')
        return {name: str(Path(file).absolute()) for name, file in tables.items()}

    def _check_tables_exist(self, has_data_dir: bool) -> None:
        layout = self._model.layout
        for name in sorted(columns_read(layout, self._model.recipe).keys() - {BASE}):
            address = self._table_files.get(name, layout.data.tables[name].path)
            if name not in self._table_files and (needs_snapshot(address) or not has_data_dir):
                raise RunnerError(
                    f'The model needs the related table "{name}", and holds no copy of it. Name its file in the model '
                    f'config: {{"tables": {{"{name}": "FILE"}}}}. {_HOW_TO_CONFIGURE}'
                )
            if not _is_there(address, self._data_dir):
                raise RunnerError(
                    f'Table "{name}": there is no file {self._data_dir / address}. Check the model config.'
                )

    def _score(self, frame: pd.DataFrame, extras: Extras) -> Scored:
        model = self._model
        warnings: list[str] = []
        ids = [name for name in (model.layout.data.id, model.manifest.form.id) if name]
        cells = GivenFrame(frame, _NAME_OF_THE_ROWS).read(BASE, model.layout, self._profile, ids, warnings)
        if has_python(model.recipe) and not _runs_as_in_training():
            scores, later_warnings = self._score_by_the_script(cells, extras)
        else:
            with self._one_at_a_time:
                scores, later_warnings = model.scores_and_warnings(cells, self._table_files, self._data_dir, extras)
        return scores, warnings + later_warnings

    def _score_by_the_script(self, cells: RawTable, extras: Extras) -> Scored:
        """Score in a new interpreter, since a running one cannot be given the seed of hashes that training had."""
        with tempfile.TemporaryDirectory() as scratch:
            rows = Path(scratch, "input.parquet")
            out = Path(scratch, "scores.parquet")
            cells.frame.write_parquet(rows)
            flags = [f"--input={rows}", f"--out={out}", f"--data={self._data_dir}", f"--reasons={extras.reasons}"]
            flags += [f"--table={name}={file}" for name, file in self._table_files.items()]
            flags += [flag for flag, is_on in (("--points", extras.points), ("--grades", extras.grades)) if is_on]
            done = subprocess.run(
                [sys.executable, self._model.folder / "score.py", *flags],
                env=os.environ | SETTINGS_THAT_MOVE_VALUES,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
            lines = done.stderr.replace(str(rows), _NAME_OF_THE_ROWS).splitlines()
            if done.returncode:
                _LOG.error("%s", done.stderr)
                raise RunnerError(lines[-1] if lines else f"score.py ended with status {done.returncode}.")
            warnings = [line.removeprefix(WARNING_PREFIX) for line in lines if line.startswith(WARNING_PREFIX)]
            return pl.read_parquet(out.read_bytes()), warnings

    def _as_answer(self, scores: pl.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the scores with the caller's own index and ids. A blank is None, since JSON has no NaN."""
        answer = scores.to_pandas().set_axis(frame.index)
        for column in scores:
            if column.has_nulls():
                answer[column.name] = pd.Series(column.to_list(), frame.index, dtype=object)
        id_column = self._model.manifest.form.id
        if id_column in scores.columns and (given := match_column(id_column, list(frame.columns))):
            answer[id_column] = frame[given].array
        return answer


def _runs_as_in_training() -> bool:
    return not sys.flags.hash_randomization and SETTINGS_THAT_MOVE_VALUES.items() <= os.environ.items()


def _is_there(address: str, folder: Path) -> bool:
    try:
        return all(path.exists() for path in matching_files(address, folder))
    except FileNotFoundError:
        return False
