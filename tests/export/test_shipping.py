"""Reasons, the export and `verify`, on the simulated lender."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from projects import Project
from scipy.special import logit
from simulated import flat, lender

import runner
from runner import RunnerError
from runner.commands.predict import check_out, stored_model
from runner.commands.verify import verify
from runner.export.folder import export
from runner.export.matrix import export_matrix
from runner.journal.store import read_chain
from runner.records.state import RunState
from runner.records.workspace import Workspace, digest

LATE = "SELECT _row, avg(late) AS events_late_mean, arg_min(kind, _age_days) AS latest FROM events GROUP BY _row"
WITHOUT_RUNNER = "import sys, runpy; sys.modules['runner'] = None; sys.argv.pop(0); sys.path.insert(0, 'export');"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("run"))
    lender(project, customers=400)
    project.judge(late=LATE, noise="SELECT _row, hash(income) % 7 AS n FROM base", broken="SELECT")
    return project


@pytest.fixture
def copy(finished, tmp_path):
    shutil.copytree(finished.root, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


def paths(project):
    return Workspace(project.root).find(None)


def by_export(project, rows, *flags):
    rows.write_csv(project.root / "new.csv")
    code = WITHOUT_RUNNER + "runpy.run_path('export/score.py', run_name='__main__')"
    command = [sys.executable, "-c", code, "score.py", "--input", "new.csv", "--out", "scores.csv", *flags]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(project.root / "scores.csv")


def assert_reasons_add_up(run, rows, raw):
    told = run.predict(rows, reasons=2)
    parts = told[["base_score", "reason_1_contribution", "reason_2_contribution", "other_contributions"]]
    np.testing.assert_allclose(parts.sum(axis=1), raw(told["bad"]), atol=1e-9)
    assert told["base_score"].std() < 1e-6 and (told["reason_1_contribution"] >= told["reason_2_contribution"]).all()
    assert run.predict(rows[3], reasons=2)["reason_1_contribution"][0] == pytest.approx(
        told["reason_1_contribution"][3]
    )
    return told


def test_reasons_are_in_words_and_add_up(finished):
    rows = pl.read_csv(finished.data / "train.csv")
    told = assert_reasons_add_up(runner.load_run(workspace=finished.root), rows, logit)
    poorest = told.iloc[rows["income"].arg_sort()[:20].to_list()]
    assert poorest["reason_1"].str.startswith("Income is low (-").mean() > 0.6
    assert told["reason_1"].str.startswith("Average late in events is high").any()


def test_the_export_scores_without_runner(copy):
    rows, run = pl.read_csv(copy.data / "train.csv").drop("bad", "sex"), runner.load_run(workspace=copy.root)
    export(paths(copy), copy.root / "export")
    assert '"at"::TIMESTAMP' in (copy.root / "export/features/01_late.sql").read_text()
    np.testing.assert_allclose(by_export(copy, rows)["bad"], run.predict(rows)["bad"], atol=1e-9, rtol=0)
    newer = pl.read_csv(copy.data / "events.csv").with_columns(pl.col("late") + 1)
    newer.write_csv(copy.root / "newer.csv")
    alone = by_export(copy, rows[7], "--table", "events=newer.csv")["bad"][0]
    assert alone == pytest.approx(run.predict(rows, {"events": newer})["bad"][7], abs=1e-9)
    export(paths(copy), copy.root / "export")
    (copy.root / "export/notes.txt").write_text("mine")
    with pytest.raises(RunnerError, match="files that no export wrote"):
        export(paths(copy), copy.root / "export")


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "method"), [("auc", "stack"), ("rmsle", "blend")])
def test_every_family_and_python_is_exported_and_explained(project, metric, method):
    rows = flat(project).drop("bad")
    python = "def fit(X, y, weights): return 0\ndef predict(X, state): return 1 / (1 + 2.7 ** (1 - X['x']))"
    build = "def build(tables): return tables['extra'].select('_row', 'signal')"
    project.amend(evaluation={"metric": metric}, promotion={"min_gain": 0, "confidence": 0.5}).judge(
        row={"python": build},
        fitted={"tool": "target_encoding", "args": {"columns": ["kind"]}},
        own={"action": "set_model", "python": python},
    )
    families = ["lightgbm", "linear", "scorecard", "forest", "neural", "kernel", "xgboost", "catboost"]
    mixed = {"action": "ensemble", "method": method, "models": families, "rounds": [2, 3], "parent": 2}
    assert project.judge(mixed=mixed)["mixed"]["verdict"] == "promoted"
    run = runner.load_run(workspace=project.root)
    export(paths(project), project.root / "export")
    np.testing.assert_allclose(by_export(project, rows)["bad"], run.predict(rows)["bad"], atol=1e-9, rtol=0)
    assert_reasons_add_up(run, rows.head(50), logit if metric == "auc" else np.asarray)


def test_the_matrix_gives_the_cv_score(copy):
    from sklearn.metrics import roc_auc_score

    export_matrix(paths(copy), copy.root / "matrix.csv")
    matrix = pd.read_csv(copy.root / "matrix.csv")
    folds = [(len(own), roc_auc_score(own["bad"], own["oof"])) for _, own in matrix.groupby("fold")]
    champion = copy.rounds()[-1]["champion"]
    assert list(matrix) == ["id", "part", "fold", "bad", "oof", *champion["features"]]
    assert sum(n * auc for n, auc in folds) / sum(n for n, _ in folds) == pytest.approx(champion["score"], abs=0.01)
    assert matrix["income"].tolist() == pl.read_csv(copy.data / "train.csv")["income"].to_list()


def test_an_untouched_run_verifies(copy):
    shutil.rmtree(copy.root / "feature_cache")
    done = copy.cli("verify")
    assert (done.returncode, "3 verdicts follow" in done.stdout, "the same predictions" in done.stdout) == (
        0,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda lines: [*lines[:3], lines[3].replace('"at": "2', '"at": "1'), *lines[4:]],
            "line 5: .*line 4 was edited",
        ),
        (lambda lines: lines[:3] + lines[4:], "line 4: it was written as line 5"),
        (lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]], "line 3: it was written as line 4"),
        (lambda lines: lines[:-1], "ends early"),
    ],
)
def test_damage_is_named_by_its_line(copy, damage, message):
    copy.journal.write_text("".join(damage(copy.journal.read_text().splitlines(keepends=True))))
    with pytest.raises(RunnerError, match=message):
        verify(paths(copy), print)


def test_a_forged_chain_is_caught_by_its_predictions(copy):
    events, previous = copy.events(), "0" * 64
    forged = next(event for event in events if event.get("round") == 2)
    forged |= {"verdict": "promoted", "champion": forged["champion"] | {"round": 2, "score": forged["score"]}}
    with copy.journal.open("w") as file:
        for event in events:
            previous = digest((line := json.dumps(event | {"prev": previous})).encode())
            print(line, file=file)
    (copy.folder / "head.json").unlink()
    with pytest.raises(
        RunnerError, match=f"line {forged['seq']}: round 2 does not verify. The contract gives the other"
    ):
        verify(paths(copy), print)


@pytest.mark.parametrize("name", ["rounds/0002/predictions.npy", "models/1/state.json"])
def test_an_edited_file_is_named(copy, name):
    (copy.folder / name).write_bytes((copy.folder / name).read_bytes()[:-1])
    with pytest.raises(RunnerError, match=name):
        verify(paths(copy), print)


def test_a_damaged_model_is_not_used(copy):
    state, report = copy.folder / "models/1/state.json", (copy.folder / "report.md").read_text()
    state.write_text(state.read_text().replace("leaf_value=", "leaf_value= ", 1))
    with pytest.raises(RunnerError, match=r"state\.json: it is missing, or not what the journal records"):
        runner.load_run(workspace=copy.root).predict(pl.read_csv(copy.data / "train.csv"))
    assert (copy.cli("report").returncode, (copy.folder / "report.md").read_text()) == (2, report)


def test_scores_replace_no_data_and_no_record(copy):
    for path in [copy.data / "train.csv", copy.data / "events.csv", copy.journal, copy.folder / "models/1/state.json"]:
        with pytest.raises(RunnerError, match="would overwrite"):
            check_out(paths(copy), path, [])
    check_out(paths(copy), copy.data / "scores.csv", [])


def test_a_column_forbidden_since_is_not_scored_with(copy):
    lender(copy, customers=400)
    (copy.folder / "rounds/0001/predictions.npy").unlink()
    copy.amend(scope={"forbidden_columns": ["sex", "income"]}).judge(again="SELECT")
    assert (
        "No agent or model saw sex. No agent or model saw income from round 4 on."
        in (copy.folder / "model-card.md").read_text()
    )
    assert (copy.folder / "rounds/0001/predictions.npy").exists()
    events = read_chain(paths(copy)).events
    unfinished = RunState.replay(events[: [e.event for e in events].index("amended") + 1])
    with pytest.raises(RunnerError, match="uses income, which the contract now forbids"):
        stored_model(paths(copy), unfinished)
