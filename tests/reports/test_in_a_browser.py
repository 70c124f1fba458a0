"""The report and the card as they are read and printed, in Chromium, against simulated data."""

import io
import json
import re

import numpy as np
import polars as pl
import pytest
import yaml
from browsing import PHONE, off_the_edge, table_with, tile
from playwright.sync_api import expect
from projects import Project
from pypdf import PdfReader
from scipy.special import expit
from simulated import days
from sklearn.metrics import confusion_matrix

import runner

pytestmark = pytest.mark.slow

ROWS = 4000
WORDS_OF_LENDERS = r"(?i)\b(bad|applicants?|declined|approv\w+|adverse|cut-offs?|grades?|immature)\b"
SQL = "SELECT _row, {} FROM loans GROUP BY _row".format(
    ",\n".join(f"avg(late * {n} + size) AS mean_of_lateness_with_a_weight_of_{n}_and_the_size" for n in range(1, 61))
)


@pytest.fixture(scope="module")
def credit(tmp_path_factory):
    """A book in which the young are riskier, `tenure` tells age, and a small sect is always approved."""
    project = Project(tmp_path_factory.mktemp("credit"))
    random = np.random.RandomState(0)
    age = random.randint(20, 70, ROWS)
    sect = random.choice(["a", "b", "small", "tiny"], ROWS, p=[0.47, 0.478, 0.045, 0.007])
    income = random.normal(size=ROWS) + 6 * (sect == "small")
    late = random.normal(size=ROWS)
    rows = pl.DataFrame(
        {
            "id": range(ROWS),
            "at": days(range(ROWS)),
            "age": age,
            "born": 2020 - age,
            "sect": sect,
            "tenure": age + random.normal(0, 3, ROWS),
            "income": income,
            "bad": (random.rand(ROWS) < expit(3 - age / 10 - income / 2 + late)).astype(int),
        }
    )
    loans = pl.DataFrame(
        {"id": np.repeat(range(ROWS), 2), "late": np.repeat(late, 2), "size": random.rand(2 * ROWS)}
    ).with_row_index("loan")
    project.amend(
        data={"id": "id", "time": "at", "tables": {"loans": {"path": "loans.csv", "key": "id", "timeless": True}}},
        evaluation={"label_delay": "0d", "refit": False},
        scope={"forbidden_columns": ["age", "born", "sect"]},
    ).write(train=rows, loans=loans)
    assert project.judge(lateness=SQL)["lateness"]["verdict"] == "promoted"
    project.holdout = rows.tail(project.events("started")[0]["rows"]["holdout"])
    return project


@pytest.fixture(scope="module")
def drawn(credit, drawing_of_charts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("runner.reports.drawing.as_svg", drawing_of_charts)
        credit.invoke("report")
    return credit


def read(page, project, name="report"):
    page.goto((project.folder / f"{name}.html").as_uri())
    return page.locator("main").text_content()


def finished(project, metric, outcome):
    """Finish a run with no round on one column `x`, and return its holdout with the predictions."""
    x = np.random.RandomState(0).normal(size=900)
    rows = pl.DataFrame({"x": x, "at": days(range(900)), "y": outcome(x + np.random.RandomState(1).normal(size=900))})
    project.amend(data={"target": "y"}, evaluation={"metric": metric, "refit": False})
    if metric == "accuracy":
        project.amend(data={"time": "at"})
    else:
        rows = rows.drop("at")
    run = project.write(train=rows).start()
    holdout = rows.tail(project.events("started")[0]["rows"]["holdout"])
    return holdout, run.predict(holdout)["y"]


def without_spaces(text):
    return "".join(text.split())


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_printed_card_holds_every_feature_its_sql_and_the_contract(credit, page, paper):
    read(page, credit, "model-card")
    contract = yaml.safe_load(page.locator("pre").last.text_content())
    assert contract["data"]["tables"]["loans"]["path"] == "loans.csv" and contract["stopping"]["max_rounds"] == 1
    texts = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format=paper))).pages]
    printed = without_spaces("".join(text.replace(f"{n} of {len(texts)}", "") for n, text in enumerate(texts, 1)))
    features = table_with(page, "Defined in round")
    assert {row["Feature"] for row in features} == set(credit.rounds()[-1]["champion"]["features"])
    assert len(features) > 50 and sum("Source columns" in text for text in texts) > 1
    wanted = [SQL, page.locator("pre").last.text_content(), *(row["Feature"] + row["Meaning"] for row in features)]
    assert [text for text in wanted if without_spaces(text) not in printed] == []

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert off_the_edge(page) == []


