"""One lender's scorecard through a whole run: its points, its files and its card, against pandas on the raw rows."""

import html
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import simulated
import yaml
from projects import REPOSITORY, Project, backdate
from scipy.special import expit

import runner
from runner.contract.schema import Contract
from runner.export.folder import export
from runner.records.recipe import Recipe
from runner.records.workspace import Workspace
from runner.serving.points import points_at

ROWS = 3000
ODD = '<b>1e3 "x"'
TERMS = {"base_score": 500, "base_odds": 10, "points_to_double": 30, "max_bins": 4}
SET_BINS = {"Debt": {"edges": [0.3, 0.7, 9]}, "adult_years": {"shape": "valley"}, "tpyo": {"edges": [1]}}


def loans():
    """The label says that a loan was repaid, so the adverse outcome is the lower one."""
    random = np.random.RandomState(0)
    debt = random.rand(ROWS).round(2)
    age = random.randint(20, 70, ROWS)
    purpose = random.choice(["car", "no", "007", ODD, "1e3"], ROWS)
    score = np.where(random.rand(ROWS) < 0.1, -1, random.randint(300, 900, ROWS))
    risk = 2 * debt + ((age - 45) / 18) ** 2 + np.isin(purpose, ["no", ODD]) + np.where(score < 0, 1, -score / 400) - 2
    return pd.DataFrame(
        {
            "id": range(ROWS),
            "issued": (pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(ROWS) // 5, "D")).astype(str),
            "debt": debt,
            "age": age,
            "purpose": purpose,
            "score": score,
            "noise": random.rand(ROWS).round(2),
            "weight": random.randint(1, 4, ROWS),
            "repaid": (random.rand(ROWS) > expit(risk)).astype(int),
        }
    )


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("scorecard"))
    loans().to_csv(project.data / "train.csv", index=False)
    data = {"id": "id", "target": "repaid", "time": "issued", "weight": "weight", "special_values": {"score": [-1, -2]}}
    project.amend(
        data=data,
        evaluation={"folds": 2},
        scope={"models": ["scorecard"]},
        audit={"adverse": "lower"},
        scorecard=TERMS | {"bins": SET_BINS},
    )
    assert project.judge(bent="SELECT _row, age - 18 AS adult_years FROM base")["bent"]["verdict"] == "promoted"
    project.model = project.folder / "models/1"
    project.page = (project.folder / "model-card.html").read_text()
    project.points = pd.read_csv(project.model / "scorecard.csv", keep_default_na=False)
    project.figures = json.loads((project.model / "scorecard.json").read_text())
    return project


def falls_in(rows, feature, name):
    values = rows.age - 18 if feature == "adult_years" else rows[feature]
    if name.startswith("("):
        low, high = map(float, name[1:-1].split(","))
        return (values > low) & (values <= high) & (values != -1)
    return values.astype(str) == name.partition(" ")[2]


def figures_of(rows, feature, names):
    inside = rows[np.any([falls_in(rows, feature, name) for name in names], axis=0)]
    bad, good = (inside.weight[inside.repaid == one].sum() / rows.weight[rows.repaid == one].sum() for one in (0, 1))
    woe = np.log(good / bad) if good and bad else np.nan
    return {
        "rows": len(inside),
        "share": inside.weight.sum() / rows.weight.sum(),
        "outcome": 1 - np.average(inside.repaid, weights=inside.weight),
        "woe": woe,
        "iv": (good - bad) * woe,
    }


