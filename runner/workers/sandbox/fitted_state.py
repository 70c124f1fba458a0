"""What an agent's `fit` returns, as JSON and back. Only the sandbox does either: elsewhere it is just data.

What JSON cannot hold becomes an object with one key, which names the type that it stands for. No other objects occur.
"""

import base64
import io
import math
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import polars as pl


def encode(value: Any) -> Any:
    """Return a value in a form that JSON can hold, or raise TypeError if it is not data."""
    match value:
        case np.generic():
            return encode(value.item())
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(item) for item in value]
        case tuple():
            return {"tuple": encode(list(value))}
        case set() | frozenset():
            return {"set": encode(list(value))}
        case dict():
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        case datetime():
            return {"datetime": value.isoformat()}
        case date():
            return {"date": value.isoformat()}
        case np.ndarray() if value.dtype == object:
            return {"objects": encode(value.tolist())}
        case np.ndarray():
            return {"array": _file_as_text(lambda file: np.save(file, value, allow_pickle=False))}
        case pl.DataFrame():
            return {"polars": _file_as_text(pl.DataFrame(value).write_ipc)}
        case pl.Series():
            return {"polars_series": _file_as_text(pl.DataFrame(value).write_ipc)}
        case pd.DataFrame():
            return {"pandas": _file_as_text(value.to_parquet)}
        case pd.Series():
            return {"pandas_series": [encode(value.to_frame("values")), encode(value.name)]}
    raise TypeError(
        f"fit returned a {type(value).__name__}, and state must be data: numbers, text, dates, lists, dicts, "
        "arrays and frames. Return a model's coefficients, a booster's text, or the rows to compare with"
    )


def decode(value: Any) -> Any:
    """Return the value that `encode` was given."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    return _DECODERS[kind](decode(content))


def _file_as_text(write: Callable[[io.BytesIO], object]) -> str:
    """Return in base 64 what a function writes to a file."""
    file = io.BytesIO()
    write(file)
    return base64.b64encode(file.getvalue()).decode()


def _text_as_file(text: str) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(text))


def _pandas_series(frame_and_name: list[Any]) -> Any:
    frame, name = frame_and_name
    return frame["values"].rename(name)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "objects": lambda items: np.array(items, dtype=object),
    "array": lambda text: np.load(_text_as_file(text), allow_pickle=False),
    "polars": lambda text: pl.read_ipc(_text_as_file(text)),
    "polars_series": lambda text: pl.read_ipc(_text_as_file(text)).to_series(),
    "pandas": lambda text: pd.read_parquet(_text_as_file(text)),
    "pandas_series": _pandas_series,
}
