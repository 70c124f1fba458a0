"""What a sample of decisions sees of one table, and how much each of its columns gives away."""

from collections.abc import Iterator, Sequence

import polars as pl

from runner.contract.data_section import AGE, BASE, ROW
from runner.data.dates import ORDERS
from runner.data.labels import Rows
from runner.data.layout import refers_to
from runner.data.precision import latest_days
from runner.data.profiles import is_prose
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.stability import commonest_values
from runner.evaluation.strength import column_strength
from runner.evaluation.threads import measure_columns
from runner.fitting.inputs import as_input
from runner.leaks import late_dates, probes

_LEVELS_SUMMARISED = 6


class TableSample:
    """Some columns of a table, as these rows of `base` see them at their decision times."""

    def __init__(self, evaluator: Evaluator, table: str, names: Sequence[str], rows: Rows) -> None:
        self._evaluator = evaluator
        self.table = table
        self.rows = rows
        dataset = evaluator.dataset
        if table == BASE:
            self.cells = dataset.rows.select(ROW, *names)[rows]
        else:
            self.cells = pl.DataFrame(dataset.related.cut(dataset.rows[rows], table, names))

    def has_late_dates(self, name: str) -> bool:
        """Return whether a column of dates has too many after the decision, and is not said to be scheduled."""
        cells = self.cells
        if self.table == BASE:
            # A date that is rarely set needs every row.
            cells = self._evaluator.dataset.rows.select(ROW, name)[self._evaluator.splits.development]
        decision_times = self._decision_times(cells)
        if decision_times is None or self._is_scheduled(name):
            return False
        return late_dates.has_many_after(cells[name], decision_times)

    def lateness(self, names: Sequence[str]) -> dict[str, late_dates.Lateness | None]:
        """Say how each of these columns has dates after the decision, unless it is scheduled."""
        decision_times = self._decision_times(self.cells)
        if decision_times is None:
            return {}
        layout = self._evaluator.dataset.layout
        zone = layout.data.timezone
        count = layout.data.spelling_of(self.table).time_count
        # A decision that is dated by its month may have been made on the last day.
        decision_times = latest_days(decision_times, layout.decision_precision.certain).cast(decision_times.dtype)

        def find(name: str) -> late_dates.Lateness | None:
            has_guessed_order = layout.types[self.table][name].spelled in ORDERS
            return late_dates.find_lateness(self.cells[name], decision_times, zone, has_guessed_order, count)

        unscheduled = [name for name in names if not self._is_scheduled(name)]
        return measure_columns(find, unscheduled, rows=self.cells.height, threads=self._evaluator.threads)

    def _is_scheduled(self, name: str) -> bool:
        scheduled_names = self._evaluator.dataset.layout.data.scheduled
        return any(refers_to(scheduled, self.table, name) for scheduled in scheduled_names)

    def as_input(self, name: str) -> pl.Series:
        """Return a column's cells as a model would take them."""
        column = self.cells[name]
        return as_input(column, self._decision_times(self.cells) if column.dtype.is_temporal() else None)

    def strengths(self, names: Sequence[str]) -> dict[str, float]:
        """Return how near to perfect each column comes alone: by its values, by a word, or by a plain summary."""
        rows_read = max(self.cells.height, len(self.rows))
        return measure_columns(self._strength, names, rows=rows_read, threads=self._evaluator.threads)

    def _strength(self, name: str) -> float:
        task = self._evaluator.dataset.target.task
        labels = self._evaluator.splits.labels[self.rows]
        values = self.as_input(name)
        if self.table != BASE:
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
        by_row = self.cells.select(ROW, AGE, value=values).group_by(ROW).agg(numbered)
        aligned = pl.DataFrame({ROW: self.rows}).join(by_row, on=ROW, how="left", maintain_order="left")
        for column in aligned.drop(ROW):
            yield as_input(column, None)

    def _decision_times(self, cells: pl.DataFrame) -> pl.Series | None:
        """Return the time of the decision that sees each of these rows, if decisions have times."""
        dataset = self._evaluator.dataset
        if not dataset.layout.data.time:
            return None
        return dataset.rows[dataset.layout.data.time].gather(cells[ROW])