def test_a_phone_shows_every_figure_and_charts_that_can_be_read(drawn, page):
    page.set_viewport_size(PHONE)
    read(page, drawn)
    for summary in page.locator("summary").all():
        summary.click()
    assert off_the_edge(page) == [] and page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    sizes = page.locator("svg:visible text").evaluate_all(
        "(all) => all.map((text) => parseFloat(getComputedStyle(text).fontSize) * text.closest('svg').getScreenCTM().a)"
    )
    assert len(sizes) > 100 and min(sizes) >= 11
    auc = drawn.events("holdout")[0]["score"]
    expect(page.locator("td[data-title='AUC']", has_text=f"{auc:.4f}")).to_be_visible()


def test_every_chart_has_named_axes_a_key_and_the_units_of_its_table(drawn, page):
    read(page, drawn)
    charts = page.locator("svg").all()
    assert len(charts) >= 10
    for chart in charts:
        for part in ("matplotlib.axis_1", "matplotlib.axis_2", "legend_1"):
            assert re.search("[A-Za-z]{3}", chart.locator(f"[id='{part}'] > [id^=text]").last.text_content())
    calibration = page.locator("figure", has_text="Calibration on the holdout")
    ticks = calibration.locator("[id*=tick] text").all_text_contents()
    bands = table_with(page, "Band of the score")
    assert all(text.endswith("%") for text in [*ticks, bands[0]["Predicted"], bands[0]["Observed"]])


def test_groups_are_named_by_their_ranges_and_years_are_years(credit, page):
    text = read(page, credit, "model-card")
    groups = table_with(page, "Group")
    for column in ("age", "born"):
        first, *middle, last = (group for group in groups if group["Column"] == column)
        assert re.fullmatch(r"up to \d+ over \d+", f"{first['Group']} {last['Group']}") and len(middle) == 2
        for group in middle:
            low, high = map(int, group["Group"].split(" to "))
            assert credit.holdout[column].is_between(low, high).sum() == int(group["Rows"])
    assert f"That leaves out {(credit.holdout['sect'] == 'tiny').sum()} rows of sect." in text


