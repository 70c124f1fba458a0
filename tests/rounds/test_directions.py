"""A direction binds the model's response to a column, whatever is derived from it. The data is simulated."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from simulated import days

import runner
from runner.errors import RunnerError

ROWS = 1500
ANY_GAIN = {"confidence": 0.5, "min_gain": 0}


def borrowers(project, **sections):
    """Risk falls as `dti` rises, so that undoing the contract's direction pays."""
    random = np.random.RandomState(0)
    dti = random.uniform(1, 10, ROWS).round(2)
    x, u = random.normal(size=(2, ROWS)).round(3)
    size = random.lognormal(size=ROWS).round(2) + 0.1
    kind = random.choice(["a", "b", "rare"], ROWS, p=[0.6, 0.396, 0.004])
    bad = random.rand(ROWS) < expit(2 - 0.5 * dti + x)
    columns = {"dti": dti, "x": x, "u": u, "size": size, "kind": kind, "bad": bad.astype(int)}
    train = pl.DataFrame({"id": range(ROWS), **columns})
    project.amend(data={"id": "id"}, scope={"monotone": {"dti": "increasing"}}, promotion=ANY_GAIN)
    project.amend(evaluation={"folds": 2}).amend(**sections).write(train=train)
    return train


def largest_fall(project, train, column="dti", grid=None):
    """Return the most by which the shipped model's risk falls at one step up a column, by predicting whole rows."""
    grid = np.linspace(0.5, 14, 250) if grid is None else grid
    rows = pl.concat([train.head(15), train.filter(pl.col("kind") == "rare")]).drop("id", "bad", column)
    swept = rows.join(pl.DataFrame({column: grid}), how="cross", maintain_order="left_right").with_row_index("id")
    risks = np.asarray(runner.load_run(workspace=project.root).predict(swept)["bad"])
    return -np.diff(risks.reshape(rows.height, len(grid))).min()


def recipe_of(project, round_):
    return json.loads((project.folder / "rounds" / f"{round_['round']:04d}" / "recipe.json").read_text())


def sweeps(project):
    audit = json.loads(max(project.folder.glob("models/*/audit.json")).read_text())
    return {sweep["name"]: sweep for sweep in audit["monotone"]}


def generated_expression(random):
    """Return SQL that reads `dti` through a few operations, of which some keep an order and some do not."""
    forms = [
        "-({0})",
        "1 / (1 + exp(({0}) / {1}))",
        "({0}) * size",
        "({0}) + x",
        "({0}) * x",
        "abs(({0}) - {1})",
        "least({0}, {1})",
        "floor({0})",
        "({0}) % {1}",
        "CASE WHEN kind = 'rare' THEN -({0}) ELSE ({0}) END",
        "nullif(floor({0}), floor({1}))",
        "CASE WHEN dti > 10 + {1} / 3 THEN 0 ELSE ({0}) END",
    ]
    expression = "dti"
    for _ in range(random.randint(1, 4)):
        expression = random.choice(forms).format(expression, round(random.uniform(2, 8), 2))
    return expression


def test_no_generated_feature_undoes_a_direction(project):
    train = borrowers(project)
    random = np.random.RandomState(7)
    proposals = {}
    for number in range(24):
        proposal = {"sql": f"SELECT _row, {generated_expression(random)} AS f{number} FROM base"}
        proposals[f"p{number}"] = proposal | {"replaces": ["dti"] if number == 12 else []}
    verdicts = [round_["verdict"] for round_ in project.judge(**proposals).values()]
    assert verdicts.count("refused") >= 5 and verdicts.count("promoted") >= 1 and "failed" not in verdicts
    assert largest_fall(project, train) <= 1e-9
    assert sweeps(project)["dti"]["violations"] == 0 and sweeps(project)["dti"]["through"]


