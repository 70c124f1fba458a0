"""Fitted features inside a fold: scored rows get what all its training rows teach, and no row its own label."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from runner.data.columns import DTYPES
from runner.data.labels import Floats
from runner.data.splits import Fold, Splits
from runner.features.engine import Columns
from runner.features.store import FeatureStore
from runner.features.subset_test import subset_test
from runner.records.recipe import FeatureSet, Recipe
from runner.records.workspace import digest
from runner.workers.pool import Limits


@dataclass
class FoldValues:
    columns: dict[str, pl.Series] = field(default_factory=dict)
    """For the fold's training rows, then its scored ones."""
    states: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    """What they take to compute, even if they were remembered."""


class CrossFitter:
    def __init__(self, store: FeatureStore, splits: Splits, weights: Floats, seed: int, secret: str) -> None:
        self._store, self._splits, self._weights, self._seed = store, splits, weights, seed
        self.sandbox, self.secret = store.engine.sandbox, secret
        self._seconds: dict[str, float] = {}

    def everywhere(self, group: FeatureSet, features: Columns, limits: Limits) -> pl.DataFrame:
        """A value for every row, fitted outside the holdout. It serves the leak screen, and never a score.

        It also shows, while the round can still fail, that the code copes with the holdout's and the test's rows.
        """
        known = self._splits.development
        fold = Fold(known, np.setdiff1d(np.arange(self._store.engine.rows.height), known))
        values = self._remembered(group, features, fold, limits, brief=False)
        return values[np.argsort(np.concatenate([fold.train, fold.scored]))]

    def for_fold(self, recipe: Recipe, fold: Fold, labels: Floats, keep: bool, limits: Limits) -> FoldValues:
        found = FoldValues()
        for group in recipe.fitted_sets():
            features = self._store.row_features(recipe, limits)
            if keep:
                values, found.states[group.definition] = self._compute(group, features, fold, labels, limits, True)
            else:
                values = self._remembered(group, features, fold, limits, brief=True)
            found.columns |= {feature.name: values[feature.output] for feature in group.features}
        found.seconds = self.seconds(recipe)
        return found

    def seconds(self, recipe: Recipe) -> float:
        """What its fitted features took on their last fold."""
        return sum(self._seconds.get(group.identity, 0) for group in recipe.fitted_sets())

    def _remembered(
        self, group: FeatureSet, features: Columns, fold: Fold, limits: Limits, brief: bool
    ) -> pl.DataFrame:
        part = digest([fold.hash, self._seed, brief])
        compute = partial(self._compute, group, features, fold, self._splits.labels, limits, brief)
        return self._store.remembered(group, part, lambda: compute()[0])

    def _compute(
        self, group: FeatureSet, features: Columns, fold: Fold, labels: Floats, limits: Limits, brief: bool
    ) -> tuple[pl.DataFrame, Any]:
        engine, began = self._store.engine, time.monotonic()
        inner = self._splits.cross_folds(fold.train, labels, self._seed) if group.learns == "labels" else []
        state, *states = engine.fit(group, features, [f.train for f in (fold, *inner)], labels, self._weights, limits)
        own = [(f.scored, learned) for f, learned in zip(inner, states, strict=True)]
        parts = [(np.sort(fold.scored), state), *(own if group.learns == "labels" else [(fold.train, state)])]
        parts = [part for part in parts if len(part[0])]
        frames = engine.compute_parts(group, features, parts, limits)
        if len(fold.scored):
            subset_test(engine, group, features, frames[0], self.secret, limits, parts[0][0], state, brief)

        # The earliest rows under time CV have no past to learn from, and point at a last row of blanks.
        blanks = pl.DataFrame([pl.Series(f.output, [None], DTYPES[f.kind]) for f in group.features])
        values, position, done = pl.concat([*frames, blanks]), np.full(engine.rows.height, -1), 0
        for rows, _ in parts:
            position[rows], done = done + np.arange(len(rows)), done + len(rows)
        self._seconds[group.identity] = time.monotonic() - began
        return values[position[np.concatenate([fold.train, fold.scored])] % values.height], state
