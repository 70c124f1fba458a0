"""The card of an additive model, on simulated rows: its figures are held to the model's own predictions."""

import json
import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import runner

ROWS = 1200
ODD_NAME = "<b>a|b"


def simulated_rows():
    random = np.random.RandomState(0)
    x, y = random.uniform(-2, 2, size=(2, ROWS)).round(2)
    kind = random.choice(["plain", ODD_NAME], ROWS)
    chance = random.rand(ROWS)
    margin = np.select([chance < 0.1, chance < 0.2], [-2, 2], 1.2 * x) + 1.5 * np.sign(y) * np.where(
        kind == "plain", 1, -1
    )
    written = pl.Series(np.where(chance < 0.1, -999, x)).set(pl.Series((chance >= 0.1) & (chance < 0.2)), None)
    return pl.DataFrame({"x": written, "y": y, "kind": kind}), margin, random


def finish(project, rows, labels, metric):
    project.amend(
        data={"special_values": {"x": [-999]}},
        scope={"models": ["additive"]},
        evaluation={"metric": metric, "folds": 2},
    )
    project.write(train=rows.with_columns(bad=labels)).start()
    (file,) = project.folder.glob("models/*/shapes.json")
    return json.loads(file.read_text()), runner.load_run(workspace=project.root)


def place_of(axis, value):
    values = axis.get("categories") or [*axis["edges"], np.inf]
    others = [other["name"] for other in axis["others"]]
    if value is None or value == -999:
        return len(values) + others.index("blank" if value is None else "code -999")
    return values.index(value) if "categories" in axis else sum(value > edge for edge in values)


def sums_of_terms(figures, rows):
    sums = np.tile(figures["intercept"], (rows.height, 1))
    for term in figures["shapes"] + figures["pairs"]:
        places = [[place_of(axis, value) for value in rows[axis["input"]]] for axis in term["axes"]]
        sums += np.array(term["worth"])[tuple(places)]
    return sums


def test_the_shapes_add_up_to_the_prediction_and_the_card_shows_each(real_charts, project):
    rows, margin, random = simulated_rows()
    figures, run = finish(project, rows, pl.Series(random.rand(ROWS) < expit(margin)).cast(int), "auc")
    assert sums_of_terms(figures, rows)[:, 0] == pytest.approx(logit(run.predict(rows)["bad"]), abs=1e-9)
    largest = figures["shapes"][0]
    added = np.array([largest["worth"][place_of(largest["axes"][0], value)] for value in rows["x"]])
    assert largest["spread"] == pytest.approx(np.abs(added).mean())

    page = (project.folder / "model-card.html").read_text()
    charted = re.findall(r"<figcaption>(\w+): size", page)
    assert charted == [shape["axes"][0]["input"] for shape in figures["shapes"]] and charted[0] == "x"
    assert ">code -999</text>" in page and "&lt;b&gt;a|b" in page and ODD_NAME not in page
    text = (project.folder / "model-card.md").read_text().replace("\\", "")
    (blank,), (code,) = largest["worth"][-2:]
    assert blank > 1 > -1 > code and f"blank: {blank:+.2f}; code -999: {code:+.2f}" in text
    assert "log odds of bad = 1" in text and "y (rows) with kind (columns)" in text
    pair = figures["pairs"][0]
    assert f"| ≤ {pair['axes'][0]['edges'][0]:g} | {pair['worth'][0][0][0]:+.2f} |" in text


@pytest.mark.slow
def test_the_shapes_of_amounts_are_on_the_scale_that_the_card_names(project):
    rows, margin, random = simulated_rows()
    figures, run = finish(project, rows, np.exp(6 + margin / 2 + random.normal(0, 0.2, ROWS)), "rmsle")
    assert "on the scale of log(1 + bad)." in (project.folder / "model-card.md").read_text()
    assert sums_of_terms(figures, rows)[:, 0] == pytest.approx(np.log1p(run.predict(rows)["bad"]), abs=1e-9)


@pytest.mark.slow
def test_the_card_counts_the_classes_that_it_leaves_out(project):
    rows, margin, random = simulated_rows()
    classes = (np.outer(margin, np.arange(-3, 4) / 2) + random.gumbel(size=(ROWS, 7))).argmax(axis=1)
    figures, run = finish(project, rows, pl.Series(np.array(list("abcdefg"))[classes]), "logloss")
    odds = np.exp(sums_of_terms(figures, rows))
    assert odds / odds.sum(axis=1, keepdims=True) == pytest.approx(run.predict(rows)[figures["outputs"]].to_numpy())
    assert "leaves out 1 further output" in (project.folder / "model-card.md").read_text()
