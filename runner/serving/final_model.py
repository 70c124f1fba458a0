"""A fitted model with all that scoring new rows needs, stored as JSON."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from runner.data.column_types import DTYPES
from runner.data.labels import Floats
from runner.data.layout import Layout
from runner.data.special_values import with_codes
from runner.data.whole_tables import WholeTables
from runner.errors import RoundEnded, RunnerError
from runner.features.engine import FeatureEngine
from runner.features.new_rows import NewRows
from runner.features.statistics.sets import apply_statistics
from runner.fitting.inputs import as_input
from runner.fitting.python_model import PythonModel
from runner.fitting.scorer import Scorer
from runner.metrics.registry import traits_of
from runner.records.recipe import Recipe, Value
from runner.records.storage import write_json, write_whole
from runner.serving.extras import Extras, ScoredRows, with_extras
from runner.serving.frozen_bins import frozen_bins
from runner.serving.manifest import FILES, FORMAT_VERSION, Manifest
from runner.serving.points_table import table_of_points
from runner.serving.reason_book import reason_book
from runner.serving.surprises import ScoredInput, input_warnings
from runner.workers.limits import Limits
from runner.workers.pool import Pool
from runner.workers.run_workers import SQL_TASKS
from runner.workers.sandbox.host import Sandbox

_DECIMALS_OF_POINTS = 4


class FinalPredictions(NamedTuple):
    """The submission's columns for some rows, in their order, and warnings about what was unusual in them."""

    frame: pl.DataFrame
    warnings: list[str]


class FinalModel(Value):
    """A recipe as it was fitted, with the layout by which its rows are read. It needs nothing else of its run."""

    manifest: Manifest
    recipe: Recipe
    layout: Layout
    state: dict[str, Any]
    """What each member and each fitted feature learned, each input's typical value, and the training profile."""

    def save(self, folder: Path) -> None:
        """Write a JSON file for each field and, if the model is a scorecard, its table of points and its bins."""
        for field, value in self.model_dump(mode="json").items():
            write_json(folder / f"{FILES[field]}.json", value)
        points = table_of_points(self.recipe, self.state, self.layout, self.manifest.target)
        if points is not None:
            write_whole(folder / "scorecard.csv", points.write_csv(float_precision=_DECIMALS_OF_POINTS))
        if bins := frozen_bins(self.recipe, self.state):
            write_whole(folder / "scorecard-bins.yaml", bins)

    @classmethod
    def load(cls, folder: Path) -> "FinalModel":
        """Read the model that was saved in a folder, or raise a `RunnerError` that says why it cannot be read."""
        try:
            fields = {field: json.loads((folder / f"{name}.json").read_bytes()) for field, name in FILES.items()}
            if fields["manifest"]["format"] > FORMAT_VERSION:
                raise RunnerError(f"{folder}: a newer version of runner wrote this model. Upgrade runner.")
            return cls.model_validate(fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = str(error).splitlines()[0]
            raise RunnerError(f"{folder}: the model cannot be read ({cause}). Restore it from a copy.") from None

    def scorer(self, sandbox: Sandbox) -> Scorer:
        """Return what applies the fitted members to inputs. A member in an agent's Python runs in the sandbox."""
        target = self.manifest.target
        objective = traits_of(self.manifest.metric).objective

        def run_python(part: Recipe, inputs: pa.Table, state: Any) -> Floats:
            return PythonModel(sandbox, part, target, objective, self.layout.data).predict(inputs, state, Limits())

        return Scorer(self.recipe, self.state, target, objective, run_python)

    def predict(
        self,
        new: NewRows,
        sandbox: Sandbox,
        extras: Extras,
        inspect: Callable[[ScoredInput, Floats], list[str]] | None = None,
    ) -> FinalPredictions:
        """Read new rows, compute their features and score them, with the `extras` beside the predictions.

        `inspect` is shown the input and its predictions, and returns the warnings in place of the usual ones.
        """
        scorer = self.scorer(sandbox)
        warnings: list[str] = []
        rows, frames = new.read(self.layout, self.recipe, self.manifest.target, warnings)
        sql_workers = 1 if any(feature_set.sql for feature_set in self.recipe.sets) else 0
        with closing(WholeTables(self.layout, frames)) as related, closing(Pool.of(SQL_TASKS, sql_workers)) as pool:
            try:
                values = self._input_values(FeatureEngine(rows, related, pool, sandbox), new.ids(self.manifest.form))
                inputs = self._as_inputs(values, rows)
                predictions = scorer.predict(inputs, rows.height)
                form = self.manifest.form
                frame = form.fill(self.manifest.target, new.ids(form), predictions)
                book = reason_book(self.recipe, self.layout, sandbox.contract)
                frame = with_extras(frame, extras, scorer, ScoredRows(values, inputs, predictions), book, self.layout)
            except RoundEnded as ended:
                raise RunnerError(f"{new.raw.label}: these rows cannot be scored. {ended.log or ended}") from None
            given = ScoredInput(rows, related, inputs, new.cells_of)
            warnings += inspect(given, predictions) if inspect else input_warnings(scorer, given)
        return FinalPredictions(frame, list(dict.fromkeys(warnings)))

    def _input_values(self, engine: FeatureEngine, ids: pl.Series | None) -> dict[str, pl.Series]:
        """Return the recipe's raw columns and features for the engine's rows. With no row, no feature code is run."""
        if not engine.rows.height:
            feature_kinds = {name: feature.kind for name, (_, feature) in self.recipe.computed().items()}
            kinds = self.layout.kinds() | feature_kinds
            return {name: pl.Series(dtype=DTYPES[kinds[name]]) for name in self.recipe.inputs}

        features: dict[str, pl.Series] = {}
        for feature_set in self.recipe.sets:
            state = self.state["features"].get(feature_set.definition)
            if feature_set.statistics:
                outputs = apply_statistics(feature_set, engine.rows, features, self.layout, state, ids)
            else:
                outputs = engine.compute(feature_set, features, Limits(), state)
            features |= {feature.name: outputs[feature.output] for feature in feature_set.features}
        columns = {name: with_codes(engine.rows, name, self.layout) for name in self.recipe.columns}
        return columns | {name: features[name] for name in self.recipe.features}

    def _as_inputs(self, values: dict[str, pl.Series], rows: pl.DataFrame) -> dict[str, pl.Series]:
        time = self.layout.data.time
        return {name: as_input(column, rows[time] if time else None) for name, column in values.items()}
