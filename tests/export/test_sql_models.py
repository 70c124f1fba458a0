"""Each family, cleaning step and link gives in SQL what the fitted model gives."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from runner.export.sql.members import ModelInput, add_member
from runner.export.sql.steps import QuerySteps
from runner.families.registry import FAMILIES
from runner.fitting.inputs import input_table
from runner.models.codes import marked
from runner.models.fitted import Fitted
from runner.models.learning import ModelSpec, fit_model

ROWS = 400
FILL = {"tool": "fill_missing", "args": {"method": "mean"}, "positions": [0, 2, 3]}
CLIP = {"tool": "iqr_outliers", "args": {"threshold": 0.3, "treatment": "clip"}, "positions": [1, 3]}
RELATIVE = {"tool": "relative_to", "args": {"by": "ratio"}, "positions": [3]}
TREND = {"tool": "follow_trend", "args": {"shape": "growing"}, "positions": [1]}
CASES = {
    "two classes": {"problem": "binary", "metric": "auc"},
    "cleaned": {"problem": "binary", "metric": "auc", "steps": [FILL, CLIP], "codes": [4]},
    "three classes": {"problem": "multiclass", "metric": "logloss", "outputs": 3},
    "three targets": {"problem": "binary", "metric": "auc", "outputs": 3},
    "logarithms": {"problem": "regression", "metric": "rmsle", "steps": [RELATIVE]},
    "counts": {"problem": "regression", "metric": "poisson", "has_floor": True},
    "roots": {"problem": "regression", "metric": "rmse", "transform": "sqrt"},
    "ratios": {"problem": "regression", "metric": "mae", "steps": [RELATIVE]},
    "trend": {"problem": "regression", "metric": "pinball", "steps": [TREND]},
}
ADDITIVE_FAMILIES = [name for name in ("scorecard", "linear", "additive") if name in FAMILIES]


def rows(seed):
    """Return inputs with few distinct values, so that many lie on an edge. New rows have blanks where none was."""
    random = np.random.RandomState(seed)
    is_new = seed > 0

    def numbers(values, blank_share):
        values = np.where(random.rand(ROWS) < blank_share, np.nan, values)
        return pl.Series(values.astype(np.float32), nan_to_null=True)

    names = ["it's", "100%", ":name\\", "a\n-- b", *map(str, range(36)), *(["new"] if is_new else [])]
    code = pl.Series(
        [[None, 0, 1, 2][n] for n in random.choice(4, ROWS, p=[0.7, 0.1, 0.1, 0.1] if is_new else [0.7, 0.15, 0.15, 0])]
    )
    frame = {
        "a": numbers(random.normal(size=ROWS).round(1), 0.2),
        "b": numbers(random.randint(-9, 30 + 10 * is_new, ROWS) / 10, 0.1 * is_new),
        "c": pl.Series(random.choice(names, ROWS)).set(pl.Series(random.rand(ROWS) < 0.1), None),
        "d": numbers(random.lognormal(size=ROWS).round(1), 0.1).set(code.is_not_null(), None),
        "e": numbers(random.randint(0, 6 + is_new, ROWS) * 0.1, 0.1),
    }
    return pl.DataFrame(frame | {"code": code})


def inputs_of(frame):
    return input_table(marked(frame[name], frame["code"]) if name == "d" else frame[name] for name in "abcde")


@cache
def fitted_model(family, case):
    frame = rows(0)
    known = frame.fill_null(1.5)
    effects = np.array([len(name or "") % 2 for name in frame["c"]]) + (known["code"] == 1).to_numpy()
    score = (known["a"] * (1 + (known["b"] > 1).cast(int)) + known["e"] + known["d"].log1p()).to_numpy() + 2 * effects
    spec = {"steps": [], "outputs": 1} | CASES[case]
    labels = {"binary": score > 2, "multiclass": np.digitize(score, [1, 3]), "regression": np.exp(score / 3)}[
        spec["problem"]
    ]
    if case == "three targets":
        labels = np.column_stack([labels, np.zeros(ROWS), score > 3])
    params = FAMILIES[family].defaults(ROWS)
    if family == "lightgbm":
        params |= {"num_iterations": 45 if case == "two classes" else 6, "learning_rate": 0.3, "cat_smooth": 1}
    model = ModelSpec(family=family, params=params, monotone=[0] * 5, seed=0, **spec)
    return Fitted.from_json(fit_model(model, inputs_of(frame), labels.astype(float), np.ones(ROWS), []).as_json())


@pytest.mark.parametrize(
    ("family", "case"),
    [("lightgbm", case) for case in CASES]
    + [(family, case) for family in ADDITIVE_FAMILIES for case in list(CASES)[:5]],
)
def test_a_member_predicts_as_its_fitted_model_does(engine, family, case):
    fitted = fitted_model(family, case)
    frame = rows(1)
    engine.store("given", frame.with_columns(pl.col(pl.Float32).cast(pl.Float64)).with_row_index("_row"))
    query = QuerySteps(engine.dialect)
    inputs = [ModelInput(name, name, "code" if name == "d" else None) for name in "abcde"]
    member = add_member(query, fitted, "given", inputs, with_margin=False)
    found = engine.query(f"{query.query(f'SELECT * FROM {member.table}', ['_row', *member.predictions])}")
    expected = fitted.predict(inputs_of(frame), ROWS)
    assert np.ptp(expected[:, 0]) > 0.1
    np.testing.assert_allclose(found.sort_values("_row")[member.predictions], expected, rtol=1e-10, atol=1e-12)
