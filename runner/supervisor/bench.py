"""Everything that measuring needs, loaded once: the data, its folds, the workers and the features."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from runner.contract.loading import ContractFile
from runner.contract.schema import Evaluation
from runner.data.dataset import Dataset, load_dataset
from runner.data.profiles import profile_tables
from runner.data.splits import Splits, make_splits
from runner.features.cache import Cache
from runner.features.engine import Engine
from runner.features.store import FeatureStore
from runner.fitting.cross_fitting import CrossFitter
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs, values_hash
from runner.records.brief import TableProfile
from runner.records.recipe import Recipe
from runner.records.tools import OwnTool
from runner.records.workspace import Workspace, digest
from runner.workers.crew import Workers
from runner.workers.pool import Limits


class Bench:
    def __init__(self, dataset: Dataset, splits: Splits, evaluation: Evaluation, workers: Workers) -> None:
        self.dataset, self.splits, self.workers = dataset, splits, workers
        self.secret = digest(dataset.identities)
        """Seeds the subset test. It comes from the ids, which feature code cannot see, and not from labels."""
        self.store = FeatureStore(Engine(dataset.rows, dataset.related, workers.sql, workers.sandbox))
        self.cross = CrossFitter(self.store, splits, dataset.weights, evaluation.seed, self.secret)
        self.fitter = Fitter(dataset, splits, evaluation, workers.models, self.cross)
        self.own_tools: Mapping[str, OwnTool] = {}
        self._prepared: dict[str, tuple[pl.Series, str]] = {}

    def use_cache(self, cache: Cache) -> None:
        dataset = self.dataset
        layout = dataset.layout.model_dump(mode="json", exclude={"data": {"dir"}})
        key = digest([dataset.fingerprints, dataset.test_fingerprint, layout, dataset.identities])
        self.store.use_cache(cache, key)

    @cached_property
    def profiles(self) -> dict[str, TableProfile]:
        return profile_tables(self.dataset, self.splits.development)

    def inputs(self, recipe: Recipe, limits: Limits) -> Inputs:
        keys = _keys(recipe)
        if missing := [name for name in recipe.inputs if keys[name] not in self._prepared]:
            values = self.store.inputs(recipe, partial(self.cross.everywhere, limits=limits), limits)
            for name, column in self.fitter.prepared({name: values[name] for name in missing}).items():
                self._prepared[keys[name]] = column, values_hash(column)
        found = {name: self._prepared[keys[name]] for name in recipe.inputs}
        return Inputs(
            {name: column for name, (column, _) in found.items()}, {name: h for name, (_, h) in found.items()}
        )

    def keep_only(self, recipes: Sequence[Recipe]) -> None:
        """Frees what earlier challengers left in memory."""
        self.store.keep_only(recipes)
        keys = {key for recipe in recipes for key in _keys(recipe).values()}
        self._prepared = {key: found for key, found in self._prepared.items() if key in keys}


def _keys(recipe: Recipe) -> dict[str, str]:
    computed = {f.name: identity + f.output for g in recipe.sets for identity in [g.identity] for f in g.features}
    return {name: computed[name] for name in recipe.features} | {name: f":{name}" for name in recipe.columns}


def protected_paths(file: ContractFile, workspace: Workspace) -> list[Path]:
    data = file.contract.data
    names = [data.train, *(table.path for table in data.tables.values())]
    return [workspace.root, file.data_dir, *((file.data_dir / name).resolve().parent for name in names)]


def load(file: ContractFile, stack: ExitStack) -> tuple[Dataset, Splits]:
    with file.locating():
        dataset = load_dataset(file.contract, file.data_dir)
        stack.callback(dataset.related.close)
        return dataset, make_splits(dataset, file.contract)


@contextmanager
def open_bench(file: ContractFile, workspace: Workspace) -> Iterator[Bench]:
    contract = file.contract
    with ExitStack() as stack:
        # Started first, so that they warm up while the data loads.
        workers = Workers(contract, protected_paths(file, workspace), contract.resources.workers)
        stack.enter_context(closing(workers))
        yield Bench(*load(file, stack), contract.evaluation, workers)
