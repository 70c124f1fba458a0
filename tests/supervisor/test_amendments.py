import polars as pl
import pytest
import simulated
from projects import wait_for

from runner import RunnerError


@pytest.mark.slow
def test_a_live_run_takes_amendments_and_refuses_frozen_edits(project):
    simulated.flat(project)
    project.amend(promotion={"min_gain": 0.5}).drop("a.sql", "SELECT _row, signal, faint FROM extra")
    with project.live("--max-rounds", 50) as process:
        wait_for(lambda: len(project.rounds()) == 2)
        assert project.rounds()[1]["rule"] == "promotion.min_gain"

        project.amend(promotion={"min_gain": "0.03%"})
        retry = wait_for(lambda: project.rounds()[2:])[0]
        assert project.events("amended")[0]["diff"] == {"promotion.min_gain": {"old": "0.5", "new": "0.03%"}}
        assert (retry["verdict"], retry["author"], retry["cause"]["of"]) == ("promoted", "supervisor", 1)

        for count, edit in enumerate(
            [{"evaluation": {"folds": 2}}, {"scope": {"forbidden_columns": ["nope"]}}], start=1
        ):
            project.amend(**{"evaluation": {"folds": 3}} | edit)
            wait_for(lambda n=count: sum(w["rule"] == "amendment" for w in project.events("warning")) == n)
        assert "evaluation.folds changed" in project.markdown
        assert len(project.events("amended")) == 1

        project.amend(scope={"forbidden_columns": ["extra.signal", "x"]})
        forced = wait_for(lambda: project.rounds()[3:])[0]
        assert (forced["verdict"], forced["rule"]) == ("promoted", "scope.forbidden_columns")
        assert forced["champion"]["features"] == ["u", "v", "w", "kind", "faint"]
        assert forced["gain"] < -0.1

        project.amend(stopping={"max_rounds": 3})
        assert process.wait(120) == 0
    assert project.events("stopped")[0]["rule"] == "stopping.max_rounds"

    # The model no longer needs the forbidden columns at all.
    rows, extra = (pl.read_csv(project.data / f"{name}.csv") for name in ("test", "extra"))
    scores = project.start(3).predict(rows.drop("x"), {"extra": extra.drop("signal")})
    assert scores["bad"].tolist() == pl.read_csv(project.folder / "submission.csv")["bad"].to_list()


def test_the_champion_is_brought_inside_new_limits_even_in_a_finished_run(baseline_copy):
    project = baseline_copy
    project.amend(simplicity={"max_features": 2}, scope={"monotone": {"x": "decreasing"}})
    scores = project.start().predict(pl.DataFrame({"x": [-2.0, 0.0, 2.0], "kind": "a", "u": 0, "v": 0, "w": 0}))["bad"]
    assert len(project.rounds()[-1]["champion"]["features"]) == 2
    assert scores.is_monotonic_decreasing
    assert sorted(path.name for path in (project.folder / "models").iterdir()) == ["1", "2"]


def test_a_looser_threshold_reopens_a_run_that_ended_on_a_plateau(project):
    simulated.flat(project)
    project.amend(promotion={"min_gain": 0.5}, stopping={"patience": 1}).drop("a.sql", simulated.SIGNAL).start(2)
    assert project.events()[-1]["rule"] == "stopping.patience"
    project.amend(promotion={"min_gain": 0}).start(2)
    assert [round_["verdict"] for round_ in project.rounds()[1:]] == ["rejected", "promoted"]


def test_a_resume_refuses_frozen_edits_and_changed_data_and_loses_nothing(baseline_copy):
    project = baseline_copy
    train = pl.read_csv(project.data / "train.csv")
    before = project.journal.read_bytes()
    project.drop("waiting.sql", simulated.SIGNAL)
    with pytest.raises(RunnerError, match=r"line \d+: evaluation.seed changed.*pick a new `name`"):
        project.amend(evaluation={"seed": 1}).start(5)
    with pytest.raises(RunnerError, match=r"the training data changed.*pick a new `name`"):
        project.amend(evaluation={"seed": 0}).write(train=train.head(399)).start(5)
    assert project.journal.read_bytes() == before
    assert (project.inbox / "waiting.sql").exists()


@pytest.mark.slow
def test_from_keeps_a_feature_that_replaced_a_column_and_outlived_a_sibling(project):
    simulated.flat(project)
    sql = "SELECT _row, signal AS u, noise FROM extra;"
    project.judge(swap={"action": "add_features", "sql": sql, "replaces": ["u"]})
    project.amend(scope={"forbidden_columns": ["noise"]}).start(1)
    old = project.rounds()[-1]["champion"]
    project.amend(name="next").start(1, from_run="test")
    assert project.rounds()[-1]["champion"] == old | {"round": 1}


@pytest.mark.slow
def test_from_carries_features_and_lessons_to_a_new_extract(project):
    simulated.flat(project)
    project.judge(noise="SELECT _row, noise FROM extra", signal=simulated.SIGNAL)
    old_holdout = project.events("holdout")[0]
    simulated.flat(project, seed=1)
    project.amend(name="next").start(1, from_run="test")
    inherited, brief = project.rounds()[1], (project.folder / "brief.md").read_text()
    assert (inherited["verdict"], inherited["cause"]["kind"], inherited["added"]) == (
        "promoted",
        "inherited",
        ["signal"],
    )
    assert "noise: rejected" in brief
    assert f"{old_holdout['score']:.4f}" not in brief + str(project.events("started"))
    with pytest.raises(RunnerError, match='no run "tset"'):
        project.amend(name="third").start(from_run="tset")
