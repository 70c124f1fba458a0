"""Calls one function of an agent's Python, inside the sandbox. The supervisor trusts nothing that this returns."""

import linecache
import random
import traceback
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from runner.workers.messages import INPUTS, LABELS, Message, labels_in
from runner.workers.sandbox import fitted_state

_FILE = "proposal.py"


def answer(task: Message) -> Message:
    """`calls` names the functions to call in turn. Each is handed the state that the one before returned."""
    source, state = task.values["source"], task.values.get("state")
    linecache.cache[_FILE] = (len(source), None, source.splitlines(keepends=True), _FILE)
    random.seed(0)
    np.random.seed(0)
    try:
        frames = {name: pl.DataFrame(table) for name, table in task.tables.items()}
        code: dict[str, Any] = {"__name__": "proposal"}
        exec(compile(source, _FILE, "exec"), code)
        reply = Message({})
        for name in task.values["calls"]:
            result = code[name](*_arguments(name, frames, state))
            if name == "fit":
                reply = Message({"state": (state := fitted_state.encode(result))})
            else:
                reply = Message({}, {"result": _predictions(result) if name == "predict" else _features(result)})
        return reply
    except BaseException as error:
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE]
        kinds = [kind.__name__ for kind in type(error).__mro__]
        return Message({"error": {"kinds": kinds, "line": lines[-1] if lines else None, "text": str(error)[:2000]}})


def _arguments(function: str, frames: dict[str, pl.DataFrame], state: Any) -> list[Any]:
    rows = frames.get(INPUTS, {name: frame for name, frame in frames.items() if name != LABELS})
    if function != "fit":
        return [rows] if function == "build" else [rows, fitted_state.decode(state)]
    if INPUTS in frames:
        return [rows, labels_in(frames[LABELS].to_arrow()), frames[LABELS]["weight"].to_numpy(writable=True)]
    return [rows, frames[LABELS]] if LABELS in frames else [rows]


def _predictions(result: Any) -> pa.Table:
    values = np.asarray(result, dtype=np.float64)
    if values.ndim not in (1, 2):
        raise TypeError("predict must return an array with one row for each row of X")
    columns = values.T if values.ndim == 2 else [values]
    return pa.table({str(position): column for position, column in enumerate(columns)})


def _features(result: Any) -> pa.Table:
    if isinstance(result, pd.DataFrame):
        result = pl.from_pandas(result if "_row" in result.columns else result.reset_index())
    if not isinstance(result, pl.DataFrame | pl.LazyFrame):
        raise TypeError(f"it must return a Polars or pandas frame, and returned {type(result).__name__}")
    return pa.table({column.name: _plain(column).to_arrow() for column in result.lazy().collect()})


def _plain(column: pl.Series) -> pl.Series:
    """Every number is a float, since pandas makes one of an integer whenever a batch has a blank."""
    dtype = column.dtype
    if column.name == "_row":
        return column.cast(pl.Int64)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 86_400e6
    if dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime("us"))
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    raise TypeError(f'"{column.name}" is a {dtype}, and must be a number, text, flag or date')
