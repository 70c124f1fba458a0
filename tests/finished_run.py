"""Finished runs on simulated data, which are made once, and a copy of one for each test that changes it."""

import shutil

import numpy as np
import pytest
from projects import Project
from simulated import SIGNAL, flat, lender

from runner.records.workspace import Workspace

LATE = "SELECT _row, avg(late) AS events_late_mean, arg_min(kind, _age_days) AS latest FROM events GROUP BY _row"


@pytest.fixture(scope="session")
def finished_lender(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("run"))
    lender(project, customers=400)
    project.judge(late=LATE, noise="SELECT _row, hash(income) % 7 AS n FROM base", broken="SELECT")
    return project


@pytest.fixture
def lender_copy(finished_lender, tmp_path):
    shutil.copytree(finished_lender.root, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


@pytest.fixture
def lender_paths(lender_copy):
    return Workspace(lender_copy.root).find(None)


@pytest.fixture(scope="session")
def finished_baseline(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("baseline"))
    flat(project, rows=400)
    project.start()
    return project


@pytest.fixture
def baseline_copy(finished_baseline, tmp_path):
    """A run on 400 flat rows that ended after its baseline."""
    return finished_baseline.copy_to(tmp_path)


@pytest.fixture(scope="session")
def finished_signal(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("signal"))
    flat(project, rows=400)
    assert project.judge(signal=SIGNAL)["signal"]["verdict"] == "promoted"
    return project


@pytest.fixture
def signal_copy(finished_signal, tmp_path):
    """A run on 400 flat rows whose one round promoted `signal`."""
    return finished_signal.copy_to(tmp_path)


@pytest.fixture
def assert_reasons_add_up():
    def check(run, rows, raw):
        """Assert that each row's contributions sum to `raw` of its score, alone or not, and return the scores."""
        told = run.predict(rows, reasons=2)
        parts = told[["base_score", "reason_1_contribution", "reason_2_contribution", "other_contributions"]]
        np.testing.assert_allclose(parts.sum(axis=1), raw(told["bad"]), atol=1e-9)
        assert told["base_score"].std() < 1e-6
        assert (told["reason_1_contribution"] >= told["reason_2_contribution"]).all()
        alone = run.predict(rows[3], reasons=2)
        assert alone["reason_1_contribution"][0] == pytest.approx(told["reason_1_contribution"][3])
        return told

    return check
