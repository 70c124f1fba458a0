"""Everything that measuring needs, loaded once: the data, its folds, the workers and the features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from runner.contract.data_section import BASE, HISTORY
from runner.contract.loading import ContractFile
from runner.contract.schema import Evaluation
from runner.data.dataset import Dataset, load_dataset
from runner.data.frames import link_column
from runner.data.integer_roles import with_roles_of_integers
from runner.data.labels import Rows, labels_by_target
from runner.data.large.store import MOST_THREADS, TableStore, say_nothing
from runner.data.profiles import profile_tables
from runner.data.splits import Splits, make_splits
from runner.data.taming import tamed
from runner.errors import ContractError
from runner.features.cache import FeatureCache
from runner.features.engine import FeatureEngine
from runner.features.media import Media, with_media
from runner.features.store import FeatureStore
from runner.fitting.cross_fitting import CrossFitter
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs, values_hash
from runner.fitting.own_metric import KEY, MetricFunction, OwnMetric
from runner.records.brief import TableProfile
from runner.records.recipe import Recipe
from runner.records.storage import digest
from runner.records.tools import OwnTool
from runner.records.workspace import Workspace
from runner.workers.limits import Limits
from runner.workers.run_workers import RunWorkers

METRIC_FINGERPRINT = "evaluation.metric"
"""Among the fingerprints of the tables, the key of that of a metric of the user's own."""


class LoadedData(NamedTuple):
    """A contract's data with the holdout sealed, its folds, and the user's own metric if it names one."""

    dataset: Dataset
    splits: Splits
    own_metric: OwnMetric | None


class _PreparedInput(NamedTuple):
    column: pl.Series
    values_hash: str


class Evaluator:
    """The data and its folds, with all that computes features and fits models on them.

    `sealed` is given only once the holdout is open. It is the evaluator from before, whose features are kept for the
    rows outside the holdout.
    """

    def __init__(
        self,
        dataset: Dataset,
        splits: Splits,
        own_metric: OwnMetric | None,
        evaluation: Evaluation,
        workers: RunWorkers,
        sealed: "Evaluator | None" = None,
    ) -> None:
        self.dataset = dataset
        self.splits = splits
        self.own_metric = own_metric
        self.workers = workers
        self.secret = digest(dataset.identities)
        """The seed of the subset test. It comes from the ids, which feature code cannot see, and not from labels."""
        engine = FeatureEngine(dataset.rows, dataset.related, workers.sql, workers.sandbox)
        self.store: FeatureStore = FeatureStore(engine, (sealed.store, splits.development) if sealed else None)
        self.cross = CrossFitter(self.store, splits, dataset.weights, evaluation.seed, self.secret)
        self.fitter = Fitter(dataset, splits, evaluation, workers, self.cross, own_metric)
        self.own_tools: Mapping[str, OwnTool] = {}
        self.responses: dict[str, dict[str, Any]] = {}
        """How inputs were found to move with a column that has a direction, by the column and their definitions."""
        self._prepared: dict[str, _PreparedInput] = {}

    @property
    def test_rows(self) -> Rows:
        """The rows to predict for the submission, which follow the labelled ones."""
        return np.arange(self.dataset.labelled, self.dataset.rows.height)

    @property
    def threads(self) -> int:
        """How many threads may measure columns at once: `resources.workers`, whatever the size of a cluster."""
        return self.workers.sandbox.contract.resources.worker_count

    @cached_property
    def profiles(self) -> dict[str, TableProfile]:
        """A description of each table and its columns, from the rows outside the holdout."""
        profiles = profile_tables(self.dataset, self.splits.development)
        return profiles | {BASE: with_roles_of_integers(profiles[BASE], self.dataset, self.splits)}

    @cached_property
    def naive_error(self) -> float | None:
        """In a forecast, the mean squared change between a series' outcomes. Only doing far better is too good."""
        data = self.dataset.layout.data
        if not self.dataset.layout.shows_outcomes or not self.splits.is_regression:
            return None
        rows = self.splits.development
        labels = self.fitter.metric.objective.to_scale(labels_by_target(self.splits.labels[rows])[0])
        times = self.dataset.rows[str(data.time)][rows]
        outcomes = self.dataset.rows[rows].select(series=link_column(HISTORY), time=times).with_columns(label=labels)
        squared_changes = outcomes.sort("time").select(pl.col("label").diff().over("series") ** 2)
        return squared_changes.mean().item() or None

    def use_cache(self, cache: FeatureCache) -> None:
        """Keep computed features in this cache, under a key that changes with any data that they depend on."""
        dataset = self.dataset
        layout = dataset.layout.model_dump(mode="json", exclude={"data": {"dir"}})
        sealed_rows = len(self.splits.holdout.scored) if dataset.unsealed else 0
        key = digest([dataset.fingerprints, dataset.test_fingerprint, layout, dataset.identities, sealed_rows])
        self.store.use_cache(cache, key)

    def with_holdout_open(self, recipe: Recipe, limits: Limits) -> "Evaluator":
        """Return the final model's evaluator, in which later rows see the holdout's outcomes in `history` when due."""
        unsealed = self.dataset.unsealed
        if unsealed is None:
            return self
        self.store.row_features(recipe, limits)
        return Evaluator(unsealed, self.splits, self.own_metric, self.fitter.evaluation, self.workers, sealed=self)

    def inputs(self, recipe: Recipe, limits: Limits) -> Inputs:
        """Return a recipe's inputs for every row, as models take them. Only those not in memory are computed."""
        keys = recipe.definitions()
        missing = [name for name in recipe.inputs if keys[name] not in self._prepared]
        if missing:
            values = self.store.inputs(recipe, partial(self.cross.for_every_row, limits=limits), limits)
            for name, column in self.fitter.as_inputs({name: values[name] for name in missing}).items():
                self._prepared[keys[name]] = _PreparedInput(column, values_hash(column))
        columns = {name: self._prepared[keys[name]].column for name in recipe.inputs}
        hashes = {name: self._prepared[keys[name]].values_hash for name in recipe.inputs}
        return Inputs(columns, hashes)

    def keep_only(self, recipes: Sequence[Recipe]) -> None:
        """Free the features and inputs that earlier challengers left in memory, but for those of these recipes."""
        self.store.keep_only(recipes)
        self.cross.keep_only(recipes)
        needed_keys: set[str] = set()
        for recipe in recipes:
            needed_keys.update(recipe.definitions().values())
        self._prepared = {key: prepared for key, prepared in self._prepared.items() if key in needed_keys}


