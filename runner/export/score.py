"""Scores new rows with the model in this folder. See README.md."""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypedDict

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.data_section import BASE, ROW, Data
from runner.data.files import RawTable, refuse_overwriting_inputs
from runner.data.labels import Floats
from runner.data.large.store import TableStore
from runner.data.layout import Layout
from runner.data.point_in_time import ROWS
from runner.data.special_values import with_codes
from runner.data.tensors import read_tensor
from runner.data.whole_tables import WholeTables
from runner.errors import RoundEnded, RunnerError, suggestion
from runner.export.messages import for_the_script
from runner.features.confined import connect, in_feature_types
from runner.features.large_input import InputBatches, Scored, open_given_file
from runner.features.new_rows import NewRows, files_by_table
from runner.features.outputs import aligned_with_rows
from runner.features.python_calls import conformed
from runner.features.statistics.sets import apply_statistics
from runner.fitting.inputs import as_input
from runner.fitting.python_model import checked_predictions, named_inputs
from runner.fitting.scorer import Scorer
from runner.metrics.registry import traits_of
from runner.records.recipe import FeatureSet, Recipe
from runner.records.text import printable, sql_name
from runner.serving.extras import Extras, ScoredRows, with_extras
from runner.serving.manifest import Manifest
from runner.serving.reason_book import ReasonBook
from runner.serving.surprises import ScoredInput, input_warnings, refuse_if_warned
from runner.workers.messages import INPUTS, Message
from runner.workers.sandbox.environment import SETTINGS_THAT_MOVE_VALUES

HERE = Path(__file__).parent

FEATURES_SO_FAR = "_runner_features"
"""The SQL's name for the features that earlier sets gave the rows."""
WHOLE_TABLE_PREFIX = "_runner_whole_"
"""The SQL's name for a related table, before it is cut in time, begins with this."""
WARNING_PREFIX = "Warning: "


class ExportPlan(TypedDict):
    """What `model/plan.json` holds. Its paths are relative to the export's folder, but for `data`."""

    features: list[str]
    """The path of each set of features, without `.sql` or `.py`."""
    models: list[str]
    """The path of each member's Python, which is empty for a member that has none."""
    data: str
    """The folder that the run read its data from."""
    rows_at_once: int


class PreparedRows(NamedTuple):
    """A file's rows and their related tables as training would have read them, and the rows' features."""

    rows: pl.DataFrame
    related: dict[str, pl.DataFrame]
    features: pl.DataFrame
    warnings: list[str]


