"""The report and the model card, on a simulated lender with a planted proxy and a planted drift."""

import json
import re
import sys

import docx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from projects import Project
from scipy import stats
from scipy.special import expit
from simulated import days
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

import runner
from runner.contract.schema import Contract
from runner.errors import RunnerError
from runner.evaluation import diagnostics
from runner.evaluation.stability import psi
from runner.reports.approval_ratios import approval_ratios
from runner.reports.vocabulary import is_about_lending

MARKUP = "<script>alert(1)</script> **b** [a](b)"


def planted(project):
    """Write a loan book in which `shoe` and `she` are proxies for `sex`, and `visits` and `drifts` drift."""
    random = np.random.RandomState(0)
    day = np.arange(4000) // 4
    income, noise, hidden, other = random.normal(size=(4, 4000)).round(3)
    is_woman = random.rand(4000) < 0.5
    frame = pl.DataFrame(
        {
            "id": range(4000),
            "at": days(day),
            "income": income,
            MARKUP: random.choice([MARKUP, "plain"], 4000),
            "shoe": noise - 2 * is_woman,
            "visits": other + 2 * (day > 800),
            "sex": np.where(is_woman, "F", "M"),
            "old_score": 600 + 10 * (income + noise),
            "bad": (random.rand(4000) < expit(-1 - income + hidden + is_woman + other)).astype(int),
        }
    )
    extra = pl.DataFrame(
        {"id": range(4000), "hidden": hidden, "drifts": hidden + day / 100, "she": hidden / 9 + is_woman}
    )
    return project.amend(
        goal=MARKUP,
        data={"id": "id", "time": "at", "tables": {"extra": {"path": "extra.csv", "key": "id", "timeless": True}}},
        scope={"forbidden_columns": ["sex", "old_score"], "monotone": {"income": "decreasing"}},
        evaluation={"label_delay": "0d", "refit": False},
        audit={"incumbent": "old_score"},
    ).write(train=frame, extra=extra)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = planted(Project(tmp_path_factory.mktemp("run")))
    project.amend(data={"as_of": "2022-09-01"}, evaluation={"label_delay": "1d"}).drop("0.md", MARKUP)
    project.judge(real={"hypothesis": MARKUP, "sql": "SELECT _row, hidden FROM extra"})
    return project


def test_the_figures_are_those_of_the_holdout(finished):
    audit = json.loads((finished.folder / "models/1/audit.json").read_text())
    rows = pl.read_csv(finished.data / "train.csv").filter(pl.col("at") < "2022-09-01")
    rows = rows.tail(finished.events("started")[0]["rows"]["holdout"]).to_pandas()
    scores = finished.start(1).predict(rows)["bad"]
    bad = rows["bad"]
    assert audit["overall"]["gini"] == pytest.approx(2 * roc_auc_score(bad, scores) - 1)
    assert audit["overall"]["ks"] == pytest.approx(stats.ks_2samp(scores[bad == 1], scores[bad == 0]).statistic)
    observed, predicted = calibration_curve(bad, scores, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(np.array(audit["calibration"])[:, 1:], np.column_stack([predicted, observed]))
    incumbent = audit["rivals"][1]
    approved = int(0.8 * len(rows))
    assert incumbent["theirs"]["auc"] == pytest.approx(roc_auc_score(bad, -rows["old_score"]))
    assert incumbent["ours"]["bad_rate"] == pytest.approx(bad[scores.nsmallest(approved).index].mean(), abs=0.002)
    assert {group["name"]: group["outcome"] for group in audit["groups"]} == pytest.approx(
        bad.groupby(rows["sex"]).mean().to_dict()
    )
    assert [(sweep["name"], sweep["violations"]) for sweep in audit["monotone"]] == [("income", 0)]


def test_psi_matches_the_textbook():
    random = np.random.RandomState(0)
    before = pd.Series(random.normal(size=5001))
    after = pd.Series(random.normal(0.4, 1.2, size=3000))
    edges = [-np.inf, *pd.qcut(before, 10, retbins=True)[1][1:-1], np.inf]
    p, q = (pd.cut(sample, edges).value_counts(normalize=True, sort=False) for sample in (before, after))
    assert psi(pl.Series(before), pl.Series(after)) == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p))
    words = pl.Series(["a", "a", "b", None]), pl.Series(["a", "b", "b", None])
    assert psi(*words) == pytest.approx(0.5 * np.log(2))


