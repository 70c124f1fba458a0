"""Blends, stacks, bags and the scorecard, through a run."""

import json
import math

import polars as pl
import pytest
import simulated
from projects import Project

import runner
from runner.contract.loading import load_contract
from runner.data.splits import make_splits

BLEND = {"action": "ensemble", "models": ["lightgbm", "linear", "neural"]}


def recipe(project, round_):
    return json.loads((project.folder / f"rounds/{round_['round']:04d}/recipe.json").read_text())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ensembles"))
    simulated.flat(project)
    return project, project.amend(simplicity={"max_models": 4}, promotion={"confidence": 0.6}).judge(
        blend=BLEND,
        linear={"action": "set_model", "model": "linear", "parent": 0, "params": {"knots": 0, "lambda_l2": 1e5}},
        pair={"action": "ensemble", "rounds": [0, 2], "method": "stack"},
        bag={"action": "ensemble", "method": "bag", "bags": 2, "parent": 0},
        too_many={"action": "ensemble", "method": "bag", "bags": 5, "parent": 0},
        alone={"action": "ensemble", "rounds": [0]},
        unmeasured={"action": "ensemble", "rounds": [0, 5]},
        unknown={"action": "ensemble", "models": ["lightgbm", "magic"]},
        blend_again=BLEND | {"parent": 0},
        signal={"sql": simulated.SIGNAL, "parent": 1},
    )


@pytest.mark.parametrize(
    ("name", "verdicts", "words"),
    [
        ("blend", "promoted", "Weights from discovery rows"),
        ("pair", "promoted rejected duplicate", ""),
        ("bag", "rejected", ""),
        ("too_many", "refused", "5 models, and the limit is 4"),
        ("alone", "failed", "needs two different models"),
        ("unmeasured", "refused", "Round 5 was not measured"),
        ("unknown", "refused", '"magic" is out of scope'),
        ("blend_again", "duplicate", "as round 1"),
        ("signal", "promoted", ""),
    ],
)
def test_verdict(run, name, verdicts, words):
    round_ = run[1][name]
    assert round_["verdict"] in verdicts.split() and words in round_["reason"], round_["reason"]


def test_a_new_feature_reaches_every_member_and_the_saved_blend_scores_as_it_did(run):
    project, rounds = run
    members = recipe(project, rounds["signal"])["members"]
    assert len(members) > 1 and all("signal" in member["inputs"] for member in members)
    assert sum(member["weight"] for member in members) == pytest.approx(1)
    scores = runner.load_run(workspace=project.root).predict(pl.read_csv(project.data / "test.csv"))
    assert scores["bad"].to_numpy() == pytest.approx(pl.read_csv(project.folder / "submission.csv")["bad"], abs=1e-9)


def test_the_rows_that_judge_a_blend_have_no_say_in_its_weights(run, project):
    train = simulated.flat(project)
    dataset = project.load()
    discovery = make_splits(dataset, load_contract(project.rules).contract).discovery
    kept = pl.col("id").is_in(dataset.rows["id"].gather(discovery).to_list())
    project.write(train=train.with_columns(pl.when(kept).then(c).otherwise(pl.col(c).shuffle(0)) for c in "xuvw"))
    redrawn, honest = project.judge(blend=BLEND)["blend"], run[1]["blend"]
    assert redrawn["score"] < honest["score"] - 0.05
    assert recipe(project, redrawn)["members"] == recipe(run[0], honest)["members"]


def test_an_amendment_to_one_model_breaks_the_blend_up(run):
    project, _ = run
    project.amend(simplicity={"max_models": 1}).start(0)
    last = project.rounds()[-1]
    assert (last["verdict"], last["rule"], len(last["models"])) == ("promoted", "simplicity.max_models", 1)


def test_a_lenders_scorecard_has_points_that_add_up_to_its_score(project):
    train = simulated.flat(project).with_columns(pl.col("x").round(1) + 3).with_columns(pl.col("x").round(1))
    train = train.with_columns(pl.when(pl.col("id") % 9 > 0).then(pl.col("x", "kind")))
    project.write(train=train, test=train.drop("bad").head(200).with_columns(pl.col("id") + 10**6))
    project.amend(scope={"models": ["scorecard"], "monotone": {"x": "increasing"}}, simplicity={"tolerance": 0.5})
    rounds = project.judge(
        blend=BLEND,
        filled={"tool": "fill_missing", "args": {"method": "zero"}},
        shipped={"action": "drop_features", "features": ["u"], "parent": 2},
    )
    assert (rounds["blend"]["rule"], rounds["shipped"]["verdict"]) == ("scope.models", "promoted")
    card = pl.read_csv(project.folder / "models/1/scorecard.csv")
    assert card.filter(pl.col("feature") == "x", pl.col("bin") != "blank")["points"].is_sorted(descending=True)

    def holds(row, feature, bin_):
        if feature in row and row[feature] is None:
            return bin_ == "blank"
        if bin_.startswith("("):
            low, high = map(float, bin_[1:-1].split(","))
            return low < row[feature] <= high
        return bin_ in ("every row", f"is {row.get(feature)}")

    test, submission = pl.read_csv(project.data / "test.csv"), pl.read_csv(project.folder / "submission.csv")
    for row, chance in zip(test.iter_rows(named=True), submission["bad"], strict=True):
        points = sum(points for feature, bin_, points, *_ in card.iter_rows() if holds(row, feature, bin_))
        assert points == pytest.approx(600 + 20 * math.log2((1 - chance) / chance / 50), abs=0.05)
