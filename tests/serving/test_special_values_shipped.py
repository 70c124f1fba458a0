"""Special values through whole runs: the points table, reasons, features, the brief and every way to score."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import runner

ROWS = 1500
RISK_OF_CODE = {"-1": 0.03, "-2": 0.9, "XX": 0.6}
BUREAU = {"path": "bureau.csv", "key": "id", "timeless": True}


def lender(project):
    """Risk rises with `score`, but for its codes, and is higher for those who have a limit of 999999."""
    random = np.random.RandomState(0)
    score = random.randint(300, 900, ROWS)
    code = random.choice(["", "-1", "-2", "XX", "blank"], ROWS, p=[0.55, 0.15, 0.1, 0.1, 0.1])
    is_unlimited = random.rand(ROWS) < 0.3
    risk = np.array([RISK_OF_CODE.get(cell, 0.3) for cell in code])
    risk = np.where(code == "", (score - 300) / 1500 + 0.5 * is_unlimited, risk)
    cells = [None if cell == "blank" else cell or str(number) for cell, number in zip(code, score, strict=True)]
    cells[0] = "999999"
    rows = pl.DataFrame({"id": range(ROWS), "score": cells, "bad": (random.rand(ROWS) < risk).astype(int)})
    limits = np.where(is_unlimited, 999999, random.randint(1, 50, ROWS))
    bureau = pl.DataFrame({"id": [*range(ROWS), *range(ROWS)], "limit": [*limits, *random.randint(1, 50, ROWS)]})
    project.write(train=rows, test=rows.drop("bad").head(200), bureau=bureau)
    special_values = {"score": [-1, -2, "XX", 999999], "bureau.limit": [999999]}
    project.amend(data={"id": "id", "test": "test.csv", "special_values": special_values, "tables": {"bureau": BUREAU}})
    return rows


def test_a_scorecard_gives_each_code_its_own_points_and_reason(project):
    rows = lender(project)
    run = project.amend(scope={"models": ["scorecard"], "monotone": {"score": "increasing"}}).start()

    card = pl.read_csv(project.folder / "models" / "1" / "scorecard.csv")
    assert set(card["feature"]) == {"(base)", "score"}
    points = dict(zip(card["bin"], card["points"], strict=True))
    assert points["code -1"] > points["blank"] > points["code XX"] > points["code -2"]
    assert points["code 999999"] not in (points["blank"], 0)

    new = pl.DataFrame({"id": range(5), "score": ["-1.0", "-2", "XX", "999999", None]})
    scored = run.predict(new, reasons=1)
    total = np.array([points[name] for name in ("code -1", "code -2", "code XX", "code 999999", "blank")])
    odds_against = 50 * 2 ** ((points["every row"] + total - 600) / 20)
    assert scored["bad"].to_numpy() == pytest.approx(1 / (1 + odds_against), abs=1e-4)
    assert "code -2" in scored["reason_1"][1]
    assert scored["reason_1_feature"][1] == "score"
    with pytest.raises(runner.RunnerError, match="special values far more often than in training: score"):
        run.predict(pl.DataFrame({"id": range(50), "score": ["-1"] * 50}), strict=True)

    project.invoke("export", "--matrix", "--out", "matrix.parquet")
    matrix = pl.read_parquet(project.root / "matrix.parquet").head(ROWS)
    assert matrix["score__code"].fill_null(matrix["score"].cast(pl.String)).to_list() == rows["score"].to_list()


MODEL = """
import polars as pl

def fit(X, y, weights):
    assert X["score"].min() >= 300
    return X.with_columns(y=pl.Series(y)).group_by("score__code").agg(pl.col("y").mean())

def predict(X, state):
    return X.join(state, on="score__code", how="left", nulls_equal=True, maintain_order="left")["y"].fill_null(0.5)
"""


@pytest.mark.slow
def test_features_count_codes_and_every_path_scores_alike(project):
    rows = lender(project)
    counting = 'SELECT _row, count(limit__code) AS unlimited, max("limit") AS top FROM bureau GROUP BY _row'
    rounds = project.judge(counting=counting, own_model={"action": "set_model", "python": MODEL})
    assert rounds["counting"]["verdict"] == "promoted"
    assert rounds["own_model"]["score"] > 0.65

    submitted = pl.read_csv(project.folder / "submission.csv")["bad"].to_numpy()
    scored = runner.load_run(workspace=project.root).predict(rows.head(200).to_pandas(), reasons=2)
    assert scored["bad"].to_numpy() == pytest.approx(submitted, abs=1e-6)
    assert all(
        "code -2" in reason for reason in scored["reason_1"][rows["score"].head(200).eq_missing("-2").to_numpy()]
    )
    project.invoke("export", "--out", "shipped")
    command = [sys.executable, "shipped/score.py", "--input", "data/test.csv", "--out", "exported.csv"]
    subprocess.run(command, cwd=project.root, check=True)
    assert pl.read_csv(project.root / "exported.csv")["bad"].to_numpy() == pytest.approx(submitted, abs=1e-6)
