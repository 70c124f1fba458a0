"""Every model family, on simulated rows whose truth is known."""

import json

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

from runner.contract.models import KEEP_DIRECTIONS, is_installed
from runner.models import fitted
from runner.models.families import FAMILIES

ROWS = 700


def rows(problem, seed):
    random = np.random.RandomState(seed)
    x, gappy, noise = random.normal(size=(3, ROWS)).astype(np.float32)
    kind, blank = random.choice(["a", "b", "c"], ROWS), random.rand(ROWS) < 0.2
    margin = 1.5 * x + 1.5 * (kind == "b") + 1.5 * blank - 1
    labels = {
        "binary": random.rand(ROWS) < expit(margin),
        "multiclass": (np.outer(margin, [-1, 0, 1]) + random.gumbel(size=(ROWS, 3))).argmax(axis=1),
        "regression": 1000 + 100 * (margin + random.normal(size=ROWS)),
    }[problem]
    return pa.table({"0": x, "1": pa.array(gappy, mask=blank), "2": noise, "3": kind}), labels.astype(float), margin


def fit(family, problem, monotone=(0, 0, 0, 0), steps=(), data=None):
    if not is_installed(family):
        pytest.skip("the `boosters` extra is not installed")
    inputs, labels = data or rows(problem, 0)[:2]
    spec = {
        "family": family,
        "problem": problem,
        "outputs": 3 if problem == "multiclass" else 1,
        "metric": "rmse" if problem == "regression" else "logloss",
        "params": FAMILIES[family].defaults(ROWS) | ({"trees": 40} if family == "forest" else {}),
        "steps": list(steps),
        "monotone": list(monotone),
        "seed": 0,
    }
    return fitted.fit(inputs, labels, np.ones(len(labels)), [np.arange(len(labels)) % 5 == 0], spec)


@pytest.mark.parametrize("problem", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns_and_its_state_is_json_that_scores_a_row_alone_as_in_a_batch(family, problem):
    model, (inputs, labels, margin) = fit(family, problem), rows(problem, 1)
    predictions = model.predict(inputs, ROWS)
    if problem == "binary":
        assert roc_auc_score(labels, predictions[:, 0]) > roc_auc_score(labels, margin) - 0.05
        assert predictions.mean() == pytest.approx(expit(margin).mean(), abs=0.05)
    elif problem == "multiclass":
        assert np.abs(predictions - softmax(np.outer(margin, [-1, 0, 1]), axis=1)).mean() < 0.09
        assert predictions.sum(axis=1) == pytest.approx(1, abs=1e-4)
    else:
        assert np.sqrt(np.mean((predictions[:, 0] - labels) ** 2)) < 125
    stored = fitted.Fitted.from_json(json.loads(json.dumps(model.as_json(), allow_nan=False)))
    assert stored.predict(inputs, ROWS) == pytest.approx(predictions, rel=1e-9)
    assert stored.predict(inputs[5:6], 1) == pytest.approx(predictions[5:6], rel=1e-9)
    strange = pa.table({name: pa.array([None, 3e30], pa.float32()) for name in "012"} | {"3": [None, "unseen"]})
    assert np.isfinite(stored.predict(strange, 2)).all()


@pytest.mark.parametrize("family", KEEP_DIRECTIONS)
def test_a_direction_holds_against_the_data(family):
    sweep = rows("binary", 1)[0].take([3] * 50).set_column(0, "0", pa.array(np.linspace(-3, 3, 50, dtype=np.float32)))
    assert np.ptp(fit(family, "binary", (1, 0, 0, 0)).predict(sweep, 50)) > 0.3
    assert (np.diff(fit(family, "binary", (-1, 0, 0, 0)).predict(sweep, 50)[:, 0]) <= 1e-9).all()


def test_outliers_leave_the_training_rows_and_every_row_is_still_scored():
    inputs, labels, _ = rows("regression", 0)
    x = inputs["0"].to_numpy().copy()
    x[:20], labels[:20] = 60, -1e5
    data = inputs.set_column(0, "0", pa.array(x)), labels
    step = {"tool": "iqr_outliers", "args": {"threshold": 5, "treatment": "drop"}, "positions": [0]}
    assert fit("linear", "regression", data=data).predict(data[0], ROWS).min() < 0
    cleaned = fit("linear", "regression", steps=[step], data=data).predict(data[0], ROWS)
    assert (len(cleaned), cleaned.min() > 0) == (ROWS, True)
