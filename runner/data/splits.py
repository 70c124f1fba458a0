"""Divides the labelled rows, once for the whole run, into the sealed holdout, the discovery rows and the folds."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.contract import editions
from runner.contract.data_section import Data
from runner.contract.schema import Contract, Evaluation
from runner.contract.units import Span
from runner.data.clusters import entity_clusters, find_clusters
from runner.data.dataset import Dataset
from runner.data.dates import later_by
from runner.data.folds import DevelopmentRows, Fold, FoldPlan, LearningParts, in_last_share, stratified_parts
from runner.data.history import ORIGIN
from runner.data.labels import Floats, Rows, strata
from runner.data.layout import Layout
from runner.data.random_folds import plan_random_folds
from runner.data.ties import first_row_of_set, first_row_with_value
from runner.data.time_folds import LabelCalendar, plan_horizon_folds, plan_period_folds, with_later_discovery
from runner.data.units import Together, keep_together
from runner.errors import ContractError, counted
from runner.records.events import Warned
from runner.records.storage import digest

_CROSS_PARTS = 4
_CROSS_PERIODS = 6
_LEARNING_PARTS = 8
_ROWS_TO_LEARN = 30


@dataclass
class Splits:
    """Which rows are sealed, searched, trained on and scored. Every `Rows` here holds positions in `Dataset.rows`."""

    labels: Floats
    """The labels, with NaN in the holdout. Every round and every search is given these."""
    is_regression: bool
    units: Rows
    """A number for rows that stay together: a timestamp's rank under time CV, else a group, cohort or copies."""
    clusters: Rows
    """A number for rows whose errors are not independent."""
    development: Rows
    """The labelled rows outside the holdout."""
    holdout: Fold
    calendar: LabelCalendar | None
    """When each row was decided and its outcome due, under time CV."""
    discovery: Rows
    """The only rows whose labels a search may use. All of `development`, where that is too small to split."""
    repeats: list[list[Fold]]
    """The folds of each repeat of the cross-validation."""
    notes: list[Warned]
    cohorts: Rows | None = None
    """A number for each row's cohort, where spans of time must not cut through one."""
    copied_rows: int = 0
    """How many rows stay together with a copy of theirs."""

    @property
    def by_time(self) -> bool:
        """Whether the folds follow time."""
        return self.calendar is not None

    @property
    def fingerprint(self) -> str:
        """A digest of the discovery rows, the holdout and every fold, which is the same on any machine."""
        row_sets = [self.discovery, self.holdout.train, self.holdout.scored]
        for folds in self.repeats:
            for fold in folds:
                row_sets += [fold.train, fold.scored]
        return digest([digest(rows.astype("<i8").tobytes()) for rows in row_sets])

    def parts(self, rows: Rows, labels: Floats, count: int, seed: int) -> Rows:
        """Give each of these rows one of `count` parts: spans of time, or else whole units stratified at random."""
        if self.by_time:
            return self._spans_of_time(rows, count)
        classes = np.zeros(len(rows)) if self.is_regression else strata(labels)
        return stratified_parts(self.units[rows], classes, count, seed)

    def _spans_of_time(self, rows: Rows, count: int) -> Rows:
        """Give each row one of `count` even spans. A cohort goes whole to its last span, unless that leaves but one."""
        if self.cohorts is not None:
            latest_first = np.lexsort((self.cohorts[rows], self.units[rows]))[::-1]
            last_ranks = len(rows) - 1 - first_row_of_set(self.cohorts[rows][latest_first])
            spans = np.empty(len(rows), dtype=np.int64)
            spans[latest_first] = last_ranks * count // len(rows)
            if np.ptp(spans):
                return spans
        ranks = np.empty(len(rows), dtype=np.int64)
        ranks[np.argsort(self.units[rows], kind="stable")] = np.arange(len(rows))
        return ranks * count // len(rows)

    def quick_folds(self, rows: Rows, count: int, seed: int) -> list[Fold]:
        """Return folds for a search, whose scores only rank its options, or none if the rows cannot be divided.

        Under time CV they are spans, and train on later spans too.
        """
        folds = _leave_one_part_out(rows, self.parts(rows, self.labels[rows], count, seed))
        return folds if len(folds) > 1 else []

    def cross_folds(self, rows: Rows, labels: Floats, seed: int) -> list[Fold]:
        """Return folds inside training rows, in which no row's own label, or a later one, trains its prediction."""
        count = _CROSS_PERIODS if self.calendar else _CROSS_PARTS
        folds = _leave_one_part_out(rows, self.parts(rows, labels[rows], count, seed))
        if self.calendar:
            folds = [self.calendar.fold(fold.train, fold.scored) for fold in folds]
        return [fold for fold in folds if len(fold.train) >= _ROWS_TO_LEARN and np.ptp(labels[fold.train]) != 0]

    def learning_parts(self, rows: Rows, labels: Floats, seed: int) -> LearningParts:
        """Return what `cross_folds` does as parts, for a feature that can be summed part by part."""
        count = _CROSS_PERIODS if self.calendar else _LEARNING_PARTS
        part_of_row = self.parts(rows, labels[rows], count, seed)
        learns_from = 1 - np.eye(count)
        if self.calendar:
            for part in np.unique(part_of_row):
                is_known = np.isin(rows, self.calendar.fold(rows, rows[part_of_row == part]).train)
                learns_from[part] = np.bincount(part_of_row[~is_known], minlength=count) == 0
        units = self.units[rows]
        return LearningParts(part_of_row, learns_from, units if np.bincount(units).max() > 1 else None)

    def within(self, rows: Rows, folds: int, repeats: int, seed: int) -> "Splits":
        """Return the splits for a data set of only these rows, all of which are open to a search."""
        all_rows = np.arange(len(rows))
        splits = Splits(
            labels=self.labels[rows],
            is_regression=self.is_regression,
            units=self.units[rows],
            clusters=self.clusters[rows],
            development=all_rows,
            holdout=Fold(all_rows, all_rows[:0]),
            calendar=self.calendar.within(rows) if self.calendar else None,
            discovery=all_rows,
            repeats=[],
            notes=[],
            cohorts=None if self.cohorts is None else self.cohorts[rows],
        )
        divisions = [splits.quick_folds(all_rows, folds, (seed + repeat) % 2**32) for repeat in range(repeats)]
        splits.repeats += [division for division in divisions if len(division) == len(divisions[0])]
        return splits


