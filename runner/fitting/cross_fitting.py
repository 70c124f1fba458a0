"""Fitted features inside a fold: scored rows get what all its training rows teach, and no row its own label.

A feature that learns from labels is cross-fitted: each training row gets its value from a fit on other training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from runner.data.column_types import DTYPES
from runner.data.folds import Fold, LearningParts
from runner.data.labels import Floats, Rows
from runner.data.splits import Splits
from runner.features.batches import Columns
from runner.features.statistics.sets import StatisticsOfRows
from runner.features.statistics.training import Labelled
from runner.features.store import FeatureStore
from runner.features.subset_test import subset_test
from runner.features.veil import veiled
from runner.fitting.rehearsal import Rehearsal
from runner.records.clock import awake_time
from runner.records.recipe import FeatureSet, Recipe
from runner.records.storage import digest
from runner.workers.limits import Limits


@dataclass
class FoldValues:
    """A recipe's fitted features on one fold."""

    columns: dict[str, pl.Series] = field(default_factory=dict)
    """Each feature's values for the fold's training rows, and then for its scored ones."""
    states: dict[str, Any] = field(default_factory=dict)
    """What each set of features learned, by its definition, if that was to be kept."""
    seconds: float = 0.0
    """What they take to compute, even if they were remembered."""


class _FittedSet(NamedTuple):
    """One set of features on a fold: its values as in `FoldValues`, and what it learned from all the training rows."""

    values: pl.DataFrame
    state: Any


def is_for_discovery(fold: Fold, splits: Splits) -> bool:
    """Return whether a fold has discovery rows alone, so that code may say what it likes of it."""
    return bool(np.isin(np.concatenate([fold.train, fold.scored]), splits.discovery).all())


