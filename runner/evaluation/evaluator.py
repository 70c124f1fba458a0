"""Everything that measuring needs, loaded once: the data, its folds, the workers and the features."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from runner.contract.data_section import HISTORY
from runner.contract.loading import ContractFile
from runner.contract.schema import Evaluation
from runner.data.dataset import Dataset, load_dataset
from runner.data.frames import link_column
from runner.data.labels import each_target
from runner.data.profiles import profile_tables
from runner.data.splits import Splits, make_splits
from runner.errors import ContractError
from runner.features.cache import Cache
from runner.features.engine import Engine
from runner.features.media import Media, with_media
from runner.features.store import FeatureStore
from runner.fitting.cross_fitting import CrossFitter
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs, values_hash
from runner.fitting.own_metric import KEY, MetricFunction, OwnMetric
from runner.records.brief import TableProfile
from runner.records.recipe import Recipe
from runner.records.tools import OwnTool
from runner.records.workspace import Workspace, digest
from runner.workers.crew import Workers
from runner.workers.pool import Limits

METRIC = "evaluation.metric"
"""Among the fingerprints of the tables, that of a metric of the user's own."""


class Evaluator:
    def __init__(
        self,
        dataset: Dataset,
        splits: Splits,
        own: OwnMetric | None,
        evaluation: Evaluation,
        workers: Workers,
        sealed: "Evaluator | None" = None,
    ) -> None:
        self.own_metric = own
        self.dataset, self.splits, self.workers = dataset, splits, workers
        self.secret = digest(dataset.identities)
        """Seeds the subset test. It comes from the ids, which feature code cannot see, and not from labels."""
        engine = Engine(dataset.rows, dataset.related, workers.sql, workers.sandbox)
        self.store: FeatureStore = FeatureStore(engine, (sealed.store, splits.development) if sealed else None)
        self.cross = CrossFitter(self.store, splits, dataset.weights, evaluation.seed, self.secret)
        self.fitter = Fitter(dataset, splits, evaluation, workers.models, self.cross, own)
        self.own_tools: Mapping[str, OwnTool] = {}
        self._prepared: dict[str, tuple[pl.Series, str]] = {}

    def use_cache(self, cache: Cache) -> None:
        dataset = self.dataset
        layout = dataset.layout.model_dump(mode="json", exclude={"data": {"dir"}})
        sealed = len(self.splits.holdout.scored) if dataset.unsealed else 0
        key = digest([dataset.fingerprints, dataset.test_fingerprint, layout, dataset.identities, sealed])
        self.store.use_cache(cache, key)

    def opened(self, recipe: Recipe, limits: Limits) -> "Evaluator":
        """For the final model, in which later rows see the holdout's outcomes in `history` once they are due."""
        if (dataset := self.dataset.unsealed) is None:
            return self
        self.store.row_features(recipe, limits)
        return Evaluator(dataset, self.splits, self.own_metric, self.fitter.evaluation, self.workers, self)

    @cached_property
    def naive_error(self) -> float | None:
        """The mean squared change between a series' outcomes. Only doing far better than that is too good."""
        data, rows = self.dataset.layout.data, self.splits.development
        if not data.history or not self.splits.is_regression:
            return None
        labels = self.fitter.metric.objective.to_scale(each_target(self.splits.labels[rows])[0])
        series = self.dataset.rows[rows].select(key=link_column(HISTORY), time=self.dataset.rows[str(data.time)][rows])
        changes = series.with_columns(label=labels).sort("time").select(pl.col("label").diff().over("key") ** 2)
        return changes.mean().item() or None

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


def load(file: ContractFile, workspace: Workspace, stack: ExitStack) -> tuple[Dataset, Splits, OwnMetric | None]:
    contract, own = file.contract, None
    with file.locating():
        dataset = load_dataset(contract, file.data_dir)
        stack.callback(dataset.related.close)
        splits = make_splits(dataset, contract)
        if contract.evaluation.is_own:
            source = MetricFunction.load(contract.evaluation.metric, file.path.parent)
            own = OwnMetric.of(contract.evaluation.traits, source, dataset.target)
            dataset = replace(dataset, fingerprints=dataset.fingerprints | {METRIC: source.fingerprint})
            if contract.data.weight and not source.takes_weights:
                raise ContractError(KEY, "the rows have weights, so the metric needs a parameter `sample_weight`.")
        media = Media(dataset.layout.data, file.data_dir, workspace.embeddings, contract.resources.workers)
        dataset = with_media(dataset, media).sealing(splits.holdout.scored)
        stack.callback(dataset.related.close)
        return dataset, splits, own


@contextmanager
def open_evaluator(file: ContractFile, workspace: Workspace) -> Iterator[Evaluator]:
    contract = file.contract
    with ExitStack() as stack:
        # Started first, so that they warm up while the data loads.
        workers = Workers(contract, protected_paths(file, workspace), contract.resources.workers)
        stack.enter_context(closing(workers))
        yield Evaluator(*load(file, workspace, stack), contract.evaluation, workers)
