"""Under `history` and `horizon`, no row of a simulated series sees past its origin."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulated import lender

import runner
from runner.contract.units import Span
from runner.data.history import regular_origins


def series(project, count=12, months=120):
    """Write seasonal series whose sizes differ a thousandfold. The first ends a year before the others."""
    random = np.random.RandomState(0)
    step = np.arange(months)
    times = pl.date_range(date(2000, 1, 1), date(2030, 1, 1), "1mo", eager=True)[:months]
    shops = []
    for number in range(count):
        shape = np.resize(random.uniform(0.5, 1.5, 12), months) * 1.005**step * random.lognormal(0, 0.04, months)
        frame = pl.DataFrame({"shop": f"s{number}", "month": times, "sales": shape * 10 ** random.uniform(2, 5)})
        shops.append(frame.head(-12) if number == 0 else frame)
    train = pl.concat([shop.head(-12) for shop in shops])
    test = pl.concat([shop.tail(12) for shop in shops])
    project.amend(
        data={"target": "sales", "test": "test.csv", "time": "month", "history": {"key": "shop"}},
        evaluation={"metric": "smape", "horizon": "12mo"},
    ).write(train=train, test=test.drop("sales"))
    return train, test


def test_no_row_sees_past_its_origin(project):
    train, _ = series(project)
    dataset = project.load()
    seen = pl.DataFrame(dataset.related.cut(dataset.rows, "history", ["month", "sales"]))
    latest = seen.group_by("_row").agg(last=pl.col("month").max()).join(dataset.rows, on="_row")
    assert (latest["last"].dt.month() == 12).all()
    assert (latest["last"].dt.year() == latest["month"].dt.year() - 1).all()
    assert latest.height == train.height - 12 * 12 + 12 * 12


def test_origins_keep_to_the_ends_of_months():
    times = pl.Series([date(2020, 3, 31), date(2020, 4, 30), date(2020, 1, 31)])
    origins = regular_origins(times, times.cast(pl.Datetime)[1], Span(months=1))
    assert origins.dt.date().to_list() == [date(2020, 2, 29), date(2020, 3, 31), date(2019, 12, 31)]


def test_the_built_in_agent_forecasts_series_of_any_size(project):
    _, test = series(project)
    run = project.start(2, agent="builtin")
    assert [(round_["proposal"]["name"], round_["verdict"]) for round_ in project.rounds()[1:]] == [
        ("sales_forecast", "promoted"),
        ("relative_to_naive", "promoted"),
    ]
    assert run.status()["suspect"] is None and "132 are sealed" in project.markdown
    written = pd.read_csv(project.folder / "submission.csv")["sales"]
    truth = test["sales"].to_numpy()
    assert np.mean(2 * np.abs(written - truth) / (written + truth)) < 0.055
    np.testing.assert_allclose(run.predict(test.drop("sales"))["sales"], written, rtol=1e-9)
    assert run.predict(test[5])["sales"][0] == pytest.approx(written[5], rel=1e-9)
    with pytest.warns(UserWarning, match="further than was tested"):
        run.predict(test[-1].with_columns(month=date(2011, 6, 1)))


def test_no_feature_is_computed_from_the_holdout(project):
    train, _ = series(project)
    project.write(train=train.with_columns(sales=pl.when(pl.col("month").dt.year() == 2008).then(7).otherwise("sales")))
    sql = "SELECT _row, CASE WHEN min(sales) = 7 THEN error('seen') ELSE max(sales) END AS top FROM history GROUP BY 1"
    project.amend(promotion={"min_gain": 10})
    assert project.judge(probe=sql)["probe"]["verdict"] == "rejected"


def test_history_shows_an_outcome_only_once_it_is_due(project):
    train = lender(project, customers=100)
    project.amend(data={"history": {"key": "customer"}}, evaluation={"label_delay": "130d"})
    dataset = project.load()
    seen = pl.DataFrame(dataset.related.cut(dataset.rows, "history", ["customer", "applied", "bad"]))
    assert seen.filter(pl.col("_age_days") == 120)["bad"].is_null().all()
    due = seen.filter(pl.col("_age_days") == 240).join(train, on=["customer", "applied"])
    assert due.height == 100 and (due["bad"] == due["bad_right"]).all()
    rounds = project.judge(
        sex="SELECT _row, min(sex) AS s FROM history GROUP BY 1",
        weight="SELECT _row, min(w) AS s FROM history GROUP BY 1",
        honest="SELECT _row, sum(bad) AS s FROM history GROUP BY 1",
    )
    assert [round_["verdict"] == "refused" for round_ in rounds.values()] == [True, True, False]


def test_one_series_needs_no_key(project):
    train, test = series(project, count=2, months=240)
    project.write(train=train.filter(shop="s1").drop("shop"), test=test.filter(shop="s1").select("month"))
    project.contract["data"]["history"] = {}
    project.amend().start(2, agent="builtin")
    assert runner.load_run(workspace=project.root).status()["holdout"]["score"] < 0.08
