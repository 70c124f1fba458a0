"""How busy the workers are in a run on a public task: their processor time, as a share of what the cores could give.

python benchmarks/busy.py ../shared [--task ieee-fraud] [--seconds 600] [--keep FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

from public_tasks import output_of, print_heading, print_row, with_changes
from watching import watched

from runner.contract.machine import usable_cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/, data/ and score.py")
    parser.add_argument("--task", default="ieee-fraud")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--keep", type=Path, help="a new folder for the run")
    options = parser.parse_args()
    public = options.shared / "rules" / f"{options.task}.yaml"
    with tempfile.TemporaryDirectory() as scratch:
        workspace = (options.keep or Path(scratch)).absolute()
        run = watched(with_changes(public, workspace), "--max-time", options.seconds)
        score = float(output_of(options.shared / "score.py", public, workspace / run.events[-1]["submission"]))
    rounds = run.of_kind("round")[1:]
    print_heading("Workers", "Run", "Busy", "With the supervisor", "No worker runs", "Rounds", "Peak memory", "Score")
    print_row(
        usable_cores(),
        f"{run.seconds:.0f} s",
        f"{run.worker_seconds / usable_cores() / run.seconds:.1%}",
        f"{(run.worker_seconds + run.supervisor_seconds) / usable_cores() / run.seconds:.1%}",
        f"{run.share_with_no_worker(only_the_rounds=False):.1%}",
        len(rounds),
        f"{run.peak_bytes / 1e9:.1f} GB",
        f"{score:.4f}",
    )


if __name__ == "__main__":
    main()
