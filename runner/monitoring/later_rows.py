"""Gathers, a batch at a time, all that monitoring needs of the later rows."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from runner.data.column_types import as_text
from runner.data.extremes import capped
from runner.data.frames import KEY_SEPARATOR
from runner.data.labels import Floats, Rows
from runner.data.layout import match_column
from runner.data.ties import first_row_with_value
from runner.features.large_input import Scored
from runner.features.new_rows import NewRows
from runner.models.codes import without_codes
from runner.monitoring.options import MonitoredDays
from runner.monitoring.outcome_cells import are_due, read_labels, read_weights
from runner.monitoring.population import admitted_rows
from runner.monitoring.references import Yardstick
from runner.monitoring.trained_rows import TrainedRows
from runner.serving.extras import Extras
from runner.serving.final_model import FinalModel
from runner.serving.older_profiles import profile_of
from runner.serving.outcome_figures import RowsWithOutcomes
from runner.serving.row_hashes import RowHashes
from runner.serving.surprises import ScoredInput, input_warnings
from runner.serving.tallies import Tally, count_unseen
from runner.serving.watched import Subject, WatchedValues, watched_inputs, watched_scores
from runner.workers.sandbox.host import Sandbox

ROW_COUNTS = ("read", "earlier", "outside_where", "trained_on", "compared", "immature", "unlabelled", "with_outcome")
"""The last three add up to the compared rows, unless those are training rows."""


@dataclass
class LaterRows:
    """What is kept of the rows that are compared."""

    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(ROW_COUNTS, 0)))
    tallies: dict[Subject, list[Tally]] = field(default_factory=dict)
    """For each subject, a tally in the bins of each of its reference's samples."""
    changes_of_units: dict[Subject, str] = field(default_factory=dict)
    sum_of_hashes: int = 0
    """It is the same for the same rows in any order, with or without their outcomes."""
    has_entities: bool = True
    """Whether the input says which of its rows belong together."""
    batches: list[pl.DataFrame] = field(default_factory=list)
    """Each row's `predictions`, `labels`, `weight`, `entity` and, if decisions have one, `time`."""
    warnings: list[str] = field(default_factory=list)

    def frame(self) -> pl.DataFrame:
        """Return the batches as one."""
        return pl.concat(self.batches, how="vertical_relaxed")


def rows_with_outcomes(frame: pl.DataFrame, caps_weights: bool) -> RowsWithOutcomes | None:
    """Return those of some compared rows that have an outcome and a weight, or None if there is none."""
    labels = frame["labels"].to_numpy()
    has_outcome = ~np.isnan(labels).any(axis=1)
    if not has_outcome.any():
        return None
    frame = frame.filter(has_outcome)
    weights = frame["weight"].to_numpy()
    return RowsWithOutcomes(
        labels[has_outcome] if labels.shape[1] > 1 else labels[has_outcome, 0],
        frame["predictions"].to_numpy(),
        capped(weights) if caps_weights else weights,
        first_row_with_value(frame["entity"]),
    )


