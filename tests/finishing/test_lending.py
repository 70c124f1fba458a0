"""The lender's figures on the model card, each held to a calculation from `predict` and the simulated file."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from projects import Project
from scipy import stats
from scipy.special import expit, logit
from simulated import days
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import runner
from runner.export.folder import export
from runner.export.matrix import export_matrix
from runner.records.workspace import Workspace

ROWS = 5000
SCALE = {"safe": 0.05, "=middle": 0.15, "risky": 1}
REASONS = {
    "U1": {"text": "Too much of your credit is in use", "of": ["use"]},
    "I1": {"text": "Income is too low", "of": "income"},
}


def loans(rows=ROWS, seed=0):
    random = np.random.RandomState(seed)
    use, income, noise, north, south = random.normal(size=(5, rows)).round(3)
    margin = -1.8 + 0.9 * use - 0.6 * income
    return pl.DataFrame(
        {
            "id": range(rows),
            "applied": days(np.arange(rows) // 5),
            "use": use,
            "income": income,
            "noise": noise,
            "north": north,
            "south": south,
            "amount": random.randint(1, 30, rows) * 500,
            "old_score": (700 - 20 * margin + random.normal(size=rows) * 25).round(4),
            "grade": np.where(margin > -1.8, "D", "A"),
            "sex": np.where(north * south > 0, "F", "M"),
            "bad": (random.rand(rows) < expit(margin)).astype(int),
        }
    )


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("lender"))
    project.amend(
        data={"id": "id", "time": "applied", "test": "test.csv"},
        evaluation={"refit": False},
        scope={"forbidden_columns": ["grade", "old_score"]},
        promotion={"confidence": 0.5, "min_gain": 0},
        audit={
            "protected": ["sex"],
            "incumbent": "old_score",
            "reasons": REASONS,
            "meanings": {"noise": "High use of nothing"},
        },
        calibration={"long_run_rate": 0.1, "grades": SCALE},
        strategy={"amount": "amount", "margin": "10%", "loss": 0.6},
    )
    project.write(train=loans(), test=loans(300, seed=1).drop("bad").with_columns(pl.col("id") + ROWS))
    project.judge(twice="SELECT _row, use - 0.66 * income AS strain, use * 2 + 1 AS twice_use FROM base")
    project.audit = json.loads((project.folder / "models/1/audit.json").read_text())
    project.card = (project.folder / "model-card.md").read_text()
    project.run = runner.load_run(workspace=project.root)
    project.matrix = export_matrix(Workspace(project.root).find(None), project.root / "matrix.parquet")
    project.holdout = loans().tail(ROWS // 5)
    project.scored = project.run.predict(project.holdout, grades=True, reasons=5)
    return project


def test_the_interval_of_the_auc_is_delongs(lender):
    labels, scores = lender.holdout["bad"].to_numpy(), lender.scored["bad"].to_numpy()
    wins = (np.sign(scores[labels == 1, None] - scores[labels == 0]) + 1) / 2
    stderr = np.sqrt(wins.mean(axis=1).var(ddof=1) / len(wins) + wins.mean(axis=0).var(ddof=1) / wins.shape[1])
    area = roc_auc_score(labels, scores)
    overall = lender.audit["overall"]
    assert overall["auc"] == pytest.approx(area)
    assert [overall["auc_low"], overall["auc_high"]] == pytest.approx(area + np.array([-1.96, 1.96]) * stderr, abs=2e-4)
    assert overall["gini_low"] == pytest.approx(2 * overall["auc_low"] - 1)
    assert f"{area:.4f} ({overall['auc_low']:.3f} to {overall['auc_high']:.3f})" in lender.card


def test_the_calibration_comes_from_out_of_fold_rows_and_reaches_every_way_of_scoring(lender):
    out_of_fold = lender.matrix.filter(pl.col("part") == "scored").drop_nulls("oof")
    trained_on = out_of_fold.group_by("fold").agg(rows=pl.col("id").cast(int).min())
    well_trained = trained_on.filter(2 * pl.col("rows") >= pl.max("rows"))
    assert 0 < well_trained.height < trained_on.height
    out_of_fold = out_of_fold.join(well_trained, on="fold")
    margins = logit(out_of_fold["oof"].to_numpy())
    line = lender.audit["line"]
    slope = LogisticRegression(C=1e9, tol=1e-9).fit(margins[:, None], out_of_fold["bad"].cast(int)).coef_[0, 0]
    assert line["slope"] == pytest.approx(slope, abs=1e-3)
    assert expit(line["intercept"] + line["slope"] * margins).mean() == pytest.approx(0.1)
    assert lender.scored["bad"].mean() == pytest.approx(0.1, abs=0.02) != lender.holdout["bad"].mean()
    submitted = pl.read_csv(lender.folder / "submission.csv")["bad"]
    np.testing.assert_allclose(submitted, lender.run.predict(pl.read_csv(lender.data / "test.csv"))["bad"], atol=1e-9)


def test_each_grade_has_its_rows_and_its_jeffreys_test(lender):
    scores, labels = lender.scored["bad"].to_numpy(), lender.holdout["bad"].to_numpy()
    low = 0
    for (name, limit), grade in zip(SCALE.items(), lender.audit["grades"], strict=True):
        inside = (low < scores) & (scores <= limit)
        rows, bad = inside.sum(), labels[inside].sum()
        assert (grade["name"], grade["rows"], grade["bad"]) == (name, rows, bad)
        assert grade["p_value"] == pytest.approx(stats.beta.cdf(scores[inside].mean(), bad + 0.5, rows - bad + 0.5))
        assert set(lender.scored["grade"][inside]) == {name.replace("=", "'=")}
        low = limit
    assert "The predicted rate is too low in grade" in lender.card


def test_every_cut_off_and_the_swap_set(lender):
    scores, labels = lender.scored["bad"].to_numpy(), lender.holdout["bad"].to_numpy()
    profits = lender.holdout["amount"].to_numpy() * np.where(labels, -0.6, 0.1)
    cut_offs = pl.read_csv(lender.folder / "models/1/cut-offs.csv")
    assert cut_offs.height == len(set(scores))
    for cut in [*cut_offs[::97].to_dicts(), *lender.audit["strategy"]["cut_offs"]]:
        approved = scores <= cut["cut_off"] + 1e-12
        expected = [approved.mean(), labels[approved].mean(), profits[approved].sum()]
        assert [cut["approval_rate"], cut["bad_rate"], cut["profit"]] == pytest.approx(expected)
    best = max(profits[scores <= score].sum() for score in scores)
    assert lender.audit["strategy"]["most_profitable"]["profit"] == pytest.approx(best)

    ours = scores <= np.sort(scores)[799]
    theirs = lender.holdout["old_score"].to_numpy() >= np.sort(lender.holdout["old_score"])[200]
    groups = [ours & theirs, ours & ~theirs, ~ours & theirs, ~ours & ~theirs]
    for swap, inside in zip(lender.audit["strategy"]["swaps"], groups, strict=True):
        assert [swap["rows"], swap["bad_rate"]] == pytest.approx([inside.sum(), labels[inside].mean()], rel=0.03)


def test_the_inputs_of_one_code_make_one_reason(lender):
    told = lender.scored
    assert "twice_use" in lender.run.features()["name"].tolist()
    for _, row in told.iterrows():
        codes = [row[f"reason_{rank}_code"] for rank in range(1, 6) if isinstance(row[f"reason_{rank}_code"], str)]
        assert len(codes) == len(set(codes))
    first = told[told["reason_1_code"] == "U1"]
    assert len(first) > 200 and set(first["reason_1"]) == {REASONS["U1"]["text"]}
    parts = told.filter(regex="base_score|contribution")
    np.testing.assert_allclose(parts.sum(axis=1), logit(told["bad"]), atol=1e-9)

    own_words = [text for text in told.filter(regex=r"reason_\d$").stack().dropna() if "nothing" in text]
    assert own_words and all(text.startswith("High use of nothing: ") and "the typical" in text for text in own_words)
    assert "audit.reasons has no code for" in lender.card


def test_an_export_gives_the_same_reasons_and_grades(lender, tmp_path):
    export(Workspace(lender.root).find(None), tmp_path / "shipped")
    lender.holdout.write_csv(tmp_path / "rows.csv")
    command = ["shipped/score.py", "--input", "rows.csv", "--out", "out.parquet", "--reasons", "5", "--grades"]
    subprocess.run([sys.executable, *command], cwd=tmp_path, check=True)
    exported = pl.read_parquet(tmp_path / "out.parquet").drop("id")
    assert exported.equals(pl.from_pandas(lender.scored).drop("id"))


def test_only_protected_columns_are_audited_and_inputs_together_can_rebuild_one(lender):
    assert {group["column"] for group in lender.audit["groups"]} == {"sex"}
    assert "sex" not in lender.run.features()["name"].tolist() and "guess" not in lender.card
    assert max(strength for _, _, strength in lender.audit["proxies"]) < 0.6
    (rebuilt,) = lender.audit["rebuilding"]
    assert rebuilt["area"] > 0.9 and "The inputs together tell sex" in lender.card


def test_without_protected_columns_the_audit_says_that_it_guesses(lender, tmp_path):
    project = Project(tmp_path)
    shutil.copy(lender.data / "train.csv", project.data)
    project.amend(data={"id": "id"}, scope={"forbidden_columns": ["grade"], "models": ["linear"]}).start()
    card = (project.folder / "model-card.md").read_text()
    assert re.search(r"grade D \(.*\) is approved under four fifths", card) and "it is a guess" in card

    # A model whose effects add up moves a score by the same amounts that its reasons give.
    run = runner.load_run(workspace=project.root)
    rows = loans().head(1000)
    base = logit(run.predict(rows)["bad"])
    moves = {}
    for name in ("use", "income"):
        change = base - logit(run.predict(rows.with_columns(pl.lit(0.1).alias(name)))["bad"])
        moves[name] = (change - change.mean()).abs().mean()
    shares = run.features().set_index("name")["share"]
    assert shares["use"] / shares["income"] == pytest.approx(moves["use"] / moves["income"], rel=0.1)
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("family", ["scorecard", "forest", "lightgbm"])
def test_a_score_does_not_drift_among_rows_of_one_population(project, family):
    random = np.random.RandomState(0)
    a, b = random.normal(size=(2, 3300))
    is_bad = (a + random.normal(size=3300) > (3.5 if family == "lightgbm" else 1)).astype(int)
    rows = pl.DataFrame({"a": a, "b": b, "kind": random.choice(list("abcdefghijklmnopqrst"), 3300), "bad": is_bad})
    project.amend(data={"test": "test.csv"}, scope={"models": [family]}, evaluation={"refit": False})
    project.write(train=rows[:3000], test=rows[3000:].drop("bad")).start()
    assert "Drift:" not in (project.folder / "report.md").read_text()


def test_a_shifted_population_moves_the_score(project):
    rows = loans(2400).select("use", "income", "bad")
    project.amend(data={"test": "test.csv"})
    project.write(train=rows[:2000], test=rows[2000:].drop("bad").with_columns(pl.col("use") + 1.2)).start()
    drift = next(line for line in (project.folder / "report.md").read_text().splitlines() if "Drift:" in line)
    assert "the score" in drift and "use" in drift and "income" not in drift


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"calibration": {"grades": {"A": 0.1, "B": 0.5}}}, "the worst grade's is 1"),
        ({"calibration": {"grades": ["A", "B"]}}, "give a number of grades"),
        ({"calibration": {"method": "logistic"}, "evaluation": {"metric": "f1"}}, "a metric of probabilities"),
        ({"calibration": {"method": "logistic"}, "evaluation": {"metric": "rmse"}}, "one target with two classes"),
        ({"strategy": {"amount": "amount"}}, "needs `strategy.margin`"),
        ({"strategy": {"amount": "amuont", "margin": 0.1}}, 'no column "amuont". Did you mean "amount"'),
        ({"strategy": {"margin": "grade"}}, "does not hold numbers"),
        ({"audit": {"protected": "gender"}}, 'no table has a column "gender" to protect'),
        ({"audit": {"reasons": {"A": {"text": "a", "of": "use"}, "B": {"text": "b", "of": "USE"}}}}, "codes A and B"),
    ],
)
def test_a_faulty_section_is_refused_with_its_line(project, sections, message):
    project.amend(**sections).write(train=loans(200))
    with pytest.raises(runner.RunnerError, match=r"test.yaml, line \d+") as refused:
        project.start()
    assert message in str(refused.value)