def test_the_table_of_points_gives_predicts_points_and_probability_and_so_does_the_export(lender):
    rows = loans()
    base, *lines = lender.points.itertuples()
    totals = base.points + sum(line.points * falls_in(rows, line.feature, line.bin) for line in lines)
    scored = runner.load_run(workspace=lender.root).predict(pl.read_csv(lender.data / "train.csv"), points=True)
    assert scored["points"].dtype == np.int64 and scored["points"].to_list() == totals.to_list()
    odds_of_repaying = 10 * 2 ** ((totals - 500) / 30)
    assert scored["repaid"].to_numpy() == pytest.approx(odds_of_repaying / (1 + odds_of_repaying), rel=1e-12)
    state = json.loads((lender.model / "state.json").read_text())
    assert points_at(state, scored["repaid"].to_numpy()).tolist() == totals.to_list()

    export(Workspace(lender.root).find(None), lender.root / "export")
    command = [sys.executable, "export/score.py", "--input", "data/train.csv", "--out", "scores.csv", "--points"]
    subprocess.run(command, cwd=lender.root, check=True)
    assert pl.read_csv(lender.root / "scores.csv")["points"].to_list() == totals.to_list()
    exported = [path.read_text() for path in (lender.root / "export").rglob("*") if path.suffix in (".py", ".txt")]
    assert not any("optbinning" in text for text in exported)


def test_every_line_that_no_training_row_fell_in_is_marked(lender):
    rows = loans()
    table = lender.points.set_index(["feature", "bin"])
    for (feature, name), line in table[1:].iterrows():
        count = falls_in(rows, feature, name).sum()
        assert int(line["rows"] or 0) == count and bool(line["note"]) == (count == 0)
    assert tuple(table.loc["debt", "blank"][["points", "note"]]) == (0, "No training row. Neutral points.")
    assert table.loc["score", "code -2"]["note"] == "No training row. Scored as a blank."
    assert table.loc["debt", "(9.0, inf]"]["points"] == table.loc["debt", "(0.7, 9.0]"]["points"] < 0
    assert "noise" not in table.index


def test_the_figures_of_every_bin_are_right_in_all_and_in_each_period(lender):
    rows = loans()
    periods = [rows[rows.issued.between(*period["span"].split(" to "))] for period in lender.figures["periods"]]
    assert [len(period) for period in periods] == [period["rows"] for period in lender.figures["periods"]]
    assert len(periods) == 5 and sum(map(len, periods)) == ROWS
    trends = {one["name"]: one["trend"] for one in lender.figures["inputs"]}
    assert (
        trends.items()
        >= {"debt": "increasing", "score": "decreasing", "adult_years": "valley", "purpose": None}.items()
    )

    for one in lender.figures["inputs"]:
        bins = [bin_ for bin_ in one["bins"] if bin_["training"] and bin_["training"]["rows"]]
        expected = pd.DataFrame([figures_of(rows, one["name"], bin_["names"]) for bin_ in bins])
        assert pd.DataFrame([bin_["training"] for bin_ in bins]).to_numpy() == pytest.approx(expected.to_numpy())
        assert one["iv"] == pytest.approx(expected.iv.sum())
        for number, period in enumerate(periods):
            then = pd.DataFrame([figures_of(period, one["name"], bin_["names"]) for bin_ in bins])
            stored = pd.DataFrame([bin_["periods"][number] for bin_ in bins])
            assert stored.to_numpy() == pytest.approx(then.to_numpy(), nan_ok=True)
            before, after = expected.rows / ROWS, then.rows / len(period)
            totals = one["periods"][number]
            assert totals["psi"] == pytest.approx((after - before) @ np.log(after / before))
            assert totals["iv"] == pytest.approx(then.iv.sum())
            assert totals["mean_points"] == pytest.approx([then.share @ [bin_["points"][0] for bin_ in bins]])


def test_the_card_shows_those_figures_says_who_left_and_keeps_text_as_text(lender):
    assert ODD not in lender.page
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", lender.page)).split())
    low = figures_of(loans(), "debt", ["(-inf, 0.3]"])
    assert "(-inf, 0.3] {rows:,} {share:.1%} {outcome:.2%} {woe:+.3f} {iv:.4f}".format(**low) in text
    for words in (
        ODD,
        "500 points are odds of 10 to 1",
        "3,000 rows that the shipped model was trained on, which include the holdout",
        "debt Set in the contract; the bad rate rises",
        "noise Weak: its IV is below 0.02.",
        "had no effect for tpyo:",
        "debt: WoE by period",
    ):
        assert words in text
    assert "No column is named adult_years, tpyo" in json.dumps(lender.events("warning"))


