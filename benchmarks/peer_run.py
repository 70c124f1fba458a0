"""The peers' side. It runs in their own environment, and imports nothing of runner's.

python peer_run.py aggregates RULES OUT.parquet              Featuretools; prints its seconds
python peer_run.py fit RULES ROWS.parquet SEED SECONDS OUT.csv     AutoGluon; prints its seconds
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml

METRICS = {"auc": "roc_auc", "accuracy": "accuracy", "rmsle": "root_mean_squared_error"}
MOST_CUTOFF_TIMES = 5000
"""Featuretools goes through the times one by one."""


def read(rules: Path, name: str) -> pd.DataFrame:
    path = rules.parent / yaml.safe_load(rules.read_text())["data"]["dir"] / name
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def with_looked_up_columns(rules: Path, frame: pd.DataFrame, name: str, tables: dict) -> pd.DataFrame:
    """Return a linked table, joined with the tables that are reached through it."""
    for other, table in tables.items():
        if table.get("parent") == name:
            looked_up = read(rules, table["path"])
            if table["key"] in frame and table["key"] in looked_up and looked_up[table["key"]].is_unique:
                frame = frame.merge(looked_up, on=table["key"], how="left", suffixes=("", f"_{other}"))
    return frame


def with_latest_event(rows: pd.DataFrame, frame: pd.DataFrame, name: str, table: dict, clock: str) -> pd.DataFrame:
    """Return the rows with the columns of the latest event that each may see."""
    known = pd.to_datetime(frame[table["time"]]) + pd.Timedelta(table.get("lag", 0))
    events = frame.drop(columns=table["time"]).assign(**{clock: known.astype(rows[clock].dtype)}).sort_values(clock)
    ordered = rows.sort_values(clock, kind="stable")
    joined = pd.merge_asof(
        ordered, events, on=clock, by=table["key"], allow_exact_matches=False, suffixes=("", f"_{name}")
    )
    return joined.set_axis(ordered.index).sort_index()


def with_aggregates(rows: pd.DataFrame, frames: dict[str, pd.DataFrame], data: dict) -> pd.DataFrame:
    """Return the rows with Featuretools' depth-1 aggregates, before each row's time, of tables that share a key."""
    import featuretools

    (key,) = {data["tables"][name]["key"] for name in frames}
    key_type = {key: "int64" if pd.api.types.is_numeric_dtype(rows[key]) else str}
    keys = pd.concat([frame[[key]].astype(key_type) for frame in (rows, *frames.values())]).drop_duplicates()
    entities = featuretools.EntitySet().add_dataframe(keys, "entity", index=key)
    for name, frame in frames.items():
        clock = data["tables"][name].get("time")
        frame = frame.astype(key_type | ({clock: "datetime64[ns]"} if clock else {}))
        entities.add_dataframe(frame, name, index="_event", make_index=True, time_index=clock)
        entities.add_relationship("entity", key, name, key)
    cutoffs = pd.DataFrame({key: rows[key], "time": rows[data["time"]] if "time" in data else pd.Timestamp.now()})
    distinct = cutoffs.drop_duplicates()
    matrix, _ = featuretools.dfs(
        entityset=entities,
        target_dataframe_name="entity",
        cutoff_time=distinct.assign(_place=distinct.index),
        include_cutoff_time=False,
        max_depth=1,
        trans_primitives=[],
    )
    places = cutoffs.merge(distinct.assign(_place=distinct.index), how="left")["_place"]
    matrix = matrix.set_index("_place").loc[places].set_axis(rows.index)
    numbers = matrix.select_dtypes("number").astype("float64")
    return rows.drop(columns=key).join(numbers).join(matrix.drop(columns=numbers.columns).astype(str))


def aggregates(rules: Path, out: Path) -> float:
    """Write all rows with what the linked tables say of them, and return the seconds that Featuretools took.

    Where rows have no times, or too many to cut at, a table with a row for each key is joined, as is the latest event.
    """
    data = yaml.safe_load(rules.read_text())["data"]
    rows = pd.concat([read(rules, data["train"]), read(rules, data["test"])], ignore_index=True)
    tables = data.get("tables", {})
    if tables and "time" in data:
        rows[data["time"]] = pd.to_datetime(rows[data["time"]])
    has_few_times = "time" in data and rows[data["time"]].nunique() <= MOST_CUTOFF_TIMES
    to_aggregate = {}
    for name, table in tables.items():
        if "parent" in table:
            continue
        frame = read(rules, table["path"]).dropna(subset=table["key"])
        if "time" not in data:
            frame = with_looked_up_columns(rules, frame, name, tables)
        if "time" not in table and frame[table["key"]].is_unique and not has_few_times:
            rows = rows.merge(frame, on=table["key"], how="left", suffixes=("", f"_{name}"))
        elif "time" in table and not has_few_times:
            rows = with_latest_event(rows, frame, name, table, data["time"])
        else:
            to_aggregate[name] = frame
    seconds = 0.0
    if to_aggregate:
        import featuretools  # noqa: F401  Its import is not timed.

        began = time.monotonic()
        rows = with_aggregates(rows, to_aggregate, data)
        seconds = time.monotonic() - began
    rows.to_parquet(out)
    return seconds


def fit(rules: Path, rows_file: Path, seed: int, seconds: int, out: Path) -> float:
    """Fit AutoGluon, write its submission, and return the seconds taken."""
    import numpy as np
    from autogluon.tabular import TabularPredictor

    contract = yaml.safe_load(rules.read_text())
    rows = pd.read_parquet(rows_file)
    data = contract["data"]
    metric = contract["evaluation"]["metric"]
    labels = read(rules, data["train"])[data["target"]]
    inputs = rows.drop(columns=[data["id"], data["target"]])
    train = inputs[: len(labels)].assign(**{data["target"]: np.log1p(labels) if metric == "rmsle" else labels})
    began = time.monotonic()
    test = inputs[len(labels) :]
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            data["target"],
            problem_type="regression" if metric == "rmsle" else None,
            eval_metric=METRICS[metric],
            path=folder,
            verbosity=0,
            learner_kwargs={"random_state": seed},
        ).fit(
            train,
            presets="best_quality",
            time_limit=seconds,
            num_cpus=2,
            dynamic_stacking=False,
            num_stack_levels=0,
            # With many classes this network goes first, and would take all the time.
            excluded_model_types=["FASTAI"] if labels.nunique() > 2 and metric == "accuracy" else [],
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},  # Its other way needs Ray.
        )
        predictions = predictor.predict_proba(test, as_multiclass=False) if metric == "auc" else predictor.predict(test)
    answers = {
        data["id"]: rows[data["id"]][len(labels) :],
        data["target"]: np.expm1(predictions) if metric == "rmsle" else predictions,
    }
    pd.DataFrame(answers).to_csv(out, index=False)
    return time.monotonic() - began


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["aggregates", rules, out]:
            print(aggregates(Path(rules), Path(out)))
        case ["fit", rules, rows, seed, seconds, out]:
            print(fit(Path(rules), Path(rows), int(seed), int(seconds), Path(out)))
        case _:
            sys.exit(__doc__)
