"""The recipes in docs/architecture.md, followed in a copy of the package: one file and one line for each."""

import json
import os
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest
from projects import REPOSITORY
from simulated import SIGNAL, flat

pytestmark = pytest.mark.slow


def register(path, after, line):
    text = path.read_text()
    assert text.count(after) == 1
    path.write_text(text.replace(after, f"{after}\n    {line}"))


@pytest.fixture(scope="module")
def extended_package(tmp_path_factory):
    package = tmp_path_factory.mktemp("extended") / "runner"
    shutil.copytree(REPOSITORY / "runner", package)
    recipes = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/architecture.md").read_text(), re.DOTALL)
    for file, code in zip(["metrics/brier.py", "families/ranks.py", "rounds/actions/reset.py"], recipes, strict=True):
        (package / file).write_text(code)
    register(package / "metrics/registry.py", '"smape",', '"brier",')
    register(package / "families/registry.py", '"catboost_trees",', '"ranks",')
    register(package / "contract/actions.py", "_ALL = (", 'Action("reset", ("model",), "model"),')
    return package


@pytest.fixture(autouse=True)
def commands_use_the_extended_package(extended_package, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(extended_package.parent))


def succeed(project, *arguments):
    result = project.cli(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_new_metric_family_and_action_go_from_the_contract_to_the_export(project):
    flat(project, rows=600)
    project.amend(evaluation={"metric": "brier"}, promotion={"min_gain": 0, "confidence": 0.5})
    project.drop("1.sql", SIGNAL)
    project.drop("2.yaml", {"action": "tune", "model": "ranks", "trials": 2})
    project.drop("3.yaml", {"action": "reset", "parent": 2})
    succeed(project, "start", "--rules", "rules/test.yaml", "--max-rounds", 3, "--max-time", "3m")

    _, signal, tuned, reset = project.rounds()
    assert (signal["verdict"], tuned["verdict"], tuned["models"]) == ("promoted", "promoted", ["ranks"])
    assert reset["score"] is not None and reset["reason"].startswith("Its settings are the defaults again.")
    assert "promoted · Brier score " in project.markdown
    brief = (project.folder / "brief.md").read_text()
    assert all(words in brief for words in ("Brier score (lower is better)", "Actions: reset, ", "ranks, wide, "))

    succeed(project, "verify")
    succeed(project, "export", "--out", "shipped")
    command = [sys.executable, "shipped/score.py", "--input", "data/test.csv", "--out", "again.csv"]
    subprocess.run(command, cwd=project.root, env=os.environ | {"PYTHONPATH": ""}, check=True)
    exported = pl.read_csv(project.root / "again.csv")["bad"]
    assert (exported - pl.read_csv(project.folder / "submission.csv")["bad"]).abs().max() < 1e-6


def test_a_stored_run_gains_a_new_family_only_when_its_contract_names_it(project):
    project.unpack(REPOSITORY / "tests/stored/1/suspended.tar.xz")
    start = ["start", "--rules", "rules/test.yaml", "--max-time", "3m", "--max-rounds"]

    def amended_scope():
        return [key for event in project.events("amended") for key in event["diff"] if key.startswith("scope.")]

    succeed(project, *start, 2)
    assert amended_scope() == []
    assert json.loads(succeed(project, "status", "--json"))["state"] == "finished"

    project.rules.write_text(project.rules.read_text().replace("scope:\n", "scope:\n  models: [lightgbm, ranks]\n"))
    project.drop("ranks.yaml", {"action": "set_model", "model": "ranks"})
    succeed(project, *start, 3)
    assert amended_scope() == ["scope.models"]
    assert project.rounds()[-1]["models"] == ["ranks"]
