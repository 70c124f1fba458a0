"""Guesses what a competition asks to be predicted: the target, its positive label, and the column that names rows."""

import polars as pl

from runner.competitions.contract_draft import Guess
from runner.competitions.typed_table import MainTables, TypedTable, looks_like_a_key
from runner.data.column_types import as_text
from runner.data.layout import match_column
from runner.errors import RunnerError, listed, suggestion

_LEADING_COLUMNS = 3
"""An id that the sample submission does not name is looked for among this many of the first columns."""
_EVENT_LABELS = ("yes", "y", "true", "t", "positive", "pos", "bad", "default", "spam", "fraud", "churn")


def guess_targets(tables: MainTables, given: list[str]) -> Guess[list[str]]:
    """Return the columns that `--target` gave, or else those that the training file has and the test rows lack."""
    train = tables.train
    if given:
        return Guess(_given_targets(train, given))
    in_sample = _matching_columns(tables.sample.columns, train) if tables.sample else []
    if tables.test is not None and tables.test is not tables.sample:
        asked_for = in_sample
        lacking = columns_lacking_in_test(train, tables.test, asked_for)
    elif tables.sample is not None:
        # Of the test rows only the id is known, which comes first in the sample.
        asked_for = in_sample[1:]
        lacking = [name for name in train.columns if name not in in_sample[:1]]
    else:
        asked_for = []
        lacking = []
    if targets := [name for name in asked_for if name in lacking]:
        return Guess(targets, "the sample submission asks for it, and the test file lacks it")
    if len(lacking) == 1:
        return Guess(lacking, "it is the one column that the test file lacks")
    why = f"the test file lacks {listed(lacking)}" if lacking else "no test file lacks one of its columns"
    raise RunnerError(
        f"{train.file}: the target cannot be told, since {why}. Pass --target COLUMN, one of: "
        f"{listed(lacking or train.columns, 40)}."
    )


def guess_id(tables: MainTables, targets: list[str]) -> Guess[str] | None:
    """Return a column in which no value repeats: the sample's first, or else an early one that is named like a key."""
    train = tables.train
    candidates: list[Guess[str]] = []
    if tables.sample:
        candidates += [Guess(name) for name in _matching_columns(tables.sample.columns[:1], train)]
    for name in train.columns[:_LEADING_COLUMNS]:
        if looks_like_a_key(name) and (tables.test is None or name in tables.test.columns):
            candidates.append(Guess(name, "it is named like one, and no value repeats"))
    for candidate in candidates:
        if candidate.value not in targets and train.is_unique(candidate.value):
            return candidate
    return None


def guess_positive_label(train: TypedTable, target: str) -> Guess[str] | None:
    """Return which of a target's two labels is the positive one. Booleans, and 0 and 1, need no guess."""
    typed = train.typed[target]
    values = typed.drop_nulls()
    if values.n_unique() != 2 or values.dtype == pl.Boolean or sorted(values.unique()) == [0, 1]:
        return None
    cells = as_text(train.cells[target])
    if values.dtype.is_numeric():
        return Guess(cells[typed.arg_max() or 0], "it is the larger label, as graders take it")
    rarest_first = cells.drop_nulls().alias("label").value_counts().sort("count", "label")["label"].to_list()
    for label in rarest_first:
        if label.lower() in _EVENT_LABELS:
            return Guess(label, "it names an event")
    return Guess(rarest_first[0], "it is the rarer label")


def columns_lacking_in_test(train: TypedTable, test: TypedTable, asked_for: list[str]) -> list[str]:
    """Return the training columns that the test file has not, or leaves blank, or else fills with a placeholder."""
    filled = {name.lower() for name in test.columns if test.cells[name].count()}
    if lacking := [name for name in train.columns if name.lower() not in filled]:
        return lacking
    return [name for name in asked_for if name in test.columns and test.cells[name].n_unique() == 1]


def _given_targets(train: TypedTable, given: list[str]) -> list[str]:
    """Return the columns that `--target` names. A value that names none may be several names with commas between."""
    names = []
    for value in given:
        if match_column(value, train.columns):
            names.append(value)
        else:
            names += value.split(",")
    targets = []
    for name in names:
        column = match_column(name, train.columns)
        if not column:
            raise RunnerError(f'--target: {train.file} has no column "{name}". {suggestion(name, train.columns)}')
        targets.append(column)
    return targets


def _matching_columns(names: list[str], table: TypedTable) -> list[str]:
    """Return those of the names that the table has, as it spells them."""
    matches = [match_column(name, table.columns) for name in names]
    return [column for column in matches if column]
