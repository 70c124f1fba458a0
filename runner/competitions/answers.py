"""A submission checked against its sample, and scored against the answers by the contract's metric."""

from pathlib import Path

import numpy as np
import polars as pl

from runner.contract.data_section import BASE, Spelling
from runner.contract.loading import ContractFile
from runner.data.columns import ColumnType, Typer, as_text
from runner.data.dataset import load_dataset
from runner.data.files import RawTable, read_table
from runner.data.labels import Floats
from runner.data.layout import match_column
from runner.errors import RoundEnded, RunnerError, counted, listed
from runner.fitting.own_metric import MetricFunction, OwnMetric
from runner.metrics.metric import Metric
from runner.metrics.registry import METRICS


class Examiner:
    def __init__(self, file: ContractFile) -> None:
        self._file, contract = file, file.contract
        rows_alone = contract.model_copy(
            update={"data": contract.data.model_copy(update={"tables": {}, "history": None})}
        )
        with file.locating():
            dataset = load_dataset(rows_alone, file.data_dir)
        dataset.related.close()
        self._form, self._target = dataset.form, dataset.target
        ids, self._rows = dataset.test_ids, dataset.heights[1]
        self._ids = None if ids is None else ids.gather(dataset.test_order or np.arange(len(ids))).to_list()
        self.warnings: list[str] = []

    def read(self, path: Path) -> tuple[RawTable | None, list[str]]:
        """The submission and its faults. Its rows may come in any order."""
        try:
            raw = read_table(str(path), Path(), Spelling())
        except FileNotFoundError:
            return None, [f"There is no file {path}."]
        except RunnerError as error:
            return None, [str(error)]
        ids, form = self._ids, self._form
        if ids and form.id in raw.frame.columns:
            own = as_text(raw.frame[form.id]).to_list()
            ids = own if len(own) == len(ids) and set(own) == set(ids) else ids
        faults = form.faults(
            raw.frame, ids or [""] * self._rows or None, self._target, self._file.contract.evaluation.metric
        )
        return raw, faults

    def in_order(self, submission: RawTable) -> bytes | None:
        """A valid submission in the sample's order, where it is in another. A grader may compare by position."""
        if (
            not (self._ids and self._form.id)
            or (own := as_text(submission.frame[self._form.id]).to_list()) == self._ids
        ):
            return None
        place = {name: row for row, name in enumerate(own)}
        return submission.frame[[place[name] for name in self._ids]].write_csv().encode()

    def score(self, submission: RawTable, path: Path) -> float:
        contract, form = self._file.contract, self._form
        try:
            answers = read_table(str(path), Path(), contract.data.spelling_of(BASE))
        except FileNotFoundError:
            raise RunnerError(f"{path}: there is no such file. Check the path.") from None
        rows = np.arange(answers.frame.height)
        if form.id and (name := match_column(form.id, answers.frame.columns)):
            given = as_text(submission.frame[form.id])
            places = as_text(answers.frame[name]).replace_strict(given, range(len(given)), default=None)
            if places.has_nulls():
                raise RunnerError(f"{path}: {counted(places.null_count(), 'id')} in it are not among the test rows'.")
            if repeats := len(places) - places.n_unique():
                raise RunnerError(f"{path}: its ids repeat, {counted(repeats, 'time')} in all. Keep one row for each.")
            if len(places) < len(given):
                self.warnings.append(f"The answers cover only {len(places):,} of the {len(given):,} test rows.")
            rows = places.to_numpy()
        elif answers.frame.height != submission.frame.height:
            raise RunnerError(f"{path}: it has no id, and not one row for each of the submission's.")
        weight = match_column(contract.data.weight or "", answers.frame.columns)
        weights = _numbers(answers, weight) if weight else np.ones(len(rows))
        metric: Metric
        try:
            if contract.evaluation.is_own:
                source = MetricFunction.load(contract.evaluation.metric, self._file.path.parent)
                metric = OwnMetric.of(contract.evaluation.traits, source, self._target)
            else:
                metric = METRICS[contract.evaluation.metric]
            return metric.measure(self._labels(answers), self._predictions(submission)[rows], weights)[0]
        except RoundEnded as ended:
            raise RunnerError(f"{ended.reason} {ended.log}") from None

    def _predictions(self, submission: RawTable) -> Floats:
        target, form = self._target, self._form
        each = np.column_stack([(self._classes if form.as_labels else _numbers)(submission, n) for n in form.outputs])
        if form.as_labels and target.task == "multiclass":
            return np.asarray(np.eye(target.outputs)[each[:, 0].astype(int)])
        return each[:, -target.outputs :]

    def _labels(self, answers: RawTable) -> Floats:
        target, header = self._target, answers.frame.columns
        for names in (target.names, self._form.outputs):
            found = [own for name in names if (own := match_column(name, header))]
            if len(found) == len(names) > len(target.names):  # A flag for each class.
                return np.asarray(np.argmax([_numbers(answers, name) for name in found], axis=0), np.float64)
            if len(found) == len(names):
                each = [(_numbers if target.task == "regression" else self._classes)(answers, name) for name in found]
                return np.column_stack(each) if len(each) > 1 else each[0]
        raise RunnerError(f"{answers.label}: the answers lack {listed(target.names)}. They have {listed(header)}.")

    def _classes(self, table: RawTable, name: str) -> Floats:
        """A class that training never saw is matched by no prediction."""
        classes = [label.lower().removesuffix(".0") for label in self._target.classes]
        cells = as_text(table.frame[name]).str.to_lowercase().str.strip_suffix(".0")
        flags = {"0": 0, "1": 1, "false": 0, "true": 1} if self._target.task == "binary" else {}
        numbers = cells.replace_strict(flags | {label: k for k, label in enumerate(classes)}, default=-1).to_numpy()
        if (numbers < 0).any() and (flags or not self._form.as_labels):
            row = int(np.argmin(numbers))
            raise RunnerError(
                f'{table.place(row)}: "{name}" holds {cells[row]!r}, which is no label of the training file.'
            )
        return numbers.astype(np.float64)


def _numbers(table: RawTable, name: str) -> Floats:
    values = Typer(table, Spelling(), None).convert(name, ColumnType(kind="number"))
    if values.has_nulls():
        raise RunnerError(f'{table.place(int(values.is_null().arg_true()[0]))}: "{name}" is blank. Fill it in.')
    return values.cast(pl.Float64).to_numpy()
