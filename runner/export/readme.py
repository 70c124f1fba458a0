"""The README of an export: how to score with it, what it holds of the data, and how to run its SQL alone."""

import json
import shlex
from collections.abc import Iterator, Sequence

from runner.contract.addresses import label_of
from runner.contract.codes import code_column
from runner.contract.data_section import BASE, HISTORY
from runner.contract.time_counts import parse_count
from runner.data.layout import Layout
from runner.data.point_in_time import ROWS
from runner.export.disclosure import disclosures
from runner.export.score import WHOLE_TABLE_PREFIX
from runner.features.new_rows import columns_read
from runner.records.text import advice, markdown
from runner.serving.final_model import FinalModel

_SCORING = """\
# The model of run {run}, round {round}
{mlflow}
```sh
pip install -r requirements.txt
python score.py --input new.csv --out scores.csv{tables}
```

It needs Python 3.11 or later, and not `runner`. A related table that is not passed with `--table` is read from
`--data DIR`, by default {data_dir}. One that the run had from SQLite, from a server or as a frame
must be passed, as a file.

`--reasons N`, `--points` and `--grades` add the same columns as they do to `runner predict`.

Input that is unlike what the model was trained on gets a warning on standard error: numbers in other units, dates that
cannot be read, new blanks or categories, a related table that shows nothing. With `--strict` the script then exits 2
and writes nothing.

| Path | Holds |
|---|---|
| `features/` | For each set: its point-in-time joins in SQL, then its query or Python; or its statistics, in words. |
| `model/` | The input schema, the recipe, the fitted state and the words of reasons, as JSON. |
| `runtime/` | The functions that `score.py` calls to read files and apply the models. |

Python features run with your rights: read them first.

## What it holds of the data

{disclosures}

Like any model, it also holds figures that were learned from the data, such as thresholds, and each column's lowest and
highest value. A feature's code may quote values too.
"""
_MLFLOW = """
## With MLflow

```sh
pip install -r requirements.txt
export MLFLOW_DISABLE_TELEMETRY=true DO_NOT_TRACK=true
{config}mlflow models serve --model-uri . --env-manager local --host 127.0.0.1
```

In Python it is `mlflow.pyfunc.load_model(FOLDER).predict(frame)`. `MLmodel` lists the columns that it takes. `params`
may hold `reasons` (a number), `points`, `grades`, and `strict`, which turns a logged warning into an error.
{tables}
## With the script
"""
_RELATED_TABLES_IN_MLFLOW = """
The model holds no related table. Whoever loads it names their files under `tables` in the model config, or under
`data` a folder that holds them under the names that they had in training. `load_model` takes the same as
`model_config`. The files are read again for each request, and no request can name one.
"""
_NOTHING_TO_DISCLOSE = "It holds no row and no label of the data that it learned from."
_SQL = """
## Running the SQL yourself

**The SQL gives wrong values on the raw files.** It reads tables that have been typed, joined and filtered as in
training. `--prepare` makes those of the raw files, as a DuckDB database:

```sh
python score.py --input new.csv --prepare --out prepared.duckdb{tables}
```

Each script in `features/` then runs in it, in any order:

```python
from pathlib import Path

import duckdb

database = duckdb.connect("prepared.duckdb")
database.execute("SET TimeZone = 'UTC'")
result = database.sql(Path("{script}.sql").read_text(encoding="utf-8"))
print(result)
```

`_row` is a row's position in the input, from 0. A row that a query leaves out is NULL. The model takes numbers in
single precision, and one that is not finite as NULL. The script of a set in Python only makes the tables for it.

To make the tables in another way, do all that `--prepare` does. `model/schema.json` gives each column's type, and words
such as `NA` are NULL in all but text. `_runner_key` and `_runner_to_NAME` are a table's key and its parent's, as text.
`_runner_features` holds `_row` and the features of the earlier scripts.

{steps}
"""


