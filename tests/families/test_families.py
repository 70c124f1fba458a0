"""One suite over every model family, on simulated rows. A family that is added is tested without a change here."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, softmax
from simulated import flat
from sklearn.metrics import roc_auc_score

from runner.errors import RoundEnded
from runner.families.registry import FAMILIES, is_installed
from runner.models.fitted import Fitted
from runner.models.learning import ModelSpec, fit_model

ROWS = 700


def rows(problem, seed):
    """Return inputs, labels and the true margin, which depends on a number, a category and whether a cell is blank."""
    random = np.random.RandomState(seed)
    x, gappy, noise = random.normal(size=(3, ROWS)).astype(np.float32)
    kind = random.choice(["a", "b", "c"], ROWS)
    blank = random.rand(ROWS) < 0.2
    margin = 1.5 * x + 1.5 * (kind == "b") + 1.5 * blank - 1
    labels = {
        "binary": random.rand(ROWS) < expit(margin),
        "multiclass": (np.outer(margin, [-1, 0, 1]) + random.gumbel(size=(ROWS, 3))).argmax(axis=1),
        "regression": 1000 + 100 * (margin + random.normal(size=ROWS)),
    }[problem]
    return pa.table({"0": x, "1": pa.array(gappy, mask=blank), "2": noise, "3": kind}), labels.astype(float), margin


def fit(family, problem, monotone=(0, 0, 0, 0), steps=(), data=None, **settings):
    """Fit a family with its defaults on `data`, which are inputs and labels, or else on the rows of seed 0."""
    if not is_installed(family):
        pytest.skip(f"the `{FAMILIES[family].extra}` extra is not installed")
    inputs, labels = data or rows(problem, 0)[:2]
    params = FAMILIES[family].defaults(ROWS) | settings
    if family == "forest":
        params["trees"] = 40
    spec = ModelSpec(
        family=family,
        problem=problem,
        outputs=3 if problem == "multiclass" else labels.reshape(len(labels), -1).shape[1],
        metric="rmse" if problem == "regression" else "logloss",
        params=params,
        steps=list(steps),
        monotone=list(monotone),
        seed=0,
    )
    every_fifth_row = np.arange(len(labels)) % 5 == 0
    return fit_model(spec, inputs, labels, np.ones(len(labels)), [every_fifth_row])


@pytest.mark.parametrize("problem", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns_and_its_state_is_json_that_scores_a_row_alone_as_in_a_batch(family, problem):
    model = fit(family, problem)
    inputs, labels, margin = rows(problem, 1)
    predictions = model.predict(inputs, ROWS)
    if problem == "binary":
        assert roc_auc_score(labels, predictions[:, 0]) > roc_auc_score(labels, margin) - 0.05
        assert predictions.mean() == pytest.approx(expit(margin).mean(), abs=0.05)
    elif problem == "multiclass":
        assert np.abs(predictions - softmax(np.outer(margin, [-1, 0, 1]), axis=1)).mean() < 0.09
        assert predictions.sum(axis=1) == pytest.approx(1, abs=1e-4)
    else:
        assert np.sqrt(np.mean((predictions[:, 0] - labels) ** 2)) < 125
    stored = Fitted.from_json(json.loads(json.dumps(model.as_json(), allow_nan=False)))
    assert stored.predict(inputs, ROWS) == pytest.approx(predictions, rel=1e-9)
    assert stored.predict(inputs[5:6], 1) == pytest.approx(predictions[5:6], rel=1e-9)
    strange = pa.table({name: pa.array([None, 3e30], pa.float32()) for name in "012"} | {"3": [None, "unseen"]})
    assert np.isfinite(stored.predict(strange, 2)).all()


@pytest.mark.parametrize("family", [name for name, family in FAMILIES.items() if family.holds_directions])
def test_a_direction_holds_against_the_data(family):
    sweep = rows("binary", 1)[0].take([3] * 50).set_column(0, "0", pa.array(np.linspace(-3, 3, 50, dtype=np.float32)))
    assert np.ptp(fit(family, "binary", (1, 0, 0, 0)).predict(sweep, 50)) > 0.3
    assert (np.diff(fit(family, "binary", (-1, 0, 0, 0)).predict(sweep, 50)[:, 0]) <= 1e-9).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns_several_targets(family):
    inputs, labels, _ = rows("binary", 0)
    model = fit(family, "binary", data=(inputs, np.column_stack([labels, 1 - labels])))
    inputs, labels, _ = rows("binary", 1)
    first, second = model.predict(inputs, ROWS).T
    assert roc_auc_score(labels, first) > 0.75 and roc_auc_score(1 - labels, second) > 0.75


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_its_defaults_and_its_search_space_are_settings_that_a_proposal_could_give(family):
    for size in (10, 10_000, 10_000_000):
        params = family.defaults(size) | family.defaults_for_logarithms | family.defaults_for_many_outputs
        assert family.checked_params(params) == params
    searched = {name: setting.tuned for name, setting in family.settings.items() if setting.tuned}
    assert searched
    for end in (0, 1):
        ends = {name: tuned[end] for name, tuned in searched.items()}
        assert family.checked_params(ends) == ends
    with pytest.raises(RoundEnded, match=f'"seed" is not a setting of {family.name}'):
        family.checked_params({"seed": 1})


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_a_run_can_propose_it_and_tune_it_unless_it_would_lose_a_direction(project, family):
    if not family.is_installed:
        pytest.skip(f"the `{family.extra}` extra is not installed")
    flat(project, rows=300)
    project.amend(evaluation={"folds": 2})
    rounds = project.judge(
        tuned={"action": "tune", "model": family.name, "trials": 1},
        directed={"action": "set_model", "model": family.name, "monotone": {"x": "increasing"}},
    )
    assert rounds["tuned"]["models"] == [family.name] and rounds["tuned"]["score"] > 0.55
    assert (rounds["directed"]["verdict"] == "refused") == (not family.holds_directions)


def test_reading_the_declarations_loads_no_library_of_a_family():
    script = "import sys, runner.contract.schema; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "runner.families.registry" in loaded
    assert not {"lightgbm", "scipy", "sklearn", *(family.library for family in FAMILIES.values())} & set(loaded)


def test_outliers_leave_the_training_rows_and_every_row_is_still_scored():
    inputs, labels, _ = rows("regression", 0)
    x = inputs["0"].to_numpy().copy()
    x[:20] = 60
    labels[:20] = -1e5
    data = inputs.set_column(0, "0", pa.array(x)), labels
    step = {"tool": "iqr_outliers", "args": {"threshold": 5, "treatment": "drop"}, "positions": [0]}
    assert fit("linear", "regression", data=data).predict(data[0], ROWS).min() < 0
    cleaned = fit("linear", "regression", steps=[step], data=data).predict(data[0], ROWS)
    assert (len(cleaned), cleaned.min() > 0) == (ROWS, True)


@pytest.mark.parametrize("family", [name for name, family in FAMILIES.items() if "huber" in family.settings])
def test_with_huber_a_few_wild_amounts_pull_less(family):
    inputs, labels, margin = rows("regression", 0)
    wild = labels + 1500 * (np.arange(ROWS) % 25 == 1)

    def typical_error(**settings):
        predictions = fit(family, "regression", data=(inputs, wild), **settings).predict(inputs, ROWS)[:, 0]
        return np.median(np.abs(predictions - 1000 - 100 * margin))

    assert typical_error(huber=0.3) < 0.7 * typical_error()


def test_an_annealed_network_fits_clean_labels_more_closely():
    inputs = rows("regression", 0)[0]
    labels = np.sin(2 * inputs["0"].to_numpy() * inputs["2"].to_numpy()).astype(float)

    def error(**settings):
        model = fit("neural", "regression", data=(inputs, labels), dropout=0, **settings)
        return np.std(model.predict(inputs, ROWS)[:, 0] - labels)

    assert error(anneal=True) < 0.8 * error()
