"""Calls an agent's Python in the sandbox, and turns what comes back into checked values or a safe reason."""

import builtins
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.data_section import BASE, FEATURES, ROW
from runner.data.columns import DTYPES
from runner.errors import RoundEnded, UnknownName
from runner.features.python_source import PythonSource
from runner.records.recipe import FeatureSet
from runner.workers.messages import INPUTS, LABELS, Message, label_columns
from runner.workers.pool import Limits
from runner.workers.sandbox.host import Sandbox

Tables = dict[str, pa.Table]

_TYPES = (pa.int64(), pa.float64(), pa.large_string(), pa.string(), pa.timestamp("us"))
# Code could name an exception after a cell, so a reason holds only names that exist already.
_KNOWN_ERRORS = {
    name
    for module in (builtins, pl.exceptions)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, BaseException)
}
_MADE_UP_ROWS = 200


def fit(sandbox: Sandbox, source: str, each: Iterable[Tables], limits: Limits) -> list[Any]:
    replies = _call(sandbox, source, "fit", ((tables, None) for tables in each), limits)
    return [reply.values.get("state") for reply in replies]


def apply(
    sandbox: Sandbox, group: FeatureSet, each: Iterable[tuple[Tables, Any]], limits: Limits
) -> list[pl.DataFrame]:
    return results(sandbox, group.python, "transform" if group.learns else "build", each, limits)


def results(
    sandbox: Sandbox, source: str, function: str, each: Iterable[tuple[Tables, Any]], limits: Limits
) -> list[pl.DataFrame]:
    frames = []
    for reply in _call(sandbox, source, function, each, limits):
        table = reply.tables.get("result")
        if table is None or any(kind not in _TYPES for kind in table.schema.types) or _repeats(table.column_names):
            raise RoundEnded("failed", "python", "What it returned is not a frame with a name for each column.")
        if function != "predict" and (ROW not in table.column_names or table[ROW].type != pa.int64()):
            raise RoundEnded("failed", "python", "It must return _row and at least one new column.")
        frames.append(pl.DataFrame(table.replace_schema_metadata()))
    return frames


def conformed(result: pl.DataFrame, group: FeatureSet) -> pl.DataFrame:
    """The set's outputs with their types, whatever a batch's blanks made of them. One that is missing is NULL."""
    columns = [result[ROW]]
    for feature in group.features:
        dtype, found = DTYPES[feature.kind], result.get_column(feature.output, default=None)
        if found is None or found.null_count() == len(found):
            found = pl.Series(feature.output, [None] * result.height, dtype)
        if found.dtype != dtype:
            raise RoundEnded("failed", "python", f'"{feature.name}" changes its type with the rows. Cast it.')
        columns.append(found)
    return pl.DataFrame(columns)


def names_without_data(sandbox: Sandbox, group: FeatureSet, like: Tables, limits: Limits) -> list[str]:
    """What the outputs are called on made-up rows of the same types."""
    schemas = {name: table.schema for name, table in like.items()}
    schemas |= {LABELS: _outcomes(sandbox)} if group.learns == "labels" else {}
    order = {"source": group.python, "calls": ["fit", "transform"] if group.learns else ["build"]}
    tables = {name: _made_up(name, schema, _MADE_UP_ROWS) for name, schema in schemas.items()}
    (reply,) = sandbox.run([Message(order, tables)], _Unheard(limits))
    return list(reply.tables["result"].column_names) if "result" in reply.tables else []


def _outcomes(sandbox: Sandbox) -> pa.Schema:
    labels = label_columns(np.zeros((0, len(sandbox.contract.data.targets))))
    return pa.schema({ROW: pa.int64(), **dict.fromkeys([*labels, "weight"], pa.float64())})


def _repeats(names: list[str]) -> bool:
    return len({name.lower() for name in names}) < len(names)


def _call(
    sandbox: Sandbox, source: str, function: str, each: Iterable[tuple[Tables, Any]], limits: Limits
) -> list[Message]:
    schemas: dict[str, pa.Schema] = {}

    def tasks() -> Iterator[Message]:
        for tables, state in each:
            schemas.update({name: table.schema for name, table in tables.items()})
            yield Message({"source": source, "calls": [function], "state": state}, tables)

    replies = sandbox.run(tasks(), limits)
    if failed := next((reply for reply in replies if "error" in reply.values), None):
        what = _in_words(failed.values["error"], source)
        message = _reproduced(sandbox, source, function, schemas, what, limits)
        reason = f"{what}: {message}" if message else f"{what} on the data; the round's log has the message."
        names = PythonSource.parse(source).strings if what.endswith(("ColumnNotFoundError", "KeyError")) else set()
        names -= {"label", "weight"} if LABELS in schemas else set()
        raise UnknownName("python", reason, failed.values["printed"], names)
    return replies


def _in_words(error: Any, source: str) -> str:
    kinds, line = (error.get("kinds"), error.get("line")) if isinstance(error, dict) else (None, None)
    kind = next((k for k in kinds if str(k) in _KNOWN_ERRORS), None) if isinstance(kinds, list) else None
    where = f"Line {line}" if type(line) is int and 0 < line <= source.count("\n") + 1 else "It"
    return f"{where} raised {kind or 'an error'}"


def _reproduced(
    sandbox: Sandbox, source: str, function: str, schemas: dict[str, pa.Schema], what: str, limits: Limits
) -> str:
    """The message, if the same error comes of made-up rows. That one cannot quote a cell, so anyone may read it."""
    if function == "predict" or (function == "transform" and PythonSource.parse(source).learns == "labels"):
        schemas = schemas | {LABELS: _outcomes(sandbox)}
    calls = ["fit", function] if function in ("transform", "predict") else [function]
    tasks = [
        Message({"source": source, "calls": calls}, {name: _made_up(name, s, rows) for name, s in schemas.items()})
        for rows in (_MADE_UP_ROWS, 1)
    ]
    for reply in sandbox.run(tasks, _Unheard(limits)):
        if isinstance(error := reply.values.get("error"), dict) and _in_words(error, source) == what:
            return " ".join(str(error.get("text")).encode(errors="replace").decode().split())[:500]
    return ""


class _Unheard(Limits):
    """What is printed about made-up rows does not belong in the round's log."""

    def __init__(self, inner: Limits) -> None:
        self._inner, self.memory = inner, inner.memory

    def check(self) -> None:
        self._inner.check()


def _made_up(name: str, schema: pa.Schema, rows: int) -> pa.Table:
    """Three events for each of many rows, or none for a row alone."""
    each = 1 if name in (BASE, FEATURES, INPUTS, LABELS) else 3 * (rows > 1)
    position = np.arange(rows * each)
    columns = {}
    for number, field in enumerate(schema):
        values = pa.array(1001 + (position * (2 * number + 1)) % 29, mask=position % 17 == 5)
        if field.name == ROW:
            values = pa.array(position // max(each, 1))
        elif name == LABELS:
            values = pa.array(position % 2 if field.name != "weight" else np.ones(len(position)))
        elif pa.types.is_large_string(field.type) or pa.types.is_string(field.type):
            values = pa.array([None if n is None else f"made up {n % 4}" for n in values.to_pylist()], field.type)
        elif pa.types.is_nested(field.type):
            values = pa.array([[{"i": (n + k) % 7, "j": k, "value": n % 5} for k in range(3)] for n in position])
        elif pa.types.is_temporal(field.type):
            values = values.cast(pa.int32()).cast(pa.date32())
        columns[field.name] = values.cast(field.type)
    return pa.table(columns)