@pytest.mark.parametrize("values", [(0, 1), (1, 0), (0.1, 0.7)])
def test_psi_sees_a_flag_drift_whichever_value_is_common(values):
    before, after = (pl.Series(np.repeat(values, counts), dtype=pl.Float32) for counts in [(5, 95), (80, 20)])
    assert psi(before, after) == pytest.approx(0.75 * np.log(80 / 5 * 95 / 20))


def test_a_proxy_for_the_smallest_group_is_found():
    group = pl.Series(np.repeat(list("abcdefghijkl"), [100] * 11 + [30]))
    assert diagnostics.proxy_strength(
        (group == "l").cast(pl.Float32), diagnostics.rows_by_group(group)
    ) == pytest.approx(1)


def test_the_report_opens_with_the_answer_and_flags_what_was_planted(finished):
    report = (finished.folder / "report.md").read_text()
    assert report.splitlines()[2].startswith("The gain holds: on the holdout, AUC went from")
    concerns = report.partition("## Needs a person")[2].partition("##")[0]
    assert re.search(r"Drift: visits \(PSI [\d.]+\), the score \(PSI [\d.]+\)\.", concerns)
    assert re.search(r"proxy: shoe for sex \(AUC 0.9\d\)\.", concerns)
    for fact in [
        "no outcome due",
        "Unverified: extra",
        "claims no regulatory compliance",
        "| hidden | hidden | extra.hidden | 1 |",
    ]:
        assert fact in (finished.folder / "model-card.md").read_text()
    assert len(list(finished.folder.glob("phases/*.md"))) == 6


def test_markup_stays_text_and_the_page_stands_alone(finished, real_charts):
    (finished.folder / "report.html").unlink()
    finished.invoke("report")
    page = (finished.folder / "report.html").read_text()
    assert page.count("&lt;script&gt;") > 5
    assert not re.search('<script|<link|<img|src=|url\\((?!#)|href="(?!#)', page)
    assert not re.search(r"(?m)^(?!    ).*(<script|\*\*b|\[a\]\()", (finished.folder / "report.md").read_text())


def test_the_card_is_written_for_word_and_an_edited_one_is_kept(finished, monkeypatch):
    (finished.folder / "model-card.docx").write_text("edited")
    assert "model-card-2.docx" in finished.invoke("report", "--format", "docx").output
    assert (finished.folder / "model-card.docx").read_text() == "edited"
    document = docx.Document(finished.folder / "model-card-2.docx")
    headings = [one.text for one in document.paragraphs if one.style.name.startswith("Heading")]
    card = (finished.folder / "model-card.md").read_text()
    assert headings == re.findall(r"(?m)^##+ (.*)", card) and headings[0] == "Needs a person"
    assert "SELECT _row, hidden FROM extra" in [one.text.strip() for one in document.paragraphs]
    features = next(table for table in document.tables if table.cell(0, 0).text == "Feature")
    assert {cell.text for cell in features.columns[0].cells[1:]} == set(finished.rounds()[-1]["champion"]["features"])
    assert len(document.inline_shapes) == (finished.folder / "model-card.html").read_text().count("<figure")

    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(RunnerError, match=r"governed-runner\[docx\]"):
        finished.invoke("report", "--format", "docx")


