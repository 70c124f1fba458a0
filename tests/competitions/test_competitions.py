"""From a folder to a graded submission. The data is simulated, unless a test names a public task."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import yaml
from competition_folders import competition, drafted
from projects import REPOSITORY, SHARED, needs_public_data, wait_for
from scipy.special import expit
from simulated import NEVER_ENDS, days, flat
from sklearn.metrics import roc_auc_score

import runner
from runner import RunnerError
from runner.competitions import medals
from runner.competitions.grading import GradingOptions, grade
from runner.competitions.summary import summarise
from runner.contract.loading import load_contract

GRADER = """
import json, csv
files = "submission_test.csv", "submission.csv"
truth, given = ({r["id"]: float(r["bad"]) for r in csv.DictReader(open(name))} for name in files)
pairs = [(given[a] > given[b]) + (given[a] == given[b]) / 2 for a in truth if truth[a] for b in truth if not truth[b]]
print("Grading {now}")
print(json.dumps({"competition_id": "loans", "score": sum(pairs) / len(pairs), "gold_threshold": 0.99,
                  "silver_threshold": 0.6, "bronze_threshold": 0.55, "is_lower_better": True}, indent=1))
"""
VALIDATOR = """
assert len(open("submission.csv").readlines()) == len(open("submission_test.csv").readlines()), "rows are missing"
print("Submission is valid")
"""


def test_an_rd_agent_folder_runs_and_grades_unchanged(project):
    public, private = project.data / "loans", project.data / "eval/loans"
    answers = competition(public, private, train="train/rows.csv", test="test/rows.csv")
    np.save(public / "train/X.npy", np.ones((300, 2, 3)))
    np.save(public / "test/X.npy", np.ones((100, 2, 3)))
    for path, code in [
        (private / "grade.py", GRADER),
        (private / "valid.py", VALIDATOR),
        (public / "sample.py", "1/0"),
    ]:
        path.write_text(code)
    before = {path: path.read_bytes() for path in project.data.rglob("*.*")}
    assert (
        "data.tensors.tensor_X: {train: train/X.npy, test: test/X.npy}" in project.invoke("init", "data/loans").stdout
    )
    runner.start(project.root / "rules/loans.yaml", workspace=project.root, max_rounds=0)
    graded = project.cli("grade")
    report = json.loads(graded.stdout)
    written = pl.read_csv(project.root / "experiments/loans/submission.csv")
    both = answers.join(written, on="id")
    assert report["score"] == pytest.approx(roc_auc_score(both["bad"], both["bad_right"]))
    assert report["valid_submission"] is True
    assert report["is_lower_better"] is False
    assert report["gold_medal"] is False
    assert report["silver_medal"] is True
    assert "grade.py says that lower is better" in graded.stderr
    assert {path: path.read_bytes() for path in project.data.rglob("*.*")} == before
    assert f"{(1 + report['score']) / 2:.4f}" in project.invoke("summary").stdout.splitlines()[-1]
    written.head(50).write_csv(project.root / "experiments/loans/submission.csv")
    summary = summarise([project.root])
    assert summary["overall"]["comprehensive_score"] == 0
    assert "rows are missing" in summary["runs"][0]["faults"][-1]


def test_an_mle_bench_folder_is_graded_against_its_leaderboard(project):
    home = project.data / "loans"
    answers = competition(home / "prepared/public", home / "prepared/private", "test.csv")
    pl.DataFrame({"team": range(20), "Score": np.linspace(0.99, 0.04, 20)}).write_csv(home / "leaderboard.csv")
    path, contract = drafted(project, home)
    assert contract["name"] == "loans"
    assert contract["evaluation"] == {"metric": "auc"}
    assert contract["agent"] == {"kind": "builtin"}
    file = load_contract(path)
    submission = project.root / "mine.csv"

    def graded(frame):
        frame.write_csv(submission)
        return grade(file, submission, GradingOptions())

    honest = answers.select("id", bad=expit(answers["x"]))
    report = graded(honest)
    score = roc_auc_score(answers["bad"], answers["x"])
    assert report["competition_id"] == "loans"
    assert report["score"] == pytest.approx(score)
    assert report["above_median"] is True
    assert report["gold_threshold"] == 0.94
    assert report["percentile"] == 5 * (np.linspace(0.99, 0.04, 20) < score).sum()
    for broken, fault in [
        (honest.rename({"bad": "p"}), "columns"),
        (honest.head(99), "99 rows"),
        (honest.with_columns(pl.col("id") + 1000), "lacks 100 ids"),
        (honest.with_columns(bad=2), "from 0 to 1"),
        (honest.with_columns(bad=pl.lit("yes")), "from 0 to 1"),
    ]:
        report = graded(broken)
        assert report["valid_submission"] is False
        assert report["score"] is None
        assert fault in report["faults"][0]


@pytest.mark.parametrize("path", ["../private/test.csv", "../priv*/*.csv"])
def test_no_run_reads_the_answers(project, path):
    competition(project.data / "public", project.data / "private", "test.csv")
    project.amend(data={"dir": "../data/public", "tables": {"peek": {"path": path, "key": "id"}}})
    with pytest.raises(RunnerError, match="among the answers"):
        project.start()


@pytest.mark.parametrize(
    ("teams", "places"),
    [(5, [1, 1, 2]), (99, [9, 19, 39]), (200, [10, 40, 80]), (999, [11, 50, 100]), (5000, [20, 250, 500])],
)
def test_medals_follow_the_number_of_teams(teams, places):
    assert list(medals.thresholds_of(list(range(1, teams + 1)), -1).values()) == [*places, (teams + 1) / 2]


def test_init_never_calls_a_dated_table_timeless(project):
    competition(project.data, project.root / "elsewhere")
    project.write(
        calls=pl.DataFrame({"id": range(300), "at": days(range(300))}), facts=pl.DataFrame({"id": [1], "k": 2})
    )
    path, contract = drafted(project, project.data)
    assert contract["data"]["tables"] == {"facts": {"path": "facts.csv", "key": "id", "timeless": True}}
    assert "# calls: {path: calls.csv, key: id} # GUESS" in path.read_text()
    path.write_text("# my own edit")
    with pytest.raises(RunnerError, match="exists already"):
        drafted(project, project.data)


def test_init_asks_for_the_target_and_keeps_odd_names_as_text(project):
    odd = 'выход: "#1", {a}'
    project.write(loans=pl.DataFrame({"x": range(40), odd: ["null", "no"] * 20}))
    with pytest.raises(RunnerError, match="Pass --target"):
        drafted(project, project.data)
    data = load_contract(drafted(project, project.data, odd)[0]).contract.data
    assert (data.target, data.positive) == (odd, "no")


def test_ids_that_only_the_sample_has_and_a_column_for_each_of_two_classes(project):
    answers = competition(project.data, project.root / "elsewhere")
    project.write(test=answers.select("x"), sample_submission=pl.DataFrame({"Row": range(1, 101), "1": 0.5, "0": 0.5}))
    project.amend(data={"test": "test.csv", "sample_submission": "sample_submission.csv"}).start()
    written = pl.read_csv(project.folder / "submission.csv")
    assert written["Row"].to_list() == list(range(1, 101))
    assert np.allclose(written["0"] + written["1"], 1) and roc_auc_score(answers["bad"], written["1"]) > 0.7


def test_a_killed_run_leaves_its_champions_submission(project):
    flat(project)
    project.drop("slow.sql", NEVER_ENDS)
    with project.live():
        wait_for(lambda: "slow" in project.activity())
    written = pl.read_csv(project.folder / "submission.csv")
    assert written["id"].to_list() == list(range(1500, 1550))
    assert written["bad"].n_unique() > 20


def test_the_home_credit_contract_on_a_simulated_fixture(project):
    random = np.random.RandomState(0)
    contract = yaml.safe_load((REPOSITORY / "rules/home-credit.yaml").read_text())
    habit = random.normal(size=900)
    owner = np.repeat(np.arange(900), 3)
    rows = pl.DataFrame(
        {"SK_ID_CURR": range(900), "CODE_GENDER": ["F", "M"] * 450, "DAYS_EMPLOYED": [365243, -9] * 450}
    )
    rows = rows.with_columns(TARGET=(random.rand(900) < expit(2 * habit - 1)).astype(int))
    ago = -random.randint(1, 30, len(owner))

    def events(**columns):
        return pl.DataFrame({"SK_ID_CURR": owner, "SK_ID_PREV": range(len(owner)), **columns})

    never = dict.fromkeys(contract["data"]["tables"]["previous"]["missing_values"], 365243)
    project.write(
        application_train=rows.head(800),
        application_test=rows.tail(100).drop("TARGET"),
        sample_submission=rows.tail(100).select("SK_ID_CURR", TARGET=0.5),
        HomeCredit_columns_description=pl.DataFrame({"Row": ["TARGET"]}),
        bureau=events(DAYS_CREDIT=ago).rename({"SK_ID_PREV": "SK_ID_BUREAU"}),
        bureau_balance=pl.DataFrame({"SK_ID_BUREAU": range(len(owner)), "MONTHS_BALANCE": ago + 1, "STATUS": "C"}),
        previous_application=events(DAYS_DECISION=ago, **never),
        installments_payments=events(DAYS_INSTALMENT=ago, DAYS_ENTRY_PAYMENT=ago, AMT_PAYMENT=habit[owner] + ago / 20),
        POS_CASH_balance=events(MONTHS_BALANCE=ago),
        credit_card_balance=events(MONTHS_BALANCE=ago),
    )
    guessed = drafted(project, project.data)[1]["data"]["tables"]
    assert [guessed[name].get("parent") for name in ("bureau", "bureau_balance")] == [None, "bureau"]
    assert {table["offset"] for table in guessed.values()} == {t["offset"] for t in contract["data"]["tables"].values()}
    project.contract = contract
    status = project.amend(data={"dir": "../data"}, evaluation={"folds": 2}).start(2).status()
    assert len(project.events("started")[0]["data"]) == 7 and status["champion"]["score"] > 0.7
    assert "CODE_GENDER" not in status["champion"]["features"]


@needs_public_data
@pytest.mark.parametrize("task", ["titanic", "used-cars"])
@pytest.mark.slow
def test_grade_agrees_with_the_public_scorer(project, task):
    rules = SHARED / "rules" / f"{task}.yaml"
    path, _ = drafted(project, SHARED / "data" / task, metric=yaml.safe_load(rules.read_text())["evaluation"]["metric"])
    runner.start(path, workspace=project.root, max_rounds=0)
    submission = project.root / "experiments" / task / "submission.csv"
    theirs = subprocess.check_output([sys.executable, SHARED / "score.py", rules, submission])
    assert grade(load_contract(path), submission, GradingOptions())["score"] == pytest.approx(float(theirs), abs=1e-5)