class ExportedModel:
    """The model in an export's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = Manifest(**read_json(folder, "manifest"))
        self.recipe = Recipe(**read_json(folder, "recipe"))
        self.layout = Layout(**read_json(folder, "schema"))
        self.book = ReasonBook(**read_json(folder, "reasons"))
        self.state = read_json(folder, "state")
        self.plan: ExportPlan = read_json(folder, "plan")

    def score(
        self,
        input_file: str,
        table_files: dict[str, str],
        data_dir: Path,
        strict: bool = False,
        extras: Extras | None = None,
    ) -> pl.DataFrame:
        """Score a file's rows. A related table that is not among `table_files` is read from `data_dir`.

        Warnings about the input are printed on standard error or, if `strict`, raised as one `RunnerError`.
        """
        scores, warnings = self.scores_and_warnings(input_file, table_files, data_dir, extras or Extras())
        tell_of(warnings, strict)
        return scores

    def scores_and_warnings(
        self, rows: str | RawTable, table_files: dict[str, str], data_dir: Path, extras: Extras
    ) -> Scored:
        """Score a file's rows, or cells that have been read, and return the scores and the warnings about the input."""
        with tempfile.TemporaryDirectory() as scratch:
            batches, new_rows_of = self._open(rows, table_files, data_dir, Path(scratch))
            return batches.score(new_rows_of, lambda batch: self._score_batch(batch, extras))

    def prepare(self, input_file: str, table_files: dict[str, str], data_dir: Path, strict: bool) -> PreparedRows:
        """Read all a file's rows and their tables, compute their features, and warn of what is unlike training."""
        with tempfile.TemporaryDirectory() as scratch:
            batches, new_rows_of = self._open(input_file, table_files, data_dir, Path(scratch))
            (new_rows,) = batches.batches(new_rows_of, may_split=False)
            prepared = self._prepare_batch(new_rows)
        tell_of(prepared.warnings, strict)
        return prepared

    def _open(
        self, rows: str | RawTable, table_files: dict[str, str], data_dir: Path, scratch: Path
    ) -> tuple[InputBatches, Callable[[RawTable], NewRows]]:
        """Open the rows to score and the related tables that were given, and say what else goes with any rows."""
        data = self.layout.data
        known_tables = [*data.tables, *data.tensors]
        given = {}
        tensors = {}
        for name, file in table_files.items():
            if name not in known_tables:
                raise RunnerError(f'The model has no table "{name}". {suggestion(name, known_tables)}')
            if name in data.tables:
                given[name] = open_given_file(file, data, name)
            if name in data.tensors:
                tensors[name] = Path(file)
        given[BASE] = open_given_file(rows, data, BASE) if isinstance(rows, str) else rows
        batches = InputBatches(given, self.layout, self.recipe, TableStore(scratch))
        return batches, lambda raw: NewRows(raw, {}, tensors, stand_in_for_media(data, data_dir))

    def _score_batch(self, new_rows: NewRows, extras: Extras) -> tuple[pl.DataFrame, list[str]]:
        prepared = self._prepare_batch(new_rows)
        scorer = self.scorer()
        inputs = self.inputs(prepared)
        scored = ScoredRows(self._values(prepared), inputs, scorer.predict(inputs, prepared.rows.height))
        form = self.manifest.form
        frame = form.fill(self.manifest.target, new_rows.ids(form), scored.predictions)
        return with_extras(frame, extras, scorer, scored, self.book, self.layout), prepared.warnings

    def _prepare_batch(self, new_rows: NewRows) -> PreparedRows:
        warnings: list[str] = []
        rows, related = new_rows.read(self.layout, self.recipe, self.manifest.target, warnings)
        features = self.compute_features(rows, related, new_rows.ids(self.manifest.form))
        prepared = PreparedRows(rows, related, features, [])
        with closing(WholeTables(self.layout, related)) as whole_tables:
            given = ScoredInput(rows, whole_tables, self.inputs(prepared), new_rows.cells_of)
            warnings += input_warnings(self.scorer(), given)
        return prepared._replace(warnings=list(dict.fromkeys(warnings)))

    def compute_features(
        self, rows: pl.DataFrame, related: dict[str, pl.DataFrame], ids: pl.Series | None
    ) -> pl.DataFrame:
        """Compute each set of features in turn, since a set may read those before it."""
        whole_tables = {WHOLE_TABLE_PREFIX + name: frame.to_arrow() for name, frame in related.items()}
        # A feature may depend on the other rows of its cohort, which batches would part.
        batch_size = rows.height if self.layout.data.cohort else self.plan["rows_at_once"]
        features = rows.select(ROW)
        for path, feature_set in zip(self.plan["features"], self.recipe.sets, strict=True):
            fitted_state = self.state["features"].get(feature_set.definition)
            if feature_set.statistics:
                values = apply_statistics(feature_set, rows, features.to_dict(), self.layout, fitted_state, ids)
            else:
                results = []
                for batch, so_far in zip(rows.iter_slices(batch_size), features.iter_slices(batch_size), strict=True):
                    tables = whole_tables | {ROWS: batch.to_arrow(), FEATURES_SO_FAR: so_far.to_arrow()}
                    results.append(compute_set(self.folder, path, feature_set, tables, fitted_state))
                values = pl.concat(results, how="vertical_relaxed")
            features = features.with_columns(
                values[feature.output].alias(feature.name) for feature in feature_set.features
            )
        return features

    def inputs(self, prepared: PreparedRows) -> dict[str, pl.Series]:
        """Return the rows' own columns and their features, as the models take them."""
        time = self.layout.data.time
        decision_times = prepared.rows[time] if time else None
        return {name: as_input(column, decision_times) for name, column in self._values(prepared).items()}

    def _values(self, prepared: PreparedRows) -> dict[str, pl.Series]:
        columns = {name: with_codes(prepared.rows, name, self.layout) for name in self.recipe.columns}
        return columns | {name: prepared.features[name] for name in self.recipe.features}

    def scorer(self) -> Scorer:
        """Return what applies the fitted models to their inputs."""
        recipe = self.recipe
        target = self.manifest.target
        objective = traits_of(self.manifest.metric).objective

        def run_python_model(member: Recipe, member_inputs: pa.Table, fitted_state: Any) -> Floats:
            path = self.plan["models"][recipe.parts().index(member)]
            tables = {INPUTS: named_inputs(member, member_inputs, self.layout.data)}
            result = call_python(self.folder, path, "predict", tables, fitted_state)
            return np.asarray(checked_predictions(result, member_inputs.num_rows, target, objective))

        return Scorer(recipe, self.state, target, objective, run_python_model)


def read_json(folder: Path, name: str) -> Any:
    """Return what one of the JSON files in an export's `model/` holds."""
    return json.loads((folder / "model" / f"{name}.json").read_bytes())


def tell_of(warnings: list[str], strict: bool) -> None:
    """Print warnings on standard error or, if `strict`, raise them as one `RunnerError`."""
    if strict:
        refuse_if_warned(warnings, "--strict")
    for warning in warnings:
        print(f"{WARNING_PREFIX}{printable(warning)}", file=sys.stderr)


def stand_in_for_media(data: Data, data_dir: Path) -> Any:
    """Return what stands in for the run's reader of media, which would bring workers and backbones with it."""

    def read_stored_tensor(name: str, part: str, rows: int) -> Any:
        path = data_dir / getattr(data.tensors[name], part)
        return SimpleNamespace(column=read_tensor(path, rows, name)[0])

    return SimpleNamespace(data=data, folder=data_dir, tensor=read_stored_tensor)


