"""SIMULATED: how many of its workers the scheduler keeps occupied, when they sleep in place of fitting.

python benchmarks/many_workers.py [--workers 5 16] [--seconds 300]

The supervisor, the built-in agent, the SQL and the processes are real. A worker that is paused is not occupied.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from public_tasks import print_heading, print_row
from scale import prepared
from sleeping_tasks import TICK
from watching import journal_in

import runner
from runner.workers import run_workers


def simulate(folder: Path, workers: int, seconds: int) -> None:
    rules = prepared(folder, "rows=4000")
    contract = yaml.safe_load(rules.read_text())
    contract["resources"] |= {"workers": workers, "memory": "20GB"}
    contract["scope"] = {"forbidden_columns": ["sex"], "languages": ["sql"]}
    rules.write_text(yaml.safe_dump(contract))
    logs = folder / "logs"
    logs.mkdir()
    os.environ["SLEEP_LOGS"] = str(logs)

    began = time.time()
    runner.start(rules, workspace=folder, max_time=seconds)
    ended = time.time()

    ticks = np.concatenate([np.loadtxt(log, ndmin=1) for log in logs.iterdir()])
    rounds = [event for event in journal_in(folder) if event["event"] == "round"]

    def occupied(first: float, last: float) -> str:
        return f"{TICK * np.sum((first < ticks) & (ticks < last)) / (last - first) / workers:.1%}"

    print_row(workers, occupied(rounds[0]["at"], rounds[-1]["at"]), occupied(began, ended), len(rounds) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, nargs="+", default=[5, 16])
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs")
    options = parser.parse_args()
    run_workers.MODEL_TASKS = "sleeping_tasks"
    os.environ["PYTHONPATH"] = str(Path(__file__).parent.absolute())
    print_heading("Workers", "Occupied from the baseline to the last round", "Over the whole run", "Rounds")
    for workers in options.workers:
        with tempfile.TemporaryDirectory() as scratch:
            simulate((options.keep or Path(scratch)).absolute() / str(workers), workers, options.seconds)


if __name__ == "__main__":
    main()
