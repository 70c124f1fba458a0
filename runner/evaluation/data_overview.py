"""Measures the data for the first phase reports. The outcome by column comes from discovery rows alone."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl

from runner.data.dataset import Dataset
from runner.data.labels import Floats, Task, labels_by_target
from runner.evaluation import diagnostics
from runner.evaluation.conditions import FEWEST_ROWS_FOR_PSI, evenly_spaced
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import column_strengths
from runner.records.brief import TableProfile
from runner.records.recipe import Kind

_MOST_ROWS = 4000
_MOST_COLUMNS = 300
_STRONGEST_COLUMNS = 10
_LONGEST_DESCRIPTION = 4000


class OutcomeOverview(TypedDict):
    """What the overview takes means of, which is an amount or being in one class, and its mean outside the holdout."""

    name: str
    mean: float


class ColumnOverview(NamedTuple):
    """A column's type, its number of different values and its share of blanks. It is stored as a list."""

    name: str
    kind: Kind
    distinct: int
    missing: float


class TableOverview(TypedDict):
    """A table's visible columns, the share of decisions that see any of its rows, and how many rows those see."""

    name: str
    coverage: float
    mean_rows: float
    columns: list[ColumnOverview]


class GroupOutcome(NamedTuple):
    """The mean outcome of the rows that share a value of a column, or a quarter of it. It is stored as a list."""

    name: str
    rows: int
    mean: float


class OutcomeByColumn(TypedDict):
    """How well one raw column predicts the target alone, and the outcome in each of its groups."""

    name: str
    strength: float
    groups: list[GroupOutcome]


class DataOverview(TypedDict):
    """The overview as it is stored, for the reports to read."""

    task: Task
    outcome: OutcomeOverview
    file_rows: int
    test_rows: int
    span: list[str] | None
    """The first and the last decision time of the labelled rows, if they have times."""
    description: str
    tables: list[TableOverview]
    hidden: dict[str, str]
    """Why each hidden column is hidden, but for the target."""
    rates: list[OutcomeByColumn]
    """The strongest raw columns, the strongest first."""
    shift: dict[str, float]
    """Each raw column's PSI in the test rows, if there are enough of those."""


class _Outcome(NamedTuple):
    name: str
    values: Floats


def data_overview(
    evaluator: Evaluator, visible: Mapping[str, Collection[str]], raw_inputs: Sequence[str], hidden: Mapping[str, str]
) -> DataOverview:
    """Measure the `visible` columns of each table. `hidden` says why each of the others is hidden."""
    dataset = evaluator.dataset
    inputs = evaluator.fitter.as_inputs({name: dataset.rows[name] for name in raw_inputs[:_MOST_COLUMNS]})
    outcome = _outcome(evaluator)
    return {
        "task": dataset.target.task,
        "outcome": {"name": outcome.name, "mean": float(outcome.values[evaluator.splits.development].mean())},
        "file_rows": dataset.heights[0],
        "test_rows": len(evaluator.test_rows),
        "span": _time_span(dataset),
        "description": dataset.description[:_LONGEST_DESCRIPTION],
        "tables": [_table_overview(table, visible[name]) for name, table in evaluator.profiles.items()],
        "hidden": {name: why for name, why in hidden.items() if name not in dataset.target.names},
        "rates": _outcome_by_strongest_columns(evaluator, inputs, outcome.values),
        "shift": _shift_in_test_rows(evaluator, inputs),
    }


def _outcome(evaluator: Evaluator) -> _Outcome:
    """Return the first target as one number a row: its amount, or 1 for the positive or else the commonest class."""
    target = evaluator.dataset.target
    labels = labels_by_target(evaluator.splits.labels)[0]
    if target.task == "regression":
        return _Outcome(target.names[0], labels)
    if target.task == "binary":
        return _Outcome(f"{target.names[0]} = {target.classes[1]}", labels)
    commonest = int(np.bincount(labels[evaluator.splits.development].astype(int)).argmax())
    return _Outcome(f"{target.names[0]} = {target.classes[commonest]}", (labels == commonest).astype(np.float64))


def _time_span(dataset: Dataset) -> list[str] | None:
    if not dataset.layout.data.time:
        return None
    times = dataset.rows[dataset.layout.data.time].head(dataset.labelled).sort()
    return [str(times[0]), str(times[-1])]


def _table_overview(table: TableProfile, visible: Collection[str]) -> TableOverview:
    columns = [
        ColumnOverview(column.name, column.kind, column.distinct, column.missing)
        for column in table.columns
        if column.name in visible
    ]
    return {"name": table.name, "coverage": table.coverage, "mean_rows": table.mean_rows, "columns": columns}


def _outcome_by_strongest_columns(
    evaluator: Evaluator, inputs: Mapping[str, pl.Series], outcomes: Floats
) -> list[OutcomeByColumn]:
    dataset = evaluator.dataset
    rows = evaluator.splits.discovery[:_MOST_ROWS]
    strengths = column_strengths(dataset.target.task, evaluator.splits.labels, inputs, rows, evaluator.threads)
    strongest: list[OutcomeByColumn] = []
    for name in sorted(strengths, key=lambda name: -strengths[name])[:_STRONGEST_COLUMNS]:
        groups = [
            GroupOutcome(group, len(positions), float(outcomes[rows[positions]].mean()))
            for group, positions in diagnostics.rows_by_group(dataset.rows[name].gather(rows)).items()
        ]
        strongest.append({"name": name, "strength": strengths[name], "groups": groups})
    return strongest


def _shift_in_test_rows(evaluator: Evaluator, inputs: Mapping[str, pl.Series]) -> dict[str, float]:
    if len(evaluator.test_rows) < FEWEST_ROWS_FOR_PSI:
        return {}
    training_rows = evaluator.splits.development[:_MOST_ROWS]
    test_rows = evenly_spaced(evaluator.test_rows, _MOST_ROWS)
    return {
        name: diagnostics.psi(column.gather(training_rows), column.gather(test_rows)) for name, column in inputs.items()
    }