def compute_set(
    folder: Path, path: str, feature_set: FeatureSet, tables: dict[str, pa.Table], fitted_state: Any
) -> pl.DataFrame:
    """Compute one set of features for some rows.

    The set's SQL file cuts each table at each row's decision time. It ends with the set's query, or else the set's
    Python is called on the tables that were cut.
    """
    row_numbers = tables[ROWS][ROW].to_numpy()
    with connect(tables, None, read_only=False) as database:
        result = database.sql((folder / f"{path}.sql").read_text(encoding="utf-8"))
        if feature_set.sql:
            return aligned_with_rows(pl.DataFrame(in_feature_types(result, len(row_numbers) + 1)), row_numbers, "sql")
        cut_tables = {name: database.sql(f"FROM {sql_name(name)}").to_arrow_table() for name in feature_set.reads}
    function = "transform" if feature_set.learns else "build"
    values = call_python(folder, f"{path}.py", function, cut_tables, fitted_state)
    return aligned_with_rows(conformed(values, feature_set), row_numbers, "python")


def call_python(folder: Path, path: str, function: str, tables: dict[str, pa.Table], fitted_state: Any) -> pl.DataFrame:
    """Call a function in the Python of a set of features or of a model. It runs in this process, unconfined."""
    from runner.workers.sandbox.guest import answer

    source = (folder / path).read_text(encoding="utf-8")
    reply = answer(Message({"source": source, "calls": [function], "state": fitted_state}, tables))
    if "error" in reply.values:
        raise RunnerError(f"{path} failed on these rows.")
    return pl.DataFrame(reply.tables["result"])


def write_database(prepared: PreparedRows, path: Path) -> None:
    """Write a DuckDB database that holds the tables which the SQL in `features/` reads."""
    tables = {WHOLE_TABLE_PREFIX + name: frame for name, frame in prepared.related.items()}
    tables |= {ROWS: prepared.rows, FEATURES_SO_FAR: prepared.features}
    with duckdb.connect(path) as database:
        for name, frame in tables.items():
            database.register("_runner_frame", frame.to_arrow())
            database.execute(f"CREATE TABLE {sql_name(name)} AS FROM _runner_frame")


def write_output(options: argparse.Namespace) -> None:
    """Write what the command line asks for. Nothing is written if the input is refused."""
    table_files = files_by_table(options.table)
    extras = Extras(options.reasons, options.points, options.grades)
    extras.check()
    model = ExportedModel(HERE)
    refuse_overwriting_inputs(options.out, [options.input, *table_files.values()], Path())
    refuse_overwriting_inputs(options.out, model.layout.data.files, options.data)
    refuse_overwriting_inputs(options.out, ["score.py", "model/*", "features/*"], HERE)
    content = io.BytesIO()
    if options.prepare:
        with tempfile.TemporaryDirectory() as scratch:
            database = Path(scratch, "prepared.duckdb")
            write_database(model.prepare(options.input, table_files, options.data, options.strict), database)
            content.write(database.read_bytes())
    elif options.out.suffix.lower() == ".parquet":
        model.score(options.input, table_files, options.data, options.strict, extras).write_parquet(content)
    else:
        model.score(options.input, table_files, options.data, options.strict, extras).write_csv(content)
    try:
        options.out.write_bytes(content.getvalue())
    except OSError as error:
        raise RunnerError(f"{options.out}: it cannot be written ({error.strerror}). Choose another --out.") from None


def has_python(recipe: Recipe) -> bool:
    """Return whether a set of features or a model is written in Python."""
    return any(part.python for part in recipe.sets) or any(model.python for model in recipe.models)


def rerun_as_in_training() -> None:
    """If the model has Python, hand over to an interpreter with the seed of hashes and the zone that it had then."""
    environment = dict(os.environ) | SETTINGS_THAT_MOVE_VALUES
    if has_python(Recipe(**read_json(HERE, "recipe"))) and environment != dict(os.environ):
        sys.exit(subprocess.run([sys.executable, __file__, *sys.argv[1:]], env=environment, check=False).returncode)


def main() -> None:
    """Score the file that the command line names. A fault in the input ends it with status 2."""
    run_data_dir = read_json(HERE, "plan")["data"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", required=True, metavar="FILE", help="the rows to score")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="CSV, or .parquet")
    parser.add_argument("--table", action="append", default=[], metavar="NAME=FILE", help="a related table")
    parser.add_argument("--data", type=Path, default=run_data_dir, metavar="DIR", help="holds the others")
    parser.add_argument("--reasons", type=int, default=0, metavar="N", help="add each row's main adverse reasons")
    parser.add_argument("--points", action="store_true", help="add each row's points on a scorecard")
    parser.add_argument("--grades", action="store_true", help="add each row's grade on the master scale")
    parser.add_argument("--strict", action="store_true", help="refuse input that gets a warning")
    parser.add_argument("--prepare", action="store_true", help="write a database for the SQL, in place of scores")
    options = parser.parse_args()
    rerun_as_in_training()
    try:
        write_output(options)
    except (RunnerError, RoundEnded, OSError, duckdb.Error) as error:
        parser.exit(2, printable(for_the_script(error)) + "\n")


if __name__ == "__main__":
    main()