def make_splits(dataset: Dataset, contract: Contract) -> Splits:
    """Seal the holdout, then choose the discovery rows and the folds from the rows that remain."""
    data = dataset.layout.data
    evaluation = contract.evaluation
    frame = dataset.rows.head(dataset.labelled)
    calendar = _calendar(frame, dataset.layout, evaluation) if contract.cv == "time" else None
    units = _units(frame, data, contract)
    given_parts = _given_parts(dataset, frame)
    together = _rows_together(dataset, contract, units, given_parts)
    if calendar is None:
        units = together.sets

    is_sealed = _choose_holdout(units, given_parts, evaluation)
    if evaluation.holdout and not is_sealed.any():
        shared = f'time "{data.time}"' if calendar else f'group "{data.group}"'
        raise ContractError(("evaluation", "holdout"), f"no holdout can be set aside: every row has the same {shared}.")
    labels = dataset.labels_with_holdout.copy()
    labels[is_sealed] = np.nan
    development = DevelopmentRows(np.flatnonzero(~is_sealed), labels, units, evaluation.is_regression)

    plan = _plan_folds(development, calendar, given_parts, contract)
    # The outcomes in `history` would show a search the labels of scored rows that came before its own.
    has_plain_periods = calendar and given_parts is None and not dataset.layout.shows_outcomes
    if has_plain_periods and contract.edition >= editions.LATER_DISCOVERY_ROWS:
        sets = (
            first_row_with_value(frame[data.cohort])
            if data.cohort
            else entity_clusters(frame, data, contract, together.sets)
        )
        plan = with_later_discovery(plan, development, sets, evaluation.seed)
    return Splits(
        labels=labels,
        is_regression=evaluation.is_regression,
        units=units,
        clusters=find_clusters(frame, data, contract, together.sets),
        development=development.rows,
        holdout=_holdout_fold(development.rows, np.flatnonzero(is_sealed), calendar),
        calendar=calendar,
        discovery=plan.discovery,
        repeats=plan.repeats,
        notes=plan.notes + _warn_if_too_small(development) + together.notes,
        cohorts=_cohorts_in_time(frame, data, contract),
        copied_rows=together.copied_rows,
    )


