"""Loads and serves MLflow models in new virtual environments, and prints how far they are from `runner predict`.

python benchmarks/mlflow_model.py [--rows 4000]

The data is the simulated lender's. Each environment holds a model's own requirements.txt, from pip's usual index.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import yaml
from public_tasks import output_of, print_heading, print_row

from runner.export.mlflow_model import NO_TELEMETRY, export_mlflow
from runner.records.workspace import Workspace

CONTRACT = Path(__file__).parents[1] / "rules" / "credit.yaml"
FEATURES = """
WITH late AS (SELECT _row, avg(days_late) AS mean_days_late FROM payments GROUP BY _row),
     loans AS (SELECT _row, count(*) AS other_loans FROM bureau GROUP BY _row)
SELECT _row, mean_days_late, other_loans FROM loans LEFT JOIN late USING (_row)
"""
LOAD_AND_PREDICT = """
import importlib.util, sys
assert importlib.util.find_spec("runner") is None
import mlflow.pyfunc, pandas
mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_csv(sys.argv[2])).to_csv(sys.argv[3], index=False)
"""
SECONDS_TO_START = 120
SINGLE_REQUESTS = 9
WITHOUT_PROXIES = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def finished_run(workspace: Path, family: str, features: str, rows: int) -> None:
    """Run the lender's contract in one family, with one round of these features if there are any."""
    contract = yaml.safe_load(CONTRACT.read_text())
    contract["data"] |= {"dir": "data", "source": f"example:loan-book?rows={rows}"}
    contract["scope"]["models"] = [family]
    contract["promotion"] = {"min_gain": 0, "confidence": 0.5}
    contract["resources"]["workers"] = 1
    inbox = workspace / "experiments" / "inbox"
    inbox.mkdir(parents=True)
    rules = workspace / "credit.yaml"
    rules.write_text(yaml.safe_dump(contract))
    if features:
        (inbox / "history.sql").write_text(features)
    flags = ["--rules", rules, "--workspace", workspace, "--agent", "files", "--max-rounds", int(bool(features))]
    output_of("-m", "runner", "start", *flags)


def clean_environment(folder: Path, requirements: Path, config: dict) -> dict[str, str]:
    """Make a virtual environment of these requirements alone, and return the variables under which it is used."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MLFLOW_"))}
    variables |= NO_TELEMETRY | {"MLFLOW_PYFUNC_INFERENCE_CONFIG": json.dumps(config)}
    variables["PATH"] = os.pathsep.join([str(folder / "bin"), variables["PATH"]])
    subprocess.run([sys.executable, "-m", "venv", folder], env=variables, check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "--no-compile", "-r", requirements], env=variables, check=True)
    return variables


@contextmanager
def serving(model: Path, variables: dict[str, str]) -> Iterator[str]:
    """Serve a model on the loopback address, and yield its URL once it answers."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = ["mlflow", "models", "serve", "-m", model, "--env-manager", "local", "--host", "127.0.0.1", "-p", port]
    log = model.parent / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            list(map(str, command)), cwd=model.parent, env=variables, stdout=output, stderr=output, process_group=0
        )
    try:
        deadline = time.monotonic() + SECONDS_TO_START
        while "Uvicorn running" not in log.read_text():
            if server.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/invocations"
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def ask(url: str, content: str, content_type: str = "application/json") -> pl.Series:
    request = urllib.request.Request(url, content.encode(), {"Content-Type": content_type})
    with WITHOUT_PROXIES.open(request) as reply:
        return pl.DataFrame(json.load(reply)["predictions"])["defaulted"]


def as_json(rows: pl.DataFrame) -> str:
    return json.dumps({"dataframe_split": {"columns": rows.columns, "data": rows.rows()}})


def measure(title: str, folder: Path, family: str, features: str, rows: int) -> None:
    """Export a run's model, remove the run, and print a row of the table."""
    workspace = folder / "workspace"
    finished_run(workspace, family, features, rows)
    expected_file = folder / "expected.csv"
    output_of(
        "-m",
        "runner",
        "predict",
        "--workspace",
        workspace,
        "--input",
        workspace / "data/test.csv",
        "--out",
        expected_file,
    )
    final_model, _ = export_mlflow(Workspace(workspace).find(None), folder / "model")
    if features and not final_model.recipe.sets:
        raise SystemExit("The features were not promoted, so the model reads no related table. Raise --rows.")
    data = (workspace / "data").rename(folder / "tables")
    shutil.rmtree(workspace)

    config = {"data": str(data)} if features else {}
    variables = clean_environment(folder / "venv", folder / "model/requirements.txt", config)
    test = data / "test.csv"
    command = [folder / "venv/bin/python", "-c", LOAD_AND_PREDICT, "model", test, "loaded.csv"]
    subprocess.run(command, cwd=folder, env=variables, check=True)
    frame = pl.read_csv(test)
    scores = [pl.read_csv(folder / "loaded.csv")["defaulted"]]
    alone = []
    seconds = []
    with serving(folder / "model", variables) as url:
        scores += [ask(url, as_json(frame)), ask(url, test.read_text(), "text/csv")]
        for row in range(SINGLE_REQUESTS):
            began = time.monotonic()
            alone.append(ask(url, as_json(frame[row])))
            seconds.append(time.monotonic() - began)
    expected = pl.read_csv(expected_file)["defaulted"]
    differences = [(one - expected).abs().max() for one in scores]
    differences.append((pl.concat(alone) - expected.head(SINGLE_REQUESTS)).abs().max())
    cells = [f"{difference:.1e}" for difference in differences]
    print_row(title, f"{frame.height:,}", *cells, f"{1000 * statistics.median(seconds):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=4000, help="applications to simulate")
    parser.add_argument("--keep", type=Path, help="a new folder for the models and their environments")
    options = parser.parse_args()
    print_heading("Model", "Rows", "Loaded", "Served, JSON", "Served, CSV", "Served, row by row", "One row takes")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        measure("Additive, flat", folder / "flat", "additive", "", options.rows)
        measure("LightGBM, two related tables", folder / "related", "lightgbm", FEATURES, options.rows)


if __name__ == "__main__":
    main()
