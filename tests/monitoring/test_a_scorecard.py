"""One scorecard, whose training files have gone, monitored on the simulated lender's later months."""

import json
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import numpy as np
import polars as pl
import pytest
from monitoring import WHEN_ALL_IS_DUE, Lender, in_cents
from projects import Project
from scipy import stats
from sklearn.metrics import roc_auc_score

import runner
from runner.errors import RunnerError
from runner.monitoring.monitor import monitor
from runner.monitoring.options import MonitorOptions
from runner.records.workspace import Workspace

LENDER = Lender("scorecard", 4800, 200, other_inputs=4)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Return a workspace, and the training rows that it no longer has."""
    root = tmp_path_factory.mktemp("lender")
    LENDER.start(
        root, calibration={"long_run_rate": 0.08}, data={"where": "home <> 'family' AND applied < '2022-01-01'"}
    )
    rows = pl.read_csv(root / "data/train.csv", try_parse_dates=True)
    shutil.rmtree(root / "data")
    return root, rows


@pytest.fixture
def run(trained, tmp_path):
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    return runner.load_run(workspace=tmp_path)


def month(number, rows=None, shift=0):
    return LENDER.later_month(number, rows, shift).applications


def admitted(rows):
    return rows.filter(pl.col("home") != "family")


def column(result, name):
    return next(one for one in result["columns"] if one["name"] == name)


def test_months_with_no_drift_seldom_raise_a_flag(run):
    results = [run.monitor(month(number), as_of=WHEN_ALL_IS_DUE) for number in range(20)]
    assert sum(bool(result["flags"]) for result in results) <= 1
    assert all(result["auc"] for result in results) and len(results[-1]["history"]) == 20


def test_the_figures_are_those_of_an_independent_calculation(run, trained, tmp_path):
    rows = month(0, 4000)
    result = run.monitor(rows, as_of=WHEN_ALL_IS_DUE)
    training, kept = admitted(trained[1]), admitted(rows)
    assert result["rows"]["outside_where"] == rows.height - kept.height > 0
    assert result["flags"] == []

    edges = np.quantile(training["debt"].cast(pl.Float32), np.arange(1, 10) / 10, method="lower")
    before, now = (
        np.bincount(np.searchsorted(edges, one["debt"].cast(pl.Float32))) / one.height for one in (training, kept)
    )
    assert column(result, "debt")["psi"] == pytest.approx(stats.entropy(now, before) + stats.entropy(before, now))
    assert column(result, "income")["blank_share"] == pytest.approx(kept["income"].null_count() / kept.height)

    scored = run.predict(kept, grades=True)
    risk, is_bad = scored["bad"].to_numpy(), kept["bad"].to_numpy() == 1
    wins = (risk[is_bad, None] > risk[~is_bad]) + (risk[is_bad, None] == risk[~is_bad]) / 2
    delong = np.sqrt(wins.mean(axis=1).var() / is_bad.sum() + wins.mean(axis=0).var() / (~is_bad).sum())
    area = roc_auc_score(is_bad, risk)
    assert result["auc"] == pytest.approx(area)
    assert result["auc_interval"] == pytest.approx([area - 1.96 * delong, area + 1.96 * delong], abs=1e-4)

    outcomes = result["outcomes"]
    audit = json.loads((tmp_path / "experiments/lender/models/1/audit.json").read_text())
    assert outcomes["metrics"][0]["promised"] == pytest.approx(audit["overall"]["auc"])
    (rate,) = outcomes["calibration"]
    assert (rate["predicted"], rate["observed"]) == pytest.approx((risk.mean(), is_bad.mean()))
    assert rate["observed"] > 1.5 * rate["predicted"], "the long-run rate makes a gap, which raised no flag"
    assert sum(grade["rows"] for grade in outcomes["grades"]) == kept.height
    promises = {grade["name"]: grade for grade in audit["grades"]}
    for grade in outcomes["grades"]:
        inside = (scored["grade"] == grade["name"]).to_numpy()
        bad, good = is_bad[inside].sum(), (~is_bad[inside]).sum()
        assert grade["jeffreys_p_value"] == pytest.approx(stats.beta.cdf(risk[inside].mean(), bad + 0.5, good + 0.5))
        assert grade["promised_observed"] == pytest.approx(promises[grade["name"]]["observed"])


def test_each_fault_is_flagged_by_its_name(run):
    def flags(rows):
        result = run.monitor(rows.drop("bad"))
        assert result["auc"] is None and result["drifted"] == list(
            dict.fromkeys(one["name"] for one in result["flags"])
        )
        return {(flag["name"], flag["kind"]) for flag in result["flags"]}

    assert ("income", "units") in flags(in_cents(LENDER.later_month(0)).applications)
    assert flags(month(1, 1000, shift=0.5)) == {("debt", "distribution"), ("the score", "distribution")}
    every_tenth = pl.col("id") % 10 == 0
    assert ("debt", "blanks") in flags(month(2).with_columns(debt=pl.when(~every_tenth).then("debt")))
    assert ("home", "unseen") in flags(
        month(3).with_columns(home=pl.when(every_tenth).then(pl.lit("boat")).otherwise("home"))
    )
    assert run.monitor(month(1, 1000, shift=0.5), max_psi=1)["drifted"] == []


def test_an_input_that_no_score_depends_on_raises_no_flag(run):
    result = run.monitor(month(0).with_columns(pl.col("other_1") + 1000))
    unused = column(result, "other_1")
    assert (unused["status"], result["drifted"]) == ("unused", []) and unused["psi"] > 1


def test_worse_outcomes_are_flagged_apart_from_drift(run):
    rows = month(0, 3000)
    shuffled = run.monitor(rows.with_columns(pl.col("bad").shuffle(0)), as_of=WHEN_ALL_IS_DUE)
    assert shuffled["drifted"] == [] and "auc" in shuffled["degraded"]
    more_bad = rows.with_columns(bad=pl.col("bad") | (pl.col("id") % 4 == 0).cast(pl.Int64))
    degraded = run.monitor(more_bad, as_of=WHEN_ALL_IS_DUE)["degraded"]
    assert "calibration" in degraded and any(name.startswith("grade ") for name in degraded)


def test_immature_blank_and_training_rows_are_left_out_and_counted(run, trained):
    old, due, early = admitted(trained[1]).head(300), admitted(month(0, 600)), admitted(month(1))
    spelled = pl.when(pl.col("id") % 10 > 0).then(pl.col("bad").replace_strict({0: "0.0", 1: "TRUE"}))
    rows = pl.concat(
        [old.with_columns(bad=spelled), due.with_columns(bad=spelled), early.with_columns(bad=pl.lit("open"))]
    )
    labelled = due.filter(pl.col("id") % 10 > 0)
    result = run.monitor(rows, as_of="2022-04-28")
    assert result["rows"] == {
        "read": rows.height,
        "earlier": 0,
        "outside_where": 0,
        "trained_on": 300,
        "compared": due.height + early.height,
        "immature": early.height,
        "unlabelled": due.height - labelled.height,
        "with_outcome": labelled.height,
    }
    assert result["auc"] == pytest.approx(roc_auc_score(labelled["bad"], run.predict(labelled)["bad"]))
    assert [(one["name"], one["rows"]) for one in result["months"]] == [
        ("2022-01", due.height),
        ("2022-02", early.height),
    ]
    assert run.monitor(rows.drop("id"), as_of="2022-04-28")["rows"] == result["rows"]
    latest = run.monitor(rows, as_of="2022-04-28", since="2022-02-01")["rows"]
    assert (latest["earlier"], latest["compared"]) == (300 + due.height, early.height)
    with pytest.raises(RunnerError, match=r"""holds 'open', which is none of the labels of training \(0, 1\)"""):
        run.monitor(rows)

    only_old = run.monitor(old)
    assert (only_old["auc"], only_old["rows"]["compared"], only_old["as_of"]) == (None, 300, str(date.today()))
    assert any("trained on every one" in warning for warning in only_old["warnings"])
    numbered_again = due.with_columns(id=old["id"].min() + pl.int_range(pl.len()))
    assert run.monitor(numbered_again)["rows"]["trained_on"] == 0


def test_what_cannot_be_monitored_is_refused(run):
    with pytest.raises(RunnerError, match="admits none of its"):
        run.monitor(month(0).with_columns(home=pl.lit("family")))
    with pytest.raises(RunnerError, match="no rows"):
        run.monitor(month(0).clear())
    with pytest.raises(RunnerError, match="not in the form 2026-06-30"):
        run.monitor(month(0), as_of="30/06/2026")
    with pytest.raises(RunnerError, match="must be above 0"):
        run.monitor(month(0), max_psi=0)


def test_the_history_counts_rows_once_and_loses_nothing(run, tmp_path):
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(run.monitor, [month(1).drop("bad"), month(0).drop("bad")]))
    updated = run.monitor(month(0).reverse().to_pandas())
    assert [entry["figures"]["name"][:7] for entry in updated["history"]] == ["2022-01", "2022-02"]
    assert [entry["figures"]["outcomes"]["metrics"] for entry in updated["history"]] == [{"auc": updated["auc"]}, {}]

    torn = tmp_path / f"experiments/lender/monitoring/1/history/{updated['history'][1]['key']}.json"
    torn.write_text(torn.read_text()[:50])
    again = run.monitor(month(0).drop("bad"))
    assert [entry["figures"]["outcomes"]["metrics"] for entry in again["history"]] == [{"auc": updated["auc"]}]
    assert any("damaged" in warning for warning in again["warnings"])
    assert len(run.monitor(month(1))["history"]) == 2


def test_batches_and_a_database_give_what_one_file_gives(run, tmp_path, monkeypatch):
    rows = month(0, 900, shift=0.5)
    whole = run.monitor(rows)
    rows.write_csv(tmp_path / "month.csv")
    with closing(sqlite3.connect(tmp_path / "book.sqlite")) as database:
        rows.with_columns(pl.col("applied").cast(pl.String)).to_pandas().to_sql("month", database, index=False)
    paths = Workspace(tmp_path).find(None)
    from_database = monitor(paths, f"{tmp_path}/book.sqlite:month", {}, MonitorOptions()).as_json()
    monkeypatch.setattr("runner.data.large.batches.LARGE_BYTES", 1000)
    monkeypatch.setattr("runner.features.large_input.ROWS_IN_A_BATCH", 250)
    steps = []
    in_batches = monitor(paths, str(tmp_path / "month.csv"), {}, MonitorOptions(), report=steps.append).as_json()
    assert sum(step.startswith("scoring") for step in steps) > 1
    for result in (from_database, in_batches):
        assert (result["rows"], result["drifted"], len(result["history"])) == (whole["rows"], whole["drifted"], 1)
        assert (result["auc"], column(result, "debt")["psi"]) == pytest.approx(
            (whole["auc"], column(whole, "debt")["psi"])
        )


def test_the_command_fails_a_job_on_request_and_leaves_the_records_alone(run, tmp_path):
    def records():
        files = [*tmp_path.glob("journal/*"), *tmp_path.glob("experiments/lender/models/*/*")]
        return {file: file.read_bytes() for file in files}

    before = records()
    month(0, shift=1).write_csv(tmp_path / "<b>month.csv")
    command = Project(tmp_path).command("monitor", "--input", "<b>month.csv")
    with (
        subprocess.Popen([*command, "--json", "--fail-on-drift"], cwd=tmp_path, stdout=subprocess.PIPE) as failing,
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as plain,
    ):
        result, text = json.loads(failing.communicate()[0]), plain.communicate()[0]
    assert (failing.returncode, plain.returncode) == (3, 0)
    assert result["drifted"] == ["debt", "the score"] and "Drifted: debt, the score." in text
    page = (tmp_path / result["page"]).read_text()
    assert "&lt;b&gt;month.csv" in page and "<b>" not in page and f"{result['auc']:.4f}" in page
    assert records() == before
