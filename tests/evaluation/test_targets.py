"""Several targets, a metric of the user's own, a fold column and thresholds, on simulated data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics

from runner import RunnerError


def table(project, rows=900, **targets):
    """Write a table whose targets are functions of x, z and a uniform draw. Return its test rows with their answers."""
    random = np.random.RandomState(0)
    x, z = random.normal(size=(2, rows + 300)).round(3)
    outcomes = {name: rule(x, z, random.rand(len(x))) for name, rule in targets.items()}
    frame = pl.DataFrame({"id": range(len(x)), "x": x, "z": z, "part": np.arange(len(x)) % 5, **outcomes})
    project.amend(data={"id": "id", "test": "test.csv", "target": list(targets)})
    project.write(train=frame.head(rows), test=frame.tail(300).drop(*targets))
    return frame.tail(300).to_pandas()


def submission(project):
    return pd.read_csv(project.folder / "submission.csv")


@pytest.mark.slow
def test_several_targets_go_through_every_kind_of_round(project):
    test = table(project, a=lambda x, z, u: 1 * (u < expit(2 * x)), b=lambda x, z, u: 1 * (u < expit(2 * z - 1)))
    project.write(sample=pl.DataFrame({"b": 0.5, "id": test["id"][::-1].tolist(), "a": 0.5}))
    project.amend(data={"sample_submission": "sample.csv"}, evaluation={"folds": 2})
    python = "def fit(X, y, weights):\n return y.mean(0)\ndef predict(X, state):\n return [state] * len(X)"
    rounds = project.judge(
        means={"tool": "target_encoding", "args": {"columns": ["part"]}},
        own={"action": "set_model", "python": python},
        blend={"action": "ensemble", "models": ["lightgbm", "linear", "forest", "neural", "kernel", "scorecard"]},
    )
    assert [len(rounds["means"]["added"]), round(rounds["own"]["score"], 9), rounds["blend"]["verdict"]] == [
        2,
        0.5,
        "promoted",
    ]
    written = submission(project)
    assert (list(written), written["id"].tolist()) == (["b", "id", "a"], test["id"].tolist()[::-1])
    assert min(metrics.roc_auc_score(test[name][::-1], written[name]) for name in "ab") > 0.8
    again = project.start(3).predict(test[::-1])
    np.testing.assert_allclose(again[["a", "b"]], written[["a", "b"]], atol=1e-9)


def test_several_amounts_and_a_leak_of_one(project):
    test = table(project, a=lambda x, z, u: x + u, b=lambda x, z, u: 100 * (z + u))
    train = pl.read_csv(project.data / "train.csv")
    project.write(train=train.with_columns(copy=pl.col("b")), test=pl.from_pandas(test).rename({"b": "copy"}).drop("a"))
    project.amend(evaluation={"metric": "rmse"}).start()
    assert project.flagged("quarantined") == {"copy"}
    assert min(metrics.r2_score(test[name], submission(project)[name]) for name in "ab") > 0.85


def test_targets_of_different_kinds_are_refused(project):
    table(project, a=lambda x, z, u: 1 * (x > 0), b=lambda x, z, u: (3 * u).astype(int))
    with pytest.raises(RunnerError, match=r'must share two labels.*"b"'):
        project.start()


@pytest.mark.parametrize(
    ("body", "target", "found"),
    [
        ("brier_score_loss(y, p)", lambda x, z, u: 1 * (u < expit(x * z * 3)), ["classes", "probabilities", "lower"]),
        (
            "cohen_kappa_score(y, p, weights='quadratic')",
            lambda x, z, u: np.digitize(x * z + u, [0, 0.5, 1]) + 1,
            ["classes", "labels", "higher"],
        ),
        ("r2_score(y, p)", lambda x, z, u: x * z + u, ["amounts", "probabilities", "higher"]),
    ],
)
@pytest.mark.slow
def test_a_metric_of_your_own_decides_promotion(project, body, target, found):
    table(project, bad=target)
    (project.rules.parent / "mine.py").write_text(f"from sklearn import metrics\ndef own(y, p): return metrics.{body}")
    project.amend(evaluation={"metric": "mine.py:own"}, scope={"models": ["linear"]})
    rounds = project.judge(noise="SELECT _row, hash(x) % 9 AS n FROM base", real="SELECT _row, x * z AS xz FROM base")
    evaluation = project.events("started")[0]["contract"]["evaluation"]
    assert [evaluation[key] for key in ("task", "predictions", "better")] == found
    assert [round_["verdict"] for round_ in rounds.values()] == ["rejected", "promoted"]
    assert project.events("holdout")[0]["interval"][0] > 0
    (project.rules.parent / "mine.py").write_text(
        f"from sklearn import metrics\ndef own(y, p): return 2*metrics.{body}"
    )
    with pytest.raises(RunnerError, match="the metric's file changed"):
        project.start(5)


@pytest.mark.slow
def test_the_error_of_an_own_metric_is_near_the_built_in_one(project):
    table(project, rows=3000, bad=lambda x, z, u: 1 * (u < expit(x + x * z)))
    (project.rules.parent / "mine.py").write_text("from sklearn.metrics import roc_auc_score")
    proposal = "SELECT _row, x * z AS xz FROM base"
    rounds = []
    for name, metric in [("ours", "auc"), ("theirs", "mine.py:roc_auc_score")]:
        project.amend(name=name, evaluation={"metric": metric}, scope={"models": ["linear"]})
        rounds.append(project.judge(real=proposal)["real"])
    by_built_in_metric, by_own_metric = rounds
    assert by_built_in_metric["gain"] == pytest.approx(by_own_metric["gain"])
    assert by_built_in_metric["stderr"] == pytest.approx(by_own_metric["stderr"], rel=0.3)


@pytest.mark.parametrize(
    ("code", "message"),
    [("def other(y, p): 0", 'no function "own"'), ("def own(y, p): return 1", "shuffled"), ("def (", "SyntaxError")],
)
def test_a_broken_metric_is_refused_at_the_start(project, code, message):
    table(project, bad=lambda x, z, u: 1 * (u < 0.5))
    (project.rules.parent / "mine.py").write_text(code)
    with pytest.raises(RunnerError, match=f"line .*{message}"):
        project.amend(evaluation={"metric": "mine.py:own"}).start()


def test_a_fold_column_is_followed_and_hidden(project):
    table(project, rows=500, bad=lambda x, z, u: 1 * (u < expit(x)))
    rounds = project.amend(data={"fold": "part"}).judge(peek="SELECT _row, part AS p FROM base")
    assert (rounds["peek"]["verdict"], project.rounds()[0]["champion"]["features"]) == ("refused", ["x", "z"])
    assert "100 are sealed" in project.markdown and "4 column folds" in project.markdown
    scored = ~np.isnan(np.load(project.folder / "rounds/0000/predictions.npy")[0, :, 0])
    assert set(project.load().folds.filter(pl.Series(scored))) == {0, 1, 2, 3}


def test_the_threshold_for_f1_is_learned_and_travels_with_the_model(project):
    test = table(project, rows=3000, bad=lambda x, z, u: np.where(u < expit(x - 2.6), "yes", "no"))
    run = project.amend(data={"positive": "yes"}, evaluation={"metric": "f1"}, scope={"models": ["linear"]}).start()
    at_one_half = metrics.f1_score(test["bad"] == "yes", expit(test["x"] - 2.6) > 0.5)
    assert metrics.f1_score(test["bad"], submission(project)["bad"], pos_label="yes") > at_one_half + 0.1
    assert run.predict(test)["bad"].tolist() == submission(project)["bad"].tolist()
