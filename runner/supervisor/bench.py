"""Everything that measuring needs, loaded once: the data, its folds, the workers and the features."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property

import polars as pl
import pyarrow as pa

from runner.contract.loading import ContractFile
from runner.data.dataset import Dataset, load_dataset
from runner.data.profiles import profile_tables
from runner.data.splits import Splits, make_splits
from runner.features.cache import Cache
from runner.features.engine import SQL_TASKS, Engine
from runner.features.store import FeatureStore
from runner.fitting.fitter import MODEL_TASKS, Fitter
from runner.fitting.inputs import input_table, values_hash
from runner.records.brief import TableProfile
from runner.records.recipe import Recipe
from runner.records.workspace import digest
from runner.workers.pool import Limits, Pool


@dataclass(frozen=True)
class Inputs:
    columns: dict[str, pl.Series]
    hashes: dict[str, str]

    @property
    def table(self) -> pa.Table:
        return input_table(self.columns.values())


class Bench:
    def __init__(self, dataset: Dataset, splits: Splits, fitter: Fitter, sql_pool: Pool, pools: list[Pool]) -> None:
        self.dataset, self.splits, self.fitter, self._pools = dataset, splits, fitter, pools
        self.store = FeatureStore(Engine(dataset.rows, dataset.related, sql_pool))
        self._prepared: dict[str, tuple[pl.Series, str]] = {}

    def use_cache(self, cache: Cache) -> None:
        dataset = self.dataset
        layout = dataset.layout.model_dump(mode="json", exclude={"data": {"dir"}})
        key = digest([dataset.fingerprints, dataset.test_fingerprint, layout, dataset.identities])
        self.store = FeatureStore(self.store.engine, cache, key)

    def resize(self, workers: int) -> None:
        for pool in self._pools:
            pool.resize(workers)

    @cached_property
    def secret(self) -> str:
        """Seeds the subset test. It comes from the ids, which feature code cannot see, and not from labels."""
        return digest(self.dataset.identities)

    @cached_property
    def profiles(self) -> dict[str, TableProfile]:
        return profile_tables(self.dataset, self.splits.development)

    def inputs(self, recipe: Recipe, limits: Limits) -> Inputs:
        keys = _keys(recipe)
        if missing := [name for name in recipe.inputs if keys[name] not in self._prepared]:
            values = self.store.inputs(recipe, limits)
            for name, column in self.fitter.prepared({name: values[name] for name in missing}).items():
                self._prepared[keys[name]] = column, values_hash(column)
        found = {name: self._prepared[keys[name]] for name in recipe.inputs}
        return Inputs(
            {name: column for name, (column, _) in found.items()}, {name: h for name, (_, h) in found.items()}
        )

    def keep_only(self, recipe: Recipe) -> None:
        """Frees what earlier challengers left in memory."""
        self.store.keep_only(recipe)
        self._prepared = {key: self._prepared[key] for key in _keys(recipe).values() if key in self._prepared}


def _keys(recipe: Recipe) -> dict[str, str]:
    computed = {name: f"{g.definition}{sorted(g.withheld)}{name}" for name, (g, _) in recipe.computed().items()}
    return {name: computed[name] for name in recipe.features} | {name: f":{name}" for name in recipe.columns}


@contextmanager
def open_bench(file: ContractFile) -> Iterator[Bench]:
    contract = file.contract
    with ExitStack() as stack:
        # Started first, so that they warm up while the data loads.
        model_pool = stack.enter_context(closing(Pool(MODEL_TASKS, contract.resources.workers)))
        sql_pool = stack.enter_context(closing(Pool(SQL_TASKS, contract.resources.workers)))
        with file.locating():
            dataset = load_dataset(contract, file.data_dir)
            stack.callback(dataset.related.close)
            splits = make_splits(dataset, contract)
        fitter = Fitter(dataset, splits, contract.evaluation, model_pool)
        yield Bench(dataset, splits, fitter, sql_pool, [model_pool, sql_pool])
