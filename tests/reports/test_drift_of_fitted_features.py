"""A fitted feature's training rows get other values than new rows do, which must not pass for drift."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

STATISTICS = [
    {"name": "shop_rate", "measure": "target_mean", "by": ["shop"]},
    {"name": "region_rate", "measure": "target_mean", "by": ["region"]},
    {"name": "region_count", "measure": "count", "by": ["region"]},
]
PROPOSALS = {
    "statistics": {"tool": "statistics", "args": {"statistics": STATISTICS}},
    "python": {"tool": "target_encoding", "args": {"columns": ["shop", "region"]}},
}


def shops(project, regions_in_test):
    """Write simulated sales in which the shop, a code that trees read badly, decides the outcome."""
    random = np.random.RandomState(0)
    shop = random.randint(400, size=5000)
    region = np.concatenate([random.randint(4, size=4400), random.randint(regions_in_test, size=600)])
    bad = random.rand(5000) < expit(2 * random.normal(size=400)[shop] + 0.5 * region - 1)
    frame = pl.DataFrame({"id": range(5000), "shop": shop, "region": region, "bad": bad.astype(int)})
    project.amend(data={"id": "id", "test": "test.csv"}, promotion={"max_psi": 0.25}, evaluation={"folds": 2})
    return project.write(train=frame.head(4400), test=frame.tail(600).drop("bad"))


@pytest.mark.parametrize("kind", PROPOSALS)
def test_rows_of_one_population_show_no_drift(project, kind):
    (round_,) = shops(project, regions_in_test=4).judge(encoded=PROPOSALS[kind]).values()
    assert round_["verdict"] == "promoted", round_["reason"]
    (audit,) = project.folder.rglob("audit.json")
    _score, *inputs = json.loads(audit.read_text())["stability"]
    assert len(inputs) > 3
    assert max(max(figures["holdout"], figures["test"]) for figures in inputs) < 0.1


@pytest.mark.parametrize("kind", PROPOSALS)
@pytest.mark.slow
def test_a_key_that_shifts_is_drift_in_what_is_fitted_on_it(project, kind):
    (round_,) = shops(project, regions_in_test=1).judge(encoded=PROPOSALS[kind]).values()
    assert (round_["verdict"], round_["rule"]) == ("rejected", "promotion.max_psi")
