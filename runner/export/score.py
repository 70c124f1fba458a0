"""Scores new rows with the model in this folder. See README.md."""

import argparse
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from runner.data.files import check_spared, read_table
from runner.data.labels import Floats
from runner.data.layout import Layout
from runner.data.tensors import read_tensor
from runner.errors import RoundEnded, RunnerError
from runner.features.confined import connect, typed
from runner.features.new_rows import NewRows
from runner.features.outputs import aligned
from runner.features.python_calls import conformed
from runner.fitting.inputs import as_input
from runner.fitting.python_model import checked, named
from runner.fitting.scorer import Scorer
from runner.metrics.registry import (
    traits_of,
)
from runner.records.recipe import FeatureSet, Recipe
from runner.records.text import sql_name
from runner.serving.manifest import Manifest
from runner.workers.messages import INPUTS, Message

HERE = Path(__file__).parent


def stored(name: str) -> Any:
    return json.loads((HERE / "model" / f"{name}.json").read_bytes())


def call(file: str, function: str, tables: dict[str, pa.Table], state: Any) -> pl.DataFrame:
    from runner.workers.sandbox.guest import answer

    source = (HERE / file).read_text(encoding="utf-8")
    reply = answer(Message({"source": source, "calls": [function], "state": state}, tables))
    if "error" in reply.values:
        raise RunnerError(f"{file} failed on these rows.")
    return pl.DataFrame(reply.tables["result"])


def feature_set(file: str, group: FeatureSet, tables: dict[str, pa.Table], state: Any) -> pl.DataFrame:
    """The set's SQL file cuts each table at each row's decision time, and then holds the query if there is one."""
    numbers = tables["_runner_rows"]["_row"].to_numpy()
    with connect(tables, None, read_only=False) as database:
        result = database.sql((HERE / f"{file}.sql").read_text(encoding="utf-8"))
        if group.sql:
            return aligned(pl.DataFrame(typed(result, len(numbers) + 1)), numbers, "sql")
        given = {name: database.sql(f"FROM {sql_name(name)}").to_arrow_table() for name in group.reads}
    return aligned(
        conformed(call(f"{file}.py", "transform" if group.learns else "build", given, state), group), numbers, "python"
    )


def score(file: str, given: dict[str, str], folder: Path) -> pl.DataFrame:
    manifest, recipe, layout = Manifest(**stored("manifest")), Recipe(**stored("recipe")), Layout(**stored("schema"))
    state, plan, data, notes = stored("state"), stored("plan"), layout.data, list[str]()
    if unknown := given.keys() - {*data.tables, *data.tensors}:
        raise RunnerError(f'The model has no table "{unknown.pop()}".')

    def tensor(name: str, part: str, rows: int) -> Any:
        return SimpleNamespace(column=read_tensor(folder / getattr(data.tensors[name], part), rows, name)[0])

    tables = {name: read_table(given[name], Path(), data.spelling_of(name)) for name in given if name in data.tables}
    place: Any = SimpleNamespace(data=data, folder=folder, tensor=tensor)
    arrays = {name: Path(given[name]) for name in given if name in data.tensors}
    new = NewRows(read_table(file, Path(), data.spelling_of("base")), tables, arrays, place)
    rows, frames = new.read(layout, recipe, manifest.target, notes)
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)

    sources = {f"_runner_whole_{name}": frame.to_arrow() for name, frame in frames.items()}
    features, size = rows.select("_row"), rows.height if data.cohort else plan["rows_at_once"]
    for name, group in zip(plan["features"], recipe.sets, strict=True):
        learned, parts = state["features"].get(group.definition), []
        for some, known in zip(rows.iter_slices(size), features.iter_slices(size), strict=True):
            own = {"_runner_rows": some.to_arrow(), "_runner_features": known.to_arrow()}
            parts.append(feature_set(name, group, sources | own, learned))
        values = pl.concat(parts, how="vertical_relaxed")
        features = features.with_columns(values[feature.output].alias(feature.name) for feature in group.features)

    def run_python(part: Recipe, inputs: pa.Table, learned: Any) -> Floats:
        result = call(plan["models"][recipe.parts().index(part)], "predict", {INPUTS: named(part, inputs)}, learned)
        return np.asarray(checked(result, inputs.num_rows, manifest.target, traits_of(manifest.metric).objective))

    decisions = rows[data.time] if data.time else None
    inputs = {
        name: as_input((features if name in recipe.features else rows)[name], decisions) for name in recipe.inputs
    }
    predictions = Scorer(recipe, state, manifest.target, traits_of(manifest.metric).objective, run_python).predict(
        inputs, rows.height
    )
    return manifest.form.fill(manifest.target, new.ids(manifest.form), predictions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", required=True, metavar="FILE", help="the rows to score")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="CSV, or .parquet")
    parser.add_argument("--table", action="append", default=[], metavar="NAME=FILE", help="a related table")
    parser.add_argument("--data", type=Path, default=stored("plan")["data"], metavar="DIR", help="holds the others")
    options = parser.parse_args()
    given = dict(pair.partition("=")[::2] for pair in options.table)
    try:
        check_spared(options.out, [options.input, *given.values()], Path())
        check_spared(options.out, Layout(**stored("schema")).data.files, options.data)
        check_spared(options.out, ["score.py", "model/*", "features/*"], HERE)
        found = score(options.input, given, options.data)
        found.write_parquet(options.out) if options.out.suffix == ".parquet" else found.write_csv(options.out)
    except (RunnerError, RoundEnded, OSError, duckdb.Error) as error:
        parser.exit(2, f"{type(error).__name__ * isinstance(error, OSError)} {error}".strip() + "\n")


if __name__ == "__main__":
    main()
