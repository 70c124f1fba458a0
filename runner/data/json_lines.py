"""Reads files with one JSON object a line. Numbers stay text, and are typed like those of any other file."""

import io
import itertools
import json
from dataclasses import dataclass
from typing import Any

import polars as pl

from runner.errors import RunnerError


@dataclass(frozen=True)
class JsonLines:
    """A file's objects as a table, with a column for every key that any of them has."""

    header: list[str]
    cells: pl.DataFrame
    lines: list[int]
    """The line of each row."""


def parse_json_lines(text: str, label: str) -> JsonLines:
    """Turn a file's text into cells. `label` names the file in messages."""
    objects = _objects_by_line(text, label)
    header = list(dict.fromkeys(itertools.chain.from_iterable(objects.values())))
    columns = {}
    for position, name in enumerate(header):
        columns[str(position)] = [_as_cell(row.get(name)) for row in objects.values()]
    return JsonLines(header, pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), list(objects))


def _objects_by_line(text: str, label: str) -> dict[int, dict[str, Any]]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    objects = {}
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        try:
            objects[number] = {**decoder.decode(line)}  # Any other value than an object raises a TypeError.
        except (ValueError, TypeError, RecursionError):
            raise RunnerError(f"{label}, line {number}: this is not one JSON object. Each line must be one.") from None
    return objects


def _as_cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value)
