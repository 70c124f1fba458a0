"""Ensembles that are chosen from every model measured so far, on simulated rows."""

import numpy as np
import polars as pl
import pytest
import simulated
from projects import Project
from scipy.special import expit

from runner.records.recipe import Recipe
from runner.search.library_choice import LibraryChoice

SELECT = {"action": "ensemble", "method": "select"}


def recipe_of(project, round_):
    return Recipe.model_validate_json((project.folder / f"rounds/{round_['round']:04d}/recipe.json").read_text())


def parts(project, **evaluation):
    """Measure two models that each see part of what matters, and one that sees nothing. None beats the baseline."""
    random = np.random.RandomState(0)
    values = random.normal(size=(9, 1600)).round(3)
    bad = random.rand(1600) < expit(0.8 * values[:8].sum(axis=0))
    frame = pl.DataFrame(dict(zip("abcdefghz", values, strict=True)) | {"id": range(1600), "bad": bad.astype(int)})
    project.amend(data={"id": "id", "test": "test.csv"}, evaluation=evaluation)
    project.write(train=frame.head(1500), test=frame.tail(100).drop("bad"))
    linear = {"action": "set_model", "model": "linear", "parent": 0}
    return project.judge(
        left=linear | {"features": list("abcdef")},
        right=linear | {"features": list("cdefgh")},
        z=linear | {"features": ["z"]},
    )


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("library"))
    return project, parts(project)


@pytest.fixture
def library(measured, tmp_path):
    return measured[0].copy_to(tmp_path)


@pytest.fixture(scope="module")
def chosen(measured, tmp_path_factory):
    original, losers = measured
    project = original.copy_to(tmp_path_factory.mktemp("chosen"))
    return project, losers, project.judge(select=SELECT)["select"]


def test_losers_of_an_earlier_sitting_make_a_champion_and_a_useless_one_stays_out(chosen):
    project, losers, select = chosen
    assert {round_["verdict"] for round_ in losers.values()} == {"rejected"}
    assert select["verdict"] == "promoted"
    assert {1, 2} <= set(select["members"]) and 3 not in select["members"]
    assert project.events("holdout")[-1]["gain"] > 0


def test_its_score_is_marked_down_by_its_optimism_and_verifies(chosen):
    project, _, select = chosen
    assert 0 < recipe_of(project, select).optimism < 0.01
    assert "marked down by" in select["reason"]
    project.invoke("verify")


@pytest.mark.slow
def test_a_later_ensemble_is_marked_down_no_less_than_the_champion(chosen, tmp_path, monkeypatch):
    original, _, first = chosen
    project = original.copy_to(tmp_path)
    choose = LibraryChoice.best
    monkeypatch.setattr(LibraryChoice, "best", lambda *arguments: (choose(*arguments)[0], 0.0))
    outer = {"action": "set_model", "model": "linear", "parent": 0, "features": list("abgh")}
    later = project.judge(outer=outer, select_again=SELECT)["select_again"]
    assert recipe_of(project, later).optimism == recipe_of(project, first).optimism > 0


@pytest.mark.slow
def test_the_limit_on_models_binds_and_is_named(project):
    parts(project.amend(simplicity={"max_models": 2}))
    select = project.judge(select=SELECT)["select"]
    assert len(select["models"]) == 2 and select["limited_by"] == ["simplicity.max_models"]


def test_a_model_whose_predictions_were_edited_is_left_out(library):
    project = library
    path = project.folder / "rounds/0001/predictions.npy"
    np.save(path, np.load(path).round())
    assert 1 not in project.judge(select=SELECT)["select"]["members"]


@pytest.mark.slow
def test_a_model_of_a_column_that_was_forbidden_since_is_left_out(library):
    project = library
    project.amend(scope={"forbidden_columns": ["a"]}).drop("select.yaml", {"name": "select"} | SELECT).start(5)
    select = project.rounds()[-1]
    assert select["proposal"]["name"] == "select" and 2 in select["members"]
    assert {0, 1}.isdisjoint(select["members"]) and "a" not in select["champion"]["features"]


@pytest.mark.slow
def test_under_a_metric_of_labels_the_ensemble_has_one_threshold(project):
    parts(project, metric="f1")
    select = project.judge(select=SELECT)["select"]
    assert select["score"] > project.rounds()[0]["score"]
    assert set(pl.read_csv(project.folder / "submission.csv")["bad"]) == {0, 1}


def test_one_model_is_no_library(project):
    simulated.flat(project, rows=400)
    assert "needs two measured models" in project.judge(select=SELECT)["select"]["reason"]


def test_a_member_that_dropped_some_statistics_joins_one_that_kept_them_and_their_helper(project):
    simulated.flat(project, rows=400)
    statistics = [
        {"name": "by_kind", "measure": "mean", "by": ["kind"], "column": "x"},
        {"name": "by_sign", "measure": "mean", "by": ["sign"], "column": "x"},
    ]
    both = {"sql": "SELECT _row, u > 0 AS sign FROM base", "tool": "statistics", "args": {"statistics": statistics}}
    rounds = project.judge(
        both=both | {"features": ["by_kind", "by_sign"]},
        one={"action": "set_model", "model": "linear", "features": ["x", "by_kind"], "parent": 1},
        blend={"action": "ensemble", "rounds": [2, 1]},
    )
    assert sorted(rounds["blend"]["models"]) == ["lightgbm", "linear"]