def test_pasted_bins_are_an_amendment_that_freezes_the_same_card(lender):
    block = (lender.model / "scorecard-bins.yaml").read_text()
    others = {key: value for key, value in lender.contract.items() if key != "scorecard"}
    terms = "".join(f"  {key}: {value}\n" for key, value in (TERMS | {"max_bins": 2}).items())
    lender.rules.write_text(yaml.safe_dump(others, sort_keys=False) + block + terms)
    backdate(lender.rules)
    lender.start(max_rounds=1)

    assert (lender.rounds()[-1]["rule"], lender.rounds()[-1]["verdict"]) == ("scorecard", "promoted")
    assert (lender.folder / "models/2/scorecard.csv").read_text() == (lender.model / "scorecard.csv").read_text()
    frozen = json.loads((lender.folder / "models/2/scorecard.json").read_text())
    assert all(one["is_set"] for one in frozen["inputs"])


def test_a_model_that_is_no_scorecard_has_no_points_and_its_recipe_no_terms(project):
    rows = simulated.flat(project, rows=300)
    run = project.amend(evaluation={"folds": 2}, scope={"models": ["linear"]}, scorecard=TERMS).start()
    with pytest.raises(
        runner.RunnerError, match="Only one scorecard has points, and this model is of the family linear"
    ):
        run.predict(rows, points=True)
    assert points_at(json.loads((project.folder / "models/1/state.json").read_text()), np.array([0.5])) is None
    assert "scorecard" not in (project.folder / "models/1/recipe.json").read_text()


def test_the_card_of_amounts_has_means_and_no_credit_wording(project):
    random = np.random.RandomState(0)
    rows = pl.DataFrame({"size": random.rand(400).round(2)}).with_columns(bad=10 * pl.col("size") + random.rand(400))
    project.amend(evaluation={"metric": "rmse", "folds": 2}, scope={"models": ["scorecard"]})
    scored = (
        project.amend(scorecard={"bins": {"size": {"edges": [0.5]}}})
        .write(train=rows)
        .start()
        .predict(rows, points=True)
    )
    assert scored["points"].to_numpy() == pytest.approx(scored["bad"].to_numpy())
    section = (project.folder / "model-card.md").read_text().partition("The scorecard")[2].partition("Population")[0]
    assert f"{rows.filter(pl.col('size') <= 0.5)['bad'].mean():.6g}" in section
    assert not re.search("WoE|IV|(?i:bad rate|odds|safer)", section)


def test_a_scorecard_that_is_tuned_or_bagged_takes_the_terms_for_its_own_inputs(project):
    simulated.flat(project, rows=400)
    terms = {"min_iv": 0.01, "bins": {"X": {"edges": [0]}}}
    project.amend(evaluation={"folds": 2}, scope={"models": ["linear", "scorecard"]}, scorecard=terms)
    rounds = project.judge(
        tuned={"action": "tune", "model": "scorecard", "trials": 1},
        narrow={"action": "set_model", "model": "scorecard", "features": ["kind"]},
        bagged={"action": "ensemble", "method": "bag", "bags": 2, "parent": 1},
    )
    paths = {name: project.folder / f"rounds/{round_['round']:04d}/recipe.json" for name, round_ in rounds.items()}
    tuned, narrow, bagged = (Recipe.model_validate_json(path.read_text()) for path in paths.values())
    assert [model.scorecard.bins["x"].edges for model in (tuned.model, *bagged.models)] == [(0,)] * 3
    assert (narrow.model.scorecard.min_iv, narrow.model.scorecard.bins) == (0.01, {})


def test_the_example_in_the_manual_is_a_valid_contract():
    example = re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/scorecards.md").read_text(), re.DOTALL)[1]
    needed = {"name": "t", "data": {"train": "t.csv", "target": "bad"}, "evaluation": {"metric": "auc"}}
    assert Contract.model_validate(needed | yaml.safe_load(example)).scorecard.bins["age"].shape == "valley"
