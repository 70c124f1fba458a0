"""A run on tables in PostgreSQL and SQLite, from `check` to `predict`, and after its sources have moved on or gone."""

import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from databases import in_sqlite, postgres_server, store_in_sqlite
from projects import Project
from simulated import SIGNAL, flat
from typer.testing import CliRunner

from runner import RunnerError
from runner.cli.main import app

PRYING = """
import os

def build(tables):
    found = [value for value in os.environ.values() if "postgresql:" in value]
    try:
        found.append(open({snapshot!r}, "rb").read(4))
    except PermissionError:
        pass
    raise ValueError(f"found {{len(found)}}")
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="module")
def finished(postgres, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("run"))
    postgres.store("loans", flat(project, rows=600))
    postgres.store("extra", pl.read_csv(project.data / "extra.csv"))
    store_in_sqlite(project.data / "new.sqlite", "applications", pl.read_csv(project.data / "test.csv"))
    tables = {"extra": {"path": "env:WAREHOUSE:SELECT id, signal /* no noise */ FROM extra", "key": "id"}}
    project.amend(
        data={"train": "env:WAREHOUSE:loans", "test": "new.sqlite:applications", "tables": tables},
        evaluation={"folds": 2},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WAREHOUSE", postgres.url)
        assert "is valid" in command("check", "--rules", project.rules, "--workspace", project.root)
        assert not project.folder.exists()
        prying = PRYING.format(snapshot=str(project.folder / "snapshots/train.parquet"))
        project.judge(signal=SIGNAL, prying={"python": prying})
    return project


@pytest.fixture
def moved(finished, tmp_path, monkeypatch):
    """A copy of the workspace, in which WAREHOUSE is not set."""
    shutil.copytree(finished.root, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def submitted(project):
    return pl.read_csv(project.folder / "submission.csv")


def test_an_agents_python_gets_neither_the_url_nor_a_snapshot(finished):
    assert "found 0" in (finished.folder / "rounds/0002/log.txt").read_text()


def test_all_goes_on_once_the_sources_have_gone(moved):
    (moved.data / "new.sqlite").unlink()
    assert "is verified" in command("verify")
    assert "as they were when the run started" in command(
        "predict", "--round", 1, "--input", "data/test.csv", "--out", "round.csv"
    )
    np.testing.assert_allclose(pl.read_csv("round.csv")["bad"], submitted(moved)["bad"])
    assert "Wrote" in command("report") and "Wrote 650 rows" in command("export", "--matrix")
    assert moved.judge(square="SELECT _row, x * x AS square FROM base")["square"]["score"] > 0.5


@pytest.mark.slow
def test_an_export_holds_no_password_and_asks_for_a_file(moved, postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres.url)
    command("export", "--out", "shipped")
    assert [path for path in moved.root.rglob("*.*") if path.is_file() and b"horse" in path.read_bytes()] == []
    assert "sqlalchemy" not in (moved.root / "shipped/requirements.txt").read_text().lower()
    script = [sys.executable, "shipped/score.py", "--input", "data/test.csv", "--out", "again.csv"]
    assert "--table extra=FILE" in subprocess.run(script, capture_output=True, text=True).stderr
    subprocess.run([*script, "--table", "extra=data/extra.csv"], check=True)
    np.testing.assert_allclose(pl.read_csv("again.csv")["bad"], submitted(moved)["bad"])


def test_a_changed_or_lost_snapshot(moved):
    snapshot = moved.folder / "snapshots/test.parquet"
    pl.read_parquet(snapshot).head(5).write_parquet(snapshot)
    with pytest.raises(RunnerError, match=r"test.parquet, the run's snapshot of new.sqlite:applications, has changed"):
        command("verify")
    (moved.folder / "snapshots/train.parquet").unlink()
    with pytest.raises(RunnerError, match=r"line \d+: .* snapshot of env:WAREHOUSE:loans, is missing\. Restore it"):
        moved.start(5)


def test_predict_reads_todays_rows_and_writes_a_table(moved, postgres, monkeypatch):
    predict = ["predict", "--input", "data/new.sqlite:applications", "--out"]
    with pytest.raises(RunnerError, match=r"WAREHOUSE is not set.* --table extra=.*tables.extra.parquet"):
        command(*predict, "data/new.sqlite:scores")
    command(*predict, "data/new.sqlite:scores", "--table", "extra=experiments/test/snapshots/tables.extra.parquet")
    then = in_sqlite("data/new.sqlite", "SELECT id, bad FROM scores")
    np.testing.assert_allclose(then, submitted(moved).rows())

    monkeypatch.setenv("WAREHOUSE", postgres.url)
    postgres.run("UPDATE extra SET signal = 2 WHERE id >= 600")
    assert "Wrote 50 predictions from round 1 to env:WAREHOUSE:scores" in command(*predict, "env:WAREHOUSE:scores")
    now = postgres.run("SELECT id, bad FROM scores JOIN extra USING (id) ORDER BY id")
    assert np.mean(now, axis=0)[1] > np.mean(then, axis=0)[1] + 0.05


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--out", "data/new.sqlite:Applications", "--if-exists", "replace"], "would write to an input"),
        (["--out", "env:WAREHOUSE:loans", "--if-exists", "append"], "would write to an input"),
        (["--out", "data/new.sqlite"], "Name its table"),
        (["--out", "other.db"], "Name a table"),
        (["--out", "other.db:kept"], "exists already"),
        (["--out", "other.db:SELECT 1"], "is a query"),
        (["--out", "feature_cache/test.duckdb:scores"], "among the records"),
        (["--out", "experiments/test/snapshots/train.parquet"], "overwrite the records"),
        (["--out", "scores.csv", "--if-exists", "append"], "is for a table"),
        (["--out", "postgresql://me:horse@127.0.0.1/db"], "a URL is not taken"),
        (["--out", "scores.csv", "--table", "postgresql://me:horse@127.0.0.1/db"], "got a URL"),
    ],
)
def test_where_predict_will_not_write(moved, options, words):
    store_in_sqlite("other.db", "kept", pl.DataFrame({"id": [1]}))
    with pytest.raises(RunnerError, match=words) as caught:
        command("predict", "--input", "data/test.csv", *options)
    assert "horse" not in str(caught.value)


def test_a_start_that_cannot_read_a_table_leaves_nothing(project, postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres.url)
    project.amend(data={"train": "env:WAREHOUSE:SELECT 1 AS bad", "test": "env:WAREHOUSE:SELECT 1 WHERE false"})
    with pytest.raises(RunnerError, match=r"test.yaml, line \d+: env:WAREHOUSE:SELECT 1 WHERE false: the query gives"):
        project.start()
    assert not project.journal.exists() and not (project.folder / "snapshots").exists()