@pytest.mark.slow
def test_what_follows_a_column_gets_its_direction_and_what_does_not_is_refused(project):
    train = borrowers(project)
    python = (
        "import polars as pl\ndef build(tables):\n    return tables['base'].select('_row', wave=pl.col('dti').sin())"
    )
    rounds = project.judge(
        inverse="SELECT _row, 1 / (1 + dti) AS room FROM base",
        second_hand={"sql": "SELECT _row, abs(room - 0.2) AS far FROM features", "parent": 1},
        partly="SELECT _row, ln(dti) + x AS sound, (dti - 5) ^ 2 AS bowl FROM base",
        unmoved="SELECT _row, (dti IS NULL)::INT + x * u AS product FROM base",
        narrow_band="SELECT _row, CASE WHEN dti BETWEEN 3.1411 AND 3.1412 THEN 0 ELSE dti + u END AS f FROM base",
        past_the_range="SELECT _row, CASE WHEN dti > 5000 THEN 0 ELSE dti + u END AS f FROM base",
        fails_past_the_range="SELECT _row, if(dti > 11, error('too high'), sqrt(dti) + u) AS root FROM base",
        blank="SELECT _row, CASE WHEN dti < 6 THEN 1 END AS f FROM base",
        text="SELECT _row, floor(dti)::VARCHAR AS f FROM base",
        its_own_name={"sql": "SELECT _row, -dti AS dti FROM base", "replaces": ["dti"]},
        declared={"sql": "SELECT _row, -dti AS f FROM base", "monotone": {"f": "increasing"}},
        fitted={"tool": "neighbour_target_mean", "args": {"columns": ["dti", "x"]}},
        python={"python": python},
        by_method="SELECT _row, (dti.abs() - 5).abs() AS f FROM base",
        hides_among_copies="SELECT _row, abs(median(dti) OVER (PARTITION BY x, u) - 5) AS f FROM base",
        hides_in_odd_batches="SELECT _row, if(count(*) OVER (PARTITION BY x, u) = 1, abs(dti - 5), 0) AS f FROM base",
        beside={"tool": "scaling", "args": {"columns": ["product"]}, "parent": 4},
    )
    assert recipe_of(project, rounds["inverse"])["monotone"]["room"] == "decreasing"
    assert recipe_of(project, rounds["fails_past_the_range"])["monotone"]["root"] == "increasing"
    assert "product" not in recipe_of(project, rounds["unmoved"])["monotone"]
    assert rounds["partly"]["added"] == ["sound"] and "bowl both rises and falls with dti" in rounds["partly"]["reason"]
    reasons = {name: round_["reason"] for name, round_ in rounds.items() if round_["rule"] == "scope.monotone"}
    assert all(rounds[name]["verdict"] == "refused" for name in reasons)
    expected = {
        "second_hand": "both rises and falls",
        "narrow_band": "both rises and falls",
        "past_the_range": "both rises and falls",
        "blank": "is blank at some values",
        "text": "is text",
        "its_own_name": "its own name",
        "declared": "to be decreasing",
        "fitted": "is fitted on dti",
        "python": "both rises and falls",
        "by_method": "both rises and falls",
        "hides_among_copies": "both rises and falls",
        "hides_in_odd_batches": "both rises and falls",
    }
    assert {name: words for name, words in expected.items() if words in reasons.get(name, "")} == expected
    assert reasons.keys() == expected.keys() and rounds["beside"]["score"]
    assert largest_fall(project, train) <= 1e-9


@pytest.mark.slow
def test_a_direction_binds_a_related_column_a_date_and_a_rank_in_a_cohort(project):
    random = np.random.RandomState(1)
    day = np.repeat(np.arange(300), 4) + 400
    x, pace = random.normal(size=(2, 1200)).round(3)
    age = random.randint(1, 300, 1200)
    bad = (random.rand(1200) < expit(x - age / 100 + 1)).astype(int)
    columns = {"race": day, "at": days(day), "opened": days(day - age), "x": x, "pace": pace, "bad": bad}
    owner = np.repeat(np.arange(1200), 3)
    paid = days(day[owner] - random.randint(1, 90, 3600))
    directions_of_contract = {"pay.late": "increasing", "opened": "increasing", "pace": "decreasing"}
    tables = {"pay": {"path": "pay.csv", "key": "id", "time": "paid"}}
    project.amend(
        data={"id": "id", "time": "at", "cohort": "race", "tables": tables}, scope={"monotone": directions_of_contract}
    )
    project.write(
        train=pl.DataFrame({"id": range(1200), **columns}),
        pay=pl.DataFrame({"id": owner, "paid": paid, "late": random.poisson(5, 3600)}),
    )
    rounds = project.judge(
        events="""SELECT _row, avg(late) AS mean, -max(late) AS least, count(*) + min(_age_days) AS timing,
            stddev(late) AS spread, regr_slope(late, _age_days) AS trend FROM pay GROUP BY _row""",
        dates="SELECT _row, date_diff('day', opened, \"at\") * 2 AS tenure, month(opened) AS season FROM base",
        rank="SELECT _row, rank() OVER (PARTITION BY race ORDER BY pace DESC) AS place FROM base",
    )
    assert rounds["events"]["added"] == ["mean", "least", "timing"]
    assert rounds["dates"]["added"] == ["tenure"]
    directions = {}
    for round_ in rounds.values():
        directions |= recipe_of(project, round_)["monotone"]
    # The model is given a date as the days since it, which fall as the date gets later.
    assert directions == {
        "opened": "decreasing",
        "tenure": "decreasing",
        "pace": "decreasing",
        "place": "increasing",
        "mean": "increasing",
        "least": "decreasing",
    }
    assert (sweeps(project)["opened"]["direction"], sweeps(project)["opened"]["violations"]) == ("increasing", 0)

    for name in ("pay.paid", "paid"):
        with pytest.raises(RunnerError, match="a key or a time"):
            project.amend(scope={"monotone": directions_of_contract | {name: "increasing"}}).start(5)


