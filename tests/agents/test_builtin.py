"""The built-in agent on the simulated loan book, whose true probabilities cap any honest score."""

import numpy as np
import polars as pl
import pytest
import simulated
import yaml
from projects import REPOSITORY, Project, needs_public_data
from sklearn.metrics import roc_auc_score

from runner.agents.builtin.plan import TimePlan
from runner.data.loan_book import simulate

ROWS = 8000


@pytest.fixture(scope="module")
def credit(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("credit"))
    project.contract = yaml.safe_load((REPOSITORY / "rules/credit.yaml").read_text())
    project.amend(data={"source": f"example:loan-book?rows={ROWS}&seed=1"}, evaluation={"folds": 3})
    project.start(14, max_time="1h")
    return project


def unmeasured(rounds):
    """Return the name and the reason of each round that ended without being promoted or rejected."""
    return [
        (round_["proposal"]["name"], round_["reason"])
        for round_ in rounds
        if round_["verdict"] not in ("promoted", "rejected")
    ]


@pytest.mark.slow
def test_every_proposal_is_legal_and_explained(credit):
    rounds = credit.rounds()[1:]
    assert len(rounds) == 14
    # The best ensemble may be one model that was measured already.
    assert unmeasured(round_ for round_ in rounds if len(round_["members"]) != 1) == []
    assert all(len(round_["proposal"]["hypothesis"].split()) > 5 for round_ in rounds)
    names = {round_["proposal"]["name"] for round_ in rounds}
    assert names >= {"bureau_history", "payments_history", "regions_facts", "ensemble_1"}
    assert "library linear" in {round_["arm"] for round_ in rounds}


@pytest.mark.slow
def test_it_beats_the_baseline_and_stays_under_the_ceiling(credit):
    book = simulate(ROWS, seed=1)
    truth = book.applications.with_columns(chance=book.probabilities)
    holdout = credit.events("holdout")[0]
    sealed = truth.filter(pl.col("applied_at") < pl.date(2024, 7, 1)).tail(holdout["rows"])
    assert holdout["interval"][0] > 0
    assert holdout["score"] < roc_auc_score(sealed["defaulted"], sealed["chance"])
    scored = truth.join(pl.read_csv(credit.folder / "submission.csv"), on="application_id")
    assert (
        0.65
        < roc_auc_score(scored["defaulted"], scored["defaulted_right"])
        < roc_auc_score(scored["defaulted"], scored["chance"])
    )
    assert credit.flagged("quarantined") == {"collection_calls"}


def test_the_loan_book_is_seeded_and_its_future_would_pass_the_ceiling():
    book = simulate(4000)
    again = simulate(4000)
    other = simulate(4000, seed=1)
    assert book.payments.equals(again.payments)
    assert not book.applications.equals(other.applications)
    rows = book.applications.with_columns(chance=book.probabilities)
    assert rows["defaulted"].mean() == pytest.approx(rows["chance"].mean(), abs=0.015)
    future = (
        rows.join(book.bureau, on="customer_id")
        .join(book.payments, on="loan_id")
        .filter(pl.col("paid_at") > pl.col("applied_at"))
    )
    leak = future.group_by("application_id", "defaulted", "chance").agg(late=(pl.col("days_late") > 0).mean())
    assert roc_auc_score(leak["defaulted"], leak["late"]) > roc_auc_score(leak["defaulted"], leak["chance"])


@pytest.mark.slow
def test_a_nudge_moves_what_it_names_to_the_front(project):
    simulated.lender(project, customers=300)
    expected = [
        ("Look at LOANS, please", ["table loans"], "loans_facts"),
        ("is late getting worse?", ["column events.late"], "events_about_late"),
        ("try the day\u00a0of\nweek", ["idea dates"], "date_parts"),
        ("think harder about sex", [], "events_history"),
    ]
    for number, (text, matched, _) in enumerate(expected, start=1):
        project.drop("n.md", text).start(number, agent="builtin")
        assert project.events("nudge")[-1]["matched"] == matched
    assert [round_["proposal"]["name"] for round_ in project.rounds()[1:4]] == [name for _, _, name in expected[:3]]
    assert [round_["answers"] for round_ in project.rounds()[1:4]] == [[1], [2], [3]]
    assert "Nothing was matched" in project.events("nudge")[-1]["reply"]


