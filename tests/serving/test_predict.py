"""A finished run scores new rows as its submission did, warns of what is unusual in them, and names what is wrong."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import simulated
from projects import Project

import runner
from runner import RunnerError


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """Return a project whose champion reads a related table, its finished run, and its test rows."""
    project = Project(tmp_path_factory.mktemp("predict"))
    train = simulated.lender(project).with_columns(shop=pl.Series(np.random.RandomState(0).choice(["a", "b"], 2400)))
    test = train.sample(40, seed=0).drop("bad", "w")
    project.amend(data={"test": "test.csv", "sample_submission": "sample.csv"})
    project.write(train=train, test=test, sample=test.select(risk=0, ID="id").reverse())
    project.judge(late="SELECT _row, avg(late) AS mean_late FROM events GROUP BY _row")
    return project, runner.load_run(workspace=project.root), test


def test_the_submission_has_the_samples_shape_and_predict_agrees(lender):
    project, run, test = lender
    submission = pl.read_csv(project.folder / "submission.csv")
    assert (submission.columns, submission["ID"].to_list()) == (["risk", "ID"], test["id"].reverse().to_list())
    assert run.predict(test).to_dict("list") == submission.reverse().to_dict(as_series=False)


def test_one_row_alone_and_columns_in_any_order(lender):
    _, run, test = lender
    frame = test.to_pandas().set_axis(range(100, 140))
    batch = run.predict(frame)
    assert list(batch.index) == list(frame.index)
    pd.testing.assert_frame_equal(run.predict(frame.iloc[[7], ::-1]), batch.iloc[[7]], check_exact=True)
    assert list(run.predict(frame.iloc[:0]).columns) == ["risk", "ID"]


def test_refreshed_tables_count_only_before_the_decision(lender):
    project, run, test = lender
    row = test.head(1)
    events = pl.read_csv(project.data / "events.csv", try_parse_dates=True)

    def risk(days):
        new = row.select("customer", at=pl.col("applied") + pl.duration(days=days), kind=pl.lit("payment"), late=-500.0)
        return run.predict(row, {"events": pl.concat([events, new])})["risk"][0]

    unchanged = run.predict(row)["risk"][0]
    assert risk(0) == unchanged
    with pytest.warns(UserWarning, match="events.late .1 row, such as -500"):
        assert risk(-1) < unchanged


def test_surprises_are_scored_by_a_stated_rule_and_counted(lender):
    _, run, test = lender
    with pytest.warns(UserWarning, match="scored as") as caught:
        scores = run.predict(test.head(2).with_columns(income=None, shop=pl.lit("new")))
    assert [str(warning.message).split(": ")[1] for warning in caught] == ["shop (2 rows).", "income (2 rows)."]
    assert scores["risk"].between(0, 1).all()


def test_bad_input_is_named(lender):
    _, run, test = lender
    for frame, tables, message in [
        (test.drop("income"), None, 'it lacks "income"'),
        (test.with_columns(income=pl.lit("lots")), None, "row 1: .income. holds 'lots', which is not a number"),
        (test.with_columns(applied=None), None, "decision time"),
        (test, {"event": test}, 'Did you mean "events"'),
        ([1, 2], None, "must be a pandas or Polars"),
    ]:
        with pytest.raises(RunnerError, match=message):
            run.predict(frame, tables)


@pytest.mark.slow
def test_the_command_needs_only_the_model_and_the_tables(lender, tmp_path):
    project, run, test = lender
    moved = Project(shutil.copytree(project.root, tmp_path / "moved"))
    baseline = moved.invoke("predict", "--input", "data/test.csv", "--out", "baseline.csv", "--round", 0)
    assert "from round 0" in baseline.stdout
    shutil.move(moved.data / "events.csv", moved.root / "new.csv")
    for gone in ("data", "rules", "feature_cache", "experiments/test/rounds"):
        shutil.rmtree(moved.root / gone)
    test.write_csv(moved.root / "rows.csv", separator=";", decimal_comma=True)
    flags = ["predict", "--input", "rows.csv", "--out", "out.csv"]
    with pytest.raises(RunnerError, match="--table events=FILE"):
        moved.invoke(*flags)
    assert moved.cli(*flags, "--table", "events=new.csv").returncode == 0
    scores = pl.read_csv(moved.root / "out.csv")["risk"].to_list()
    assert scores == run.predict(test)["risk"].tolist() != pl.read_csv(moved.root / "baseline.csv")["risk"].to_list()


@pytest.mark.parametrize("metric", ["accuracy", "logloss"])
def test_many_classes(project, metric):
    random = np.random.RandomState(0)
    x = random.normal(size=400)
    labels = np.array(["=low", "mid, ish", "High"])[np.digitize(x + random.normal(0, 0.4, 400), [-0.5, 0.5])]
    train = pl.DataFrame({"id": [f"{n:04d}" for n in range(400)], "x": x, "bad": ["once", *labels[1:]]})
    test = pl.DataFrame({"id": ["007", "7"], "x": [-3.0, 3.0]})
    project.amend(data={"id": "id", "test": "test.csv"}, evaluation={"metric": metric}).write(
        train=train, test=test
    ).start()
    submission = pl.read_csv(project.folder / "submission.csv", schema_overrides={"id": pl.String})
    if metric == "accuracy":
        assert submission.rows() == [("007", "=low"), ("7", "High")]
    else:
        assert submission.columns == ["id", "=low", "High", "mid, ish", "once"]
        assert submission.drop("id").sum_horizontal().to_list() == pytest.approx([1, 1])
        assert submission["=low"][0] > 0.7


@pytest.mark.parametrize("metric", ["rmse", "rmsle", "mae", "smape"])
def test_amounts_and_weights(project, metric):
    random = np.random.RandomState(0)
    x = random.randint(1, 6, 600)
    counts = random.rand(600) < 0.5
    amounts = np.where(counts, 100 * x, 5000) + random.normal(0, 3, 600)
    train = pl.DataFrame({"x": x, "bad": [f"${amount:,.2f}" for amount in amounts], "w": np.where(counts, 1, 1e-6)})
    run = project.amend(data={"weight": "w"}, evaluation={"metric": metric}).write(train=train).start()
    assert run.predict(pd.DataFrame({"x": [1, 5]}))["bad"].tolist() == pytest.approx([100, 500], rel=0.1)


def test_later_files_are_read_as_the_training_file_was(project):
    random = np.random.RandomState(0)
    amount = random.uniform(0, 4, 600).round(2)
    count = random.randint(20, size=600)
    bad = (amount - 2 + 3 * (count % 2 - 0.5) + random.normal(0, 1.5, 600)) > 0
    pl.DataFrame({"amount": amount, "count": count, "bad": bad}).write_csv(
        project.data / "train.csv", separator=";", decimal_comma=True
    )
    assert project.amend().judge(odd='SELECT _row, "count" % 2 AS odd FROM base')["odd"]["verdict"] == "promoted"
    run = runner.load_run(workspace=project.root)
    as_typed = run.predict(pl.DataFrame({"amount": ["1,234"], "count": [7]}))
    assert as_typed.equals(run.predict(pl.DataFrame({"amount": [1.234], "count": [7]})))
    with pytest.warns(UserWarning, match="Fractions or times of day are in count"):
        run.predict(pl.DataFrame({"amount": [1.0], "count": [7.5]}))


def test_the_public_names_are_few_and_imported_lazily():
    assert sorted(runner.__all__) == ["Run", "RunnerError", "load_run", "start"]
    assert (
        subprocess.run([sys.executable, "-c", "import runner, sys; sys.exit('polars' in sys.modules)"]).returncode == 0
    )
