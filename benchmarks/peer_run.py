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


def read(rules: Path, name: str) -> pd.DataFrame:
    path = rules.parent / yaml.safe_load(rules.read_text())["data"]["dir"] / name
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def aggregates(rules: Path, out: Path) -> float:
    """Write all rows with depth-1 aggregates of each linked table before their times, and return the seconds taken."""
    data = yaml.safe_load(rules.read_text())["data"]
    rows = pd.concat([read(rules, data["train"]), read(rules, data["test"])], ignore_index=True)
    linked = {name: table for name, table in data.get("tables", {}).items() if "parent" not in table}
    seconds = 0.0
    if linked:
        import featuretools

        (key,) = {table["key"] for table in linked.values()}
        frames = {name: read(rules, table["path"]).dropna(subset=key) for name, table in linked.items()}
        rows[data["time"]] = pd.to_datetime(rows[data["time"]])
        began = time.monotonic()
        keys = pd.concat([frame[[key]].astype("int64") for frame in (rows, *frames.values())]).drop_duplicates()
        entities = featuretools.EntitySet().add_dataframe(keys, "entity", index=key)
        for name, frame in frames.items():
            clock = linked[name].get("time")
            frame = frame.astype({key: "int64"} | ({clock: "datetime64[ns]"} if clock else {}))
            entities.add_dataframe(frame, name, index="_event", make_index=True, time_index=clock)
            entities.add_relationship("entity", key, name, key)
        matrix, _ = featuretools.dfs(
            entityset=entities,
            target_dataframe_name="entity",
            cutoff_time=pd.DataFrame({key: rows[key], "time": rows[data["time"]], "_place": rows.index}),
            include_cutoff_time=False,
            max_depth=1,
            trans_primitives=[],
        )
        seconds = time.monotonic() - began
        matrix = matrix.set_index("_place").sort_index()
        numbers = matrix.select_dtypes("number").astype("float64")
        rows = rows.drop(columns=key).join(numbers).join(matrix.drop(columns=numbers.columns).astype(str))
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
