"""The Python interface, which `runner` exports."""

import os
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from runner.commands.predict import GivenTable, predict
from runner.commands.progress import showing_progress
from runner.commands.run_tables import champion_features, leaderboard
from runner.commands.status import status_of
from runner.commands.written_contract import write_contract
from runner.contract.addresses import FRAME_PREFIX, label_of
from runner.data.layout import match_column
from runner.errors import RunnerError
from runner.journal.replay import load_contract_in, load_state
from runner.journal.store import read_chain
from runner.monitoring.monitor import monitor
from runner.monitoring.options import MonitorOptions
from runner.records.clock import awake_time
from runner.records.workspace import RunPaths, Workspace
from runner.reports.evidence import evidence_so_far
from runner.reports.notebook_view import notebook_view
from runner.serving.extras import Extras
from runner.serving.final_model import FinalModel
from runner.serving.frame_cells import GivenFrame, pandas_columns
from runner.supervisor.observing import Observer
from runner.supervisor.starting import start_run

_PathLike = str | os.PathLike[str]


class Run:
    """A run in a workspace, live or finished. Get one from `start` or `load_run`."""

    def __init__(self, _paths: RunPaths) -> None:
        self._paths = _paths

    def __repr__(self) -> str:
        return f"<Run {self.name!r} in {self._paths.workspace.root}>"

    def _repr_html_(self) -> str:
        state = load_state(self._paths)
        return notebook_view(self.name, status_of(self._paths, state)["state"], evidence_so_far(self._paths, state))

    @property
    def name(self) -> str:
        """The run's name, which is the `name` of its contract."""
        return self._paths.name

    def status(self) -> dict[str, Any]:
        """Return what `runner status --json` prints."""
        return dict(status_of(self._paths))

    def events(self) -> list[dict[str, Any]]:
        """Return the journal's lines, with their hash chain checked."""
        return read_chain(self._paths).lines

    def leaderboard(self) -> pd.DataFrame:
        """Return a row for each round that was promoted or rejected with a score, the best first."""
        return leaderboard(load_state(self._paths))

    def features(self) -> pd.DataFrame:
        """Return a row for each of the champion's inputs, the most important first."""
        return champion_features(self._paths, load_state(self._paths))

    def predict(
        self,
        frame: pd.DataFrame | pl.DataFrame,
        tables: Mapping[str, pd.DataFrame | pl.DataFrame | np.ndarray] | None = None,
        *,
        reasons: int = 0,
        strict: bool = False,
        points: bool = False,
        grades: bool = False,
    ) -> pd.DataFrame:
        """Score rows with the final model, and return the submission's columns in input order.

        `tables` replaces related tables, and gives tensors, by name. The others are read from where the run read them.
        With `strict`, input that would get a warning raises `RunnerError`.
        """
        given_tables = _given_tables(tables)
        strict_option = "strict=True" if strict else None
        rows = GivenFrame(frame, "frame")
        predicted = predict(
            self._paths, rows, given_tables, Extras(reasons, points, grades), strict_option=strict_option
        )
        for warning in predicted.warnings:
            warnings.warn(warning, stacklevel=2)

        result = predicted.predictions.to_pandas()
        _restore_label_types(result, predicted.model)
        _restore_ids(result, frame, predicted.model)
        if isinstance(frame, pd.DataFrame):
            return result.set_axis(frame.index)
        return result

    def monitor(
        self,
        frame: pd.DataFrame | pl.DataFrame,
        tables: Mapping[str, pd.DataFrame | pl.DataFrame | np.ndarray] | None = None,
        *,
        as_of: date | str | None = None,
        since: date | str | None = None,
        max_psi: float | None = None,
    ) -> dict[str, Any]:
        """Do what `runner monitor` does with these later rows, and return what its `--json` prints.

        `tables` is as for `predict`. Outcomes that were not due by `as_of`, which is today by default, are left out.
        So are the rows from before `since`.
        """
        options = MonitorOptions(as_of, since, max_psi)
        return monitor(self._paths, GivenFrame(frame, "frame"), _given_tables(tables), options).as_json()


def start(
    rules: _PathLike | Mapping[str, Any],
    *,
    data: Mapping[str, pd.DataFrame | pl.DataFrame] | None = None,
    workspace: _PathLike = ".",
    agent: str | None = None,
    max_rounds: int | None = None,
    max_time: str | float | None = None,
    from_run: str | None = None,
    progress: bool = False,
) -> Run:
    """Do what `runner start` does, and return when the run has finished. Only with `progress` is anything printed.

    `rules` is a contract's file, or its keys as a dict. `data` gives frames in place of files, by the names `train`,
    `test` and `sample_submission` and those of related tables. The run keeps a copy of each, so a resume needs none.
    """
    began = awake_time()
    if not isinstance(data, Mapping | None):
        raise RunnerError(f'data must be a dict such as {{"train": frame}}, and is a {type(data).__name__}.')
    given = data or {}
    addresses = {name: f"{FRAME_PREFIX}{name}" for name in given}
    frames = {address: GivenFrame(given[name], label_of(address)).whole() for name, address in addresses.items()}

    place = Workspace(Path(workspace).absolute())
    path = write_contract(rules, place, list(given)) if isinstance(rules, Mapping) else Path(rules)
    flags = {"agent": agent, "max_rounds": max_rounds, "max_time": max_time}
    file = load_contract_in(place, path, flags, list(given))
    with showing_progress() if progress else nullcontext(Observer()) as observer:
        return Run(start_run(file, place, from_run, observer, began, frames=frames))


def load_run(run: str | None = None, *, workspace: _PathLike = ".") -> Run:
    """Return an existing run. Its name may be left out where the workspace has only one."""
    name = None if run is None else str(run)
    return Run(Workspace(Path(workspace).absolute()).find(name))


def _given_tables(tables: Mapping[str, pd.DataFrame | pl.DataFrame | np.ndarray] | None) -> dict[str, GivenTable]:
    return {
        name: table if isinstance(table, np.ndarray) else GivenFrame(table, f'tables["{name}"]')
        for name, table in (tables or {}).items()
    }


def _restore_label_types(result: pd.DataFrame, model: FinalModel) -> None:
    """Turn predicted labels, which are text, back into the flags or integers that the target held."""
    form = model.manifest.form
    if not form.as_labels:
        return
    for output in form.outputs:
        if model.manifest.target.kind == "boolean":
            result[output] = result[output].str.lower() == "true"
        elif model.manifest.target.kind == "integer":
            result[output] = pd.to_numeric(result[output])


def _restore_ids(result: pd.DataFrame, frame: pd.DataFrame | pl.DataFrame, model: FinalModel) -> None:
    """Give the result the frame's own ids, so that they keep their type."""
    id_column = model.manifest.form.id
    if not id_column:
        return
    if isinstance(frame, pd.DataFrame):
        columns = dict(pandas_columns(frame))
        if name := match_column(id_column, columns):
            result[id_column] = columns[name].array
        return
    polars_columns = {column.name.strip(): column for column in frame}
    if name := match_column(id_column, polars_columns):
        ids = polars_columns[name]
        # NumPy would make floats of long integers beside a blank.
        result[id_column] = ids.to_pandas(use_pyarrow_extension_array=ids.has_nulls())