class CrossFitter:
    """Computes the features that are fitted on training rows, fold by fold. `secret` seeds their subset test."""

    def __init__(self, store: FeatureStore, splits: Splits, weights: Floats, seed: int, secret: str) -> None:
        self.sandbox = store.engine.sandbox
        self.secret = secret
        self.rehearsal = Rehearsal(store, splits, weights, secret)
        self._store = store
        self._splits = splits
        self._weights = weights
        self._seed = seed
        self._seconds_by_identity: dict[str, float] = {}
        self._statistics: dict[tuple[str, ...], StatisticsOfRows] = {}
        """The sets of statistics in use, by identity and outputs. Each groups the rows once for all its folds."""
        self._parts_by_fold: dict[str, LearningParts] = {}

    def for_every_row(self, group: FeatureSet, features: Columns, limits: Limits) -> pl.DataFrame:
        """Return a value for every row, fitted outside the holdout. It serves the leak screen, and never a score.

        It also shows, while the round can still fail, that the code copes with the holdout's and the test's rows.
        """
        development = self._splits.development
        other_rows = np.setdiff1d(np.arange(self._store.engine.rows.height), development)
        fold = Fold(development, other_rows)
        values = self._remembered_values(group, features, fold, limits, tests_briefly=False)
        return values[np.argsort(np.concatenate([fold.train, fold.scored]))]

    def for_scored_rows(self, group: FeatureSet, features: Columns, fold: Fold, limits: Limits) -> pl.DataFrame:
        """Return a set's values for a fold's scored rows alone. That takes a single fit."""
        engine = self._store.engine
        labels = self._splits.labels
        with veiled(limits, applies=not group.statistics) as own_limits:
            if group.statistics:
                state = self._statistics_of(group, features).fit(Labelled(fold.train, labels, self._weights))
            else:
                (state,) = engine.fit(group, features, [fold.train], labels, self._weights, own_limits)
            return engine.compute_parts(group, features, [(fold.scored, state)], own_limits)[0]

    def for_fold(self, recipe: Recipe, fold: Fold, labels: Floats, keep: bool, limits: Limits) -> FoldValues:
        """Return the recipe's fitted features on this fold.

        With `keep` they are fitted on `labels`, and their states are returned too. Otherwise they are fitted on the
        labels outside the holdout, and may be remembered.
        """
        fold_values = FoldValues()
        for group in recipe.fitted_sets():
            features = self._store.row_features(recipe, limits)
            if keep and group.statistics:
                values = self._statistics_on_fold(group, features, fold, labels)
                labelled = Labelled(fold.train, labels, self._weights)
                fold_values.states[group.definition] = self._statistics_of(group, features).fit(labelled)
            elif keep:
                values, state = self._compute(group, features, fold, labels, limits, tests_briefly=True)
                fold_values.states[group.definition] = state
            else:
                values = self._remembered_values(group, features, fold, limits, tests_briefly=True)
            for feature in group.features:
                fold_values.columns[feature.name] = values[feature.output]
        fold_values.seconds = self.seconds(recipe)
        return fold_values

    def seconds(self, recipe: Recipe) -> float:
        """Return what the recipe's fitted features took on their last fold."""
        return sum(self._seconds_by_identity.get(group.identity, 0) for group in recipe.fitted_sets())

    def keep_only(self, recipes: Sequence[Recipe]) -> None:
        """Free the memory of the sets of statistics that none of these recipes has."""
        wanted = {group.identity for recipe in recipes for group in recipe.sets}
        self._statistics = {key: statistics for key, statistics in self._statistics.items() if key[0] in wanted}

    def statistics_once(self, group: FeatureSet, features: Columns, fold: Fold) -> pl.DataFrame:
        """Return a set of fitted statistics for a fold's training rows and then its scored ones, and keep nothing."""
        labels = self._splits.labels
        parts = self._splits.learning_parts(fold.train, labels, self._seed)
        statistics = self._store.engine.statistics(group, features)
        return statistics.on_fold(Labelled(fold.train, labels, self._weights), parts, fold.scored)

    def _statistics_of(self, group: FeatureSet, features: Columns) -> StatisticsOfRows:
        key = (group.identity, *(statistic.name for statistic in group.statistics))
        if key not in self._statistics:
            self._statistics[key] = self._store.engine.statistics(group, features)
        return self._statistics[key]

    def _statistics_on_fold(self, group: FeatureSet, features: Columns, fold: Fold, labels: Floats) -> pl.DataFrame:
        began = awake_time()
        if fold.hash not in self._parts_by_fold:
            self._parts_by_fold[fold.hash] = self._splits.learning_parts(fold.train, labels, self._seed)
        labelled = Labelled(fold.train, labels, self._weights)
        values = self._statistics_of(group, features).on_fold(labelled, self._parts_by_fold[fold.hash], fold.scored)
        self._seconds_by_identity[group.identity] = awake_time() - began
        return values

    def _remembered_values(
        self, group: FeatureSet, features: Columns, fold: Fold, limits: Limits, tests_briefly: bool
    ) -> pl.DataFrame:
        """Return a set's values on a fold from the store, which computes them if it does not have them."""

        def compute() -> pl.DataFrame:
            if group.statistics:
                limits.check()
                return self._statistics_on_fold(group, features, fold, self._splits.labels)
            return self._compute(group, features, fold, self._splits.labels, limits, tests_briefly).values

        return self._store.remembered(group, digest([fold.hash, self._seed, tests_briefly]), compute)

    def _compute(
        self, group: FeatureSet, features: Columns, fold: Fold, labels: Floats, limits: Limits, tests_briefly: bool
    ) -> _FittedSet:
        with veiled(limits, applies=not is_for_discovery(fold, self._splits)) as own_limits:
            return self._fit_and_test(group, features, fold, labels, own_limits, tests_briefly)

    def _fit_and_test(
        self, group: FeatureSet, features: Columns, fold: Fold, labels: Floats, limits: Limits, tests_briefly: bool
    ) -> _FittedSet:
        """Fit a set of features on a fold, compute it for the fold's rows, and put it to the subset test."""
        began = awake_time()
        engine = self._store.engine
        learns_from_labels = group.learns == "labels"
        inner_folds = self._splits.cross_folds(fold.train, labels, self._seed) if learns_from_labels else []
        rows_of_each_fit = [fold.train, *(inner.train for inner in inner_folds)]
        state, *inner_states = engine.fit(group, features, rows_of_each_fit, labels, self._weights, limits)

        # A part is some rows, and the state under which they are computed.
        scored_rows = np.sort(fold.scored)
        parts = [(scored_rows, state)]
        if learns_from_labels:
            parts.extend(zip([inner.scored for inner in inner_folds], inner_states, strict=True))
        else:
            parts.append((fold.train, state))
        parts = [(rows, part_state) for rows, part_state in parts if len(rows)]
        frames = engine.compute_parts(group, features, parts, limits)
        if len(scored_rows):
            subset_test(engine, group, features, frames[0], self.secret, limits, scored_rows, state, tests_briefly)

        values = self._in_order_of_fold(group, fold, [rows for rows, _ in parts], frames)
        self._seconds_by_identity[group.identity] = awake_time() - began
        return _FittedSet(values, state)

    def _in_order_of_fold(
        self, group: FeatureSet, fold: Fold, rows_of_each_frame: list[Rows], frames: list[pl.DataFrame]
    ) -> pl.DataFrame:
        """Join the frames into one, with the fold's training rows and then its scored ones.

        The earliest rows under time CV have no past to learn from. They are in no frame, and get blanks.
        """
        blanks = pl.DataFrame([pl.Series(feature.output, [None], DTYPES[feature.kind]) for feature in group.features])
        values = pl.concat([*frames, blanks])
        place_of_blanks = values.height - 1
        place_of_row = np.full(self._store.engine.rows.height, place_of_blanks)
        start = 0
        for rows in rows_of_each_frame:
            place_of_row[rows] = start + np.arange(len(rows))
            start += len(rows)
        places: Rows = place_of_row[np.concatenate([fold.train, fold.scored])]
        return values[places]
