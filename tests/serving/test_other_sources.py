"""Whole runs on a file of Stata, a folder of parts and times with no origin: from the baseline to the export."""

import re
import subprocess
import sys

import duckdb
import numpy as np
import polars as pl
import pyreadstat
import pytest
from projects import Project

import runner
from runner.agents.builtin.ideas.cycles import cycles_of
from runner.contract.time_counts import parse_count
from runner.data.counted_times import times_of_counts
from runner.export.folder import export
from runner.records.workspace import Workspace

RANDOM = np.random.RandomState(0)
LOANS = pl.DataFrame(
    {
        "id": range(600),
        "t": RANDOM.randint(-100, 600, 600),
        "inc": RANDOM.rand(600).round(3),
        "home": RANDOM.randint(1, 3, 600),
        "branch": RANDOM.choice(["007", "012"], 600),
        "late": RANDOM.randint(0, 2, 600),
    }
).with_columns(bad=(pl.col("home") / 2 - pl.col("inc") + pl.col("late") + RANDOM.normal(0, 0.5, 600) > 0.8).cast(int))
ROWS = LOANS.drop("late")
# Only the payment of the day before may be seen.
PAYMENTS = pl.concat(LOANS.select("id", t=pl.col("t") - age, amt=name) for age, name in ((1, "late"), (0, "bad")))
MADE_UP_DATE = r"19(69|7[0-9])-[0-9]{2}"


def write_stata(frame, path, **options):
    pyreadstat.write_dta(frame.with_columns(pl.selectors.integer().cast(pl.Float64)), path, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A finished run on Stata's labelled file, whose payments are a folder of parts, and whose days have no origin."""
    project = Project(tmp_path_factory.mktemp("stata"))
    labels = {"inc": "Annual income", "home": "Housing"}
    values = {"home": {1: "owned", 2: "rented", 3: "a rare one"}}
    write_stata(ROWS, project.data / "train.dta", column_labels=labels, variable_value_labels=values)
    PAYMENTS.to_pandas().to_parquet(project.data / "payments", partition_cols=["amt"])
    tables = {"payments": {"path": "payments", "key": "id", "time": "t"}}
    project.amend(data={"train": "train.dta", "id": "id", "time": "t", "date_format": "days", "tables": tables})
    rounds = project.judge(late="SELECT _row, max(amt) AS payments_amt_max FROM payments GROUP BY _row")
    assert rounds["late"]["verdict"] == "promoted"
    return project


def test_one_table_gives_one_baseline_from_every_format(tmp_path):
    writers = {
        "t.csv": ROWS.write_csv,
        "t.dta": lambda path: write_stata(ROWS, path),
        "t.parquet": lambda path: ROWS.to_pandas().to_parquet(path, partition_cols=["branch"]),
    }
    scores = set()
    for name, write in writers.items():
        project = Project(tmp_path / name).amend(data={"train": name, "id": "id"}, evaluation={"folds": 2})
        write(project.data / name)
        project.start()
        scores.add(project.rounds()[0]["score"])
    assert len(scores) == 1 and scores.pop() > 0.6


def test_labels_reach_the_brief_the_card_and_the_reasons(finished):
    brief = (finished.folder / "brief.md").read_text()
    assert '"Housing"; 1 = owned, 2 = rented' in brief and "a rare one" not in brief
    assert "Annual income" in next(finished.folder.rglob("*card*.md")).read_text()
    risky = ROWS.head(1).with_columns(home=2, inc=0.01)
    reasons = runner.load_run(workspace=finished.root).predict(risky, reasons=3).filter(regex=r"reason_\d$").iloc[0]
    assert {"Housing is rented", "Annual income is low (0.01)"} <= set(reasons)


@pytest.mark.filterwarnings("ignore:The newest event")
def test_no_made_up_date_is_shown(finished):
    card = next(finished.folder.rglob("*card*.md")).read_text()
    assert f"from day {ROWS['t'].min()} to day {ROWS['t'].max()}" in card
    assert not re.search(MADE_UP_DATE, card + finished.markdown + (finished.folder / "report.html").read_text())
    assert "Their dates are made up" in (finished.folder / "brief.md").read_text()
    with pytest.warns(UserWarning, match="such as day 90000, against day"):
        runner.load_run(workspace=finished.root).predict(ROWS.head(2).with_columns(t=90_000))


def test_the_export_needs_pyreadstat_only_for_such_a_file(finished):
    root = finished.root
    export(Workspace(root).find(None), root / "export")
    ROWS.write_ipc(root / "new.arrow")
    without = (
        "import sys, runpy; sys.modules.update(dict.fromkeys(sys.argv.pop(1).split())); sys.path.insert(0, 'export');"
    )

    def score(file, absent):
        script = without + "runpy.run_path('export/score.py', run_name='__main__')"
        command = [sys.executable, "-c", script, absent, "--input", file, "--out", "scores.csv"]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        return done.stderr if done.returncode else pl.read_csv(root / "scores.csv")["bad"].to_list()

    expected = pytest.approx(runner.load_run(workspace=root).predict(ROWS)["bad"].to_list(), abs=1e-9)
    assert score("new.arrow", absent="runner pyreadstat") == expected
    assert score("data/train.dta", absent="runner") == expected
    assert "pyreadstat" not in (root / "export/requirements.txt").read_text()


@pytest.mark.parametrize(
    ("unit", "place"), [("days", {"place_in_7_days": 3}), ("months", {"place_in_12_months": 5}), ("weeks", {})]
)
def test_the_built_in_agent_takes_cycles_of_the_count_for_the_calendar(unit, place):
    count = parse_count(unit)
    time = f"TIMESTAMP '{times_of_counts(pl.Series([17.0]), count)[0]}'"
    cycles = cycles_of(count, time, has_hours=False)
    assert {name: duckdb.sql(f"SELECT {sql}").fetchall()[0][0] for name, sql in cycles.items()} == place
