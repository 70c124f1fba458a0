"""Calls the functions of an agent's Python, inside the sandbox. The supervisor trusts nothing that this returns."""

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

# The name under which the code appears in a traceback. No such file exists.
_FILE_NAME = "proposal.py"
_MOST_ERROR_CHARACTERS = 2000
_MICROSECONDS_IN_A_DAY = 86_400e6


def answer(task: Message) -> Message:
    """Run the task's `source`, call the functions that `calls` names in turn, and return the last one's result.

    Each function is handed the state that `fit` returned before it, or else the task's `state`. The reply holds the
    value `state` after `fit`, the table `result` after any other function, and the value `error` if anything raised.
    """
    source = task.values["source"]
    state = task.values.get("state")
    linecache.cache[_FILE_NAME] = (len(source), None, source.splitlines(keepends=True), _FILE_NAME)
    random.seed(0)
    np.random.seed(0)
    try:
        frames = {name: pl.DataFrame(table) for name, table in task.tables.items()}
        namespace: dict[str, Any] = {"__name__": "proposal"}
        exec(compile(source, _FILE_NAME, "exec"), namespace)
        reply = Message({})
        for function in task.values["calls"]:
            result = namespace[function](*_arguments(function, frames, state))
            if function == "fit":
                state = fitted_state.encode(result)
                reply = Message({"state": state})
            elif function == "predict":
                reply = Message({}, {"result": _predictions_table(result)})
            else:
                reply = Message({}, {"result": _features_table(result)})
        return reply
    except BaseException as error:
        _print_traceback(error)
        return _error_reply(error)


def _arguments(function: str, frames: dict[str, pl.DataFrame], state: Any) -> list[Any]:
    """Return what a function is called with. A model is given one frame of inputs, and a feature its tables by name."""
    is_model = INPUTS in frames
    rows = frames[INPUTS] if is_model else {name: frame for name, frame in frames.items() if name != LABELS}
    if function == "build":
        return [rows]
    if function != "fit":
        return [rows, fitted_state.decode(state)]
    if is_model:
        outcomes = frames[LABELS]
        return [rows, labels_in(outcomes.to_arrow()), outcomes["weight"].to_numpy(writable=True)]
    if LABELS in frames:
        return [rows, frames[LABELS]]
    return [rows]


def _print_traceback(error: BaseException) -> None:
    """Print an error's traceback without its first frame, which is `answer`'s and not the agent's."""
    frames = error.__traceback__
    traceback.print_exception(type(error), error, frames.tb_next if frames else None)


def _error_reply(error: BaseException) -> Message:
    """Return the reply that gives an error's classes, the innermost line of the agent's code, and its message."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE_NAME]
    report = {
        "kinds": [kind.__name__ for kind in type(error).__mro__],
        "line": lines[-1] if lines else None,
        "text": str(error)[:_MOST_ERROR_CHARACTERS],
    }
    return Message({"error": report})


def _predictions_table(result: Any) -> pa.Table:
    values = np.asarray(result, dtype=np.float64)
    if values.ndim not in (1, 2):
        raise TypeError("predict must return an array with one row for each row of X")
    columns = values.T if values.ndim == 2 else [values]
    return pa.table({str(position): column for position, column in enumerate(columns)})


def _features_table(result: Any) -> pa.Table:
    if isinstance(result, pd.DataFrame):
        if "_row" not in result.columns:
            result = result.reset_index()
        result = pl.from_pandas(result)
    if not isinstance(result, pl.DataFrame | pl.LazyFrame):
        raise TypeError(f"it must return a Polars or pandas frame, and returned {type(result).__name__}")
    return pa.table({column.name: _in_a_feature_type(column).to_arrow() for column in result.lazy().collect()})


def _in_a_feature_type(column: pl.Series) -> pl.Series:
    """Return an output as floats, times or text. A duration becomes days.

    Every number is a float, since pandas makes one of an integer whenever a batch has a blank.
    """
    dtype = column.dtype
    if column.name == "_row":
        return column.cast(pl.Int64)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / _MICROSECONDS_IN_A_DAY
    if dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime("us"))
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    raise TypeError(f'"{column.name}" is a {dtype}, and must be a number, text, flag or date')
