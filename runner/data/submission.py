"""The columns in which predictions leave: the sample submission's, where there is one."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.contract.schema import Evaluation
from runner.data.column_types import as_text
from runner.data.files import RawTable
from runner.data.labels import Floats, Target
from runner.data.layout import match_column
from runner.data.numbers import parse_numbers
from runner.errors import ContractError, counted, listed
from runner.metrics.registry import traits_of
from runner.records.events import Warned
from runner.records.recipe import Value

SAMPLE_KEY = ("data", "sample_submission")
_SHOWN_COLUMNS = 20


class _CellCheck(NamedTuple):
    expected: str
    """What a cell should hold, in words."""
    fits: pl.Series


class Form(Value):
    """The columns of a submission, and whether they hold labels or numbers."""

    id: str | None
    outputs: tuple[str, ...]
    """A column for each target, or for each class in the target's order."""
    order: tuple[str, ...]
    """Every column, in the order in which it is written."""
    as_labels: bool

    def fill(self, target: Target, ids: pl.Series | None, predictions: Floats) -> pl.DataFrame:
        """Return predictions, which are rows × outputs, under this form's columns and beside their ids."""
        columns = dict(zip(self.outputs, self._output_columns(target, predictions), strict=True))
        if self.id and ids is not None:
            columns[self.id] = ids
        return pl.DataFrame({name: columns[name] for name in self.order if name in columns})

    def faults(self, given: pl.DataFrame, ids: list[str] | None, target: Target, metric: str) -> list[str]:
        """Return the ways in which a submission departs from this form. Its rows should be those of `ids`, if given."""
        if tuple(given.columns) != self.order:
            columns = listed(given.columns, _SHOWN_COLUMNS)
            return [f"Its columns are {columns}, and should be {listed(self.order, _SHOWN_COLUMNS)}."]
        faults = [] if ids is None else self._faults_of_rows(given, ids)
        for name in self.outputs:
            check = self._check_cells(given[name], target, metric)
            misfits = (~check.fits).arg_true()
            if len(misfits):
                rows = counted(len(misfits), "row")
                faults.append(f'"{name}" is not {check.expected} in {rows} (first: row {int(misfits[0]) + 1}).')
        return faults

    def _output_columns(self, target: Target, predictions: Floats) -> list[pl.Series]:
        if self.as_labels and target.task == "regression":
            return [pl.Series(np.rint(output).astype(np.int64)) for output in predictions.T]
        if self.as_labels:
            choices = [predictions.argmax(axis=1)] if target.task == "multiclass" else predictions.T > 0.5
            return [pl.Series(target.classes).gather(choice.astype(int)) for choice in choices]
        columns = [pl.Series(output) for output in predictions.T]
        if len(self.outputs) > len(columns):  # The form has a column for each of two classes.
            return [1 - columns[0], columns[0]]
        return columns

    def _faults_of_rows(self, given: pl.DataFrame, ids: list[str]) -> list[str]:
        if given.height != len(ids):
            return [f"It has {counted(given.height, 'row')}, and should have {len(ids):,}."]
        if not self.id:
            return []
        given_ids = as_text(given[self.id]).to_list()
        if given_ids == ids:
            return []
        if absent := set(ids) - set(given_ids):
            return [f"It lacks {counted(len(absent), 'id')}."]
        return ["Its ids are not in the sample's order."]

    def _check_cells(self, cells: pl.Series, target: Target, metric: str) -> _CellCheck:
        if self.as_labels and target.task != "regression":
            is_class = as_text(cells).is_in(target.classes)
            return _CellCheck(f"one of {listed(target.classes)}", is_class.fill_null(False))
        values = cells.cast(pl.Float64) if cells.dtype.is_numeric() else parse_numbers(as_text(cells), ".")
        if target.task != "regression":
            return _CellCheck("a probability from 0 to 1", values.is_between(0, 1).fill_null(False))
        if traits_of(metric).objective.logarithmic:
            return _CellCheck("a number of 0 or more", (values.is_finite() & (values >= 0)).fill_null(False))
        return _CellCheck("a number", values.is_finite().fill_null(False))


def default_form(id_name: str | None, target: Target, evaluation: Evaluation) -> Form:
    """Return the form for a run without a sample: the id, and then the targets or a target's many classes."""
    as_labels = evaluation.wants_labels
    outputs = target.classes if target.task == "multiclass" and not as_labels else target.names
    order = (id_name, *outputs) if id_name else outputs
    return Form(id=id_name, outputs=outputs, order=order, as_labels=as_labels)


def form_of_sample(
    sample: RawTable, test: RawTable | None, id_name: str | None, target: Target, evaluation: Evaluation
) -> Form:
    """Return the form that a sample submission's header shows, or refuse it if this run cannot fill it."""
    default = default_form(id_name, target, evaluation)
    possible_outputs = [default.outputs]
    if target.task == "binary" and len(default.outputs) == 1 and not default.as_labels:
        possible_outputs.append(target.classes)

    header = sample.frame.columns
    id_column = match_column(id_name, header) if id_name else None
    beside_id = [name for name in header if name != id_column]
    # A sample may repeat columns of the test file, so the second try leaves those out.
    test_header = test.frame.columns if test else []
    not_in_test = [
        name for name in beside_id if match_column(name, target.names) or not match_column(name, test_header)
    ]

    for candidates, wanted in itertools.product([beside_id, not_in_test], possible_outputs):
        outputs = _match_outputs(wanted, candidates, target)
        # The one column that may remain is the id, whether or not the contract knows it.
        remaining = [name for name in candidates if name not in outputs]
        if id_column is not None:
            remaining.append(id_column)
        if len(outputs) == len(wanted) and len(remaining) <= 1:
            form_id = remaining[0] if remaining else None
            return Form(id=form_id, outputs=tuple(outputs), order=tuple(header), as_labels=default.as_labels)
    raise ContractError(
        SAMPLE_KEY,
        f"{sample.label} has the columns {listed(header)}, but this run writes {listed(default.order)}. "
        "Check it and the metric.",
    )


def _match_outputs(wanted: Sequence[str], candidates: list[str], target: Target) -> list[str]:
    """Return the columns that are named for the wanted targets or classes, bare or after a prefix such as `Status_`.

    A single output may have any name, and is then the last column, unless the columns are named for classes.
    """
    matched = []
    for output in wanted:
        names = [name for name in candidates if name.lower() == output.lower()]
        if not names:
            names = [name for name in candidates if name.endswith(f"_{output}")]
        if len(names) == 1:
            matched.append(names[0])
    are_named_for_classes = bool(target.classes) and target.classes[0] in candidates
    if len(wanted) == 1 and not matched and not are_named_for_classes:
        return candidates[-1:]
    return matched


def warn_of_unfit_sample(sample: RawTable, form: Form, target: Target, metric: str) -> list[Warned]:
    """Return a warning if the sample would itself be refused as a submission, which hints at the wrong metric."""
    faults = form.faults(sample.frame, None, target, metric)
    if not faults:
        return []
    reason = f"The sample submission is not what this metric asks for: {faults[0]} Check the metric."
    return [Warned(rule="data.sample_submission", reason=reason)]


def repeated_cells(form: Form, test: RawTable | None) -> list[pl.Series]:
    """Return the test file's columns that a submission repeats, under the form's names for them."""
    if test is None:
        return []
    names = [name for name in form.order if name != form.id and name not in form.outputs]
    return [test.frame[str(match_column(name, test.frame.columns))].alias(name) for name in names]
