"""Measures the data for the first phase reports. The outcome by column comes from discovery rows alone."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.contract.data_section import BASE
from runner.data.dataset import Dataset
from runner.data.labels import Floats, labels_by_target
from runner.evaluation import diagnostics
from runner.evaluation.conditions import FEWEST_ROWS_FOR_PSI, evenly_spaced
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.stability import psi
from runner.evaluation.strength import column_strengths
from runner.records.brief import TableProfile
from runner.records.stored_figures import LONGEST_DESCRIPTION, StoredOverview, StoredRates, StoredTable

_MOST_ROWS = 4000
_MOST_COLUMNS = 300
_STRONGEST_COLUMNS = 10


class _Outcome(NamedTuple):
    name: str
    values: Floats


def data_overview(
    evaluator: Evaluator, visible: Mapping[str, Collection[str]], raw_inputs: Sequence[str], hidden: Mapping[str, str]
) -> StoredOverview:
    """Measure the `visible` columns of each table. `hidden` says why each of the others is hidden."""
    dataset = evaluator.dataset
    inputs = evaluator.fitter.as_inputs({name: dataset.rows[name] for name in raw_inputs[:_MOST_COLUMNS]})
    outcome = _outcome(evaluator)
    return {
        "task": dataset.target.task,
        "outcome": {"name": outcome.name, "mean": float(outcome.values[evaluator.splits.development].mean())},
        "classes": _class_counts(evaluator),
        "file_rows": dataset.heights[0],
        "test_rows": len(evaluator.test_rows),
        "span": _time_span(dataset),
        "description": dataset.description[:LONGEST_DESCRIPTION],
        "meanings": {name: meaning.words for name, meaning in dataset.layout.meanings().items()},
        "tables": [_table_overview(dataset, table, visible[name]) for name, table in evaluator.profiles.items()],
        "hidden": {name: why for name, why in hidden.items() if name not in dataset.target.names},
        "rates": _outcome_by_strongest_columns(evaluator, inputs, outcome.values),
        "rows_for_rates": len(evaluator.splits.discovery[:_MOST_ROWS]),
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


def _time_span(dataset: Dataset) -> tuple[str, str] | None:
    if not dataset.layout.data.time:
        return None
    return dataset.layout.span_in_words(dataset.rows[dataset.layout.data.time].head(dataset.labelled))


def _class_counts(evaluator: Evaluator) -> dict[str, int]:
    target = evaluator.dataset.target
    if target.task == "regression" or len(target.names) > 1:
        return {}
    labels = evaluator.splits.labels[evaluator.splits.development].astype(int)
    return dict(zip(target.classes, np.bincount(labels, minlength=len(target.classes)).tolist(), strict=True))


def _table_overview(dataset: Dataset, table: TableProfile, visible: Collection[str]) -> StoredTable:
    """Count the values of the whole table, and not of its profile's sample. Of one on disk, only the rows are."""
    frame = dataset.rows.head(dataset.labelled) if table.name == BASE else dataset.related.frames[table.name]
    on_disk = dataset.related.parts.get(table.name)
    columns = []
    for column in table.columns:
        if column.name in visible:
            values = frame[column.name].drop_nulls()
            distinct = len(values) if column.kind == "tensor" else values.n_unique()
            columns.append((column.name, column.kind, distinct, (frame.height - len(values)) / max(frame.height, 1)))
    return {
        "name": table.name,
        "coverage": table.coverage,
        "mean_rows": table.mean_rows,
        "columns": columns,
        "rows": on_disk.count_rows() if on_disk else frame.height,
        "rows_counted": frame.height,
    }


def _outcome_by_strongest_columns(
    evaluator: Evaluator, inputs: Mapping[str, pl.Series], outcomes: Floats
) -> list[StoredRates]:
    dataset = evaluator.dataset
    rows = evaluator.splits.discovery[:_MOST_ROWS]
    strengths = column_strengths(dataset.target.task, evaluator.splits.labels, inputs, rows, evaluator.threads)
    strongest: list[StoredRates] = []
    for name in sorted(strengths, key=lambda name: -strengths[name])[:_STRONGEST_COLUMNS]:
        groups = [
            (group, len(positions), float(outcomes[rows[positions]].mean()))
            for group, positions in diagnostics.rows_by_group(dataset.rows[name].gather(rows)).items()
        ]
        strongest.append({"name": name, "strength": strengths[name], "groups": groups})
    return strongest


def _shift_in_test_rows(evaluator: Evaluator, inputs: Mapping[str, pl.Series]) -> dict[str, float]:
    if len(evaluator.test_rows) < FEWEST_ROWS_FOR_PSI:
        return {}
    training_rows = evaluator.splits.development[:_MOST_ROWS]
    test_rows = evenly_spaced(evaluator.test_rows, _MOST_ROWS)
    return {name: psi(column.gather(training_rows), column.gather(test_rows)) for name, column in inputs.items()}
