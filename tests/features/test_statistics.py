"""Statistics of groups and of earlier rows against their definitions, row by row, and in a shipped model. Simulated."""

import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import simulated
from projects import Project
from scipy.special import expit

from runner.data.folds import LearningParts
from runner.features.statistics import training
from runner.features.statistics.cells import Cells
from runner.features.statistics.earlier import MICROSECONDS_IN_A_DAY, Timeline
from runner.records.statistics import Statistic

random = np.random.RandomState(0)
ROWS = 300
KEY = random.choice(["a", "b", "c", None, "rare"], ROWS, p=[0.4, 0.3, 0.2, 0.09, 0.01])
AMOUNT = np.where(random.rand(ROWS) < 0.1, np.nan, random.randint(1, 9, ROWS))
DAY = random.permutation(ROWS) / 4
CELLS = Cells({"key": pl.Series(KEY.tolist()), "amount": pl.Series(AMOUNT, nan_to_null=True)})


def of_known(function):
    return lambda others, own: function(known, own) if len(known := others[~np.isnan(others)]) else np.nan


OF_AMOUNTS = {
    "mean": of_known(lambda others, own: others.mean()),
    "std": of_known(lambda others, own: others.std()),
    "difference": of_known(lambda others, own: own - others.mean()),
    "ratio": of_known(lambda others, own: own / others.mean()),
    "distinct": lambda others, own: len(np.unique(others)),
    "count": lambda others, own: len(others),
}
AMONG_TRAINING = OF_AMOUNTS | {"min": of_known(lambda o, _: o.min()), "max": of_known(lambda o, _: o.max())}
AMONG_EARLIER = OF_AMOUNTS | {
    "sum": lambda others, own: np.nansum(others),
    "last": lambda others, own: others[-1] if len(others) else np.nan,
    "change": lambda others, own: own - others[-1] if len(others) else np.nan,
}


def statistic(measure, **fields):
    column = {} if measure in ("count", "target_mean", "since_last", "since_first") else {"column": "amount"}
    return Statistic(name="s", measure=measure, by=["key"], **column, **fields)


def earlier_rows(row, days=np.inf):
    rows = np.flatnonzero((KEY[row] == KEY) & (DAY[row] > DAY) & (DAY[row] - days <= DAY))
    return rows[np.argsort(DAY[rows])]


@pytest.mark.parametrize("measure", AMONG_TRAINING)
def test_a_scored_row_gets_the_measure_of_the_training_rows_of_its_key(measure):
    train = np.arange(200)
    scored = np.array([row for row in range(200, ROWS) if KEY[row] in KEY[train]])
    table = training.learn(statistic(measure), CELLS, training.Labelled(train, np.zeros(ROWS), np.ones(ROWS)))
    values = training.values_from(
        statistic(measure), table.look_up(CELLS.groups(["key"]).of_row[scored]), CELLS, scored
    )
    expected = [AMONG_TRAINING[measure](AMOUNT[train][KEY[train] == KEY[row]], AMOUNT[row]) for row in scored]
    np.testing.assert_allclose(values, expected)


def test_a_training_rows_target_mean_does_not_tell_its_own_label():
    rows = np.arange(ROWS)
    parts = LearningParts(rows % 8, 1 - np.eye(8), None)
    labels = 1.0 * (np.random.RandomState(1).rand(ROWS) < np.where(KEY == "a", 0.8, 0.2))

    def means(labels):
        labelled = training.Labelled(rows, labels, np.ones(ROWS))
        table = training.learn(statistic("target_mean"), CELLS, labelled)
        return training.values_in_training(statistic("target_mean"), table, CELLS, labelled, parts)

    before = means(labels)
    assert before[KEY == "a"].min() > 0.6 and before[KEY == "b"].max() < 0.4
    row, other = np.flatnonzero(KEY == "c")[:2]
    moved = np.abs(means(np.where(rows == row, 1 - labels, labels)) - before)
    # Only the overall mean and the smoothing, which all rows share, reach the row itself.
    assert row % 8 != other % 8 and moved[row] < moved[other] / 10


def test_a_training_rows_count_does_not_tell_how_many_rows_its_own_unit_has():
    units = np.repeat([0, 1, 2, 3], [1, 2, 6, 3])
    rows = np.arange(len(units))
    cells = Cells({"key": pl.Series(["shared"] * 9 + ["alone"] * 3)})
    labelled = training.Labelled(rows, np.zeros(len(rows)), np.ones(len(rows)))
    table = training.learn(statistic("count"), cells, labelled)
    parts = LearningParts(units % 2, 1 - np.eye(2), units)
    assert training.values_in_training(statistic("count"), table, cells, labelled, parts).tolist() == [6] * 9 + [0] * 3


@pytest.mark.parametrize(
    ("measure", "days"), [*((measure, None) for measure in AMONG_EARLIER), ("count", 7), ("mean", 7), ("sum", 2.5)]
)
def test_a_row_gets_the_measure_of_the_earlier_rows_of_its_key(measure, days):
    values = Timeline(DAY * MICROSECONDS_IN_A_DAY).values(statistic(measure, among="earlier", days=days), CELLS)
    expected = [AMONG_EARLIER[measure](AMOUNT[earlier_rows(row, days or np.inf)], AMOUNT[row]) for row in range(ROWS)]
    np.testing.assert_allclose(values, expected, atol=1e-7)


def test_the_time_since_the_last_row_ignores_rows_of_the_same_instant():
    whole_days = np.floor(DAY / 3)
    values = Timeline(whole_days * MICROSECONDS_IN_A_DAY).values(statistic("since_last", among="earlier"), CELLS)
    for row in range(ROWS):
        before = whole_days[(KEY[row] == KEY) & (whole_days < whole_days[row])]
        np.testing.assert_allclose(values[row], whole_days[row] - before.max() if len(before) else np.nan)


