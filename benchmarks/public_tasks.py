"""Runs the built-in agent on public tasks, and scores each submission with the tasks' own scorer.

python benchmarks/public_tasks.py ../shared [--tasks berka taiwan] [--seeds 3] [--max-time 2m]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

TASKS = ["taiwan", "berka", "f1-top3", "retail-churn", "house-prices"]


def with_changes(rules: Path, folder: Path, **sections: dict) -> Path:
    """A copy of a public contract in `folder`, with some keys changed."""
    contract = yaml.safe_load(rules.read_text())
    contract["data"]["dir"] = str((rules.parent / contract["data"]["dir"]).resolve())
    for name, changes in sections.items():
        contract[name] = contract.get(name, {}) | changes
    folder.mkdir(parents=True, exist_ok=True)
    (folder / rules.name).write_text(yaml.safe_dump(contract, sort_keys=False))
    return folder / rules.name


def output_of(*command: object) -> str:
    return subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE, text=True).stdout


def run(shared: Path, task: str, seed: int, max_time: str, workspace: Path) -> dict:
    public = shared / "rules" / f"{task}.yaml"
    rules, began = with_changes(public, workspace, evaluation={"seed": seed}), time.monotonic()
    output_of(
        "-m",
        "runner",
        "start",
        "--rules",
        rules,
        "--workspace",
        workspace,
        "--agent",
        "builtin",
        "--max-time",
        max_time,
    )
    seconds = time.monotonic() - began
    status = json.loads(output_of("-m", "runner", "status", "--json", "--workspace", workspace))
    score = float(output_of(shared / "score.py", public, workspace / status["stopped"]["submission"]))
    return {"score": score, "seconds": seconds, "rounds": status["rounds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/, data/ and score.py")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--max-time", default="2m")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the workspaces in")
    options = parser.parse_args()
    print("| Task | Median | Each seed | Rounds | Longest run |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for task in options.tasks:
            folder = options.keep or Path(scratch)
            runs = [
                run(options.shared, task, seed, options.max_time, folder / f"{task}-{seed}")
                for seed in range(options.seeds)
            ]
            cells = [
                task,
                f"{statistics.median(r['score'] for r in runs):.4f}",
                ", ".join(f"{r['score']:.4f}" for r in runs),
                ", ".join(str(r["rounds"]) for r in runs),
                f"{max(r['seconds'] for r in runs):.0f} s",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
