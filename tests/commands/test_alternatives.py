"""Simpler and fairer models beside the champion, a person's choice of one, and a refit on a new extract."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from projects import Project
from scipy.special import expit
from simulated import days
from sklearn.metrics import roc_auc_score

import runner
from runner.commands.alternatives import choose, compare
from runner.commands.refit import refit
from runner.commands.verify import verify
from runner.export.matrix import export_matrix
from runner.records.clock import awake_time
from runner.records.workspace import Workspace
from runner.supervisor.observing import Observer

STRAIN = "SELECT _row, use * income AS strain FROM base"


def loans(first, last):
    """`postcode` says a little about default and much about `sex`."""
    random = np.random.RandomState(0)
    use, income, noise, wobble = random.normal(size=(4, 6000)).round(3)
    is_woman = random.rand(6000) < 0.4
    postcode = (2.0 * is_woman + 0.5 * wobble).round(3)
    bad = random.rand(6000) < expit(-1.8 + 1.2 * use - 0.8 * income + 0.9 * use * income + 0.45 * postcode)
    columns = {"id": range(6000), "applied": days(np.arange(6000) // 6), "use": use, "income": income, "noise": noise}
    columns |= {"postcode": postcode, "sex": np.where(is_woman, "F", "M"), "bad": bad.astype(int)}
    return pl.DataFrame(columns)[first:last]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished"))
    project.amend(data={"id": "id", "time": "applied"}, audit={"protected": ["sex"], "max_loss": "6%"})
    project.amend(promotion={"confidence": 0.5}).write(train=loans(0, 4500)).judge(strain=STRAIN)
    return project


@pytest.fixture
def lender(finished, tmp_path):
    shutil.copytree(finished.root, tmp_path, dirs_exist_ok=True)
    project = Project(tmp_path)
    project.contract = json.loads(json.dumps(finished.contract))
    project.paths = Workspace(tmp_path).find("test")
    return project


def approval_ratio(project):
    """The champion's, from the out-of-fold predictions of the exported matrix."""
    matrix = export_matrix(Workspace(project.root).find("test"), project.root / "matrix.parquet")
    scored = matrix.filter(pl.col("part") == "scored").drop_nulls("oof").with_columns(pl.col("id").cast(int))
    is_approved = pl.col("oof").rank().over("fold") <= 0.8 * pl.len().over("fold")
    rates = scored.with_columns(approved=is_approved).join(loans(0, 4500)["id", "sex"], on="id")
    rates = rates.group_by("sex").agg(pl.mean("approved"))["approved"]
    return rates.min() / rates.max()


def test_a_fairer_model_is_found_before_the_holdout_opens_and_can_be_chosen(lender):
    events = [event["event"] for event in lender.events()]
    assert events[-3:] == ["compared", "holdout", "stopped"]
    (search,) = lender.events("compared")
    assert search["approval"]["ratio"] == pytest.approx(approval_ratio(lender), abs=0.005)
    assert (search["approval"]["group"], search["approval"]["against"]) == ("F", "M")
    fairer = next(one for one in search["fairer"] if one["origin"] == "The champion without postcode")
    assert fairer["approval"]["ratio"] > search["approval"]["ratio"] + 0.05
    assert (
        f"| {fairer['name']} | The champion without postcode | frontier |"
        in (lender.folder / "model-card.md").read_text()
    )

    choose(lender.paths, fairer["name"], "It is <fairer>", Observer(), awake_time())
    later = [event["event"] for event in lender.events()][len(events) :]
    assert later == ["chosen", "resumed", "round", "compared", "holdout", "stopped"]
    assert (
        lender.rounds()[-1]["score"] == pytest.approx(fairer["score"]) and lender.events("holdout")[-1]["opening"] == 2
    )
    assert approval_ratio(lender) == pytest.approx(fairer["approval"]["ratio"], abs=0.005)
    assert "postcode" not in runner.load_run(workspace=lender.root).features()["name"].tolist()
    assert "It is &lt;fairer&gt;" in (lender.folder / "model-card.html").read_text()
    verify(lender.paths, say=print)

    # The name still means that model, and the card keeps the search that offered it.
    with pytest.raises(runner.RunnerError, match="the final model already"):
        choose(lender.paths, fairer["name"], "", Observer(), awake_time())
    assert f"| {fairer['name']} | The champion without postcode |" in (lender.folder / "model-card.md").read_text()

    # A choice stands through an amendment, though a waiting proposal would beat it.
    lender.drop("back.sql", "SELECT _row, postcode AS again FROM base").amend(calibration={"method": "logistic"})
    lender.start(1)
    assert lender.events("stopped")[-1]["rule"] == "choice" and len(lender.rounds()) == 3

    # It is still a person's choice when it loses an input, and searches under other terms are gone.
    lender.amend(scope={"forbidden_columns": ["income"]}, audit={"protected": []}).start(1)
    card = (lender.folder / "model-card.md").read_text()
    assert "A person chose" in card and "had to do without income" in card
    assert "corrected for selection" not in card and "approval ratio" not in card


