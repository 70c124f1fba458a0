"""Runs the built-in agent on a contract, and samples the supervisor and all its workers while it does."""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import psutil

SECONDS_BETWEEN_SAMPLES = 0.2


@dataclass
class WatchedRun:
    seconds: float
    peak_bytes: int
    """The resident size of all processes together, in which a library that several share counts each time."""
    worker_seconds: float
    """The processor time of all the workers."""
    supervisor_seconds: float
    samples: list[tuple[float, bool]]
    """When each sample was taken, and whether any worker was running."""
    events: list[dict]

    def of_kind(self, kind: str) -> list[dict]:
        return [event for event in self.events if event["event"] == kind]

    def share_with_no_worker(self, only_the_rounds: bool) -> float:
        """Return the share of the whole command, or of the time from the baseline's end to the last round's."""
        rounds = self.of_kind("round")
        first, last = (rounds[0]["at"], rounds[-1]["at"]) if only_the_rounds else (0, time.time())
        return statistics.mean(not is_busy for at, is_busy in self.samples if first < at < last)


def journal_in(workspace: Path) -> list[dict]:
    """Return the events of a workspace's only run, with their times in seconds since 1970."""
    (journal,) = (workspace / "journal").glob("*.jsonl")
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    return [event | {"at": datetime.fromisoformat(event["at"]).timestamp()} for event in events]


def watched(rules: Path, *flags: object) -> WatchedRun:
    """Run a contract in its own folder."""
    command = [sys.executable, "-m", "runner", "start", "--rules", rules, "--agent", "builtin", *map(str, flags)]
    began = time.monotonic()
    peak = 0
    samples = []
    seconds_by_worker = {}
    own_seconds = 0.0
    with psutil.Popen(command, cwd=rules.parent, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                workers = process.children(recursive=True)
                peak = max(peak, sum(member.memory_info().rss for member in (process, *workers)))
                samples.append((time.time(), any(worker.status() == psutil.STATUS_RUNNING for worker in workers)))
                seconds_by_worker |= {worker.pid: sum(worker.cpu_times()[:2]) for worker in workers}
                own_seconds = sum(process.cpu_times()[:2])
            time.sleep(SECONDS_BETWEEN_SAMPLES)
    if process.returncode:
        raise SystemExit(f"The run ended with status {process.returncode}.")
    seconds = time.monotonic() - began
    return WatchedRun(seconds, peak, sum(seconds_by_worker.values()), own_seconds, samples, journal_in(rules.parent))
