"""The values of a recipe's inputs: from memory, else from the cache, else computed."""

import polars as pl

from runner.contract.data_section import FEATURES
from runner.errors import RoundEnded
from runner.features.cache import Cache
from runner.features.engine import Engine
from runner.features.subset_test import subset_test
from runner.records.recipe import FeatureSet, Recipe
from runner.records.workspace import digest
from runner.workers.pool import Limits


class FeatureStore:
    def __init__(self, engine: Engine, cache: Cache | None = None, data_key: str = "") -> None:
        self.engine, self._cache, self._data_key = engine, cache, data_key
        self._held: dict[str, pl.DataFrame] = {}

    def inputs(self, recipe: Recipe, limits: Limits) -> dict[str, pl.Series]:
        computed = self._computed(recipe, limits)
        return {name: self.engine.rows[name] for name in recipe.columns} | {
            name: computed[name] for name in recipe.features
        }

    def admit(self, group: FeatureSet, parent: Recipe, secret: str, limits: Limits) -> pl.DataFrame:
        """The outputs of a proposed query, if it passes the subset test."""
        return self._values(group, self._computed(parent, limits) if FEATURES in group.reads else {}, limits, secret)

    def keep_only(self, recipe: Recipe) -> None:
        keys = {self._key(group) for group in recipe.sets}
        self._held = {key: values for key, values in self._held.items() if key in keys}

    def _computed(self, recipe: Recipe, limits: Limits) -> dict[str, pl.Series]:
        computed: dict[str, pl.Series] = {}
        for group in recipe.sets:
            values = self._values(group, computed, limits, None)
            computed |= {feature.name: values[feature.name] for feature in group.features}
        return computed

    def _key(self, group: FeatureSet) -> str:
        return digest([group.definition, sorted(group.withheld), self._data_key])[:32]

    def _values(
        self, group: FeatureSet, features: dict[str, pl.Series], limits: Limits, secret: str | None
    ) -> pl.DataFrame:
        key = self._key(group)
        values = self._held.get(key)
        if values is None and self._cache:
            values = self._cache.get(key)
        if values is None:
            values = self.engine.compute(group, features, limits)
            try:
                if secret:
                    subset_test(self.engine, group, features, values, secret, limits)
            except RoundEnded as ended:
                if self._cache and ended.verdict == "refused":
                    self._cache.put(key, group, ended)
                raise
            if self._cache:
                self._cache.put(key, group, values)
        self._held[key] = values
        return values