def test_an_alarm_and_a_proxy_name_both_groups_with_sizes_and_an_interval(credit, page):
    read(page, credit, "model-card")
    expect(page.locator("main h2").first).to_have_text("Needs a person")
    concerns = page.locator(".concerns").text_content()
    risks = runner.load_run(workspace=credit.root).predict(credit.holdout)["bad"]
    rows = credit.holdout.with_columns(approved=(risks.rank() <= 0.8 * len(risks)).to_numpy())
    alarm = re.search(
        r"age up to (\d+) \(\d+% of (\d+) rows\) is approved under four fifths as often as over (\d+) "
        r"\(\d+% of (\d+) rows\)\. The ratio is (\S+), with a 95% interval of (\S+) to (\S+)\.",
        concerns,
    )
    young_age, young_rows, old_age, old_rows, ratio, low, high = map(float, alarm.groups())
    young, old = rows.filter(pl.col("age") <= young_age), rows.filter(pl.col("age") > old_age)
    assert (young_rows, old_rows) == (young.height, old.height) and low < ratio < high
    assert ratio == pytest.approx(young["approved"].mean() / old["approved"].mean(), abs=0.011)

    of_sect = [row for row in table_with(page, "Against") if row["Column"] == "sect"]
    (small,) = (row for row in of_sect if row["Group"].startswith("small"))
    assert float(small["Approval ratio (95% interval)"].split()[0]) > 1
    assert not any(row["Against"].startswith("small") for row in of_sect)

    proxies = table_with(page, "Tells")
    assert {proxy["Forbidden column"] for proxy in proxies} == {"age", "born", "sect"}
    of_sect = next(proxy for proxy in proxies if proxy["Forbidden column"] == "sect")
    sizes = re.fullmatch(r"small \((\d+) rows\) from all others \(([\d,]+) rows\)", of_sect["Tells"])
    assert of_sect["Input"] == "income" and int(sizes[1]) + int(sizes[2].replace(",", "")) == 3000
    assert re.search(r"tenure for age \(AUC 0.9\d\)\. It tells .* AUC 0.9\d+ \(0.9\d+ to [\d.]+\)", concerns)
    page.get_by_role("link", name="Forbidden columns").click()
    expect(page.get_by_role("heading", name="Forbidden columns")).to_be_in_viewport()


def test_the_first_look_counts_whole_tables(credit, page):
    assert f"The counts are of all its {2 * ROWS:,} rows." in read(page, credit)
    distinct = page.locator("tr:has(td:text-is('loan')) [data-title=Distinct]")
    expect(distinct).to_have_text(f"{2 * ROWS:,}")


def test_amounts_are_spelled_out_and_a_run_without_a_promotion_says_so(project, page, real_charts):
    finished(project, "rmse", lambda z: 180_000 + 30_000 * z)
    text = read(page, project)
    mean = json.loads((project.folder / "phases/figures.json").read_text())["outcome"]["mean"]
    assert f"the mean of y is {round(mean, -2):,.0f}." in text
    assert not re.search(r"\de[-+]\d\d\b", page.locator("main").inner_text()) and not re.search(WORDS_OF_LENDERS, text)
    expect(tile(page, "Baseline")).to_contain_text("CV RMSE; lower is better")
    assert list(table_with(page, "Part")[0]) == ["Part", "Rows", "Observed", "Predicted", "RMSE"]
    expect(page.locator("figure", has_text="Residuals of y, by")).to_contain_text("90th percentile")

    score = project.events("holdout")[0]["score"]
    expect(page.locator(".lead")).to_have_text(re.compile(rf"^Nothing beat the baseline.* {score:,.0f} on the holdout"))
    for words in (page.locator(".figures").inner_text(), project.markdown, project.invoke("status").output):
        assert "+0 " not in words and "interval" not in words


def test_survival_is_no_bad_outcome(project, page):
    holdout, predicted = finished(
        project.amend(goal="Predict who survived."), "accuracy", lambda z: (z > 0).astype(int)
    )
    assert re.findall(WORDS_OF_LENDERS, read(page, project)) == []
    counts = [[int(row["0"]), int(row["1"])] for row in table_with(page, "True class")]
    assert counts == confusion_matrix(holdout["y"], predicted).tolist()


def test_many_classes_are_named_scored_and_confused(project, page):
    names = ["Ghost", "Ghoul", "Goblin"]
    holdout, predicted = finished(project, "accuracy", lambda z: np.array(names)[np.digitize(z, [-0.5, 0.7])])
    read(page, project, "model-card")
    truth = confusion_matrix(holdout["y"], predicted)
    assert [[int(row[name]) for name in names] for row in table_with(page, "True class")] == truth.tolist()
    recalls = {row["Class"]: row["Recall"] for row in table_with(page, "Recall")}
    assert recalls == {name: f"{truth[n, n] / truth[n].sum():.1%}" for n, name in enumerate(names)}
    text = page.locator("main").inner_text()
    assert "the likeliest label scores best" in text and "one half" not in text
