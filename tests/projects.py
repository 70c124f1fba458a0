"""A workspace with a contract and data, driven as a user would drive it."""

import copy
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import pytest
import yaml
from typer.testing import CliRunner

import runner
from runner.cli import run_commands
from runner.cli.main import app
from runner.contract.loading import load_contract
from runner.data.dataset import load_dataset
from runner.records.clock import awake_time

REPOSITORY = Path(__file__).parent.parent
SHARED = REPOSITORY.parent / "shared"

needs_public_data = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="the public tasks are not in ../shared")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def backdate(path):
    """As if it was saved a minute ago, so that nothing waits for it to settle."""
    os.utime(path, (time.time() - 60,) * 2)


def invoke(folder, *arguments):
    """Runs a command that must succeed in this process, which spares the seconds that a new one spends on imports."""
    # A run's time counts from the start of its process, which here would be that of the whole suite.
    with chdir(folder), mock.patch.object(run_commands, "_BEGAN", awake_time()):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


class Project:
    def __init__(self, root):
        self.root = root
        self.rules = root / "rules" / "test.yaml"
        self.inbox = root / "experiments" / "inbox"
        self.data = root / "data"
        self.contract = {
            "name": "test",
            "data": {"dir": "../data", "train": "train.csv", "target": "bad"},
            "evaluation": {"metric": "auc", "folds": 3},
            "resources": {"workers": 1},
            "agent": {"kind": "files"},
        }
        for folder in (self.rules.parent, self.inbox, self.data):
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def folder(self):
        return self.root / "experiments" / self.contract["name"]

    @property
    def journal(self):
        return self.root / "journal" / f"{self.contract['name']}.jsonl"

    @property
    def markdown(self):
        return self.journal.with_suffix(".md").read_text()

    def write(self, **frames):
        for name, frame in frames.items():
            frame.write_csv(self.data / f"{name}.csv")
        return self.amend()

    def amend(self, **sections):
        for name, changes in sections.items():
            self.contract[name] = self.contract.get(name, {}) | changes if isinstance(changes, dict) else changes
        self._save(self.rules, yaml.safe_dump(self.contract, sort_keys=False))
        return self

    def copy_to(self, root):
        shutil.copytree(self.root, root, dirs_exist_ok=True)
        project = Project(root)
        project.contract = copy.deepcopy(self.contract)
        return project

    def unpack(self, archive):
        """Put a stored workspace here. It names no `filter`, which the Python of Debian 12 does not know."""
        shutil.unpack_archive(archive, self.root)

    def use_public(self, task):
        public = yaml.safe_load((SHARED / "rules" / f"{task}.yaml").read_text())
        public["data"]["dir"] = str(SHARED / "data" / task)
        self.contract = public | {"agent": {"kind": "builtin"}}
        return self.amend()

    def drop(self, name, content=""):
        self._save(self.inbox / name, content if isinstance(content, str | bytes) else yaml.safe_dump(content))
        return self

    def _save(self, path, content):
        partial = path.with_name(".saving")
        partial.write_bytes(content if isinstance(content, bytes) else content.encode())
        backdate(partial)
        partial.replace(path)

    def load(self):
        file = load_contract(self.rules)
        with file.locating():
            return load_dataset(file.contract, file.data_dir)

    def start(self, max_rounds=0, **options):
        # A run that waits for an inbox which stays empty ends a failing test, and does not hang it.
        # The limit is far off, since the search plans by the clock once 40% of it has passed.
        return runner.start(self.rules, workspace=self.root, max_rounds=max_rounds, **{"max_time": "10m"} | options)

    def judge(self, **proposals):
        """Runs these proposals, SQL or whole, in order, and returns their rounds by name."""
        before = len(self.rounds()) or 1
        for number, (name, proposal) in enumerate(proposals.items()):
            fields = {"sql": proposal} if isinstance(proposal, str) else proposal
            self.drop(f"{number:03d}.yaml", {"name": name} | fields)
        self.start(before - 1 + len(proposals))
        return {round_["proposal"]["name"]: round_ for round_ in self.rounds()[before:]}

    def command(self, *arguments):
        return [sys.executable, "-m", "runner", *map(str, arguments)]

    def cli(self, *arguments):
        return subprocess.run(self.command(*arguments), cwd=self.root, capture_output=True, text=True, timeout=280)

    def invoke(self, *arguments):
        return invoke(self.root, *arguments)

    @contextmanager
    def live(self, *flags):
        command = self.command("start", "--rules", "rules/test.yaml", *flags)
        with subprocess.Popen(command, cwd=self.root, stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def stopping_once(self, condition):
        """Ask the run that the block starts to stop, as soon as the condition holds."""
        with ThreadPoolExecutor(1) as executor:
            executor.submit(lambda: wait_for(condition) and self.drop("stop"))
            yield

    def activity(self):
        pulse = self.folder / "pulse.json"
        return json.loads(pulse.read_text())["activity"] if pulse.exists() else ""

    def events(self, kind=None):
        lines = self.journal.read_text().split("\n")[:-1] if self.journal.exists() else []
        return [event for event in map(json.loads, lines) if kind in (None, event["event"])]

    def rounds(self):
        return self.events("round")

    def flagged(self, effect):
        return {
            column for warning in self.events("warning") if warning["effect"] == effect for column in warning["columns"]
        }


def decisions(rounds):
    """Rounds without what the clock and the hash chain put in them."""
    timed = ("at", "prev", "seq", "seconds", "seconds_aside")
    return [{key: value for key, value in round_.items() if key not in timed} for round_ in rounds]