def readme(model: FinalModel, feature_paths: Sequence[str], is_for_mlflow: bool = False) -> str:
    """Return the text of the README. `feature_paths` are those of the sets of features, without a suffix."""
    layout = model.layout
    reads = columns_read(layout, model.recipe)
    passed_names = [*(name for name in reads if name != BASE), *sorted(layout.data.tensors.keys() & reads[BASE])]
    tables = "".join(f" --table {name}=FILE" for name in passed_names)
    held = "\n".join(f"- {advice(sentence)}" for sentence in disclosures(model))
    manifest = model.manifest
    text = _SCORING.format(
        run=manifest.run,
        round=manifest.round,
        mlflow=_with_mlflow([name for name in reads if name != BASE]) if is_for_mlflow else "",
        tables=tables,
        data_dir="the current folder" if is_for_mlflow else "the folder that the run read",
        disclosures=held or _NOTHING_TO_DISCLOSE,
    )
    sets = dict(zip(feature_paths, model.recipe.sets, strict=True))
    scripts = [path for path, feature_set in sets.items() if not feature_set.statistics]
    if not scripts:
        return text
    sql_paths = [path for path in scripts if sets[path].sql]
    steps = []
    for table in reads:
        steps.append(f"- `{ROWS if table == BASE else WHOLE_TABLE_PREFIX + table}`")
        steps += [f"  - {step}" for step in _steps_of_preparing(table, layout)]
    return text + _SQL.format(tables=tables, script=(sql_paths or scripts)[0], steps="\n".join(steps))


def _with_mlflow(related_tables: Sequence[str]) -> str:
    if not related_tables:
        return _MLFLOW.format(config="", tables="")
    config = json.dumps({"tables": dict.fromkeys(related_tables, "FILE")})
    return _MLFLOW.format(
        config=f"export MLFLOW_PYFUNC_INFERENCE_CONFIG={shlex.quote(config)}\n", tables=_RELATED_TABLES_IN_MLFLOW
    )


def _steps_of_preparing(table: str, layout: Layout) -> Iterator[str]:
    """Yield what is done to one table's file, besides typing its columns, as lines of markdown."""
    data = layout.data
    if table == BASE:
        yield "It is the rows to score, all of them."
    else:
        spec = data.tables[table]
        key = markdown(", ".join(spec.key) or "no column")
        yield f"It is {markdown(label_of(spec.path))}, or a newer file, joined to {data.parent_of(table)} on {key}."
    for name, column_type in layout.types[table].items():
        if column_type.count:
            count = parse_count(column_type.count)
            origin = f"{count.start}" if count.origin else f"{count.start:%Y-%m-%d}, a made-up origin"
            yield f"`date_format`: {markdown(name)} counts {count.unit}s, and becomes a time by counting from {origin}."
        for low, high in column_type.missing_ranges:
            yield f"{markdown(name)} is NULL from {low:g} to {high:g}, which the training file declared missing."
        if column_type.missing:
            missing = markdown(", ".join(column_type.missing))
            yield f"`missing_values`: {markdown(name)} is NULL where it holds {missing}."
    for name, codes in data.codes_of(table).items():
        yield (
            f"`special_values`: {markdown(name)} is NULL where it holds {markdown(', '.join(codes))}, and the text "
            f"column {markdown(code_column(name))} then holds that code."
        )
    yield from _steps_on_times(table, layout)
    if table != BASE and (condition := data.tables[table].where):
        yield f"`where`: after that, only the rows are kept for which this holds: {markdown(condition)}"
    if table == HISTORY and not layout.shows_outcomes:
        yield "The rows to score that come after its last row are added to it."
    elif table == HISTORY:
        yield "An outcome of two classes is 1 for the predicted one, and 0 for the other."


def _steps_on_times(table: str, layout: Layout) -> Iterator[str]:
    zone = layout.data.timezone or "UTC"
    file_zone = layout.data.spelling_of(table).timezone or zone
    if any(column_type.kind == "datetime" for column_type in layout.types[table].values()):
        yield f"`timezone`: a time that states a time zone becomes the TIMESTAMP that clocks showed in {zone}."
        if file_zone != zone:
            yield f"`timezone`: a time that states none is in {file_zone}, and is converted to {zone} too."
    if table == BASE and layout.horizon:
        yield "`_runner_origin` is the time of the last outcome in the row's series, from which it is forecast."
