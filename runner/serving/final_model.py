"""A fitted model with all that scoring new rows needs, stored as JSON."""

import json
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from runner.contract.data_section import BASE
from runner.data.columns import DTYPES, kind_of
from runner.data.labels import Floats
from runner.data.layout import Layout
from runner.data.point_in_time import Related
from runner.errors import RoundEnded, RunnerError, counted, listed
from runner.features.engine import Columns, Engine
from runner.features.new_rows import NewRows
from runner.features.store import FeatureStore
from runner.fitting.inputs import as_input, input_table
from runner.fitting.python_model import PythonModel
from runner.fitting.scorer import Scorer
from runner.metrics.registry import (
    traits_of,
)
from runner.models.fitted import Fitted
from runner.records.recipe import FeatureSet, Recipe, Value, qualified
from runner.records.text import sheet_text
from runner.records.workspace import write_json, write_whole
from runner.serving.manifest import FILES, FORMAT_VERSION, Manifest
from runner.serving.reasons import reasons
from runner.workers.crew import SQL_TASKS
from runner.workers.pool import Limits, Pool
from runner.workers.sandbox.host import Sandbox


class FinalModel(Value):
    manifest: Manifest
    recipe: Recipe
    layout: Layout
    state: dict[str, Any]

    def save(self, folder: Path) -> None:
        for part, value in self.model_dump(mode="json").items():
            write_json(folder / f"{FILES[part]}.json", value)
        if (points := self._points()) is not None:
            write_whole(folder / "scorecard.csv", points.write_csv(float_precision=4))

    @classmethod
    def load(cls, folder: Path) -> "FinalModel":
        try:
            parts = {part: json.loads((folder / f"{name}.json").read_bytes()) for part, name in FILES.items()}
            if parts["manifest"]["format"] > FORMAT_VERSION:
                raise RunnerError(f"{folder}: a newer version of runner wrote this model. Upgrade runner.")
            return cls.model_validate(parts)
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = str(error).splitlines()[0]
            raise RunnerError(f"{folder}: the model cannot be read ({cause}). Restore it from a copy.") from None

    def scorer(self, sandbox: Sandbox) -> Scorer:
        target, objective = self.manifest.target, traits_of(self.manifest.metric).objective

        def run_python(part: Recipe, inputs: pa.Table, state: Any) -> Floats:
            return PythonModel(sandbox, part, target, objective).predict(inputs, state, Limits())

        return Scorer(self.recipe, self.state, target, objective, run_python)

    def predict(self, new: NewRows, sandbox: Sandbox, count: int = 0) -> tuple[pl.DataFrame, list[str]]:
        """The submission's columns in input order, with `count` reasons for each row; and warnings."""
        notes, scorer, time = list[str](), self.scorer(sandbox), self.layout.data.time
        rows, frames = new.read(self.layout, self.recipe, self.manifest.target, notes)
        notes += self._widened({BASE: rows, **frames})
        has_sql = any(group.sql for group in self.recipe.sets)
        with closing(Related(self.layout, frames)) as related, closing(Pool.of(SQL_TASKS, int(has_sql))) as pool:
            try:
                values = self._values(Engine(rows, related, pool, sandbox))
                columns = {name: as_input(column, rows[time] if time else None) for name, column in values.items()}
                predictions = scorer.predict(columns, rows.height)
                told = (
                    reasons(scorer, columns, values, rows.height, count, sandbox.contract) if count else pl.DataFrame()
                )
            except RoundEnded as ended:
                raise RunnerError(f"{new.raw.label}: these rows cannot be scored. {ended.log or ended}") from None
        for part, fitted in zip(scorer.parts, scorer.fitted, strict=True):
            if fitted:
                cleaned = pl.DataFrame(fitted.cleaned(input_table(columns[name] for name in part.inputs)))
                notes += _surprises(dict(zip(part.inputs, cleaned, strict=True)), fitted.encoding.columns)
        frame = self.manifest.form.fill(self.manifest.target, new.ids(self.manifest.form), predictions)
        return frame.with_columns(column.alias(column.name + "_" * (column.name in frame)) for column in told), list(
            dict.fromkeys(notes)
        )

    def _values(self, engine: Engine) -> dict[str, pl.Series]:
        if not engine.rows.height:
            kinds = self.layout.kinds() | {name: feature.kind for name, (_, feature) in self.recipe.computed().items()}
            return {name: pl.Series(dtype=DTYPES[kinds[name]]) for name in self.recipe.inputs}

        def transformed(group: FeatureSet, features: Columns) -> pl.DataFrame:
            return engine.compute(group, features, Limits(), self.state["features"][group.definition])

        return FeatureStore(engine).inputs(self.recipe, transformed, Limits())

    def _points(self) -> pl.DataFrame | None:
        if self.recipe.families != ("scorecard",) or "cards" not in (self.state["members"][0]["learned"] or ()):
            return None
        from runner.families.scorecard import points_table

        target, state = self.manifest.target, self.state["members"][0]
        fitted, types = Fitted.from_json(state), [pl.Float64 if "fill" in c else pl.String for c in state["encoding"]]
        blanks = fitted.encoding.matrix(fitted.cleaned(input_table(pl.Series([None], dtype=t) for t in types)), 1)
        rows = points_table(state["learned"], self.recipe.inputs, state["encoding"], blanks)
        headings = [f"points for {name}" for name in target.classes] if target.outputs > 1 else ["points"]
        cells = [(sheet_text(name), bin_, *points) for name, bin_, points in rows]
        return pl.DataFrame(cells, ["feature", "bin", *headings], orient="row")

    def _widened(self, frames: Mapping[str, pl.DataFrame]) -> list[str]:
        read = {(table, name) for group in self.recipe.sets for table, names in group.reads.items() for name in names}
        widened = [
            qualified(table, name)
            for table, name in sorted(read)
            if name in frames.get(table, ()) and kind_of(frames[table][name].dtype) != self.layout.kind(table, name)
        ]
        return [
            f"Fractions or times of day are in {listed(widened)}, which had none in training. Feature SQL now sees a "
            "DOUBLE or a TIMESTAMP there, so operators such as // may give other values for every row."
        ] * bool(widened)


def _surprises(columns: Mapping[str, pl.Series], encoding: list[dict[str, Any]]) -> list[str]:
    unseen, blank = [], []
    for (name, column), known in zip(columns.items(), encoding, strict=True):
        if known.get("categories") and (count := int((~column.is_in(known["categories"])).sum())):
            unseen.append(f"{name} ({counted(count, 'row')})")
        elif known.get("fill") is not None and column.has_nulls():
            blank.append(f"{name} ({counted(column.null_count(), 'row')})")
    notes = (
        [f"Categories that were rare or unseen in training are scored as missing: {listed(unseen)}."] if unseen else []
    )
    return notes + (
        [f"Blanks in columns that had none are scored as the training median: {listed(blank)}."] if blank else []
    )