class RowGatherer:
    """Scores batches of later rows, and adds what it finds to `gathered`."""

    def __init__(
        self, model: FinalModel, sandbox: Sandbox, yardstick: Yardstick, days: MonitoredDays, keeps_trained: bool
    ) -> None:
        """With `keeps_trained`, training rows are compared too. Their outcomes never count."""
        self.gathered = LaterRows()
        self._model = model
        self._sandbox = sandbox
        self._reference = yardstick.reference
        self._days = days
        self._keeps_trained = keeps_trained
        self._scorer = model.scorer(sandbox)
        self._profile = profile_of(self._scorer, model.layout)
        self._trained = TrainedRows(yardstick.training_rows, self._profile.last_decision)

    def score(self, new: NewRows) -> Scored:
        """Take in a batch, and return its predictions with the warnings that `predict` gives of the compared rows."""
        return self._model.predict(new, self._sandbox, Extras(), partial(self._take, new))

    def _take(self, new: NewRows, given: ScoredInput, predictions: Floats) -> list[str]:
        if given.rows.is_empty():
            return []
        layout = self._model.layout
        gathered = self.gathered
        times = given.rows[layout.data.time] if layout.data.time else None
        admitted = admitted_rows(new.raw, layout, self._model.manifest.target, gathered.warnings)
        are_recent = np.ones(given.rows.height, bool)
        if self._days.since and times is not None:
            are_recent = (times.cast(pl.Date) >= self._days.since).to_numpy()
        are_admitted = are_recent & admitted.rows

        ids = _cells_of(new, layout.data.id) if layout.data.id else None
        hashes = RowHashes.of(given.rows, ids, layout, self._model.recipe)
        gathered.sum_of_hashes = (gathered.sum_of_hashes + int(hashes.of_identity[are_recent].sum())) % 2**64
        are_trained = are_admitted & self._trained.among(hashes, ids is not None, times, gathered.warnings)
        are_new = are_admitted & ~are_trained
        compared = np.flatnonzero(are_admitted if self._keeps_trained else are_new)
        gathered.counts.update(
            read=given.rows.height,
            earlier=int((~are_recent).sum()),
            outside_where=int((are_recent & ~admitted.rows).sum()),
            trained_on=int(are_trained.sum()),
            compared=len(compared),
        )
        if not len(compared):
            return []
        frame = self._outcomes(new, given.rows, are_new, admitted.outcomes)
        frame = frame.with_columns(predictions=pl.Series(predictions), entity=self._entities(new))
        return self._compare(given, frame if times is None else frame.with_columns(time=times), compared)

    def _compare(self, given: ScoredInput, frame: pl.DataFrame, compared: Rows) -> list[str]:
        """Keep and tally the compared rows of a batch, and return the warnings about them."""
        frame = frame[compared]
        self.gathered.batches.append(frame)
        inputs = {name: column.gather(compared) for name, column in given.inputs.items()}
        given = replace(given, rows=given.rows[compared], inputs=inputs)
        watched = watched_scores(self._model.manifest.target, frame["predictions"].to_numpy())
        watched |= watched_inputs(self._model.recipe, given.rows, given.related, inputs)
        self._tally(watched, first_row_with_value(frame["entity"]))
        return input_warnings(self._scorer, given)

    def _outcomes(self, new: NewRows, rows: pl.DataFrame, are_new: np.ndarray, may_count: np.ndarray) -> pl.DataFrame:
        """Return every row's `labels`, which are NaN unless its outcome counts, and its `weight`."""
        layout = self._model.layout
        target = self._model.manifest.target
        are_mature = are_new & are_due(rows, layout, self._days.as_of)
        labels = read_labels(new.raw, layout, target, are_mature & may_count)
        are_labelled = np.asarray(~np.isnan(labels).any(axis=1))
        weights = read_weights(new.raw, layout, target, are_labelled, self.gathered.warnings)
        has_outcome = are_labelled & (weights > 0)
        labels[~has_outcome] = np.nan
        self.gathered.counts.update(
            immature=int((are_new & ~are_mature).sum()),
            unlabelled=int((are_mature & ~has_outcome).sum()),
            with_outcome=int(has_outcome.sum()),
        )
        return pl.DataFrame({"labels": labels, "weight": weights})

    def _entities(self, new: NewRows) -> pl.Series:
        """Return each row's entity as text, which is blank where it is not known."""
        parts = [_cells_of(new, name) for name in self._reference.entity]
        known_parts = [part for part in parts if part is not None]
        if not parts or len(known_parts) < len(parts):
            self.gathered.has_entities = False
            return pl.repeat(None, new.raw.frame.height, dtype=pl.String, eager=True)
        return pl.select(pl.concat_str(known_parts, separator=KEY_SEPARATOR)).to_series()

    def _tally(self, watched: dict[Subject, WatchedValues], entity_of_row: Rows) -> None:
        for usual in self._reference.usual:
            subject = usual.subject
            if subject not in watched or watched[subject].values.is_empty():
                continue
            values, decisions = watched[subject]
            column = self._profile.column(subject.table, subject.part)
            unseen = count_unseen(values, column) if subject.kind == "column" else 0
            tallies = [Tally.of(one.bins.places(values), entity_of_row[decisions], unseen) for one in usual.samples]
            if subject.kind == "column" and column.numbers:
                draws = round(tallies[0].rows / tallies[0].rows_of_an_entity)
                if change := column.numbers.change_of_units(without_codes(values), draws):
                    self.gathered.changes_of_units[subject] = change
            if earlier := self.gathered.tallies.get(subject):
                tallies = [one.plus(other) for one, other in zip(earlier, tallies, strict=True)]
            self.gathered.tallies[subject] = tallies


def _cells_of(new: NewRows, name: str) -> pl.Series | None:
    name_in_file = match_column(name, new.raw.frame.columns)
    return as_text(new.raw.frame[name_in_file]) if name_in_file else None
