"""The exported folder scores as `predict` does, without `runner`. The data is simulated."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit
from simulated import flat

import runner
from runner import RunnerError
from runner.export.folder import export
from runner.families.registry import is_installed
from runner.records.workspace import Workspace
from runner.workers.sandbox.environment import SETTINGS_THAT_MOVE_VALUES as AS_IN_TRAINING

WITHOUT_RUNNER = "import sys, runpy; sys.modules['runner'] = None; sys.argv.pop(0); sys.path.insert(0, 'export');"


def by_export(project, rows, *flags):
    """Score the rows with the export's own script, in a process that cannot import `runner`."""
    rows.write_csv(project.root / "new.csv")
    code = WITHOUT_RUNNER + "runpy.run_path('export/score.py', run_name='__main__')"
    command = [sys.executable, "-c", code, "score.py", "--input", "new.csv", "--out", "scores.csv", *flags]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, env=os.environ | AS_IN_TRAINING)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(project.root / "scores.csv")


@pytest.mark.slow
def test_the_export_scores_without_runner(lender_copy, lender_paths):
    rows = pl.read_csv(lender_copy.data / "train.csv").drop("bad", "sex")
    run = runner.load_run(workspace=lender_copy.root)
    export(lender_paths, lender_copy.root / "export")
    assert '"at"::TIMESTAMP' in (lender_copy.root / "export/features/01_late.sql").read_text()
    np.testing.assert_allclose(by_export(lender_copy, rows)["bad"], run.predict(rows)["bad"], atol=1e-9, rtol=0)
    newer = pl.read_csv(lender_copy.data / "events.csv").with_columns(pl.col("late") + 1)
    newer.write_csv(lender_copy.root / "newer.csv")
    alone = by_export(lender_copy, rows[7], "--table", "events=newer.csv")["bad"][0]
    assert alone == pytest.approx(run.predict(rows, {"events": newer})["bad"][7], abs=1e-9)
    export(lender_paths, lender_copy.root / "export")
    (lender_copy.root / "export/notes.txt").write_text("mine")
    with pytest.raises(RunnerError, match="files that no export wrote"):
        export(lender_paths, lender_copy.root / "export")


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "method"), [("auc", "stack"), ("rmsle", "blend")])
def test_every_family_and_python_is_exported_and_explained(project, assert_reasons_add_up, metric, method):
    rows = flat(project).drop("bad")
    project.amend(evaluation={"folds": 2})
    python = "def fit(X, y, weights): return 0\ndef predict(X, state): return 1 / (1 + 2.7 ** (1 - X['x']))"
    build = "def build(tables): return tables['extra'].select('_row', 'signal')"
    features = {"row": {"python": build}, "fitted": {"tool": "target_encoding", "args": {"columns": ["kind"]}}}
    if method == "blend":  # Features in Python are exported alike under any metric, and are slow to measure.
        features = {"row": "SELECT _row, signal FROM extra", "other": "SELECT _row, faint FROM extra"}
    project.amend(evaluation={"metric": metric}, promotion={"min_gain": 0, "confidence": 0.5}).judge(
        **features, own={"action": "set_model", "python": python}
    )
    families = ["lightgbm", "linear", "scorecard", "forest", "neural", "kernel", "xgboost", "catboost"]
    mixed = {"action": "ensemble", "method": method, "models": families, "rounds": [2, 3], "parent": 2}
    assert project.judge(mixed=mixed)["mixed"]["verdict"] == "promoted"
    run = runner.load_run(workspace=project.root)
    export(Workspace(project.root).find(None), project.root / "export")
    np.testing.assert_allclose(by_export(project, rows)["bad"], run.predict(rows)["bad"], atol=1e-9, rtol=0)
    assert_reasons_add_up(run, rows.head(50), logit if metric == "auc" else np.asarray)


@pytest.mark.slow
def test_exported_python_has_the_hashes_and_the_zone_that_it_had_in_training(project):
    flat(project, rows=800)
    python = """import datetime, polars as pl
def build(tables):
    shift = hash("text") % 7 + datetime.datetime(2020, 1, 1).timestamp() % 86400
    return tables["extra"].select("_row", shifted=pl.col("signal") + shift)
"""
    assert project.judge(shifted={"python": python})["shifted"]["verdict"] == "promoted"
    export(Workspace(project.root).find(None), project.root / "export")
    command = [sys.executable, "export/score.py", "--input", "data/test.csv", "--out", "scores.csv"]
    subprocess.run(command, cwd=project.root, env=os.environ | {"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "5"}, check=True)
    submitted = pd.read_csv(project.folder / "submission.csv")
    np.testing.assert_allclose(pd.read_csv(project.root / "scores.csv")["bad"], submitted["bad"], atol=1e-6)


@pytest.mark.slow
@pytest.mark.skipif(not is_installed("tabm"), reason="no `networks` extra")
def test_tabm_is_exported_without_its_libraries(project):
    rows = flat(project, rows=600).drop("bad")
    project.amend(scope={"models": ["tabm"]}).start()
    export(Workspace(project.root).find(None), project.root / "export")
    for library in ("tabm", "torch"):
        assert library not in (project.root / "export/requirements.txt").read_text()
        (project.root / f"export/{library}.py").write_text("raise ImportError")
    predicted = runner.load_run(workspace=project.root).predict(rows)["bad"]
    np.testing.assert_allclose(by_export(project, rows)["bad"], predicted, atol=1e-9, rtol=0)