@contextmanager
def open_evaluator(
    file: ContractFile, workspace: Workspace, report: Callable[[str], None] = say_nothing
) -> Iterator[Evaluator]:
    """Start a contract's workers and load its data, and close both on leaving. `report` is told of long steps."""
    contract = file.contract
    with ExitStack() as stack:
        # Started first, so that they warm up while the data loads.
        workers = RunWorkers(contract, protected_paths(file, workspace), contract.resources.worker_count)
        stack.enter_context(closing(workers))
        data = load_data_and_splits(file, workspace, stack, report)
        yield Evaluator(data.dataset, data.splits, data.own_metric, contract.evaluation, workers)


def protected_paths(file: ContractFile, workspace: Workspace) -> list[Path]:
    """Return the folders that an agent's Python must not read: the workspace, and every one that holds a table."""
    data = file.contract.data
    table_paths = [data.train, *(table.path for table in data.tables.values())]
    table_folders = [(file.data_dir / path).resolve().parent for path in table_paths]
    return [workspace.root, file.data_dir, *table_folders]


def load_data_and_splits(
    file: ContractFile, workspace: Workspace, stack: ExitStack, report: Callable[[str], None] = say_nothing
) -> LoadedData:
    """Read a contract's data, split it and seal the holdout. The stack closes the related tables."""
    contract = file.contract
    with file.locating():
        store = TableStore(workspace.large_tables, min(contract.resources.worker_count, MOST_THREADS), report)
        dataset = load_dataset(contract, file.data_dir, store)
        stack.callback(dataset.related.close)
        dataset, splits = tamed(dataset, make_splits(dataset, contract))
        own_metric = None
        if contract.evaluation.has_own_metric:
            own_metric = _load_own_metric(file, dataset)
            fingerprints = dataset.fingerprints | {METRIC_FINGERPRINT: own_metric.source.fingerprint}
            dataset = replace(dataset, fingerprints=fingerprints)
        media = Media(dataset.layout.data, file.data_dir, workspace.embeddings, contract.resources.worker_count)
        dataset = with_media(dataset, media).sealing(splits.holdout.scored)
        stack.callback(dataset.related.close)
        return LoadedData(dataset, splits, own_metric)


def _load_own_metric(file: ContractFile, dataset: Dataset) -> OwnMetric:
    evaluation = file.contract.evaluation
    function = MetricFunction.load(evaluation.metric, file.path.parent)
    if file.contract.data.weight and not function.takes_weights:
        raise ContractError(KEY, "the rows have weights, so the metric needs a parameter `sample_weight`.")
    return OwnMetric.of(evaluation.traits, function, dataset.target)
