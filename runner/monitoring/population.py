"""Tells which later rows `data.where` admits."""

from typing import NamedTuple

import numpy as np
import polars as pl
import sqlglot
from sqlglot import expressions

from runner.contract.data_section import BASE
from runner.data.columns import ColumnTyper
from runner.data.files import RawTable
from runner.data.frames import POSITION, apply_where, columns_mentioned, typed_frame
from runner.data.labels import Target
from runner.data.layout import Layout, match_column
from runner.errors import ContractError, RunnerError, listed
from runner.monitoring.outcome_cells import type_of_unseen

_DIALECT = "duckdb"


class Admitted(NamedTuple):
    """Which rows belong to the model's population."""

    rows: np.ndarray
    outcomes: np.ndarray
    """The rows that pass the conditions on the target too. A loan that is still running may fail only those."""


def admitted_rows(raw: RawTable, layout: Layout, target: Target, warnings: list[str]) -> Admitted:
    """Apply each part of `data.where` that can be applied to later rows, and add a warning of any other."""
    data = layout.data
    rows = np.ones(raw.frame.height, bool)
    outcomes = rows.copy()
    for condition in _parts_of(data.where, raw, layout):
        names = columns_mentioned(condition, [*layout.types[BASE], *data.unseen])
        absent = sorted(name for name in names if not match_column(name, raw.frame.columns))
        if names & set(data.targets):
            if not absent:
                outcomes &= _passing(condition, names, raw, layout, target)
        elif names == {data.time}:
            warnings.append(f"`data.where` chose the training period by {condition}, which is not asked of later rows.")
        elif absent:
            warnings.append(
                f"The input lacks {listed(absent)}, so rows that `data.where` leaves out by {condition} are compared "
                "too. Add the column."
            )
        else:
            rows &= _passing(condition, names, raw, layout, target)
    return Admitted(rows, rows & outcomes)


def _parts_of(condition: str | None, raw: RawTable, layout: Layout) -> list[str]:
    """Return the conditions that AND joins, or the whole as it was written if all of it applies alike."""
    if not condition:
        return []
    data = layout.data
    names = columns_mentioned(condition, [*layout.types[BASE], *data.unseen])
    if not names & {data.time, *data.targets} and all(match_column(name, raw.frame.columns) for name in names):
        return [condition]
    try:
        whole = sqlglot.parse_one(condition, dialect=_DIALECT).unnest()
    except sqlglot.errors.SqlglotError:
        return [condition]
    return [part.sql(_DIALECT) for part in whole.flatten()] if isinstance(whole, expressions.And) else [condition]


def _passing(condition: str, names: set[str], raw: RawTable, layout: Layout, target: Target) -> np.ndarray:
    data = layout.data
    frame = typed_frame(raw, layout, BASE, names, ())
    typer = ColumnTyper(raw, data.spelling_of(BASE), data.timezone, layout.edition)
    for name in names & data.unseen.keys():
        name_in_file = str(match_column(name, raw.frame.columns))
        column_type = type_of_unseen(name, layout, target)
        frame = frame.with_columns(typer.convert(name_in_file, column_type, lenient=True).alias(name))
    try:
        # It is tested as a related table is, of which `where` may admit nothing. One batch may well hold no row of it.
        passing = apply_where(frame, condition, "", layout)[POSITION]
    except ContractError as error:
        raise RunnerError(f"{raw.label}: `data.where` cannot be applied to these rows. {error}") from None
    return pl.int_range(raw.frame.height, eager=True).is_in(passing.implode()).to_numpy()
