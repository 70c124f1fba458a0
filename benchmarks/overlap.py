"""Measures how well Claude's drafting overlaps with judging, against the same proposals waiting in the inbox.

python benchmarks/overlap.py ../shared [--task taiwan] [--rounds 60]

The server is scripted and on loopback. Every one of its answers takes as long as the inbox run's median round.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from public_tasks import with_changes
from scripted_api import KEY, Asked, Reply, Server, call

FAMILIES = ("ratios", "trends", "text", "calendar", "sequences")
WORKERS = 2


def noise(name: str) -> str:
    return f"SELECT _row, hash(*COLUMNS(* EXCLUDE _row), '{name}') % 1000 AS {name} FROM base"


class Slow:
    """A scripted Claude that is slow. A proposal takes a Developer's call, a Reviewer's and part of a Planner's."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.numbers = itertools.count(1)

    def __call__(self, asked: Asked) -> Reply:
        time.sleep(self.seconds)
        if asked.role == "planner":
            count = int(re.findall(r"up to (\d+)", asked.task)[0])
            closed = asked.task.partition("these families")[2]
            idea = {"hypothesis": "It matters.", "family": next(name for name in FAMILIES if name not in closed)}
            return call("plan", hypotheses=[idea | {"name": f"idea_{next(self.numbers)}"} for _ in range(count)])
        if asked.role == "developer":
            return call("propose", sql=noise(asked.idea))
        return {
            "reader": call("report", notes="Each row is one loan."),
            "reviewer": call("review", approve=True),
            "summarizer": call("summary", lessons=["Noise does not help."]),
        }[asked.role]


@dataclass
class Timing:
    """A run's seconds, from the baseline's end to the last round's, so the wait for the first draft counts."""

    rounds: list[float]
    wall: float
    worker_cpu: float

    def row(self, name: str, peer: "Timing") -> str:
        shares = [sum(self.rounds) / self.wall, self.worker_cpu / WORKERS / self.wall, peer.wall / self.wall]
        return f"| {name} | {self.wall:.0f} s | " + " | ".join(f"{share:.0%}" for share in shares) + " |"


def timed_run(rules: Path, rounds: int) -> Timing:
    """Run a contract, and note the clock and the workers' CPU time as each round ends."""
    command = [sys.executable, "-m", "runner", "start", "--rules", str(rules), "--max-rounds", str(rounds)]
    journal = rules.parent / "journal" / f"{rules.stem}.jsonl"
    environment = os.environ | {"ANTHROPIC_API_KEY": KEY}
    cpu: dict[int, float] = {}
    marks: list[tuple[float, float]] = []
    with subprocess.Popen(command, cwd=rules.parent, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(0.1)
            with contextlib.suppress(psutil.Error, FileNotFoundError):
                cpu |= {child.pid: sum(child.cpu_times()[:2]) for child in psutil.Process(process.pid).children()}
                done = len(re.findall(rb'"event": ?"round"', journal.read_bytes()))
                while len(marks) < done:
                    marks.append((time.monotonic(), sum(cpu.values())))
    judged = [event for event in map(json.loads, journal.read_text().splitlines()) if event["event"] == "round"][1:]
    if len(judged) != rounds or any(round_["score"] is None or round_["stand_in"] for round_ in judged):
        raise SystemExit("Not every round measured one of the scripted proposals.")
    return Timing([round_["seconds"] for round_ in judged], marks[-1][0] - marks[0][0], marks[-1][1] - marks[0][1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/ and data/")
    parser.add_argument("--task", default="taiwan")
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    public = options.shared / "rules" / f"{options.task}.yaml"
    limits = {"stopping": {"max_time": "2h", "patience": 2 * options.rounds}, "resources": {"workers": WORKERS}}
    with tempfile.TemporaryDirectory() as scratch:
        inbox = Path(scratch, "peer/experiments/inbox")
        inbox.mkdir(parents=True)
        for number in range(1, options.rounds + 1):
            (inbox / f"{number:04d}.sql").write_text(noise(f"idea_{number}"))
        peer = timed_run(with_changes(public, Path(scratch, "peer"), agent={"kind": "files"}, **limits), options.rounds)
        delay = statistics.median(peer.rounds)
        with Server(Slow(delay)) as server:
            agent = {"kind": "claude", "base_url": server.url}
            ours = timed_run(with_changes(public, Path(scratch, "claude"), agent=agent, **limits), options.rounds)
    print(f"{len(server.asked)} answers of {delay:.1f} s each, for {options.rounds} rounds.\n")
    print("| Proposals from | Time | A round is under way | Workers' CPU | Pace of the inbox |\n|---|---|---|---|---|")
    print(peer.row("The inbox", peer), ours.row("The server", peer), sep="\n")


if __name__ == "__main__":
    main()
