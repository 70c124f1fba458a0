"""Special values in a model's inputs: every family keeps them apart, and no cleaning step or direction bends them."""

import json

import numpy as np
import polars as pl
import pytest

from runner.evaluation.stability import psi
from runner.families.registry import FAMILIES, is_installed
from runner.fitting.inputs import input_table
from runner.models.codes import marked, without_codes
from runner.models.fitted import Fitted
from runner.models.learning import ModelSpec, fit_model

ROWS = 800
AMOUNT_OF_CODE = [30, -20]
AMOUNT_OF_BLANK = 15


def coded(values, numbers, dtype=pl.Float32):
    return marked(pl.Series(values, dtype=dtype), pl.Series(numbers, dtype=pl.UInt8))


def training_rows():
    """The amount is the value, from 0 to 10. The first code lies above all of those, and the second below."""
    random = np.random.RandomState(0)
    kinds = random.choice(4, ROWS, p=[0.15, 0.15, 0.15, 0.55])
    values = random.uniform(0, 10, ROWS)
    labels = np.choose(kinds, [*AMOUNT_OF_CODE, AMOUNT_OF_BLANK, values]) + random.normal(0, 0.5, ROWS)
    cells = [value if kind == 3 else None for value, kind in zip(values, kinds, strict=True)]
    return coded(cells, [int(kind) if kind < 2 else None for kind in kinds]), labels


def fit(family, column, labels, steps=(), direction=0):
    params = FAMILIES[family].defaults(ROWS) | ({"trees": 30} if family == "forest" else {})
    spec = ModelSpec(
        family=family,
        params=params,
        steps=[{"tool": tool, "args": args, "positions": [0]} for tool, args in steps],
        monotone=[direction],
        problem="regression",
        outputs=1,
        metric="rmse",
        seed=0,
    )
    fitted = fit_model(spec, input_table([column]), labels, np.ones(len(labels)), [np.arange(len(labels)) % 5 == 0])
    return Fitted.from_json(json.loads(json.dumps(fitted.as_json())))


def predict(fitted, column):
    return fitted.predict(input_table([column]), len(column))[:, 0]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_code_gets_its_own_amount_whatever_the_direction(family):
    if not is_installed(family):
        pytest.skip(f"the `{FAMILIES[family].extra}` extra is not installed")
    fitted = fit(family, *training_rows(), direction=int(FAMILIES[family].holds_directions))
    predictions = predict(fitted, coded([None, None, None, 2, 8], [0, 1, None, None, None]))
    assert predictions == pytest.approx([*AMOUNT_OF_CODE, AMOUNT_OF_BLANK, 2, 8], abs=3.5)
    assert predictions[4] > predictions[3] + 3
    assert len(fitted.importances()) == 1


@pytest.mark.parametrize(
    "step",
    [
        ("fill_missing", {"method": "mean"}),
        ("fill_missing", {"method": "mode"}),
        ("iqr_outliers", {"threshold": 0.1, "treatment": "clip"}),
        ("zscore_outliers", {"threshold": 1.5, "treatment": "drop"}),
        ("relative_to", {"by": "difference"}),
    ],
)
def test_no_step_learns_from_a_code_or_changes_one(step):
    fitted = fit("linear", *training_rows(), steps=[step])
    assert predict(fitted, coded([None, None], [0, 1])) == pytest.approx(AMOUNT_OF_CODE, abs=1)
    cleaned = pl.Series(fitted.cleaned(input_table([coded([None, -5, 50], [None] * 3)]))[0])
    assert without_codes(cleaned).equals(cleaned)
    assert cleaned.drop_nulls().is_between(-5, 50).all()


def test_a_code_in_text_has_a_bin_though_one_row_holds_it_and_never_fills_a_blank():
    column = coded(["a"] * 50 + [None] * 151, [None] * 100 + [0] * 100 + [1], pl.String)
    labels = np.array([0.0] * 100 + [10.0] * 100 + [-200.0])
    fitted = fit("scorecard", column, labels, steps=[("fill_missing", {"method": "mode"})])
    common, rare, blank, value = predict(fitted, coded([None, None, None, "a"], [0, 1, None, None], pl.String))
    assert rare < blank == value < common


def test_a_code_that_training_never_saw_is_scored_as_a_blank():
    unseen, blank = predict(fit("lightgbm", *training_rows()), coded([None, None], [7, None]))
    assert unseen == blank


def test_a_move_from_one_code_to_another_is_drift():
    values = [None] * 50 + list(range(950))
    before = coded(values, [0] * 50 + [None] * 950)
    after = coded(values, [1] * 50 + [None] * 950)
    assert psi(before, after) == pytest.approx(2 * (0.05 - 1e-4) * np.log(0.05 / 1e-4))
