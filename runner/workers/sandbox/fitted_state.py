"""What an agent's `fit` returns, as JSON and back. Only the sandbox does either: elsewhere it is just data."""

import base64
import io
import math
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import polars as pl


def encode(value: Any) -> Any:
    """A JSON object always has one key, which names what it stands for."""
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
    content = io.BytesIO()
    match value:
        case np.ndarray():
            kind = "array"
            np.save(content, value, allow_pickle=False)
        case pl.DataFrame() | pl.Series():
            kind = "polars" if isinstance(value, pl.DataFrame) else "polars_series"
            pl.DataFrame(value).write_ipc(content)
        case pd.DataFrame():
            kind = "pandas"
            value.to_parquet(content)
        case pd.Series():
            return {"pandas_series": [encode(value.to_frame("values")), encode(value.name)]}
        case _:
            raise TypeError(
                f"fit returned a {type(value).__name__}, and state must be data: numbers, text, dates, lists, dicts, "
                "arrays and frames. Return a model's coefficients, a booster's text, or the rows to compare with"
            )
    return {kind: base64.b64encode(content.getvalue()).decode()}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    return _DECODERS[kind](decode(content))


def _file(text: str) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(text))


_DECODERS: dict[str, Any] = {
    "float": float,
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "objects": lambda items: np.array(items, dtype=object),
    "array": lambda text: np.load(_file(text), allow_pickle=False),
    "polars": lambda text: pl.read_ipc(_file(text)),
    "polars_series": lambda text: pl.read_ipc(_file(text)).to_series(),
    "pandas": lambda text: pd.read_parquet(_file(text)),
    "pandas_series": lambda parts: parts[0]["values"].rename(parts[1]),
}
