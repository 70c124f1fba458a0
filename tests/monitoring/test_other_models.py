"""Models with related tables, of amounts, of many classes, and those that were stored without a reference."""

import numpy as np
import polars as pl
import pytest
from monitoring import Lender, with_lost_keys
from projects import REPOSITORY
from sklearn.metrics import log_loss, root_mean_squared_error

import runner
from runner.errors import RunnerError


def statuses(result):
    return {one["name"]: one["status"] for one in result["columns"]}


def test_a_fault_in_a_related_table_is_named_and_the_calendar_is_not(tmp_path):
    lender = Lender("lightgbm", 2400, 400, other_inputs=0, has_table=True)
    run = lender.start(tmp_path)
    month = lender.later_month(0)
    clean = lender.monitor(run, month)
    assert clean["flags"] == [] and statuses(clean)["month_applied"] == "moves with time"

    broken = with_lost_keys(month)
    result = lender.monitor(run, broken)
    assert result["drifted"][0] == "payments" and "debt" not in result["drifted"]
    has_payments = month.applications["customer"].is_in(broken.payments["customer"].implode())
    assert result["joins"][0]["visible_share"] == pytest.approx(has_payments.mean())

    in_hours = month._replace(payments=month.payments.with_columns(pl.col("days_late") * 24))
    assert {"payments.days_late", "lateness"} <= set(lender.monitor(run, in_hours)["drifted"]) - {"payments"}


def shops(seed, rows):
    """`shop` has many values. Small sales are sampled one in three, which `weight` undoes."""
    random = np.random.RandomState(seed)
    shop, size = random.randint(150, size=rows), random.normal(size=rows).round(3)
    sales = 50 + 10 * size + 10 * np.sin(shop) + 3 * random.normal(size=rows)
    names = np.char.add("shop ", shop.astype(str))
    return pl.DataFrame({"shop": names, "size": size, "sales": sales.round(2), "weight": np.where(size < 0, 3, 1)})


def sampled(rows):
    return rows.filter((pl.col("weight") == 1) | (pl.int_range(pl.len()) % 3 == 0))


def test_amounts_with_weights_and_a_fitted_feature(project):
    project.amend(data={"target": "sales", "weight": "weight"}, evaluation={"metric": "rmse"})
    project.write(train=sampled(shops(0, 2000)))
    mean_of_the_shop = {"name": "usual_sales", "measure": "target_mean", "by": ["shop"]}
    encoding = {"tool": "statistics", "args": {"statistics": [mean_of_the_shop]}}
    assert project.judge(encoded=encoding)["encoded"]["verdict"] == "promoted"
    run = runner.load_run(workspace=project.root)

    rows = sampled(shops(1, 3000))
    result = run.monitor(rows)
    error = root_mean_squared_error(rows["sales"], run.predict(rows)["sales"], sample_weight=rows["weight"])
    assert (result["auc"], result["flags"], result["outcomes"]["grades"]) == (None, [], [])
    assert result["outcomes"]["metrics"][0]["value"] == pytest.approx(error)
    assert "fitted feature" in {one["kind"] for one in result["columns"]}
    assert run.monitor(shops(2, 3000).drop("weight"))["flags"] == [], "rows that were not sampled have not drifted"

    higher = run.monitor(rows.with_columns(pl.col("sales") + 10))
    assert (higher["drifted"], higher["degraded"]) == ([], ["rmse", "calibration"])
    page = (project.folder / "monitoring.html").read_text().partition("<main>")[2].lower()
    assert [word for word in ("grade", "adverse", "default", "auc", "rate of") if word in page] == []
    with pytest.raises(RunnerError, match="holds 'plenty', which is not an amount"):
        run.monitor(rows.with_columns(sales=pl.lit("plenty")))


def test_many_classes_and_a_new_series_for_a_new_model(project):
    def kinds(seed):
        rows = shops(seed, 600)
        return rows.select("size", kind=np.array(["Low", "Mid", "Top"])[np.searchsorted([45, 55], rows["sales"])])

    project.amend(data={"target": "kind", "where": "kind <> 'unknown'"}, evaluation={"metric": "logloss"})
    run = project.write(train=kinds(0)).start()
    rows = kinds(1)
    unknown = kinds(2).head(50).with_columns(kind=pl.lit("unknown"))
    result = run.monitor(pl.concat([rows.with_columns(pl.col("kind").str.to_uppercase()), unknown]))
    probabilities = run.predict(rows).iloc[:, -3:]
    assert (result["auc"], result["flags"], result["rows"]["unlabelled"]) == (None, [], 50)
    assert result["outcomes"]["metrics"][0]["value"] == pytest.approx(log_loss(rows["kind"], probabilities))
    assert [score["output"] for score in result["scores"]] == ["Low", "Mid", "Top"]

    project.judge(again={"action": "set_model", "model": "linear"})
    later = run.monitor(kinds(3))
    assert (later["model"], len(later["history"])) == (2, 1)


@pytest.mark.parametrize("version", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_a_model_that_was_stored_without_a_reference(project, version):
    project.unpack(REPOSITORY / "tests/stored" / version / "finished.tar.xz")
    run = runner.load_run(workspace=project.root)
    train = project.data / "train.csv"
    rows = pl.read_csv(train, try_parse_dates=True)
    models = sorted(project.folder.glob("models/*/*"))

    rows.head(-1).write_csv(train.with_name("fewer.csv"))
    train.rename(train.with_name("kept.csv"))
    train.with_name("fewer.csv").rename(train)
    with pytest.raises(RunnerError, match=r"stored without a reference.*the training data changed"):
        run.monitor(rows)
    train.with_name("kept.csv").replace(train)

    later = rows.with_columns(pl.col("income") + 1, pl.col("applied").dt.offset_by("1d"))
    result = run.monitor(pl.concat([rows.head(100), later]))
    assert result["drifted"][0] == "income" and result["rows"]["trained_on"] == 100
    assert result["outcomes"]["metrics"][0]["promised"] == pytest.approx(project.events("holdout")[-1]["score"])
    assert (project.folder / f"monitoring/{result['model']}/reference.json").exists()
    assert sorted(project.folder.glob("models/*/*")) == models


def test_a_column_of_the_season_is_flagged_only_for_a_fault(project):
    def days(first, count):
        day = np.repeat(np.arange(first, first + count), 4)
        random = np.random.RandomState(first)
        warmth = 12 + 10 * np.sin(2 * np.pi * day / 365) + random.normal(size=len(day))
        sales = 3 * warmth + day / 50 + random.normal(size=len(day))
        return pl.DataFrame({"day": np.datetime64("2020-01-01") + day, "age": day, "warmth": warmth, "sales": sales})

    project.amend(data={"target": "sales", "time": "day"}, evaluation={"metric": "mae"}, scope={"models": ["linear"]})
    run = project.write(train=days(0, 730)).start()
    summer = days(790, 60).drop("sales")
    result = run.monitor(summer)
    assert (result["flags"], statuses(result)["warmth"]) == ([], "moves with time")
    assert run.monitor(summer.with_columns(pl.col("warmth") * 1.8 + 32))["drifted"][0] == "warmth"
