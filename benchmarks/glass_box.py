"""Compares the additive family with LightGBM on public credit tasks: each at its defaults, in a run with no rounds.

python benchmarks/glass_box.py ../shared [--tasks club-2011 taiwan hmeq] [--seeds 3]
"""

import argparse
import json
import resource
import statistics
import tempfile
import time
from pathlib import Path

from public_tasks import output_of, print_heading, print_row, with_changes

TASKS = ["club-2011", "taiwan", "hmeq"]
FAMILIES = ["lightgbm", "additive"]


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(shared: Path, task: str, family: str, seed: int, workspace: Path) -> dict[str, float]:
    """Run a task's baseline in one family, and return its scores and what it took."""
    public = shared / "rules" / f"{task}.yaml"
    changes = {"evaluation": {"seed": seed}, "scope": {"models": [family]}, "resources": {"workers": 1}}
    rules = with_changes(public, workspace, **changes)
    began = time.monotonic()
    cpu_before = cpu_seconds_of_children()
    output_of(
        "-m", "runner", "start", "--rules", rules, "--workspace", workspace, "--agent", "builtin", "--max-rounds", 0
    )
    figures = {"seconds": time.monotonic() - began, "cpu": cpu_seconds_of_children() - cpu_before}
    status = json.loads(output_of("-m", "runner", "status", "--json", "--workspace", workspace))
    test = float(output_of(shared / "score.py", public, workspace / status["stopped"]["submission"]))
    return figures | {"cv": status["champion"]["score"], "holdout": status["holdout"]["score"], "test": test}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/, data/ and score.py")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs")
    options = parser.parse_args()
    print_heading("Task", "Family", "CV", "Holdout", "Test", "Against LightGBM", "Each seed", "Time", "CPU time")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        for task in options.tasks:
            means = {}
            for family in FAMILIES:
                runs = [
                    run(options.shared, task, family, seed, folder / f"{task}-{family}-{seed}")
                    for seed in range(options.seeds)
                ]
                mean = means[family] = {name: statistics.mean(one[name] for one in runs) for name in runs[0]}
                print_row(
                    task,
                    family,
                    *(f"{mean[name]:.4f}" for name in ("cv", "holdout", "test")),
                    "" if family == "lightgbm" else f"{mean['test'] - means['lightgbm']['test']:+.4f}",
                    ", ".join(f"{one['test']:.4f}" for one in runs),
                    f"{mean['seconds']:.0f} s",
                    f"{mean['cpu']:.0f} s",
                )


if __name__ == "__main__":
    main()
