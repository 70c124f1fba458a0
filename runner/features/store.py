"""The values of a recipe's inputs: from memory, else from the cache, else computed."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from runner.contract.data_section import FEATURES
from runner.data.labels import Rows
from runner.data.special_values import with_codes
from runner.errors import RoundEnded
from runner.features.batches import Columns
from runner.features.cache import FeatureCache
from runner.features.engine import FeatureEngine
from runner.features.subset_test import subset_test
from runner.features.veil import reads_outcomes, veiled
from runner.records.recipe import FeatureSet, Recipe
from runner.records.storage import digest
from runner.workers.limits import Limits

# A fitted set has a part of its values for each fold. A row feature has only this one.
_ONLY_PART = ""
_KEY_CHARACTERS = 32


class FeatureStore:
    """Holds the outputs of feature sets for one engine's rows, so that each is computed once."""

    def __init__(self, engine: FeatureEngine, earlier: "tuple[FeatureStore, Rows] | None" = None) -> None:
        """Start with nothing held. `earlier` is another store of these rows, and the rows whose values it shares."""
        self.engine = engine
        self._earlier = earlier
        self._cache: FeatureCache | None = None
        self._data_key = ""
        self._held: dict[str, dict[str, pl.DataFrame]] = {}
        """The outputs in memory, by their set's identity and then by part."""

    def use_cache(self, cache: FeatureCache, data_key: str) -> None:
        """Read and write a cache from here on. `data_key` is a hash of all but the code that the values depend on."""
        self._cache = cache
        self._data_key = data_key

    def inputs(
        self, recipe: Recipe, fitted: Callable[[FeatureSet, Columns], pl.DataFrame], limits: Limits
    ) -> dict[str, pl.Series]:
        """Return each of a recipe's inputs for every row.

        A fitted set has no values of its own, so `fitted` is asked for its outputs, given the row features. A
        column that has special values comes as `with_codes` returns it.
        """
        row_features = self.row_features(recipe, limits)
        computed = dict(row_features)
        for feature_set in recipe.fitted_sets():
            computed |= _by_feature_name(feature_set, fitted(feature_set, row_features))
        raw_columns = {name: with_codes(self.engine.rows, name, self.engine.related.layout) for name in recipe.columns}
        return raw_columns | {name: computed[name] for name in recipe.features}

    def row_features(self, recipe: Recipe, limits: Limits) -> dict[str, pl.Series]:
        """Return every feature of a recipe that needs no fitting, including those that only serve other features."""
        computed: dict[str, pl.Series] = {}
        for feature_set in recipe.sets:
            if not feature_set.learns:
                outputs = self._row_outputs(feature_set, computed, limits, secret=None)
                computed |= _by_feature_name(feature_set, outputs)
        return computed

    def admit(self, feature_set: FeatureSet, parent: Recipe, secret: str, limits: Limits) -> pl.DataFrame:
        """Return the outputs of a proposed row feature, or end the round if it fails the subset test."""
        features = self.row_features(parent, limits) if FEATURES in feature_set.reads else {}
        return self._row_outputs(feature_set, features, limits, secret)

    def remembered(self, feature_set: FeatureSet, part: str, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """Return a set's outputs from memory or the cache, or else compute them and keep them in both.

        `part` tells apart the folds of a fitted set. A failed subset test is remembered too, and raised again.
        """
        held_parts = self._held.setdefault(feature_set.identity, {})
        key = self._cache_key(feature_set.identity, part)
        outputs = held_parts.get(part)
        if outputs is None and self._cache and _is_worth_caching(feature_set):
            outputs = self._cache.get(key)
        # Python is asked only for the outputs that are still in use, and another proposal may want more.
        if outputs is None or not {feature.output for feature in feature_set.features} <= set(outputs.columns):
            outputs = self._compute_and_cache(feature_set, key, compute)
        held_parts[part] = outputs
        return outputs

    def keep_only(self, recipes: Sequence[Recipe]) -> None:
        """Free the memory of every set that none of these recipes uses. The cache keeps its copy."""
        wanted = {feature_set.identity for recipe in recipes for feature_set in recipe.sets}
        self._held = {identity: parts for identity, parts in self._held.items() if identity in wanted}

    def trim_cache(self, limit: int) -> None:
        """Keep the cache within so many bytes. What is held in memory is the last to go."""
        if self._cache:
            in_use = {self._cache_key(identity, part) for identity, parts in self._held.items() for part in parts}
            self._cache.trim(limit, in_use)

    def _cache_key(self, identity: str, part: str) -> str:
        return digest([identity, part, self._data_key])[:_KEY_CHARACTERS]

    def _compute_and_cache(
        self, feature_set: FeatureSet, key: str, compute: Callable[[], pl.DataFrame]
    ) -> pl.DataFrame:
        try:
            outputs = compute()
        except RoundEnded as ended:
            if self._cache and ended.verdict == "refused" and ended.rule == "integrity":
                self._cache.put(key, feature_set, ended)
            raise
        if self._cache and _is_worth_caching(feature_set):
            self._cache.put(key, feature_set, outputs)
        return outputs

    def _row_outputs(
        self, feature_set: FeatureSet, features: Columns, limits: Limits, secret: str | None
    ) -> pl.DataFrame:
        """Return a row feature's outputs. With a `secret` to seed it, those computed afresh take the subset test."""

        def compute() -> pl.DataFrame:
            with veiled(limits, applies=reads_outcomes(feature_set, self.engine.data)) as own_limits:
                outputs = self._completed_from_earlier(feature_set, features, own_limits)
                if outputs is not None:
                    return outputs
                outputs = self.engine.compute(feature_set, features, own_limits)
                if secret:
                    subset_test(self.engine, feature_set, features, outputs, secret, own_limits)
                return outputs

        return self.remembered(feature_set, _ONLY_PART, compute)

    def _completed_from_earlier(
        self, feature_set: FeatureSet, features: Columns, limits: Limits
    ) -> pl.DataFrame | None:
        """Return a row feature's outputs, computing only the rows that the earlier store does not share, if it can."""
        if self._earlier is None:
            return None
        earlier_store, shared_rows = self._earlier
        earlier_outputs = earlier_store._held.get(feature_set.identity, {}).get(_ONLY_PART)
        if earlier_outputs is None:
            return None
        other_rows = np.setdiff1d(np.arange(earlier_outputs.height), shared_rows)
        (other_outputs,) = self.engine.compute_parts(feature_set, features, [(other_rows, None)], limits)
        if not set(other_outputs.columns) <= set(earlier_outputs.columns):
            return None
        shared_outputs = earlier_outputs[shared_rows].select(other_outputs.columns)
        return pl.concat([shared_outputs, other_outputs])[np.argsort(np.append(shared_rows, other_rows))]


def _is_worth_caching(feature_set: FeatureSet) -> bool:
    """Return whether a set takes longer to compute than to read back, which fitted statistics do not."""
    return not (feature_set.statistics and feature_set.learns)


def _by_feature_name(feature_set: FeatureSet, outputs: pl.DataFrame) -> dict[str, pl.Series]:
    return {feature.name: outputs[feature.output] for feature in feature_set.features}
