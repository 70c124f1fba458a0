"""Labels that are meant to be out of reach change nothing."""

import numpy as np
import polars as pl
import pytest
import simulated
from projects import Project, decisions

from runner.contract.loading import load_contract
from runner.data.splits import make_splits


def with_labels_redrawn(project, train, choose):
    """Write the training file again, with random labels in the rows that `choose` picks from the splits."""
    dataset = project.load()
    rows = choose(make_splits(dataset, load_contract(project.rules).contract))
    redrawn = pl.Series(np.random.RandomState(1).randint(2, size=train.height))
    chosen = pl.col("id").is_in(dataset.rows["id"].gather(rows).to_list())
    return project.write(train=train.with_columns(bad=pl.when(chosen).then(redrawn).otherwise("bad")))


@pytest.mark.parametrize("make", [simulated.flat, simulated.lender])
@pytest.mark.slow
def test_the_holdouts_labels_change_no_round_brief_or_verdict(tmp_path, make):
    honest, redrawn = (Project(tmp_path / name).amend(evaluation={"folds": 2}) for name in "ab")
    make(honest)
    with_labels_redrawn(redrawn, make(redrawn), lambda splits: splits.holdout.scored)
    for rounds in (2, 5):
        for project in (honest, redrawn):
            project.drop("nudge.md", "tune it" if rounds == 2 else "prune it").start(rounds, agent="builtin")
        assert len(honest.rounds()) == rounds + 1
        for kind in ("round", "warning", "nudge"):
            assert decisions(honest.events(kind)) == decisions(redrawn.events(kind))
        assert (honest.folder / "brief.md").read_text() == (redrawn.folder / "brief.md").read_text()
    assert honest.events("holdout")[-1]["score"] > redrawn.events("holdout")[-1]["score"] + 0.1
    assert [event["opening"] for event in honest.events("holdout")] == [1, 2]


def test_tuning_and_importances_never_see_the_rows_that_judge_them(tmp_path):
    baselines_and_choices = []
    for name in ("honest", "redrawn"):
        project = Project(tmp_path / name)
        train = simulated.flat(project)
        if name == "redrawn":
            # Features are shuffled and not labels, so that stratifying deals the same rows to discovery.
            dataset = project.load()
            splits = make_splits(dataset, load_contract(project.rules).contract)
            kept = pl.col("id").is_in(dataset.rows["id"].gather(splits.discovery).to_list())
            project.write(
                train=train.with_columns(pl.when(kept).then(c).otherwise(pl.col(c).shuffle(0)) for c in "xuvw")
            )
        tuned = project.judge(tuned={"action": "tune", "trials": 4})["tuned"]
        baselines_and_choices.append((project.rounds()[0], tuned["recipe"]))
    (honest, honest_choice), (redrawn, redrawn_choice) = baselines_and_choices
    assert (honest["importances"], honest_choice) == (redrawn["importances"], redrawn_choice)
    assert honest["score"] > redrawn["score"] + 0.05


def test_openings_are_counted_across_the_workspace(baseline_copy):
    project = baseline_copy
    project.amend(name="again").start()
    holdout = project.events("holdout")[0]
    assert holdout["opening"] == 2
    assert (holdout["gain"], holdout["score"]) == (0, holdout["baseline"])
    assert "Nothing beat the baseline" in holdout["reason"]


def test_there_may_be_no_holdout(project):
    simulated.flat(project, rows=400)
    project.amend(evaluation={"holdout": 0}).start()
    assert project.events("holdout") == []
    assert pl.read_csv(project.folder / "submission.csv").height == 50


def test_without_refit_the_model_shipped_is_the_one_measured(project):
    from sklearn.metrics import roc_auc_score

    train = simulated.flat(project)
    project.amend(evaluation={"refit": False}).judge(signal=simulated.SIGNAL)
    dataset = project.load()
    sealed = dataset.rows["id"].gather(make_splits(dataset, load_contract(project.rules).contract).holdout.scored)
    rows = train.filter(pl.col("id").is_in(sealed.to_list()))
    holdout = project.events("holdout")[0]
    assert roc_auc_score(rows["bad"], project.start(1).predict(rows)["bad"]) == pytest.approx(holdout["score"])
    assert 0 < holdout["interval"][0] < holdout["gain"] < holdout["interval"][1]