def test_the_pictures_are_those_of_the_model_and_the_holdout(finished):
    pictures = json.loads((finished.folder / "models/1/audit.json").read_text())["pictures"]
    rows = pl.read_csv(finished.data / "train.csv").filter(pl.col("at") < "2022-09-01")
    rows = rows.tail(finished.events("started")[0]["rows"]["holdout"])
    run = runner.load_run(workspace=finished.root)
    scores = run.predict(rows)["bad"]
    (curve,) = pictures["curves"]
    of_others, of_class, _ = roc_curve(rows["bad"], scores, drop_intermediate=False)
    assert set(zip(curve["of_others"], curve["of_class"], strict=True)) <= set(
        zip(of_others.round(4), of_class.round(4), strict=True)
    )
    caught = rows["bad"].to_numpy()[scores.nlargest(round(curve["of_rows"][30] * len(rows))).index].sum()
    assert curve["of_class"][30] == pytest.approx(caught / rows["bad"].sum(), abs=1e-4)
    income = next(effect for effect in pictures["effects"]["of"] if effect["name"] == "income")
    for place in (0, -1):
        mean = run.predict(rows.with_columns(income=income["values"][place]))["bad"].mean()
        assert income["means"][place] == pytest.approx([mean], abs=0.06)
    assert income["means"][0][0] - income["means"][-1][0] > 0.3


@pytest.mark.parametrize(
    ("first", "second"), [((1.0, 22), (0.84, 1700)), ((0.0, 30), (0.9, 60)), ((0.6, 80), (0.8, 90))]
)
def test_the_interval_of_an_approval_ratio_holds_the_truth(first, second):
    random = np.random.RandomState(0)
    rates = np.clip([first[0], second[0]], 0.03, 0.97)
    hits = 0
    for _ in range(3000):
        groups = [
            {"column": "c", "name": name, "rows": rows, "approved": random.binomial(rows, rate) / rows}
            for name, rows, rate in zip("ab", (first[1], second[1]), rates, strict=True)
        ]
        (one,) = approval_ratios(groups)
        truth = rates[0] / rates[1] if one.group["name"] == "a" else rates[1] / rates[0]
        hits += one.low <= truth <= one.high
    assert hits / 3000 > 0.92


@pytest.mark.parametrize(
    ("changes", "is_lending"),
    [
        ({"goal": "Predict who survived."}, False),
        ({"goal": "Predict bad weather.", "audit": {"segments": ["region"]}}, False),
        ({"goal": "Predict which loans are charged off."}, True),
        ({"data": {"train": "a.csv", "target": "default_flag"}}, True),
        ({"data": {"train": "a.csv", "target": "SeriousDlqin2yrs"}}, True),
        ({"columns": ["DebtRatio", "AMT_CREDIT", "bureau.days"]}, True),
        ({"columns": ["default", "loan", "age", "splendid"]}, False),
        ({"audit": {"incumbent": "old"}}, True),
        ({"audit": {"lending": True}}, True),
        ({"goal": "Find credit card fraud.", "audit": {"lending": False}}, False),
    ],
)
def test_a_lenders_words_are_for_a_lender(changes, is_lending):
    plain = {"name": "a", "data": {"train": "a.csv", "target": "y"}, "evaluation": {"metric": "auc"}}
    values = plain | changes
    columns = values.pop("columns", [])
    assert is_about_lending(Contract.model_validate(values), columns) == is_lending


def test_no_alarm_is_raised_against_a_small_group():
    groups = [
        {"column": "c", "name": "large", "rows": 2000, "approved": 0.78},
        {"column": "c", "name": "small", "rows": 22, "approved": 1.0},
    ]
    assert [(one.against["name"], one.ratio > 1) for one in approval_ratios(groups)] == [("large", True)]


def test_limits_on_drift_and_proxies_hold_back_a_better_model(project):
    planted(project).amend(promotion={"max_psi": 0.25, "max_proxy": 0.8})
    rounds = project.judge(
        drifts="SELECT _row, drifts, hidden FROM extra",
        she="SELECT _row, she FROM extra",
        real="SELECT _row, hidden FROM extra",
    )
    assert [round_["rule"] for round_ in rounds.values()] == ["promotion.max_psi", "promotion.max_proxy", "promotion"]
    assert [round_["verdict"] for round_ in rounds.values()] == ["rejected", "rejected", "promoted"]
