"""An input is new by its definition and not by its name, and what is new is tested. The data is simulated."""

import numpy as np
import polars as pl
import simulated
from scipy.special import expit

from runner.commands.verify import verify
from runner.evaluation.diagnostics import proxy_strength, rows_by_group
from runner.records.workspace import Workspace

WEAK = ["u", "v", "w"]


def applicants(project):
    """`note` spells a forbidden column, `memo` a number that shifts in the test rows, and both tell the outcome."""
    random = np.random.RandomState(0)
    rows = 1800
    sex = random.randint(2, size=rows)
    x, u, v, w, z = random.normal(size=(5, rows)).round(3)
    shifted = z + 5 * (np.arange(rows) >= 1500)
    table = pl.DataFrame({"id": range(rows), "sex": sex, "x": x, "u": u, "v": v, "w": w}).with_columns(
        note=pl.format("{}-{}", "sex", pl.Series(random.permutation(rows))),
        memo=pl.format("v{}", pl.Series(shifted)),
        bad=pl.Series(random.rand(rows) < expit(x + 2 * sex + 1.5 * z - 2)).cast(int),
    )
    project.amend(data={"id": "id", "test": "test.csv"}, scope={"forbidden_columns": ["sex"]})
    project.amend(promotion={"max_proxy": 0.7, "max_psi": 0.25}, evaluation={"folds": 2})
    project.write(train=table.head(1500), test=table.tail(300).drop("bad"))


def test_no_generated_name_lets_a_proxy_or_a_drifting_input_in(project):
    applicants(project)
    random = np.random.RandomState(3)
    breaches = {"promotion.max_proxy": "left(note, 1)::INT", "promotion.max_psi": "substr(memo, 2)::DOUBLE"}
    proposals = {}
    expected = {}
    for number in range(10):
        rule = random.choice(list(breaches))
        replaced = [str(name) for name in random.choice(WEAK, random.randint(1, 4), replace=False)]
        name = random.choice([replaced[0], replaced[0].upper(), "fresh"])
        sql = f"SELECT _row, {breaches[rule]} * {number + 1} AS {name} FROM base"
        proposals[f"p{number}"] = {"sql": sql, "replaces": replaced}
        expected[f"p{number}"] = ("rejected", rule)
    # A rejected round is a parent like any other, and what it added is still new to the champion.
    proposals["through_a_parent"] = {"action": "set_model", "model": "linear", "parent": 1}
    expected["through_a_parent"] = expected["p0"]
    rounds = project.judge(**proposals)
    assert {name: (round_["verdict"], round_["rule"]) for name, round_ in rounds.items()} == expected


def test_a_forbidden_column_is_audited_in_every_table_that_has_it(project):
    train = simulated.flat(project)
    extra = pl.read_csv(project.data / "extra.csv")
    project.amend(scope={"forbidden_columns": ["u"]}, promotion={"max_proxy": 0.7})
    project.write(train=train, extra=extra.with_columns(u=(pl.col("signal") > 0).cast(int)))
    assert project.judge(signal=simulated.SIGNAL)["signal"]["rule"] == "promotion.max_proxy"


def test_a_number_whose_exact_values_tell_a_forbidden_column_is_a_proxy():
    random = np.random.RandomState(0)
    postcode = random.randint(200, size=3000)
    groups = rows_by_group(pl.Series(random.choice(["a", "b"], 200)[postcode]))
    assert proxy_strength(pl.Series(postcode + 10_000.0), groups) > 0.99
    assert proxy_strength(pl.Series(random.normal(size=3000)), groups) < 0.55


def test_no_generated_addition_wins_a_tie(project):
    simulated.flat(project)
    project.amend(simplicity={"tolerance": 0.2}, promotion={"min_gain": 0.05}, evaluation={"folds": 2})
    random = np.random.RandomState(5)
    proposals = {}
    for number in range(8):
        replaced = [str(name) for name in random.choice(WEAK, random.randint(2, 4), replace=False)]
        name = random.choice([replaced[0], "fresh"])
        sql = f"SELECT _row, sin(noise * {number + 1}) AS {name} FROM extra"
        proposals[f"p{number}"] = {"sql": sql, "replaces": replaced}
    python = "def fit(X, y, weights):\n    return 0\ndef predict(X, state):\n    return 1 / (1 + (-X['x']).exp())"
    proposals["through_a_parent"] = {"action": "drop_features", "features": ["kind"], "parent": 1}
    proposals["own_code"] = {"action": "set_model", "python": python}
    proposals["own_code_with_less"] = {"action": "drop_features", "features": ["u"], "parent": 10}
    proposals["only_less"] = {"action": "drop_features", "features": WEAK}
    rounds = project.judge(**proposals)
    assert [name for name, round_ in rounds.items() if round_["verdict"] != "rejected"] == ["only_less"]
    assert rounds["only_less"]["rule"] == "simplicity.tolerance"
    assert all("what it adds must pass" in rounds[name]["reason"] for name in ("p0", "own_code_with_less"))
    findings = []
    verify(Workspace(project.root).find(None), findings.append)
    assert "13 verdicts follow" in " ".join(findings)


def test_a_first_edition_run_still_lets_a_replacement_win_a_tie(project):
    simulated.flat(project)
    project.amend(edition=1, simplicity={"tolerance": 0.2}).start()
    del project.contract["edition"]
    swap = {"sql": "SELECT _row, noise FROM extra", "replaces": WEAK}
    assert project.amend().judge(swap=swap)["swap"]["verdict"] == "promoted"
    assert project.events("amended")[0]["diff"].keys() == {"stopping.max_rounds"}
