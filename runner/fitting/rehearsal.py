"""Runs an agent's code on the real rows with none of the scored rows' labels, so that anyone may be told the result.

There are two stagings. One fits on the discovery rows, whose labels are real and few. The other fits on all the
development rows, with made-up labels for those that are scored. In both, `history` has made-up outcomes for them.
"""

from functools import cached_property

import numpy as np
import polars as pl

from runner.contract.data_section import HISTORY
from runner.data.labels import Floats, Rows
from runner.data.splits import Splits
from runner.features.batches import Columns
from runner.features.engine import FeatureEngine
from runner.features.store import FeatureStore
from runner.features.subset_test import subset_test
from runner.features.veil import reads_outcomes
from runner.records.recipe import FeatureSet, Recipe
from runner.workers.limits import Limits

_SEED = 0


class Rehearsal:
    """Computes, for each staging, the features that scored rows' labels could reach. `secret` seeds the subset test."""

    def __init__(self, store: FeatureStore, splits: Splits, weights: Floats, secret: str) -> None:
        self._store = store
        self._splits = splits
        self._weights = weights
        self._secret = secret
        self._outputs: dict[tuple[str, ...], list[pl.DataFrame]] = {}

    @property
    def stagings(self) -> list[Rows]:
        """The rows that each staging fits on. There is but one where all the development rows are for discovery."""
        if not len(self._scored_rows):
            return [self._splits.discovery]
        return [self._splits.discovery, self._splits.development]

    @cached_property
    def weights(self) -> Floats:
        """The weights that go with `labels`. Real ones often follow the label."""
        return self._made_up(self._weights)

    @cached_property
    def labels(self) -> Floats:
        """The labels, with that of a random discovery row in place of each scored row's."""
        splits = self._splits
        scored_rows = self._scored_rows
        labels = self._made_up(splits.labels)
        if labels.ndim == 1 and not splits.is_regression:
            # Which classes there are is no secret, and code may fail for want of one.
            classes = np.unique(splits.labels[splits.development])[: len(scored_rows)]
            labels[scored_rows[: len(classes)]] = classes
        return labels

    def is_needed_for(self, group: FeatureSet) -> bool:
        """Return whether a set runs behind the veil. One fitted on rows alone does too, as labels chose its folds."""
        return bool(group.learns) or reads_outcomes(group, self._store.engine.data)

    def of_new_set(self, group: FeatureSet, parent: Recipe, limits: Limits) -> list[pl.DataFrame]:
        """Return a proposed set's outputs in each staging, or end the round in full detail if its code is faulty."""
        self._keep_only(parent)
        return self._outputs_of(group, self._row_features(parent, limits), limits, is_tested=True)

    def of_recipe(self, recipe: Recipe, limits: Limits) -> list[dict[str, pl.Series]]:
        """Return, for each staging, those of a recipe's features that need a rehearsal, by name."""
        row_features = self._row_features(recipe, limits)
        features: list[dict[str, pl.Series]] = [{} for _ in self.stagings]
        for group in filter(self.is_needed_for, recipe.sets):
            for columns, outputs in zip(features, self._outputs_of(group, row_features, limits), strict=True):
                columns |= {feature.name: outputs[feature.output] for feature in group.features}
        return features

    @cached_property
    def _scored_rows(self) -> Rows:
        return np.setdiff1d(self._splits.development, self._splits.discovery)

    def _made_up(self, values: Floats) -> Floats:
        """Return a value for each row, with a discovery row's for each scored row. It is the same row every time."""
        stand_ins = np.random.RandomState(_SEED).choice(self._splits.discovery, len(self._scored_rows))
        made_up = values.copy()
        made_up[self._scored_rows] = values[stand_ins]
        return made_up

    @cached_property
    def _engine(self) -> FeatureEngine:
        """The run's engine, but for the outcomes in `history` from the time of the earliest scored row on."""
        engine = self._store.engine
        data = engine.data
        if data.history is None or not len(self._scored_rows):
            return engine
        history = engine.related.frames[HISTORY]
        first_scored_time = engine.rows[str(data.time)].gather(self._scored_rows).min()
        is_open = (history[str(data.time)] < first_scored_time).fill_null(False)
        targets = {name.lower() for name in data.targets}
        outcomes = [_made_up_outcomes(column, is_open) for column in history if column.name.lower() in targets]
        related = engine.related.changed({HISTORY: history.with_columns(outcomes)})
        return FeatureEngine(engine.rows, related, engine.pool, engine.sandbox)

    def _row_features(self, recipe: Recipe, limits: Limits) -> Columns:
        """Return a recipe's row features, with those that read outcomes computed from the made-up ones."""
        features = self._store.row_features(recipe, limits)
        for group in recipe.sets:
            if not group.learns and self.is_needed_for(group):
                outputs = self._outputs_of(group, features, limits)[0]
                features |= {feature.name: outputs[feature.output] for feature in group.features}
        return features

    def _outputs_of(
        self, group: FeatureSet, features: Columns, limits: Limits, is_tested: bool = False
    ) -> list[pl.DataFrame]:
        key = _key(group)
        if key in self._outputs:
            return self._outputs[key]
        engine = self._engine
        states = [None]
        if group.learns:
            states = engine.fit(group, features, self.stagings, self.labels, self.weights, limits)
        every_row = np.arange(engine.rows.height)
        frames = engine.compute_parts(group, features, [(every_row, state) for state in states], limits)
        if is_tested:
            subset_test(engine, group, features, frames[-1], self._secret, limits, state=states[-1])
        self._outputs[key] = frames if group.learns else frames * len(self.stagings)
        return self._outputs[key]

    def _keep_only(self, recipe: Recipe) -> None:
        wanted = {_key(group) for group in recipe.sets}
        self._outputs = {key: frames for key, frames in self._outputs.items() if key in wanted}


def _key(group: FeatureSet) -> tuple[str, ...]:
    return (group.identity, *(feature.output for feature in group.features))


def _made_up_outcomes(outcomes: pl.Series, is_open: pl.Series) -> pl.Series:
    """Return the outcomes with each that is not open replaced by a random one that is. A blank stays blank."""
    known = outcomes.filter(is_open).drop_nulls()
    if known.is_empty():
        return outcomes.clear(len(outcomes))
    drawn = known.gather(np.random.RandomState(_SEED).randint(len(known), size=len(outcomes)))
    return outcomes.zip_with(is_open | outcomes.is_null(), drawn)
