"""Computes a recipe's inputs again and again for the same rows, while one column climbs a ladder."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.data_section import BASE, FEATURES, ROW
from runner.data.labels import Floats, Rows
from runner.errors import RoundEnded
from runner.evaluation.directions import ladders
from runner.evaluation.directions.columns import DirectedColumn, dependent_inputs, dependent_sets
from runner.evaluation.directions.ladders import OWN_STEP, GridLadder, Ladder, OwnValueLadder, StillLadder
from runner.evaluation.evaluator import Evaluator
from runner.features.batches import Batch, BatchWriter, Columns
from runner.features.engine import FeatureEngine
from runner.features.subset_test import changed_beyond_rounding
from runner.fitting.inputs import as_input
from runner.records.recipe import FeatureSet, Recipe
from runner.workers.limits import Limits

RULES_OF_FAILED_CODE = ("sql", "python")

_ROWS_ON_A_GRID = 30
_MOST_ROWS_AT_EXTREMES = 30


class Sweep(NamedTuple):
    """Some rows, and the inputs that depend on the column at each step. The rows of one step come together."""

    rows: Rows
    steps: int
    inputs: dict[str, pl.Series]
    unreliable: frozenset[str] = frozenset()
    """The inputs that changed for a row which had not moved, and so depend on the rows beside it."""


class Sweeper:
    """Moves one column under one recipe. `states` are what its fitted features have learned, by definition."""

    def __init__(
        self, evaluator: Evaluator, recipe: Recipe, directed: DirectedColumn, states: Mapping[str, Any], limits: Limits
    ) -> None:
        self._evaluator = evaluator
        self._engine = evaluator.store.engine
        self._directed = directed
        self._states = states
        self._limits = limits
        self._recipe = recipe
        self._sets = dependent_sets(recipe, directed, evaluator.dataset.layout)
        self._inputs = dependent_inputs(recipe, directed, evaluator.dataset.layout)
        beneath = recipe.with_model(recipe.model).without(recipe.inputs, still_read=self._features_needed())
        self._features = evaluator.store.row_features(beneath, limits)
        if directed.table == FEATURES and directed.column not in self._features:
            self._features[directed.column] = evaluator.inputs(recipe, limits).columns[directed.column]

    def sweeps(self, most_rows: int, among: Rows | None = None) -> list[Sweep]:
        """Sweep a few rows closely, within the column's range and past it, and up to `most_rows` round their values.

        With `among`, nothing depends on any other row, or on what any other sees.
        """
        column = self._column(among)
        values = ladders.as_floats(column)
        known = np.unique(values[np.isfinite(values)])
        eligible = np.arange(self._engine.rows.height) if among is None else among
        if not self._is_related:
            eligible = eligible[np.isfinite(values)]
        if not len(known) or not len(eligible):
            return []
        code = [feature_set.sql or feature_set.python for feature_set in self._sets]
        is_whole = not column.dtype.is_float()
        own_values = OwnValueLadder(known, holds_some_cells=self._is_related)
        for feature_set in self._sets:
            most_rows = self._engine.rows_at_once(feature_set, most_rows * own_values.steps) // own_values.steps
        extremes = self._rows_at_extremes(eligible)
        few_rows = self._one_of_each_cohort(extremes, eligible, min(_ROWS_ON_A_GRID, most_rows))
        sweeps = [
            self._sweep_round_own_values(self._one_of_each_cohort(extremes, eligible, most_rows), own_values),
            self._sweep(few_rows, GridLadder(ladders.grid_within(known, is_whole, code))),
        ]
        if column.dtype.is_numeric():
            sweeps += self._sweep_where_it_runs(few_rows, ladders.grid_beyond(known, is_whole, code))
        return sweeps

    @property
    def _is_related(self) -> bool:
        return self._directed.table not in (BASE, FEATURES)

    def _column(self, among: Rows | None) -> pl.Series:
        table, name, _ = self._directed
        if not self._is_related:
            column = self._engine.rows[name] if table == BASE else self._features[name]
            return column if among is None else column.gather(among)
        if among is None:
            return self._engine.related.frames[table][name]
        rows = self._engine.rows[among]
        rows = rows.head(self._engine.related.rows_at_once(rows, [table], rows.height))
        return pl.DataFrame(self._engine.related.cut(rows, table, [name]))[name]

    def _rows_at_extremes(self, eligible: Rows) -> Rows:
        """Return rows at both ends of the other numbers that the code reads, where a product may change its sign."""
        columns = []
        for feature_set in self._sets:
            columns += [self._engine.rows[name] for name in feature_set.open_reads(BASE)]
            columns += [self._features[name] for name in feature_set.open_reads(FEATURES)]
        places = []
        for column in columns:
            if column.dtype.is_numeric():
                values = column.gather(eligible)
                places += [values.arg_min() or 0, values.arg_max() or 0]
        return eligible[list(dict.fromkeys(places))[:_MOST_ROWS_AT_EXTREMES]]

    def _one_of_each_cohort(self, extremes: Rows, eligible: Rows, count: int) -> Rows:
        """Return the extremes and about `count` more rows. A cohort gives one, since its others must hold still."""
        cohorts = self._engine.cohorts
        rows_in_a_cohort = len(cohorts) / self._engine.cohort_count
        shuffled = np.random.RandomState(0).permutation(eligible)
        rows = np.concatenate([extremes, shuffled[: max(int(count / rows_in_a_cohort), 1)]])
        _, firsts = np.unique(cohorts[rows], return_index=True)
        return np.sort(rows[firsts])

    def _sweep_round_own_values(self, rows: Rows, ladder: OwnValueLadder) -> Sweep:
        """Sweep rows so that code cannot hold still just while it is being moved.

        No call has two copies of a row, and each has rows at their own values, which must come out as they do unmoved.
        """
        sweep = self._sweep(rows, ladder, keeps_copies_apart=True)
        unreliable = []
        for name, unmoved in self._sweep(rows, StillLadder()).inputs.items():
            at_own_step = sweep.inputs[name].slice(OWN_STEP * len(rows), len(rows))
            if changed_beyond_rounding(unmoved, unmoved, at_own_step, reordered=False):
                unreliable.append(name)
        return sweep._replace(unreliable=frozenset(unreliable))

    def _sweep_where_it_runs(self, rows: Rows, grid: Floats) -> list[Sweep]:
        """Sweep the values on which the code runs. It may refuse one that no row has, since no score comes of that."""
        sweep = self._sweep_unless_it_fails(rows, grid)
        if sweep is None:
            runs = [self._sweep_unless_it_fails(rows, np.array([value])) is not None for value in grid]
            sweep = self._sweep_unless_it_fails(rows, grid[runs]) if any(runs) else None
        return [sweep] if sweep else []

    def _sweep_unless_it_fails(self, rows: Rows, grid: Floats) -> Sweep | None:
        try:
            return self._sweep(rows, GridLadder(grid))
        except RoundEnded as ended:
            if ended.rule not in RULES_OF_FAILED_CODE:
                raise
            return None

    def _sweep(self, rows: Rows, ladder: Ladder, keeps_copies_apart: bool = False) -> Sweep:
        engine = _ClimbingEngine(self._engine, rows, self._directed, ladder)
        parts = engine.parts(keeps_copies_apart)
        features = {name: self._features[name].gather(engine.originals) for name in self._features_needed()}
        if self._directed.table == FEATURES:
            features[self._directed.column] = engine.climbed(features[self._directed.column])
        for feature_set in self._sets:
            state = self._states[feature_set.definition] if feature_set.learns else None
            frames = engine.compute_parts(feature_set, features, [(part, state) for part in parts], self._limits)
            outputs = pl.concat(frames, how="vertical_relaxed")[np.argsort(np.concatenate(parts))]
            features |= {feature.name: outputs[feature.output] for feature in feature_set.features}
        moved_rows = engine.rows[engine.climbers]
        decision_times = moved_rows[engine.data.time] if engine.data.time else None
        inputs = {}
        for name in self._inputs:
            values = moved_rows[name] if name in self._recipe.columns else features[name].gather(engine.climbers)
            inputs[name] = as_input(values, decision_times)
        return Sweep(rows, ladder.steps, inputs)

    def _features_needed(self) -> set[str]:
        names = {name for feature_set in self._sets for name in feature_set.open_reads(FEATURES)}
        if self._directed.table == FEATURES:
            names.add(self._directed.column)
        return names


class _ClimbingEngine(FeatureEngine):
    """An engine with a copy of some rows and their cohorts for each step of a ladder, which only those rows climb."""

    def __init__(self, engine: FeatureEngine, rows: Rows, directed: DirectedColumn, ladder: Ladder) -> None:
        with_cohorts = np.flatnonzero(np.isin(engine.cohorts, engine.cohorts[rows]))
        self.originals = np.tile(with_cohorts, ladder.steps)
        """The row that each copy is of."""
        self._steps = np.repeat(np.arange(ladder.steps), len(with_cohorts))
        _, self._cohort_of_copy = np.unique(engine.cohorts[self.originals], return_inverse=True)
        self._climbs = np.isin(self.originals, rows)
        self.climbers = np.flatnonzero(self._climbs)
        self._directed = directed
        self._ladder = ladder
        copies = engine.rows[self.originals].with_columns(pl.Series(ROW, np.arange(len(self.originals))))
        if directed.table == BASE:
            copies = copies.with_columns(self.climbed(copies[directed.column]))
        super().__init__(copies, engine.related, engine.pool, engine.sandbox)
        self.batches = _ClimbingBatches(self, directed)

    def parts(self, keeps_copies_apart: bool) -> list[Rows]:
        """Return the copies to compute together. Those of a cohort never meet, and each part has rows at every step."""
        if not keeps_copies_apart and not self.data.cohort:
            return [np.arange(len(self.originals))]
        part_of_copy = (self._steps + self._cohort_of_copy) % self._ladder.steps
        return [np.flatnonzero(part_of_copy == part) for part in range(self._ladder.steps)]

    def climbed(self, column: pl.Series, copies: Rows | None = None) -> pl.Series:
        """Return a column with its cells moved. `copies` says whose each cell is, unless there is one for each."""
        if copies is None:
            copies = np.arange(len(column))
        own = ladders.as_floats(column)
        places = np.arange(len(copies)) - np.searchsorted(copies, copies)
        moved = self._ladder.values(own, self._steps[copies], self.originals[copies], places)
        moves = pl.Series(self._climbs[copies] & np.isfinite(own) & (moved != own))
        return ladders.from_floats(moved, column).zip_with(moves, column)


class _ClimbingBatches(BatchWriter):
    """Gives feature code a related table with the cells of the directed column moved."""

    def __init__(self, engine: _ClimbingEngine, directed: DirectedColumn) -> None:
        super().__init__(engine.rows, engine.related)
        self._engine = engine
        self._directed = directed

    def table(self, feature_set: FeatureSet, table: str, features: Columns, batch: Batch) -> pa.Table:
        cut = super().table(feature_set, table, features, batch)
        if not self._is_moved(feature_set, table):
            return cut
        events = pl.DataFrame(cut)
        moved = self._engine.climbed(events[self._directed.column], events[ROW].to_numpy())
        return events.with_columns(moved).to_arrow()

    def is_cut_by_workers(self, feature_set: FeatureSet, table: str) -> bool:
        return super().is_cut_by_workers(feature_set, table) and not self._is_moved(feature_set, table)

    def _is_moved(self, feature_set: FeatureSet, table: str) -> bool:
        is_related = table not in (BASE, FEATURES)
        return is_related and table == self._directed.table and self._directed.column in feature_set.open_reads(table)