def test_a_new_direction_brings_the_champion_into_line(project):
    train = borrowers(project, scope={"monotone": {}})
    sql = "SELECT _row, x - dti / 2 AS margin, abs(dti - 12 * (x > 9)::INT - 9) AS bent FROM base"
    assert project.judge(both=sql)["both"]["verdict"] == "promoted"
    assert largest_fall(project, train) > 0.001
    project.amend(scope={"monotone": {"dti": "increasing"}}).start(1)
    complied = project.rounds()[-1]
    assert (complied["rule"], complied["dropped"]) == ("scope.monotone", ["bent"])
    assert largest_fall(project, train) <= 1e-9


@pytest.mark.slow
def test_an_earlier_champion_that_is_shipped_keeps_to_the_amended_contract(project):
    train = borrowers(project, scope={"monotone": {}}, simplicity={"tolerance": 0})
    project.write(train=train.drop("x"), extra=train.select("id", "x"))
    project.amend(data={"tables": {"extra": {"path": "extra.csv", "key": "id"}}})
    fails_at_last = f"""import polars as pl
def fit(tables):
    assert tables["base"].height < {ROWS}
    return 0
def transform(tables, state):
    return tables["extra"].select("_row", known=pl.col("x"))
"""
    signal = "SELECT _row, -dti + round(x) AS rough, abs(dti - 9) AS bent FROM base JOIN extra USING (_row)"
    rounds = project.judge(first=signal, second={"python": fails_at_last})
    assert [round_["verdict"] for round_ in rounds.values()] == ["promoted", "promoted"]
    project.amend(scope={"monotone": {"dti": "increasing"}}).start(2)
    shipped = json.loads(max(project.folder.glob("models/*/recipe.json")).read_text())
    assert (shipped["features"], shipped["monotone"]["rough"]) == (["rough"], "decreasing")
    card = (project.folder / "model-card.md").read_text()
    assert "| rough |" in card and "| known |" not in card and "dti reaches the model through rough." in card


def test_predicting_relative_to_a_column_cannot_undo_its_direction(project):
    borrowers(project, data={"target": "size"}, evaluation={"metric": "rmse"})
    project.amend(scope={"monotone": {"dti": "decreasing"}})
    step = {"action": "clean", "tool": "relative_to", "args": {"columns": ["dti"], "by": "difference"}}
    round_ = project.judge(anchored=step)["anchored"]
    assert (round_["verdict"], round_["rule"]) == ("refused", "scope.monotone")


def test_a_winner_is_checked_end_to_end(project, monkeypatch):
    """The directions that features imply are withheld here, so that only the check of the fitted model is left."""
    borrowers(project)
    monkeypatch.setattr("runner.rounds.directions.with_binding", lambda recipe, binding: recipe)
    round_ = project.judge(inverse="SELECT _row, 1 / (1 + dti) AS room FROM base")["inverse"]
    assert (round_["verdict"], round_["rule"]) == ("refused", "scope.monotone")
    assert "must be increasing in dti" in round_["reason"]


def test_a_first_edition_run_keeps_its_meaning_and_its_card_tells_the_truth(project):
    train = borrowers(project, edition=1)
    assert project.judge(inverse="SELECT _row, 1 / (1 + dti) AS room FROM base")["inverse"]["verdict"] == "promoted"
    assert largest_fall(project, train) > 0.001
    assert sweeps(project)["dti"]["violations"] > 0 and sweeps(project)["dti"]["through"] == ["room"]
    assert "does not keep its direction in dti" in (project.folder / "report.md").read_text()

    # The first format's audit moved the input alone.
    path = project.folder / "models/1/audit.json"
    held_still = {"name": "dti", "direction": "increasing", "steps": 1400, "violations": 0}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"monotone": [held_still]}))
    project.start(1)
    assert "| dti | increasing | none | not measured |" in (project.folder / "model-card.md").read_text()


@pytest.mark.slow
def test_the_built_in_agent_spends_no_round_on_what_must_be_refused(project):
    train = borrowers(project)
    project.drop("nudge.md", "Try the ratios and products of dti.").start(8, agent="builtin", max_time="20m")
    assert [round_["reason"] for round_ in project.rounds() if round_["verdict"] in ("refused", "failed")] == []
    assert not any("Left out what could" in round_["reason"] for round_ in project.rounds())
    assert any("dti" in name for round_ in project.rounds() for name in round_["added"])
    assert largest_fall(project, train) <= 1e-9
