"""What a sample of decisions sees of one table, and how much each of its columns gives away."""

from collections.abc import Iterator, Sequence

import polars as pl

from runner.contract.data_section import AGE, BASE, ROW
from runner.data.labels import Rows
from runner.data.layout import refers_to
from runner.data.profiles import is_prose
from runner.evaluation.diagnostics import commonest_values
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import column_strength
from runner.evaluation.threads import measure_columns
from runner.fitting.inputs import as_input
from runner.leaks import probes
from runner.referee import integrity

_LEVELS_SUMMARISED = 6


class TableSample:
    """Some columns of a table, as these rows of `base` see them at their decision times."""

    def __init__(self, evaluator: Evaluator, table: str, names: Sequence[str], rows: Rows) -> None:
        self._evaluator = evaluator
        self._table = table
        self._rows = rows
        dataset = evaluator.dataset
        if table == BASE:
            self._cells = dataset.rows[rows]
        else:
            self._cells = pl.DataFrame(dataset.related.cut(dataset.rows[rows], table, names))

    def has_late_dates(self, name: str) -> bool:
        """Return whether a column of dates has too many after the decision, and is not said to be scheduled."""
        dataset = self._evaluator.dataset
        if any(refers_to(scheduled, self._table, name) for scheduled in dataset.layout.data.scheduled):
            return False
        cells = self._cells
        if self._table == BASE:
            # A date that is rarely set needs every row.
            cells = dataset.rows[self._evaluator.splits.development]
        decision_times = self._decision_times(cells)
        if decision_times is None:
            return False
        dates = cells[name]
        coarser_type = pl.Date if pl.Date in (decision_times.dtype, dates.dtype) else pl.Datetime("us")
        is_late = dates.cast(coarser_type) > decision_times.cast(coarser_type)
        return bool(is_late.sum() > integrity.LATE_SHARE * dates.count())

    def strengths(self, names: Sequence[str]) -> dict[str, float]:
        """Return how near to perfect each column comes alone: by its values, by a word, or by a plain summary."""
        rows_read = max(self._cells.height, len(self._rows))
        return measure_columns(self._strength, names, rows=rows_read, threads=self._evaluator.threads)

    def _strength(self, name: str) -> float:
        task = self._evaluator.dataset.target.task
        labels = self._evaluator.splits.labels[self._rows]
        values = as_input(self._cells[name], self._decision_times(self._cells))
        if self._table != BASE:
            return max(0, *(column_strength(task, labels, summary) for summary in self._summaries(values)))
        by_word = 0.0
        if values.dtype == pl.String and is_prose(values):
            by_word = probes.word_strength(task, labels, values)
        return max(by_word, column_strength(task, labels, values))

    def _summaries(self, values: pl.Series) -> Iterator[pl.Series]:
        """Yield the plain things that anyone would first compute from a related column, with a value for each row."""
        value = pl.col("value")
        if values.dtype == pl.String:
            summaries = [(value == level).mean() for level in commonest_values(values, _LEVELS_SUMMARISED)]
        else:
            summaries = [value.mean(), value.min(), value.max()]
        latest = value.sort_by(AGE, maintain_order=True).first()
        summaries += [latest, value.count()]
        numbered = [summary.alias(str(number)) for number, summary in enumerate(summaries)]
        by_row = self._cells.select(ROW, AGE, value=values).group_by(ROW).agg(numbered)
        aligned = pl.DataFrame({ROW: self._rows}).join(by_row, on=ROW, how="left", maintain_order="left")
        for column in aligned.drop(ROW):
            yield as_input(column, None)

    def _decision_times(self, cells: pl.DataFrame) -> pl.Series | None:
        """Return the time of the decision that sees each of these rows, if decisions have times."""
        dataset = self._evaluator.dataset
        if not dataset.layout.data.time:
            return None
        return dataset.rows[dataset.layout.data.time].gather(cells[ROW])
