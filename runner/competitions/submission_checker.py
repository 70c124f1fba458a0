"""Checks a submission against its sample, and scores it against the answers by the contract's metric."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.contract.data_section import BASE
from runner.contract.loading import ContractFile
from runner.contract.spelling import Spelling
from runner.data.column_types import ColumnType, as_text
from runner.data.columns import ColumnTyper
from runner.data.dataset import Dataset, load_dataset
from runner.data.files import RawTable, read_table
from runner.data.labels import Floats
from runner.data.layout import match_column
from runner.errors import RoundEnded, RunnerError, counted, listed
from runner.fitting.own_metric import MetricFunction, OwnMetric
from runner.metrics.metric import Metric
from runner.metrics.registry import builtin_metric

_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1}
"""Two classes may be spelled so, whatever the training file calls them."""
_UNSEEN_CLASS = -1


class CheckedSubmission(NamedTuple):
    """A submission's table, which is None if it cannot be read, and a sentence for each way in which it is invalid."""

    table: RawTable | None
    faults: list[str]


class ScoredSubmission(NamedTuple):
    """A submission's score, which is NaN if the answers do not define it, and what to bear in mind about it."""

    score: float
    warnings: list[str]


class SubmissionChecker:
    """Knows the form and the rows that a contract's submission must have, and checks and scores submissions."""

    def __init__(self, file: ContractFile) -> None:
        dataset = _load_without_related_tables(file)
        self._file = file
        self._form = dataset.form
        self._target = dataset.target
        self._test_rows = dataset.heights[1]
        self._ids: list[str] | None = None
        """The test rows' ids, in the sample's order."""
        self._own_ids: pl.Series | None = None
        """The same rows' values of `data.id`, which a sample need not use."""
        if dataset.test_ids is not None:
            order = dataset.test_order or np.arange(len(dataset.test_ids))
            self._ids = dataset.test_ids.gather(order).to_list()
            if id_column := dataset.layout.data.id:
                self._own_ids = as_text(dataset.rows[id_column].slice(dataset.labelled).gather(order))

    def read(self, path: Path) -> CheckedSubmission:
        """Read a submission and find its faults. Its rows may come in any order."""
        try:
            submission = read_table(str(path), Path(), Spelling())
        except FileNotFoundError:
            return CheckedSubmission(None, [f"There is no file {path}."])
        except RunnerError as error:
            return CheckedSubmission(None, [str(error)])
        metric = self._file.contract.evaluation.metric
        faults = self._form.faults(submission.frame, self._expected_ids(submission), self._target, metric)
        return CheckedSubmission(submission, faults)

    def in_sample_order(self, submission: RawTable) -> bytes | None:
        """Return a valid submission as CSV in the sample's order, or None if it has that order already.

        A grader may compare rows by position.
        """
        rows = self._rows_in_sample_order(submission)
        if np.array_equal(rows, np.arange(len(rows))):
            return None
        return submission.frame[rows].write_csv().encode()

    def score(self, submission: RawTable, answers_path: Path) -> ScoredSubmission:
        """Score a valid submission on the rows that the answers cover."""
        data = self._file.contract.data
        try:
            answers = read_table(str(answers_path), Path(), data.spelling_of(BASE))
        except FileNotFoundError:
            raise RunnerError(f"{answers_path}: there is no such file. Check the path.") from None
        warnings = []
        rows = self._rows_by_id(submission, answers, answers_path)
        if rows is None:
            if answers.frame.height != submission.frame.height:
                raise RunnerError(f"{answers_path}: it has no id, and not one row for each of the submission's.")
            rows = self._rows_in_sample_order(submission)
            if self._form.id:
                order = "sample submission" if data.sample_submission else "test file"
                warnings.append(
                    f'The answers have no column "{self._form.id}", so they are matched by position, as if they were '
                    f"in the order of the {order}."
                )
        if len(rows) < submission.frame.height:
            warnings.append(f"The answers cover only {len(rows):,} of the {submission.frame.height:,} test rows.")
        weight_column = match_column(data.weight or "", answers.frame.columns)
        weights = self._answered_numbers(answers, weight_column) if weight_column else np.ones(len(rows))
        try:
            score = self._metric().measure(self._labels(answers), self._predictions(submission)[rows], weights)
        except RoundEnded as ended:
            raise RunnerError(f"{ended.reason} {ended.log}") from None
        return ScoredSubmission(score.value, warnings)

    def _expected_ids(self, submission: RawTable) -> list[str] | None:
        """Return the ids that the submission should have, in its own order if it has the right ones."""
        if not self._ids:
            # Test rows that have no ids can only be counted.
            return ["" for _ in range(self._test_rows)] or None
        if self._form.id in submission.frame.columns:
            submitted_ids = as_text(submission.frame[self._form.id]).to_list()
            if len(submitted_ids) == len(self._ids) and set(submitted_ids) == set(self._ids):
                return submitted_ids
        return self._ids

    def _rows_in_sample_order(self, submission: RawTable) -> NDArray[np.int64]:
        """Return a valid submission's row for each of the sample's. Rows without ids are in that order already."""
        if not self._ids or not self._form.id:
            return np.arange(submission.frame.height)
        submitted_ids = as_text(submission.frame[self._form.id])
        return pl.Series(self._ids).replace_strict(submitted_ids, range(len(submitted_ids))).to_numpy()

    def _rows_by_id(self, submission: RawTable, answers: RawTable, answers_path: Path) -> NDArray[np.int64] | None:
        """Return the submission's row for each row of the answers, if they have the sample's id or the contract's."""
        header = answers.frame.columns
        if self._form.id and (answers_id := match_column(self._form.id, header)):
            ids = as_text(submission.frame[self._form.id])
            submitted_rows = np.arange(len(ids))
        elif self._own_ids is not None and (answers_id := match_column(self._own_ids.name, header)):
            ids = self._own_ids
            submitted_rows = self._rows_in_sample_order(submission)
        else:
            return None
        rows = as_text(answers.frame[answers_id]).replace_strict(ids, pl.Series(submitted_rows), default=None)
        if rows.has_nulls():
            unknown = counted(rows.null_count(), "id")
            raise RunnerError(f"{answers_path}: {unknown} in it are not among the test rows'.")
        if repeats := len(rows) - rows.n_unique():
            times = counted(repeats, "time")
            raise RunnerError(f"{answers_path}: its ids repeat, {times} in all. Keep one row for each.")
        return rows.to_numpy()

    def _metric(self) -> Metric:
        evaluation = self._file.contract.evaluation
        if not evaluation.has_own_metric:
            return builtin_metric(evaluation.metric)
        function = MetricFunction.load(evaluation.metric, self._file.path.parent)
        return OwnMetric.of(evaluation.traits, function, self._target)

    def _predictions(self, submission: RawTable) -> Floats:
        """Return a submission's predictions as rows × outputs, as a model would give them."""
        outputs = self._target.outputs
        read_column = self._class_numbers if self._form.as_labels and self._target.classes else _numbers
        columns = np.column_stack([read_column(submission, name) for name in self._form.outputs])
        if self._form.as_labels and self._target.task == "multiclass":
            return np.asarray(np.eye(outputs)[columns[:, 0].astype(int)])
        # Where each of two classes has a column, the positive one's is the last.
        return columns[:, -outputs:]

    def _labels(self, answers: RawTable) -> Floats:
        """Return the answers' labels, whose columns may be named as in the training file or as in the sample."""
        header = answers.frame.columns
        for names in (self._target.names, self._form.outputs):
            matches = [match_column(name, header) for name in names]
            columns = [column for column in matches if column]
            if len(columns) == len(names):
                return self._labels_in(answers, columns)
        targets = listed(self._target.names)
        raise RunnerError(f"{answers.label}: the answers lack {targets}. They have {listed(header)}.")

    def _labels_in(self, answers: RawTable, columns: list[str]) -> Floats:
        has_a_flag_for_each_class = len(columns) > len(self._target.names)
        if has_a_flag_for_each_class:
            return np.asarray(
                np.argmax([self._answered_numbers(answers, name) for name in columns], axis=0), np.float64
            )
        read_column = self._answered_numbers if self._target.task == "regression" else self._class_numbers
        labels = [read_column(answers, name) for name in columns]
        return np.column_stack(labels) if len(labels) > 1 else labels[0]

    def _answered_numbers(self, answers: RawTable, name: str) -> Floats:
        """Return a column of the answers, whose numbers are written as the training file's are."""
        return _numbers(answers, name, self._file.contract.data.spelling_of(BASE))

    def _class_numbers(self, table: RawTable, name: str) -> Floats:
        """Return a column's labels as the numbers of their classes.

        Where one label of many is to be submitted, a class that training never saw is allowed, and no prediction
        matches it.
        """
        is_binary = self._target.task == "binary"
        number_of = dict(_FLAGS) if is_binary else {}
        for number, label in enumerate(self._target.classes):
            number_of[label.lower().removesuffix(".0")] = number
        cells = as_text(table.frame[name]).str.to_lowercase().str.strip_suffix(".0")
        numbers = cells.replace_strict(number_of, default=_UNSEEN_CLASS).to_numpy()
        allows_unseen = self._form.as_labels and not is_binary
        if not allows_unseen and (numbers == _UNSEEN_CLASS).any():
            row = int(np.argmin(numbers))
            raise RunnerError(
                f'{table.place(row)}: "{name}" holds {cells[row]!r}, which is no label of the training file.'
            )
        return numbers.astype(np.float64)


def _load_without_related_tables(file: ContractFile) -> Dataset:
    data = file.contract.data.model_copy(update={"tables": {}, "history": None})
    contract = file.contract.model_copy(update={"data": data})
    with file.locating():
        dataset = load_dataset(contract, file.data_dir)
    dataset.related.close()
    return dataset


def _numbers(table: RawTable, name: str, spelling: Spelling | None = None) -> Floats:
    """Return a column as numbers, none of which may be blank."""
    values = ColumnTyper(table, spelling or Spelling(), None).convert(name, ColumnType(kind="number"))
    if values.has_nulls():
        row = int(values.is_null().arg_true()[0])
        raise RunnerError(f'{table.place(row)}: "{name}" is blank. Fill it in.')
    return values.cast(pl.Float64).to_numpy()
