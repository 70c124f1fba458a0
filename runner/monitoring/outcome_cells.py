"""Reads later rows' labels and weights as training read them, and tells which outcomes are due."""

from datetime import date, datetime, time

import numpy as np
import polars as pl

from runner.contract.data_section import BASE
from runner.data import numbers
from runner.data.column_types import ColumnType, as_text
from runner.data.columns import SHOWN_CHARACTERS, ColumnTyper
from runner.data.dates import later_by
from runner.data.files import RawTable
from runner.data.labels import Floats, Target
from runner.data.layout import Layout, match_column
from runner.data.missing import is_missing
from runner.errors import RunnerError, counted, listed

_NUMBERS_OF_FLAGS = {"false": "0", "true": "1"}


def type_of_unseen(name: str, layout: Layout, target: Target) -> ColumnType:
    """Return the type of a target, the weight or the fold column, none of which a model's layout has."""
    data = layout.data
    missing = tuple(data.missing_values.get(name, ()))
    if name in target.names:
        return ColumnType(kind=target.kind, missing=missing)
    return ColumnType(kind="number" if name == data.weight else "text", missing=missing)


def are_due(rows: pl.DataFrame, layout: Layout, as_of: date | None) -> np.ndarray:
    """Mark the rows whose outcome was known by the end of a day. With no day or no `label_delay`, all are."""
    if not (as_of and layout.data.time and layout.label_delay):
        return np.ones(rows.height, bool)
    due = later_by(layout.latest_decision_days(rows[layout.data.time]), layout.label_delay)
    return (due <= datetime.combine(as_of, time.max)).to_numpy()


def read_labels(raw: RawTable, layout: Layout, target: Target, are_wanted: np.ndarray) -> Floats:
    """Return rows × targets, with NaN for a label that is blank or not wanted. Refuse a wanted one that is bad."""
    labels = np.full((raw.frame.height, len(target.names)), np.nan)
    names_in_file = [match_column(name, raw.frame.columns) for name in target.names]
    typer = _typer(raw, layout)
    for place, (name, name_in_file) in enumerate(zip(target.names, names_in_file, strict=True)):
        if name_in_file is None:
            continue
        column_type = type_of_unseen(name, layout, target)
        if target.task == "regression":
            amounts = typer.convert(name_in_file, column_type, lenient=True).cast(pl.Float64).to_numpy()
            values = np.where(np.isfinite(amounts), amounts, np.nan)
            advice = "is not an amount. Correct it, or leave it blank"
        else:
            cells = typer.convert(name_in_file, column_type.model_copy(update={"kind": "text"}))
            values = _classes_of(cells, target)
            advice = f"is none of the labels of training ({listed(target.classes)}). Correct it, or leave it blank"
        are_bad = are_wanted & np.isnan(values) & typer.is_stated(name_in_file, column_type).to_numpy()
        _refuse(raw, name_in_file, are_bad, advice)
        labels[are_wanted, place] = values[are_wanted]
    return labels


def read_weights(raw: RawTable, layout: Layout, target: Target, are_wanted: np.ndarray, warnings: list[str]) -> Floats:
    """Return each row's weight, and refuse a wanted one that is bad. Without the column, every row weighs 1."""
    name = layout.data.weight
    name_in_file = match_column(name, raw.frame.columns) if name else None
    if not name or name_in_file is None:
        if name and are_wanted.any():
            warnings.append(f'The input lacks the weight "{name}", so each of its rows weighs the same.')
        return np.ones(raw.frame.height)
    column = _typer(raw, layout).convert(name_in_file, type_of_unseen(name, layout, target), lenient=True)
    weights = column.cast(pl.Float64).to_numpy()
    are_valid = np.isfinite(weights) & (weights >= 0)
    _refuse(raw, name_in_file, are_wanted & ~are_valid, "is not a weight of 0 or more. Correct it")
    return np.where(are_valid, weights, 0)


def _typer(raw: RawTable, layout: Layout) -> ColumnTyper:
    return ColumnTyper(raw, layout.data.spelling_of(BASE), layout.data.timezone, layout.edition)


def _classes_of(cells: pl.Series, target: Target) -> Floats:
    """Return each cell's place among the classes, or NaN. Case does not matter, and 1.0 and `true` are both 1."""
    classes = pl.Series(target.classes)
    places = pl.Series(range(len(classes)), dtype=pl.Float64)
    found = cells.str.to_lowercase().replace_strict(classes.str.to_lowercase(), places, default=None)
    of_classes = _as_numbers(classes)
    if not of_classes.has_nulls() and of_classes.n_unique() == len(classes):
        found = found.fill_null(_as_numbers(cells).replace_strict(of_classes, places, default=None))
    return found.cast(pl.Float64).to_numpy()


def _as_numbers(cells: pl.Series) -> pl.Series:
    text = cells.str.to_lowercase().replace(_NUMBERS_OF_FLAGS).str.replace(r",(0{1,2})$", ".$1")
    return numbers.parse_numbers(text.set(is_missing(text), None), ".")


def _refuse(raw: RawTable, name: str, are_bad: np.ndarray, advice: str) -> None:
    if not are_bad.any():
        return
    first = int(np.flatnonzero(are_bad)[0])
    cell = as_text(raw.frame[name])[first] or ""
    rows = counted(int(are_bad.sum()), "such row")
    raise RunnerError(f'{raw.place(first)}: "{name}" holds {cell[:SHOWN_CHARACTERS]!r}, which {advice} ({rows}).')
