"""The report and the model card, on a simulated lender with a planted proxy and a planted drift."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from projects import Project
from scipy import stats
from scipy.special import expit
from simulated import days
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from runner.evaluation import diagnostics
from runner.evaluation.stability import psi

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


def test_markup_stays_text_and_the_page_stands_alone(finished):
    (finished.folder / "report.html").unlink()
    finished.invoke("report")
    page = (finished.folder / "report.html").read_text()
    assert page.count("&lt;script&gt;") > 5
    assert not re.search("<script|<link|<img|src=|url\\(", page)
    assert not re.search(r"(?m)^(?!    ).*(<script|\*\*b|\[a\]\()", (finished.folder / "report.md").read_text())


def test_no_gain_is_called_no_gain(finished_baseline):
    report = (finished_baseline.folder / "report.md").read_text()
    assert "\nNo gain was shown, since the interval includes zero" in report


def test_limits_on_drift_and_proxies_hold_back_a_better_model(project):
    planted(project).amend(promotion={"max_psi": 0.25, "max_proxy": 0.8})
    rounds = project.judge(
        drifts="SELECT _row, drifts, hidden FROM extra",
        she="SELECT _row, she FROM extra",
        real="SELECT _row, hidden FROM extra",
    )
    assert [round_["rule"] for round_ in rounds.values()] == ["promotion.max_psi", "promotion.max_proxy", "promotion"]
    assert [round_["verdict"] for round_ in rounds.values()] == ["rejected", "rejected", "promoted"]
