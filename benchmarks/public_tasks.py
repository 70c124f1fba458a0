"""Runs the built-in agent on public tasks, and scores each submission with the tasks' own scorer.

python benchmarks/public_tasks.py ../shared [--tasks berka taiwan] [--seeds 3] [--seconds 120] [--search tree greedy]
"""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

TASKS = ["taiwan", "hmeq", "give-me-some-credit", "berka", "retail-churn", "f1-dnf", "f1-top3", "house-prices"]
TASKS += ["spaceship-titanic", "obesity"]


def with_changes(rules: Path, folder: Path, **sections: dict) -> Path:
    """Copy a public contract into `folder` with some keys changed, and return the copy's path."""
    contract = yaml.safe_load(rules.read_text())
    contract["data"]["dir"] = str((rules.parent / contract["data"]["dir"]).resolve())
    for name, changes in sections.items():
        contract[name] = contract.get(name, {}) | changes
    folder.mkdir(parents=True, exist_ok=True)
    (folder / rules.name).write_text(yaml.safe_dump(contract, sort_keys=False))
    return folder / rules.name


def output_of(*command: object) -> str:
    return subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE, text=True).stdout


def run(
    shared: Path, task: str, seed: int, max_time: str, workspace: Path, search: str = "tree", agent: str = "builtin"
) -> dict:
    """Run a task and return its figures. A workspace that holds a finished run is read, and not run again."""
    public = shared / "rules" / f"{task}.yaml"
    result = workspace / "result.json"
    if not result.exists():
        shutil.rmtree(workspace, ignore_errors=True)
        rules = with_changes(public, workspace, evaluation={"seed": seed}, agent={"kind": agent, "search": search})
        began = time.monotonic()
        output_of("-m", "runner", "start", "--rules", rules, "--workspace", workspace, "--max-time", max_time)
        seconds = time.monotonic() - began
        status = json.loads(output_of("-m", "runner", "status", "--json", "--workspace", workspace))
        submission = workspace / status["stopped"]["submission"]
        figures = {"seconds": seconds, "rounds": status["rounds"], "holdout": status["holdout"]["score"]}
        figures |= {"submission": str(submission), "score": float(output_of(shared / "score.py", public, submission))}
        result.write_text(json.dumps(figures))
    return json.loads(result.read_text())


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/, data/ and score.py")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=120, help="for each run")
    parser.add_argument("--keep", type=Path, help="a folder for the runs; those that it holds already are not repeated")
    return parser


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--search", nargs="+", default=["tree"], choices=["tree", "greedy"])
    options = parser.parse_args()
    print_heading("Task", "Search", "Holdout", "Test", "Each seed", "Rounds", "Longest run")
    with tempfile.TemporaryDirectory() as scratch:
        for task, search in itertools.product(options.tasks, options.search):
            folder = (options.keep or Path(scratch)).resolve() / f"{task}-{options.seconds}s-{search}"
            runs = [
                run(options.shared, task, seed, f"{options.seconds}s", folder / str(seed), search)
                for seed in range(options.seeds)
            ]
            print_row(
                task,
                search,
                *(f"{statistics.mean(result[name] for result in runs):.4f}" for name in ("holdout", "score")),
                ", ".join(f"{result['score']:.4f}" for result in runs),
                ", ".join(str(result["rounds"]) for result in runs),
                f"{max(result['seconds'] for result in runs):.0f} s",
            )


if __name__ == "__main__":
    main()
