"""Workspaces as each format version stored them, from simulated data. Every later version must go on with them."""

import numpy as np
import pandas as pd
import pytest
import yaml
from projects import REPOSITORY

import runner
from runner.commands.alternatives import choose
from runner.commands.check import check_report
from runner.commands.verify import verify
from runner.contract.loading import load_contract
from runner.records.clock import awake_time
from runner.records.events import FORMAT_VERSION
from runner.records.workspace import Workspace
from runner.serving.manifest import FORMAT_VERSION as MODEL_VERSION
from runner.supervisor.observing import Observer

STORED = REPOSITORY / "tests/stored"
VERSIONS = sorted(path.parent.name for path in STORED.glob("*/finished.tar.xz"))


def unpack(project, version, name):
    """Put a stored workspace in the project's folder, and return its run."""
    project.unpack(STORED / version / f"{name}.tar.xz")
    project.contract = yaml.safe_load(project.rules.read_text())
    return runner.load_run(workspace=project.root)


def verified(project):
    """Verify the run, and return its findings as one text."""
    findings = []
    verify(Workspace(project.root).find(None), findings.append)
    return " ".join(findings)


def test_the_present_version_is_among_them():
    assert str(max(FORMAT_VERSION, MODEL_VERSION)) in VERSIONS


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.slow
def test_a_finished_run_opens_predicts_verifies_and_is_extended(project, version):
    run = unpack(project, version, "finished")
    before = project.journal.read_bytes()
    assert (run.status()["state"], run.events()) == ("finished", project.events())
    scores = run.predict(pd.read_csv(project.data / "test.csv"))
    written = project.folder / "submission.csv"
    np.testing.assert_allclose(scores["bad"], pd.read_csv(written)["bad"], atol=1e-6)
    assert "On the holdout it scores" in verified(project)
    project.invoke("report")
    project.drop("more.sql", "SELECT _row, max(size) AS largest FROM loans GROUP BY _row")
    # The time that the stored run has used counts too.
    project.start(len(project.rounds()), max_time="10m")
    assert project.rounds()[-1]["proposal"]["name"] == "more" and project.rounds()[-1]["score"] > 0.5
    assert project.journal.read_bytes().startswith(before)


def test_a_choice_does_not_amend_a_run_of_the_first_format(project):
    unpack(project, VERSIONS[0], "finished")
    choose(Workspace(project.root).find(project.contract["name"]), "0", "", Observer(), awake_time())
    assert project.events("stopped")[-1]["rule"] == "choice"
    assert not [event for event in project.events("amended") if event.get("loosened")]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_suspended_run_opens_verifies_resumes_and_predicts(project, version):
    run = unpack(project, version, "suspended")
    before = project.journal.read_bytes()
    assert (run.status()["state"], run.status()["champion"]["round"]) == ("suspended", 1)
    assert "2 verdicts follow" in verified(project)
    assert "Folds" in check_report(load_contract(project.rules, {"agent": "files"}), Workspace(project.root))
    project.start(2)
    assert [round_["proposal"]["name"] for round_ in project.rounds()[1:]] == ["late", "waiting"]
    assert project.journal.read_bytes().startswith(before)
    assert project.events("holdout")[0]["opening"] == 1
    assert run.predict(pd.read_csv(project.data / "test.csv"))["bad"].between(0, 1).all()