def test_compare_measures_each_kind_and_changes_nothing_else(lender):
    before = lender.events()
    compare(lender.paths, print)
    *unchanged, compared = lender.events()
    assert unchanged == before and runner.load_run(workspace=lender.root).status()["state"] == "finished"
    simpler = {one["name"]: one for one in compared["simpler"]}
    assert list(simpler) == ["scorecard", "glass-box", "monotone-booster"]
    card = (lender.folder / "model-card.md").read_text()
    assert all(f"| {one['inputs']} | {one['score']:.4f} |" in card for one in simpler.values())
    assert "Score against size" in (lender.folder / "model-card.html").read_text()

    choose(lender.paths, "monotone-booster", "", Observer(), awake_time())
    recipe = json.loads((lender.folder / "models/2/recipe.json").read_text())
    assert (
        recipe["monotone"]["use"] == "increasing" and len(recipe["monotone"]) == simpler["monotone-booster"]["inputs"]
    )
    assert lender.rounds()[-1]["score"] == pytest.approx(simpler["monotone-booster"]["score"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("scorecard", "Run `runner compare` first"),
        ("single-model", "the final model already"),
        ("optoin-1", 'Did you mean "option-1"'),
        ("7", "Round 7 cannot be chosen"),
    ],
)
def test_a_choice_that_cannot_be_made_is_not_journaled(lender, name, message):
    before = lender.events()
    with pytest.raises(runner.RunnerError, match=message):
        choose(lender.paths, name, "", Observer(), awake_time())
    assert lender.events() == before


def test_a_refit_is_a_new_run_that_is_compared_on_rows_that_neither_model_saw(lender):
    old = runner.load_run(workspace=lender.root)
    # The old extract is overwritten, and the first 200 rows of the new holdout were in it.
    lender.amend(name="later", evaluation={"refit": False}, audit={"protected": []}).write(train=loans(0, 5375))
    result = lender.cli("refit", "--rules", lender.rules, "--from", "test")
    assert result.returncode == 0, result.stderr
    new = runner.load_run("later", workspace=lender.root)
    assert [round_["proposal"]["name"] for round_ in lender.rounds()] == ["baseline", "refit"]
    assert set(new.features()["name"]) == set(old.features()["name"]) >= {"strain"}
    assert lender.events("holdout")[0]["opening"] == 1

    unseen = loans(4500, 5375)
    theirs, ours = (roc_auc_score(unseen["bad"], run.predict(unseen)["bad"]) for run in (old, new))
    assert f"On 875 rows that neither was trained on, the model of run test has AUC {theirs:.4f}" in result.stdout
    assert f"the refitted one {ours:.4f}" in (lender.folder / "model-card.md").read_text()
    verify(Workspace(lender.root).find("later"), say=print)


def test_a_refit_on_the_same_rows_says_that_it_cannot_compare(lender):
    lender.amend(name="again", audit={"protected": ["sex", "postcode"]})
    refit(lender.rules, "test", Workspace(lender.root), Observer(), awake_time())
    card = (lender.folder / "model-card.md").read_text()
    assert "Only 0 of the audited rows are known to be new" in card and "had to do without postcode" in card


def test_a_refit_knows_rows_that_were_numbered_anew(project):
    rows = loans(0, 600).drop("applied")
    project.amend(data={"id": "id"}).write(train=rows).start(0)
    project.amend(name="again").write(train=rows.with_columns(pl.col("id") + 1000))
    refit(project.rules, "test", Workspace(project.root), Observer(), awake_time())
    assert "Only 0 of the audited rows" in (project.root / "experiments/again/model-card.md").read_text()

    project.amend(name="flipped", data={"positive": 0})
    with pytest.raises(runner.RunnerError, match="the same labels and `positive`"):
        refit(project.rules, "test", Workspace(project.root), Observer(), awake_time())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("test", pl.col("use"), "Give the contract a new `name`"),
        ("later", pl.lit("many").alias("use"), 'reads "use" as number, and the new data has text'),
        ("later", None, "reads use, which the new data lacks"),
    ],
)
def test_a_refit_that_cannot_be_the_same_recipe_is_refused(lender, name, change, message):
    rows = loans(0, 600)
    lender.amend(name=name).write(train=rows.drop("use") if change is None else rows.with_columns(change))
    with pytest.raises(runner.RunnerError, match=message):
        refit(lender.rules, "test", Workspace(lender.root), Observer(), awake_time())
    assert Workspace(lender.root).run_names() == ["test"]
