"""A run on the simulated loan book with 150 inputs, at full size and at a tenth, beside a plain 5-fold LightGBM.

python benchmarks/scale.py [--rows 300000] [--rounds 8]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import yaml
from public_tasks import print_heading, print_row
from watching import watched

from runner.data.sources import fetch

RULES = Path(__file__).parent.parent / "rules" / "credit.yaml"


def prepared(folder: Path, options: str, memory: str = "8GB") -> Path:
    """Write the example's contract for a loan book with these options, and its data unless that is there."""
    contract = yaml.safe_load(RULES.read_text())
    contract["data"] |= {"dir": "data", "source": f"example:loan-book?{options}"}
    contract["resources"] |= {"experiment_timeout": "20m", "memory": memory}
    contract["stopping"]["max_time"] = "8h"
    fetch(contract["data"]["source"], folder / "data")
    (folder / "rules.yaml").write_text(yaml.safe_dump(contract))
    return folder / "rules.yaml"


def events_in(folder: Path) -> int:
    tables = (pl.scan_csv(folder / "data" / f"{table}.csv") for table in ("bureau", "payments"))
    return sum(table.select(pl.len()).collect().item() for table in tables)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    runs = []
    print_heading("Rows", "Events", "Plain CV", "Mean verdict", "No worker runs", "With start and end", "Run", "Memory")
    for rows in (options.rows // 10, options.rows):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            run = watched(prepared(folder, f"rows={rows}&columns=140&months=30"), "--max-rounds", options.rounds)
            runs.append(run)
            events = events_in(folder)
            plain = plain_cv(folder)
        verdict = statistics.mean(round_["seconds"] for round_ in run.of_kind("round")[1:])
        print_row(
            f"{rows:,}",
            f"{events:,}",
            f"{plain:.0f} s",
            f"{verdict / plain:.2f} of it",
            f"{run.share_with_no_worker(only_the_rounds=True):.1%}",
            f"{run.share_with_no_worker(only_the_rounds=False):.1%}",
            f"{run.seconds:.0f} s",
            f"{run.peak_bytes / 1e9:.1f} GB",
        )
    time_ = runs[1].seconds / runs[0].seconds
    memory = runs[1].peak_bytes / runs[0].peak_bytes
    print(f"\nWith ten times the rows, time grows {time_:.1f}-fold and memory {memory:.1f}-fold.")


if __name__ == "__main__":
    main()
