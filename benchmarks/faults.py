"""Kills supervisors and workers at seeded moments, and holds each run to an undisturbed one. Data is simulated."""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from runner.journal.markdown import Narrator
from runner.records.events import EVENT

CONTRACT = """\
name: night
data:
  dir: data
  source: example:loan-book?rows=3000
  train: train.csv
  test: test.csv
  id: application_id
  target: defaulted
  time: applied_at
  tables:
    bureau: {path: bureau.csv, key: customer_id, time: opened_at, known_at: {final_status: closed_at}}
    payments: {path: payments.csv, parent: bureau, key: loan_id, time: paid_at}
scope: {models: [lightgbm, linear, forest]}
evaluation: {metric: auc, folds: 3, label_delay: 12mo}
agent: {kind: builtin}
"""
INBOX = {
    "a.sql": "SELECT _row, amount / income AS burden FROM base",
    "b.yaml": "this is: [no proposal",
    "c.md": "look at days_late",
    "d.py": "def build(tables):\n    return tables['base'].select('_row', monthly=tables['base']['amount'] // 12)",
}


def prepared(root: Path) -> Path:
    (root / "experiments/inbox").mkdir(parents=True)
    (root / "rules.yaml").write_text(CONTRACT)
    for name, text in INBOX.items():
        path = root / "experiments/inbox" / name
        path.write_text(text)
        os.utime(path, (0, 0))
    return root


def start(root: Path, rounds: int) -> psutil.Popen:
    command = [sys.executable, "-m", "runner", "start", "--rules", root / "rules.yaml", "--workspace", root]
    return psutil.Popen([*command, "--max-rounds", str(rounds)], stdout=subprocess.DEVNULL)


def events(root: Path) -> list[dict]:
    journal = root / "journal/night.jsonl"
    return [json.loads(line) for line in journal.read_text().split("\n")[:-1]] if journal.exists() else []


def is_gone(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def disturb(root: Path, rounds: int, chance: random.Random, most: int, pace: float) -> Counter:
    """Run to the end, with up to `most` kills that come `pace` seconds apart on average."""
    kills = Counter()
    process = start(root, rounds)
    while kills.total() < most:
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(chance.uniform(0, 2 * pace))
            break
        workers = process.children(recursive=True)
        if workers and chance.random() < 0.5:
            with contextlib.suppress(psutil.NoSuchProcess):
                chance.choice(workers).kill()
                kills["worker"] += 1
            continue
        process.kill()
        process.wait()
        kills["supervisor"] += 1
        deadline = time.monotonic() + 20
        while not all(map(is_gone, workers)):
            assert time.monotonic() < deadline, "a worker was orphaned"
            time.sleep(0.02)
        process = start(root, rounds)
    assert process.wait() == 0, "the run did not finish"
    return kills


def compare(calm: Path, killed: Path) -> None:
    """Assert that a disturbed run decided and wrote all that the calm one did."""

    def decided(root: Path, kind: str) -> list[dict]:
        clock = ("at", "prev", "seq", "seconds")
        return [{k: v for k, v in event.items() if k not in clock} for event in events(root) if event["event"] == kind]

    for kind in ("round", "nudge", "screened", "holdout"):
        assert decided(killed, kind) == decided(calm, kind), f"the {kind} events differ"
    taken = [event["file"].partition("-")[2] for event in events(killed) if event.get("file")]
    assert sorted(taken) == sorted(INBOX), f"the inbox files were taken as {taken}"
    assert {path.read_text() for path in (killed / "experiments/night/inbox").iterdir()} == set(INBOX.values())
    narrator = Narrator()
    told = "".join(narrator.entry(EVENT.validate_python(event)) for event in events(killed))
    assert (killed / "journal/night.md").read_text() == told, "the markdown differs from the JSONL"
    assert len({(root / "experiments/night/submission.csv").read_text() for root in (calm, killed)}) == 1
    assert (killed / "experiments/night/report.html").exists()


def trial(folder: Path, total: int, rounds: int, seed: int, pace: float) -> tuple[Counter, int]:
    """Disturb runs until `total` processes are killed, and return the kills and the number of runs."""
    calm = prepared(folder / "calm")
    assert start(calm, rounds).wait() == 0
    kills = Counter()
    runs = 0
    chance = random.Random(seed)
    while kills.total() < total:
        runs += 1
        root = prepared(folder / f"killed-{runs}")
        kills += disturb(root, rounds, chance, total - kills.total(), pace)
        compare(calm, root)
    return kills, runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pace", type=float, default=2.5)
    parser.add_argument("--keep", type=Path, help="a folder for the workspaces")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kills, runs = trial(options.keep or Path(scratch), options.kills, options.rounds, options.seed, options.pace)
    print(f"{kills['supervisor']} supervisors and {kills['worker']} workers killed over {runs} runs: all agree.")


if __name__ == "__main__":
    main()
