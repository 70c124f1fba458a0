"""Ten rounds on a simulated book of a million loans and 100 million events, and on a tenth of it.

python benchmarks/large_book.py [--rows 1000000] [--keep FOLDER]

The files take 4 GB, and making them takes more memory than the run does.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from public_tasks import print_heading, print_row
from scale import events_in, prepared
from watching import watched

ROUNDS = 10
MONTHS = 108
MEMORY_FOR_WORKERS = "4GB"
"""This is about what a machine of 8 GB would leave them."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the runs; the data that it holds is not made again")
    options = parser.parse_args()
    runs = []
    print_heading("Loans", "Events", "Reading and converting", "Run", "Failed rounds", "Peak memory", "Holdout AUC")
    for rows in (options.rows // 10, options.rows):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)).absolute() / str(rows)
            for earlier in ("journal", "experiments", "feature_cache"):
                shutil.rmtree(folder / earlier, ignore_errors=True)
            run = watched(prepared(folder, f"rows={rows}&months={MONTHS}", MEMORY_FOR_WORKERS), "--max-rounds", ROUNDS)
            runs.append(run)
            print_row(
                f"{rows:,}",
                f"{events_in(folder):,}",
                f"{run.events[0]['at'] - run.samples[0][0]:.0f} s",
                f"{run.seconds:.0f} s",
                sum(round_["verdict"] == "failed" for round_ in run.of_kind("round")),
                f"{run.peak_bytes / 1e9:.1f} GB",
                f"{run.of_kind('holdout')[-1]['score']:.4f}",
            )
    print(f"\nTen times the events take {runs[1].seconds / runs[0].seconds:.1f} times the time.")


if __name__ == "__main__":
    main()
