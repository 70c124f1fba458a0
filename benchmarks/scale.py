"""A run on the simulated loan book with 150 inputs, at full size and at a tenth, beside a plain 5-fold LightGBM.

python benchmarks/scale.py [--rows 300000] [--rounds 8]
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import psutil
import yaml
from public_tasks import print_heading, print_row

from runner.data.loan_book import fill_folder

RULES = Path(__file__).parent.parent / "rules" / "credit.yaml"


def prepared(folder: Path, rows: int) -> Path:
    contract = yaml.safe_load(RULES.read_text())
    contract["data"] |= {"dir": "data", "source": f"example:loan-book?rows={rows}&columns=140&months=30"}
    contract["resources"]["experiment_timeout"] = "20m"
    contract["stopping"]["max_time"] = "8h"
    fill_folder(contract["data"]["source"], folder / "data")
    (folder / "rules.yaml").write_text(yaml.safe_dump(contract))
    return folder / "rules.yaml"


def plain_cv(folder: Path) -> float:
    """Time LightGBM's defaults on two cores, with up to 1,000 trees at a rate of 0.05 and early stopping."""
    train = pl.read_csv(folder / "data" / "train.csv").drop("application_id", "customer_id", "collection_calls", "sex")
    inputs = train.drop("defaulted").with_columns(pl.col(pl.String).rank("dense")).to_numpy()
    labels = train["defaulted"].to_numpy()
    fold = np.arange(train.height) % 5
    began = time.monotonic()
    params = {"objective": "binary", "learning_rate": 0.05, "num_threads": 2, "verbosity": -1}
    for held in (fold == number for number in range(5)):
        known = lightgbm.Dataset(inputs[~held], labels[~held])
        stopping = [lightgbm.early_stopping(50, verbose=False)]
        model = lightgbm.train(
            params, known, 1000, [known.create_valid(inputs[held], labels[held])], callbacks=stopping
        )
        model.predict(inputs[held])
    return time.monotonic() - began


def watched(rules: Path, rounds: int) -> dict:
    """Run, and sample the whole tree of processes. The supervisor's overhead is the time in which no worker runs."""
    command = [sys.executable, "-m", "runner", "start", "--rules", rules, "--max-rounds", str(rounds)]
    began = time.monotonic()
    peak = 0
    samples = []
    with psutil.Popen(command, cwd=rules.parent, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                workers = process.children(recursive=True)
                peak = max(peak, sum(member.memory_info().rss for member in (process, *workers)))
                samples.append((time.time(), any(member.status() == psutil.STATUS_RUNNING for member in workers)))
            time.sleep(0.1)
    assert process.returncode == 0
    events = [json.loads(line) for line in (rules.parent / "journal" / "credit.jsonl").read_text().splitlines()]
    for event in events:
        event["at"] = datetime.fromisoformat(event["at"]).timestamp()
    judged = [event for event in events if event["event"] == "round"]
    screens = [event for event in events if event["event"] == "screened"]
    return {
        "seconds": time.monotonic() - began,
        "peak": peak / 1e9,
        "verdict": statistics.mean(round_["seconds"] for round_ in judged[1:]),
        "screened": sum(screen["candidates"] for screen in screens),
        "screening": sum(screen["seconds"] for screen in screens),
        "overhead": statistics.mean(not busy for at, busy in samples if judged[0]["at"] < at < judged[-1]["at"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    runs = []
    print_heading("Rows", "Events", "Plain CV", "Mean verdict", "A candidate", "No worker runs", "Run", "Peak memory")
    for rows in (options.rows // 10, options.rows):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            run = watched(prepared(folder, rows), options.rounds)
            runs.append(run)
            tables = (pl.scan_csv(folder / "data" / f"{table}.csv") for table in ("bureau", "payments"))
            events = sum(table.select(pl.len()).collect().item() for table in tables)
            plain = plain_cv(folder)
        print_row(
            f"{rows:,}",
            f"{events:,}",
            f"{plain:.0f} s",
            f"{run['verdict'] / plain:.2f} of it",
            f"1/{plain * run['screened'] / run['screening']:,.0f} of it ({run['screened']:,} screened)",
            f"{run['overhead']:.1%}",
            f"{run['seconds']:.0f} s",
            f"{run['peak']:.1f} GB",
        )
    time_, memory = (runs[1][name] / runs[0][name] for name in ("seconds", "peak"))
    print(f"\nWith ten times the rows, time grows {time_:.1f}-fold and memory {memory:.1f}-fold.")


if __name__ == "__main__":
    main()