@pytest.mark.slow
def test_awkward_names_and_values_stay_text(project):
    random = np.random.RandomState(0)
    names = ["income, net", "bal[3m]", "a b", "a_b", "доход", "fold", "order", 'q"uote', "{0}@", "=1+1", "../x"]
    miles = random.randint(1000, 99_000, size=600)
    train = pl.DataFrame({name: random.rand(600) for name in names}).with_columns(
        select=pl.Series(range(600)),
        mileage=pl.Series([f"{number:,} mi." for number in miles]),
        bad=pl.Series(miles + random.normal(0, 25_000, 600) > 50_000),
    )
    kinds = random.choice(["it's", "{x}@", "'); DROP TABLE base; --"], size=3000)
    events = pl.DataFrame(
        {"select": random.randint(600, size=3000), "ki'nd": kinds} | {name: random.rand(3000) for name in names[-4:]}
    )
    tables = {"order": {"path": "events.csv", "key": "select"}}
    run = (
        project.amend(data={"id": "select", "tables": tables})
        .write(train=train, events=events)
        .drop("nudge.md", "categories")
        .start(8, agent="builtin")
    )
    rounds = {round_["proposal"]["name"]: round_ for round_ in project.rounds()}
    assert rounds["baseline"]["champion"]["features"] == [*names, "mileage"]
    assert unmeasured(rounds.values()) == []
    assert (rounds["parts_of_text"]["verdict"], "order_mix" in rounds) == ("promoted", True)
    assert len(run.predict(train)) == 600


@pytest.mark.slow
def test_it_keeps_to_the_scope_and_says_when_it_has_no_idea_left(project):
    simulated.flat(project, rows=400)
    project.amend(scope={"actions": ["drop_features"]}).start(50, agent="builtin")
    assert {round_["proposal"]["action"] for round_ in project.rounds()[1:]} == {"drop_features"}
    assert "no idea left" in project.events("stopped")[0]["reason"]


@pytest.mark.slow
def test_a_long_library_slows_its_best_boosters_down_and_wastes_few_rounds_on_repeats(project):
    simulated.flat(project, rows=500)
    scope = {"actions": ["set_model", "ensemble"], "models": ["lightgbm", "linear"]}
    project.amend(scope=scope, evaluation={"folds": 2}).start(50, agent="builtin", max_time="1h")
    rounds = project.rounds()
    slowed = [round_ for round_ in rounds if round_["arm"] == "library of shorter steps"]
    assert slowed and unmeasured(slowed) == []
    for round_ in slowed:
        assert rounds[round_["parent"]]["models"] == ["lightgbm"]
        assert round_["proposal"]["params"]["learning_rate"] == 0.02
    assert sum(round_["verdict"] == "duplicate" for round_ in rounds) <= 3
    assert any("waits for the next ensemble" in round_["reason"] for round_ in rounds)
    project.invoke("verify")


def test_a_run_that_comes_to_have_the_time_gives_up_its_quick_model_for_good(project, monkeypatch):
    monkeypatch.setattr(TimePlan, "wants_a_quicker_model", property(lambda plan: len(plan.ages) < 2))
    monkeypatch.setattr(TimePlan, "has_time_for_a_steady_model", property(lambda plan: len(plan.ages) > 2))
    simulated.flat(project, rows=400)
    project.amend(scope={"actions": ["set_model"]}, evaluation={"folds": 2}).start(5, agent="builtin", max_time="1h")
    rounds = project.rounds()
    assert [round_["round"] for round_ in rounds if round_["arm"] in ("quick model", "steady model")] == [1, 3]
    assert rounds[3]["proposal"]["params"]["learning_rate"] < rounds[1]["proposal"]["params"]["learning_rate"] / 2
    assert all(round_["parent"] >= 3 for round_ in rounds[4:])


@needs_public_data
@pytest.mark.parametrize(("task", "rounds"), [("f1-top3", 2), ("home-credit-sample", 5)])
@pytest.mark.slow
def test_public_tasks_with_related_tables(project, task, rounds):
    project.use_public(task).amend(evaluation={"folds": 2}).start(rounds)
    assert {round_["verdict"] for round_ in project.rounds()} <= {"promoted", "rejected", "duplicate"}
    assert project.flagged("quarantined") == set()
    assert (project.folder / "submission.csv").exists() == ("test" in project.contract["data"])