def proposal(*statistics, **fields):
    return {"tool": "statistics", "args": {"statistics": list(statistics)}} | fields


@pytest.fixture(scope="module")
def payments(tmp_path_factory):
    """A payment is bad if it follows its card's last one quickly, or is at a bad shop. The test rows come last."""
    project = Project(tmp_path_factory.mktemp("payments"))
    random = np.random.RandomState(0)
    rows = 3200
    times = [datetime(2022, 1, 1) + timedelta(hours=int(hour)) for hour in range(rows)]
    frame = pl.DataFrame({"id": range(rows), "at": times, "card": random.randint(80, size=rows)})
    frame = frame.with_columns(shop=random.randint(150, size=rows), amount=random.rand(rows).round(3))
    wait = frame.select(pl.col("at").diff().over("card").dt.total_hours().fill_null(999)).to_series().to_numpy()
    margin = 3 * (wait < 30) + 1.8 * random.normal(size=150)[frame["shop"]] - 1.5
    frame = frame.with_columns(bad=(random.rand(rows) < expit(margin)).astype(int))
    project.amend(data={"id": "id", "time": "at", "test": "test.csv"}, evaluation={"label_delay": "1d"})
    project.write(train=frame.head(3000), test=frame.tail(200).drop("bad"))
    rounds = project.judge(
        wait=proposal({"name": "wait", "measure": "since_last", "by": ["card"], "among": "earlier"}),
        shops=proposal(
            {"name": "shop_rate", "measure": "target_mean", "by": ["shop_code"]},
            {"name": "amount_rank", "measure": "rank", "by": ["shop"], "column": "amount"},
            sql="SELECT _row, 's' || shop AS shop_code FROM base",
            features=["shop_rate", "amount_rank"],
        ),
        of_the_target=proposal(
            {"name": "leak", "measure": "last", "by": ["card"], "column": "bad", "among": "earlier"}
        ),
        no_such_measure=proposal({"name": "typo", "measure": "since_last", "by": ["card"]}),
    )
    return project, rounds


def test_statistics_that_hold_a_signal_are_promoted_and_a_helper_is_no_input(payments):
    _, rounds = payments
    assert [rounds[name]["verdict"] for name in ("wait", "shops")] == ["promoted", "promoted"]
    assert rounds["shops"]["champion"]["features"][-3:] == ["wait", "amount_rank", "shop_rate"]


def test_the_target_cannot_be_measured_and_a_wrong_measure_is_named(payments):
    _, rounds = payments
    assert rounds["of_the_target"]["verdict"] in ("refused", "failed") and "bad" in rounds["of_the_target"]["reason"]
    assert "among training rows the measures are" in rounds["no_such_measure"]["reason"]


@pytest.mark.slow
def test_the_champion_verifies_and_scores_later_rows_with_its_past_as_the_run_did(payments):
    project, _ = payments
    submitted = pl.read_csv(project.folder / "submission.csv")["bad"]
    project.invoke("verify")
    project.invoke("predict", "--input", "data/test.csv", "--out", "scores.csv", "--strict")
    np.testing.assert_allclose(pl.read_csv(project.root / "scores.csv")["bad"], submitted, atol=1e-6)


def test_its_export_scores_alike_and_says_that_it_holds_the_past(payments):
    project, _ = payments
    assert "every training row's time" in project.invoke("export").stderr
    script = [sys.executable, project.folder / "export/score.py", "--input", "data/test.csv", "--out", "exported.csv"]
    subprocess.run(script, cwd=project.root, check=True)
    exported, submitted = pl.read_csv(project.root / "exported.csv"), pl.read_csv(project.folder / "submission.csv")
    np.testing.assert_allclose(exported["bad"], submitted["bad"], atol=1e-6)


def test_rows_that_begin_long_after_training_get_a_warning(payments):
    project, _ = payments
    pl.read_csv(project.data / "test.csv").tail(50).write_csv(project.root / "late.csv")
    result = project.cli("predict", "--input", "late.csv", "--out", "late_scores.csv", "--strict")
    assert result.returncode == 2 and "Put the rows of those days in the input too" in result.stderr


def test_without_ids_a_new_row_on_the_last_training_day_does_not_hide_that_days_rows(project):
    random = np.random.RandomState(0)
    day = np.sort(random.randint(200, size=1200))
    frame = pl.DataFrame({"at": simulated.days(day), "shop": random.choice(["a", "b"], 1200)})
    busy = frame.select(pl.len().over("shop", "at")).to_series()
    by_day = dict(zip(zip(frame["shop"], day + 1, strict=True), busy, strict=True))
    frame = frame.with_columns(x=random.rand(1200).round(2))
    yesterday = np.array([by_day.get(key, 0) for key in zip(frame["shop"], day, strict=True)])
    frame = frame.with_columns(bad=(random.rand(1200) < expit(yesterday - 3)).astype(int))
    cut = np.flatnonzero(day == 190)[-1]
    project.amend(data={"time": "at", "test": "test.csv"}).write(train=frame[:cut], test=frame[cut:].drop("bad"))
    count = {"name": "yesterday", "measure": "count", "by": ["shop"], "among": "earlier", "days": 1}
    assert project.judge(count=proposal(count))["count"]["verdict"] == "promoted"
    scores = project.start(1).predict(frame[cut:].drop("bad"))
    np.testing.assert_allclose(scores["bad"], pl.read_csv(project.folder / "submission.csv")["bad"], atol=1e-6)
