"""Warns of columns in the training file that are of no use, or that random folds would treat wrongly."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.contract import editions
from runner.contract.data_section import BASE
from runner.data.column_types import NUMERIC
from runner.data.files import RawTable
from runner.data.frames import POSITION
from runner.data.layout import Layout, match_column
from runner.data.special_values import with_codes
from runner.errors import listed
from runner.records.events import Warned


class _Flaw(NamedTuple):
    """A reason to leave a column out, and the rule under which the journal reports it."""

    rule: str
    description: str


_NOT_IN_TEST = _Flaw("data", "missing from the test file")
_CONSTANT = _Flaw("data", "empty, or the same in every row")
_ROW_NUMBER = _Flaw(
    "integrity",
    "a row number, which only tells the order of the file (if it means more, list it in `integrity.trusted`)",
)

_SHOWN_COLUMNS = 12
_ROWS_TO_TELL_A_ROW_NUMBER = 20
_LARGEST_STEP_OF_A_ROW_NUMBER = 10
_LEAST_SHARE_RISING_IN_PARTITIONS = 0.9

_ENTITY_NAME = r"(?i)(applicant|borrower|client|customer|member|person|user|account|patient)[ _-]?(id|no|number|key)?"
_MOST_VALUES_OF_A_CATEGORY = 10
"""A column with no more values than this is not taken to name people or accounts."""


def unusable_columns(rows: pl.DataFrame, layout: Layout, test: RawTable | None) -> list[Warned]:
    """Return a warning for each reason to leave out some of the labelled rows' columns."""
    in_file_order = rows.sort(POSITION)
    columns_by_flaw: dict[_Flaw, list[str]] = {}
    code_columns = layout.code_columns()
    for name in layout.offered(BASE):
        if name in code_columns:
            continue
        if flaw := _flaw_of(with_codes(in_file_order, name, layout), layout, test):
            columns_by_flaw.setdefault(flaw, []).append(name)
    warnings = []
    for flaw, names in columns_by_flaw.items():
        reason = f"Left out as {flaw.description}: {listed(names, _SHOWN_COLUMNS)}."
        warnings.append(Warned(rule=flaw.rule, reason=reason, columns=tuple(names), effect="left_out"))
    return warnings


def _flaw_of(column: pl.Series, layout: Layout, test: RawTable | None) -> _Flaw | None:
    if test is not None and not match_column(column.name, test.frame.columns):
        return _NOT_IN_TEST
    if column.name in layout.keys(BASE):
        return None
    if column.n_unique() == 1:
        return _CONSTANT
    if layout.types[BASE][column.name].kind in NUMERIC and _is_row_number(column, layout.edition):
        return _ROW_NUMBER
    return None


def _is_row_number(column: pl.Series, edition: int) -> bool:
    """Return whether a column, in the order of its file, only rises or only falls, and mostly by small steps.

    A table that was dealt into partitions has its row number in several rising runs, which count as one.
    """
    if not column.dtype.is_integer() or column.has_nulls() or len(column) < _ROWS_TO_TELL_A_ROW_NUMBER:
        return False
    steps = np.diff(column.to_numpy())
    if edition >= editions.STRICTER_READING and (steps > 0).mean() >= _LEAST_SHARE_RISING_IN_PARTITIONS:
        steps = np.diff(column.sort().to_numpy())
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    return bool(is_monotonic and np.median(np.abs(steps)) <= _LARGEST_STEP_OF_A_ROW_NUMBER)


def repeated_entities(rows: pl.DataFrame, layout: Layout) -> list[Warned]:
    """Return a warning for each column that seems to name a person or an account with several rows."""
    warnings = []
    for name in _entity_columns(layout):
        distinct = rows[name].drop_nulls().n_unique()
        if name != layout.data.cohort and _MOST_VALUES_OF_A_CATEGORY < distinct < rows[name].count():
            reason = (
                f'The same "{name}" is on several rows, which random folds will split, and that flatters the '
                f"score. If it names a person or an account, set `data.group: {name}`."
            )
            warnings.append(Warned(rule="data.group", reason=reason, columns=(name,)))
    return warnings


def _entity_columns(layout: Layout) -> list[str]:
    """Return the columns of `base` that link it to a table of events, or that are named like a customer's id."""
    data = layout.data
    links_to_events: set[str] = set()
    for child in data.children_of(BASE):
        if data.tables[child].is_events:
            links_to_events.update(data.tables[child].linked_by)
    return [name for name in layout.types[BASE] if name in links_to_events or re.fullmatch(_ENTITY_NAME, name)]
