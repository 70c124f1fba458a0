"""A long run of noise proposals on simulated data: does anything grow? The peer is the same run's first rounds."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import psutil

CONTRACT = """\
name: long
data: {dir: data, source: "example:loan-book?rows=3000", train: train.csv, id: application_id, target: defaulted}
scope: {forbidden_columns: [collection_calls], models: [scorecard]}
evaluation: {metric: auc, folds: 2}
logging: {max_disk: 64MB}
stopping: {patience: 1000000}
agent: {kind: files}
"""


class Sample(NamedTuple):
    """What the supervisor and its workers used after so many rounds. Memory and disk are in bytes."""

    rounds: int
    memory: int
    open_files: int
    disk: int


def timed(root: Path, *arguments: str) -> float:
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "runner", *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def start(root: Path, rounds: int) -> psutil.Popen:
    command = [sys.executable, "-m", "runner", "start", "--rules", "rules.yaml", "--max-rounds", str(rounds)]
    return psutil.Popen(command, cwd=root, stdout=subprocess.DEVNULL)


def to_resume(root: Path, rounds: int) -> float:
    """Resume the run and stop it once it waits for the inbox. Return the seconds until its first new event."""
    pulse = root / "experiments/long/pulse.json"
    began = time.monotonic()
    journal = root / "journal/long.jsonl"
    size = journal.stat().st_size
    process = start(root, rounds)
    while journal.stat().st_size == size:
        time.sleep(0.01)
    took = time.monotonic() - began
    while "inbox" not in pulse.read_text():
        time.sleep(0.1)
    process.terminate()
    process.wait()
    return took


def run(root: Path, rounds: int) -> None:
    inbox = root / "experiments/inbox"
    inbox.mkdir(parents=True)
    (root / "rules.yaml").write_text(CONTRACT)
    start(root, 0).wait()
    early_status = timed(root, "status")
    early_resume = to_resume(root, rounds)
    for number in range(rounds):
        path = inbox / f"{number:05d}.sql"
        path.write_text(f"SELECT _row, hash(income + {number}) % 99 AS n{number} FROM base")
        os.utime(path, (0, 0))
    process = start(root, rounds)
    folder = root / "experiments/long/rounds"
    samples = []
    while (done := len(os.listdir(folder))) < rounds - 20:
        family = [process, *process.children()]
        stored = [*folder.glob("*/predictions.npy"), *root.glob("feature_cache/*")]
        disk = sum(path.stat().st_size for path in stored if path.exists())
        memory = sum(member.memory_info().rss for member in family)
        samples.append(Sample(done, memory, sum(member.num_fds() for member in family), disk))
        time.sleep(2)
    process.wait()
    lines = map(json.loads, (root / "journal/long.jsonl").read_text().splitlines())
    times = [datetime.fromisoformat(line["at"]).timestamp() for line in lines if line["event"] == "round"]
    for low in (rounds // 10, rounds // 2, rounds * 9 // 10 - 20):
        high = low + rounds // 10
        window = [sample for sample in samples if low <= sample.rounds < high]
        memory = statistics.median(sample.memory for sample in window)
        files = statistics.median(sample.open_files for sample in window)
        pace = (times[high] - times[low]) / (high - low)
        print(f"Rounds {low} to {high}: {pace:.3f} s each, {memory / 1e6:.0f} MB, {files:.0f} open files")
    print(f"Cache and predictions took at most {max(sample.disk for sample in samples) / 1e6:.0f} MB of the 64 allowed")
    print(f"status: {timed(root, 'status'):.2f} s, and {early_status:.2f} s after round 0")
    print(f"resume: {to_resume(root, rounds + 1):.2f} s, and {early_resume:.2f} s after round 0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--keep", type=Path, help="a folder for the workspace")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(options.keep or Path(scratch), options.rounds)


if __name__ == "__main__":
    main()
