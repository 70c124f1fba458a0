"""The Python interface, which `runner` exports."""

import os
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from runner.commands import predict
from runner.commands.status import status_of
from runner.contract.loading import load_contract
from runner.data.files import from_frame
from runner.data.layout import match_column
from runner.errors import RunnerError
from runner.journal.store import read_chain
from runner.records.workspace import RunPaths, Workspace
from runner.supervisor.starting import Observer, start_run

_Path = str | os.PathLike[str]


class Run:
    """A run in a workspace, live or finished. Get one from `start` or `load_run`."""

    def __init__(self, _paths: RunPaths) -> None:
        self._paths = _paths

    def __repr__(self) -> str:
        return f"<Run {self.name!r} in {self._paths.workspace.root}>"

    @property
    def name(self) -> str:
        return self._paths.name

    def status(self) -> dict[str, Any]:
        """What `runner status --json` prints."""
        return status_of(self._paths)

    def events(self) -> list[dict[str, Any]]:
        """The journal's lines, with their hash chain checked."""
        return read_chain(self._paths).lines

    def predict(
        self,
        frame: pd.DataFrame | pl.DataFrame,
        tables: Mapping[str, pd.DataFrame | pl.DataFrame | np.ndarray] | None = None,
        *,
        reasons: int = 0,
    ) -> pd.DataFrame:
        """Scores rows with the final model: the submission's columns, in input order.

        `tables` replaces related tables, and gives tensors, by name. The others are read from where the run read them.
        """
        readers = {
            name: table if isinstance(table, np.ndarray) else _reader(table, f'tables["{name}"]')
            for name, table in (tables or {}).items()
        }
        model, predictions, notes = predict.predict(self._paths, _reader(frame, "frame"), readers, None, reasons)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        form, target = model.manifest.form, model.manifest.target
        result = predictions.to_pandas()
        for output in form.outputs * (form.as_labels and target.kind in ("integer", "boolean")):
            labels = result[output]
            result[output] = labels.str.lower() == "true" if target.kind == "boolean" else pd.to_numeric(labels)
        given = {str(name).strip(): name for name in frame.columns}
        if form.id and (name := match_column(form.id, given)):
            result[form.id] = frame[given[name]].to_numpy()
        return result.set_axis(frame.index) if isinstance(frame, pd.DataFrame) else result


def _reader(frame: Any, label: str) -> predict.Reader:
    if isinstance(frame, pd.DataFrame):
        columns = [_from_pandas(column) for _, column in frame.items()]
        header = [str(name) for name in frame.columns]
    elif isinstance(frame, pl.DataFrame):
        columns, header = frame.get_columns(), frame.columns
    else:
        raise RunnerError(f"{label} must be a pandas or Polars DataFrame, and is a {type(frame).__name__}.")
    cells = pl.DataFrame([column.alias(str(position)) for position, column in enumerate(columns)])
    return lambda spelling: from_frame(cells, label, header)


def _from_pandas(column: pd.Series) -> pl.Series:
    # Objects may mix numbers, text and dates, which Arrow cannot hold. As text they are typed like a file's cells.
    return pl.Series(column.astype("string") if column.dtype == object else column, nan_to_null=True)


def start(
    rules: _Path,
    *,
    workspace: _Path = ".",
    agent: str | None = None,
    max_rounds: int | None = None,
    max_time: str | float | None = None,
    from_run: str | None = None,
) -> Run:
    """Does what `runner start` does, silently, and returns when the run has finished."""
    began = time.monotonic()
    file = load_contract(Path(rules), {"agent": agent, "max_rounds": max_rounds, "max_time": max_time})
    return Run(start_run(file, Workspace(Path(workspace).absolute()), from_run, Observer(), began))


def load_run(run: str | None = None, *, workspace: _Path = ".") -> Run:
    """An existing run. Its name may be left out where the workspace has only one."""
    return Run(Workspace(Path(workspace).absolute()).find(None if run is None else str(run)))
