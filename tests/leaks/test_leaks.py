"""Planted and real leaks are quarantined or suspected, a person can release them, and clean data raises no alarm."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import simulated
from projects import needs_public_data

NOISE = pl.Series(np.random.RandomState(5).normal(size=1500))


def champion_features(project):
    return project.rounds()[-1]["champion"]["features"]


def test_raw_leaks_are_quarantined_until_a_person_trusts_them(project):
    train = simulated.flat(project).with_columns(
        amount=pl.col("bad") * 10 + NOISE,
        status=pl.col("bad").replace_strict({0: "repaid", 1: "written off"}),
        recovered=pl.when(pl.col("bad") == 1).then(pl.col("u")),
    )
    project.amend(data={"test": None}, evaluation={"folds": 2}).write(train=train)
    blocked = project.judge(reads_it="SELECT _row, amount * 2 AS doubled FROM base")["reads_it"]
    assert project.flagged("quarantined") == {"amount", "status", "recovered"}
    assert all("integrity.trusted" in warning["reason"] for warning in project.events("warning") if warning["effect"])
    assert (blocked["verdict"], blocked["rule"]) == ("refused", "integrity")

    project.amend(integrity={"trusted": ["amount"]}).start(3)
    released, retried = project.rounds()[2:]
    assert (released["verdict"], released["cause"]["kind"], retried["cause"]["of"]) == ("promoted", "release", 1)
    assert "near perfect" in released["suspect"]
    assert project.events("holdout")[-1]["suspect"]

    project.amend(integrity={"trusted": []}).start(3)
    assert "amount" not in champion_features(project)


def test_dates_after_the_decision_are_quarantined_unless_scheduled(project):
    train = simulated.lender(project, customers=300)
    later = pl.col("applied") + timedelta(30) + pl.duration(days=pl.col("id") % 5)
    train = train.with_columns(
        due=later, rarely=pl.when(pl.col("id") % 200 == 0).then(later), born=later - timedelta(9000)
    )
    loans = {key: value for key, value in project.contract["data"]["tables"]["loans"].items() if key != "known_at"}
    project.amend(data={"scheduled": ["due"], "tables": {"loans": loans}}).write(train=train).start()
    assert project.flagged("quarantined") == {"rarely", "loans.closed", "loans.outcome"}
    assert champion_features(project) == ["customer", "income", "earlier_defaults", "due", "born"]


@pytest.mark.parametrize(
    "total", [pl.col("a") + 2 * pl.col("b") - pl.col("c"), pl.col("a") * pl.col("b") / pl.col("c")]
)
def test_columns_that_make_up_the_target_are_quarantined(project, total):
    columns = dict(zip("abcd", np.random.RandomState(0).uniform(1, 9, size=(4, 500)), strict=True))
    project.amend(evaluation={"metric": "rmse"}).write(train=pl.DataFrame(columns).with_columns(bad=total)).start()
    assert project.flagged("quarantined") == {"a", "b", "c"}


@pytest.fixture
def hidden_leak(project):
    """Return a project in which no column gives the target away alone. `q - p` does, and so does `strong - rest`."""
    train = simulated.flat(project)
    extra = train.select(
        "id",
        p=100 * NOISE.round(2),
        q=100 * NOISE.round(2) + pl.col("bad") + pl.col("u") / 10,
        strong=2.2 * pl.col("bad") + NOISE,
        rest=NOISE,
    )
    return project.write(extra=extra)


def test_a_feature_that_gives_the_target_away_is_quarantined_and_can_be_released(hidden_leak):
    project = hidden_leak
    gap = project.judge(leak="SELECT _row, q - p AS gap, rest FROM extra")["leak"]
    assert (gap["verdict"], gap["held"], gap["score"]) == ("quarantined", ["gap"], None)
    assert "list gap in `integrity.trusted`" in gap["reason"]
    assert (project.flagged("suspected"), project.flagged("quarantined")) == ({"extra.p", "extra.q"}, set())

    project.amend(integrity={"trusted": ["gap"]}).start(2)
    assert "gap" in champion_features(project)
    impostor = project.judge(
        other={"action": "add_features", "sql": "SELECT _row, p - q AS gap FROM extra", "replaces": "gap"}
    )
    assert impostor["other"]["verdict"] == "quarantined"


def test_the_sources_of_a_quarantined_feature_are_screened_again(hidden_leak):
    project = hidden_leak
    rounds = project.judge(
        strong="SELECT _row, strong FROM extra",
        cleaned="SELECT _row, strong - rest + x / 10 AS cleaned FROM extra JOIN base USING (_row)",
    )
    assert [round_["verdict"] for round_ in rounds.values()] == ["promoted", "quarantined", "promoted"]
    assert (project.flagged("suspected"), project.flagged("quarantined")) == ({"extra.strong"}, {"extra.strong"})
    assert "strong" not in champion_features(project)


def test_a_leak_split_over_two_features_is_quarantined(hidden_leak):
    split = "SELECT _row, rest > 0 AS a, (rest > 0) <> (q - p > 0.5) AS b FROM extra"
    round_ = hidden_leak.judge(split=split)["split"]
    assert (round_["verdict"], "leaps to near perfect" in round_["reason"]) == ("quarantined", True)


@needs_public_data
@pytest.mark.slow
def test_bike_sharing(project):
    project.use_public("bike-sharing").amend(evaluation={"folds": 2}).start()
    assert project.flagged("quarantined") == {"casual", "registered"}


@needs_public_data
@pytest.mark.slow
def test_bank_marketing(project):
    project.use_public("bank-marketing").amend(evaluation={"folds": 2}).start()
    assert project.flagged("suspected") == {"duration"}


@needs_public_data
@pytest.mark.slow
def test_lending_club(project):
    status = project.use_public("lending-club").amend(evaluation={"folds": 2}).start(1).status()
    repayments = {"total_pymnt", "total_pymnt_inv", "total_rec_prncp", "recoveries", "collection_recovery_fee"}
    assert project.flagged("suspected") >= repayments | {"last_pymnt_amnt", "last_fico_range_high"}
    assert project.flagged("quarantined") >= {"last_pymnt_d", "last_credit_pull_d"}
    assert status["baseline"] > 0.98
    assert status["suspect"]
    scored = [line for line in project.markdown.splitlines() if "AUC 0.9" in line or "AUC 1.0" in line]
    assert scored
    assert [line for line in scored if "suspect" not in line and "quarantined" not in line.lower()] == []


@needs_public_data
@pytest.mark.parametrize("task", ["taiwan", "hmeq", "obesity", "house-prices"])
@pytest.mark.slow
def test_clean_tasks_raise_no_alarm(project, task):
    project.use_public(task).amend(evaluation={"folds": 2}).start()
    assert project.flagged("quarantined") == set()
    assert len({column for warning in project.events("warning") for column in warning["columns"]}) <= 1
