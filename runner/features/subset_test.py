"""The subset test. A feature depends on one row and its own past, so it is the same whichever other rows are there."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from runner.data.labels import Rows
from runner.errors import RoundEnded, listed
from runner.features.batches import Batch, Columns
from runner.features.clock_test import check_at_another_time
from runner.features.engine import FeatureEngine
from runner.records.recipe import FeatureSet
from runner.workers.limits import Limits

# About how many rows each kind of subset has at most.
_RANDOM_ROWS = 5000
_EARLIER_ROWS = 1500
_REORDERED_ROWS = 1000
_UNUSUAL_ROWS = 600
_UNUSUAL_ROWS_ALONE = 2
_FEWEST_UNUSUAL_ROWS_FOR_A_COLUMN = 2
_MOST_SHARE_OF_COHORTS = 0.5
# The later rows are cut off at a share of all rows that is drawn from this range.
_EARLIER_SHARE_RANGE = (0.3, 0.7)
# A subset's rows get new numbers, which lie this far apart and start at a random one below the bound.
_NUMBER_STEP = 3
_FIRST_NUMBER_BOUND = 10**6
_SEED_BOUND = 2**31

# A difference within these tolerances is rounding. The absolute one is in units of the column's typical size.
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-8
_MOST_SHARE_ROUNDED = 0.002
_MOST_NAMES_IN_A_REASON = 4


class _Subset(NamedTuple):
    description: str
    """The words that finish "It changed when recomputed"."""
    batch: Batch


class _SubsetDrawer:
    """Draws subsets of some rows. All come from one stream of random numbers, so the order of the draws matters."""

    def __init__(
        self, engine: FeatureEngine, feature_set: FeatureSet, rows: Rows, state: Any, random: np.random.RandomState
    ) -> None:
        self._engine = engine
        self._feature_set = feature_set
        self._rows = rows
        self._state = state
        self._random = random

    def random_part(self, unusual_rows: Rows) -> _Subset:
        ordinary = self._rows_of_some_cohorts(self._rows, _RANDOM_ROWS)
        unusual = self._rows_of_some_cohorts(unusual_rows, len(self._rows))
        return _Subset("among a random part of the rows", self._renumbered(np.union1d(ordinary, unusual)))

    def without_later_rows(self, time_column: str) -> _Subset:
        by_time = self._rows[self._engine.rows[time_column].gather(self._rows).arg_sort().to_numpy()]
        earlier_count = max(int(len(self._rows) * self._random.uniform(*_EARLIER_SHARE_RANGE)), 1)
        most_rows = self._engine.rows_at_once(self._feature_set, _EARLIER_ROWS)
        return _Subset("without the later rows", self._renumbered(by_time[:earlier_count][-most_rows:]))

    def rows_alone(self, unusual_rows: Rows) -> list[_Subset]:
        unusual = self._random.permutation(unusual_rows)[:_UNUSUAL_ROWS_ALONE]
        ordinary = self._rows[self._random.randint(len(self._rows))]
        return [_Subset("for one row alone", self._renumbered(np.array([row]))) for row in [*unusual, ordinary]]

    def with_events_reordered(self) -> _Subset:
        rows = self._rows_of_some_cohorts(self._rows, _REORDERED_ROWS)
        shuffle = self._random.randint(_SEED_BOUND)
        return _Subset("with each row's events in another order", self._renumbered(rows, shuffle))

    def _rows_of_some_cohorts(self, rows: Rows, most_rows: int) -> Rows:
        """Return about so many of the rows at most.

        Cohorts are drawn whole: drawing their rows would bring nearly every cohort back.
        """
        cohort_of_row = self._engine.cohorts[rows]
        cohorts = pl.Series(cohort_of_row).unique().sort().to_numpy()
        affordable_share = self._engine.rows_at_once(self._feature_set, most_rows) / max(len(rows), 1)
        drawn_count = max(int(min(_MOST_SHARE_OF_COHORTS, affordable_share) * len(cohorts)), 1)
        return rows[np.isin(cohort_of_row, self._random.permutation(cohorts)[:drawn_count])]

    def _renumbered(self, rows: Rows, shuffle: int | None = None) -> Batch:
        """Return a batch of the rows and the rest of their cohorts, with new `_row` numbers in a new order."""
        cohorts = self._engine.cohorts
        with_their_cohorts = self._rows[np.isin(cohorts[self._rows], cohorts[rows])]
        order = self._random.permutation(len(with_their_cohorts))
        first_number = self._random.randint(1, _FIRST_NUMBER_BOUND)
        return Batch(with_their_cohorts, order * _NUMBER_STEP + first_number, shuffle, self._state)


def subset_test(
    engine: FeatureEngine,
    feature_set: FeatureSet,
    features: Columns,
    values: pl.DataFrame,
    secret: str,
    limits: Limits,
    among: Rows | None = None,
    state: Any = None,
    brief: bool = False,
) -> None:
    """Recompute a set on subsets of the rows, and refuse it if any of its `values` changes.

    `secret` is unknown to agents, and seeds the subsets along with the code itself. A fitted set's `values` are for the
    sorted rows `among`, under `state`. A `brief` test, which is for each of its folds, has only one random subset.
    """
    if feature_set.statistics:  # They are the supervisor's own code, and an agent only names their columns.
        return
    random = np.random.RandomState([int(secret[:8], 16), int(feature_set.definition[:8], 16)])
    rows = np.arange(engine.rows.height) if among is None else among
    unusual_rows = rows[_unusual_positions(values, random)]
    drawer = _SubsetDrawer(engine, feature_set, rows, state, random)
    subsets = [drawer.random_part(unusual_rows)]
    if not brief:
        if engine.data.time:
            subsets.append(drawer.without_later_rows(engine.data.time))
        subsets += drawer.rows_alone(unusual_rows)
        if engine.reads_events(feature_set):
            subsets.append(drawer.with_events_reordered())

    def check() -> None:
        # The largest go first, so that no worker is left with one of them at the end.
        order = sorted(range(len(subsets)), key=lambda place: -len(subsets[place].batch.rows))
        results = engine.run(feature_set, features, [subsets[place].batch for place in order], limits)
        _check_unchanged(feature_set, values, rows, subsets, [results[place] for place in np.argsort(order)])

    if feature_set.python:
        check_at_another_time(engine.sandbox, check, limits)
    else:
        check()


def _check_unchanged(
    feature_set: FeatureSet, values: pl.DataFrame, rows: Rows, subsets: list[_Subset], results: list[pl.DataFrame]
) -> None:
    """Refuse a set if its result on any subset differs from its `values`, which are for these sorted rows."""
    for subset, recomputed in zip(subsets, results, strict=True):
        positions = np.searchsorted(rows, subset.batch.rows)
        reordered = subset.batch.shuffle is not None
        before = values[positions]
        changed_names = [
            column.name
            for column in values
            if changed_beyond_rounding(column, before[column.name], recomputed[column.name], reordered)
        ]
        if changed_names:
            fault = f"{listed(changed_names, _MOST_NAMES_IN_A_REASON)} changed when recomputed {subset.description}."
            raise RoundEnded("refused", "integrity", f"{fault} {_advice(feature_set, reordered)}")


def changed_beyond_rounding(column: pl.Series, before: pl.Series, after: pl.Series, reordered: bool) -> bool:
    """Return whether some rows of a column changed by more than rounding, from `before` to `after`.

    Sums differ in their last bits with the order of their terms. Unless events were `reordered`, that may touch a few
    rows and no more: a difference too small to notice but present everywhere is as good as any other to a tree.
    """
    if before.equals(after):
        return False
    differs = before.ne_missing(after).to_numpy()
    if not differs.any():
        return False
    if not column.dtype.is_float():
        return True
    sizes = np.abs(column.drop_nulls().to_numpy())
    typical_size = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
    is_rounding = np.isclose(
        before.to_numpy()[differs],
        after.to_numpy()[differs],
        rtol=_RELATIVE_TOLERANCE,
        atol=_ABSOLUTE_TOLERANCE * max(typical_size, 1),
    )
    if not is_rounding.all():
        return True
    return not reordered and bool(differs.sum() > max(_MOST_SHARE_ROUNDED * len(before), 1))


def _unusual_positions(values: pl.DataFrame, random: np.random.RandomState) -> Rows:
    """Return some rows off each column's commonest value, so that a rarely set feature is tested where it is set."""
    rows_for_a_column = max(_UNUSUAL_ROWS // values.width, _FEWEST_UNUSUAL_ROWS_FOR_A_COLUMN)
    sample = values.gather_every(values.height // _RANDOM_ROWS + 1)
    generator = np.random.default_rng(random.randint(_SEED_BOUND))
    commonest_values = sample.select(pl.all().mode().sort().first()).row(0)
    drawn = []
    for column, commonest in zip(values, commonest_values, strict=True):
        positions = np.flatnonzero(column.ne_missing(commonest).to_numpy())
        drawn.append(generator.choice(positions, min(rows_for_a_column, len(positions)), replace=False))
    return np.unique(np.concatenate(drawn)).astype(np.int64)


def _advice(feature_set: FeatureSet, reordered: bool) -> str:
    if not reordered:
        return "It depends on other rows, on their order or on _row. Use only a row's own values and its own past."
    way_to_order = "sort by _age_days" if feature_set.python else "ORDER BY or arg_max"
    return f"Say which event you mean with {way_to_order}, and break ties."