def _rows_together(dataset: Dataset, contract: Contract, units: Rows, given_parts: Rows | None) -> Together:
    """Return the sets of rows that are not independent. They become the units, unless the folds follow time."""
    by_time = contract.cv == "time"
    sets = np.arange(len(units)) if by_time else units
    if contract.edition < editions.WHOLE_COHORTS:
        return Together(sets, copied_rows=0, notes=[])

    def choose_holdout(joined_sets: Rows) -> NDArray[np.bool_]:
        return _choose_holdout(units if by_time else joined_sets, given_parts, contract.evaluation)

    return keep_together(sets, dataset, contract, choose_holdout, given_parts)


def _cohorts_in_time(frame: pl.DataFrame, data: Data, contract: Contract) -> Rows | None:
    if data.cohort and contract.cv == "time" and contract.edition >= editions.WHOLE_COHORTS:
        return first_row_with_value(frame[data.cohort])
    return None


def _choose_holdout(units: Rows, given_parts: Rows | None, evaluation: Evaluation) -> NDArray[np.bool_]:
    if given_parts is None:
        return in_last_share(units, evaluation.holdout)
    return _in_last_parts(given_parts, evaluation)


def _leave_one_part_out(rows: Rows, parts: Rows) -> list[Fold]:
    return [Fold(rows[parts != part], rows[parts == part]) for part in np.unique(parts)]


def _calendar(frame: pl.DataFrame, layout: Layout, evaluation: Evaluation) -> LabelCalendar:
    times = frame[str(layout.data.time)].cast(pl.Datetime("us"))
    due = later_by(layout.latest_decision_days(times), evaluation.label_delay or Span())
    return LabelCalendar(layout.earliest_decision_times(times).to_numpy(), due.to_numpy())


def _units(frame: pl.DataFrame, data: Data, contract: Contract) -> Rows:
    """Number each row's unit, so that the highest numbers are the latest times or else a random choice."""
    if contract.cv == "time":
        return _dense_ranks(frame[str(data.time)].cast(pl.Datetime("us")))
    if data.group:
        shuffled = np.random.RandomState(contract.evaluation.seed).permutation(frame.height)
        return shuffled[first_row_with_value(frame[data.group])]
    return np.arange(frame.height)  # The rows are already in a seeded order.


def _given_parts(dataset: Dataset, frame: pl.DataFrame) -> Rows | None:
    """Number each row's horizon, or its fold in the user's column. Return None if the folds are ours to choose."""
    data = dataset.layout.data
    column = frame[ORIGIN] if dataset.layout.horizon else dataset.folds
    if column is None:
        return None
    parts = _dense_ranks(column)
    if data.fold and data.group and (parts != parts[first_row_with_value(frame[data.group])]).any():
        raise ContractError(("data", "fold"), f'some "{data.group}" is in two folds. Keep each group in one.')
    return parts


def _in_last_parts(parts: Rows, evaluation: Evaluation) -> NDArray[np.bool_]:
    """Mark the holdout where the parts are given: it is the last horizon, or whole folds."""
    if evaluation.horizon and evaluation.holdout:
        is_sealed = np.asarray(parts == parts.max())
    else:
        is_sealed = in_last_share(parts, evaluation.holdout)
    if len(np.unique(parts[~is_sealed])) < 2:
        count = counted(len(np.unique(parts)), "horizon" if evaluation.horizon else "fold")
        raise ContractError(
            ("evaluation", "horizon") if evaluation.horizon else ("data", "fold"),
            f"the rows fall into {count}, and two are needed outside the holdout. Use more, or set `holdout: 0`.",
        )
    return is_sealed


def _holdout_fold(development: Rows, holdout: Rows, calendar: LabelCalendar | None) -> Fold:
    if calendar and len(holdout):
        return calendar.fold(development, holdout)
    return Fold(development, holdout)


def _plan_folds(
    development: DevelopmentRows, calendar: LabelCalendar | None, given_parts: Rows | None, contract: Contract
) -> FoldPlan:
    if calendar is None:
        return plan_random_folds(development, contract, given_parts)
    if given_parts is None:
        return plan_period_folds(development, calendar, contract.evaluation)
    return plan_horizon_folds(development, calendar, given_parts, contract.evaluation)


def _warn_if_too_small(development: DevelopmentRows) -> list[Warned]:
    if development.can_spare_discovery:
        return []
    reason = (
        f"{development.describe()} are too few to keep discovery rows apart. Tuning, pruning, "
        "blend weights and an agent's tools use the rows that score them, so the CV score is optimistic "
        "and only the holdout is honest."
    )
    return [Warned(rule="evaluation", reason=reason)]


def _dense_ranks(column: pl.Series) -> Rows:
    return column.rank("dense").to_numpy().astype(np.int64)
