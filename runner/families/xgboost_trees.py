"""XGBoost, where the `boosters` extra is installed."""

from typing import TYPE_CHECKING, Any

import numpy as np

from runner.families.family import (
    BOOSTING_FOR_MANY_OUTPUTS,
    LEARNING_RATE,
    NUMBER_OF_TREES,
    Family,
    SearchHints,
    Setting,
    rounded_within,
)
from runner.families.training import Floats, Matrix, State, Training

if TYPE_CHECKING:
    import xgboost

_OBJECTIVES = {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": "reg:squarederror"}


def _defaults(rows: int) -> dict[str, Any]:
    return {
        "learning_rate": 0.05,
        "num_iterations": 2000,
        "max_depth": rounded_within(rows**0.15, 3, 7),
        "subsample": 0.8,
        "colsample_bytree": 0.5,
        "reg_lambda": 3.0,
    }


FAMILY = Family(
    name="xgboost",
    title="XGBoost",
    module=__name__,
    settings={
        "learning_rate": LEARNING_RATE,
        "num_iterations": NUMBER_OF_TREES,
        "max_depth": Setting(int, 1, 20, tuned=(2, 9)),
        "min_child_weight": Setting(float, 0, 1e9, tuned=(0.3, 50)),
        "subsample": Setting(float, 0.1, 1, tuned=(0.5, 1)),
        "colsample_bytree": Setting(float, 0.01, 1, tuned=(0.2, 1)),
        "reg_lambda": Setting(float, 0, 1e9, tuned=(0.1, 100)),
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="trees grown by depth make other errors than trees grown by leaf.",
        priority_with_few_rows=20,
        priority_with_many_rows=20,
    ),
    defaults_for_many_outputs=BOOSTING_FOR_MANY_OUTPUTS,
    is_boosted=True,
    cost=1.2,
    library="xgboost",
    extra="boosters",
)


def fit(training: Training) -> State:
    import xgboost

    types = ["c" if position in training.categorical else "q" for position in range(len(training.monotone))]
    params: dict[str, Any] = dict(
        training.params, objective=_OBJECTIVES[training.problem], seed=training.seed, nthread=1
    )
    params |= {"num_class": training.outputs} if training.outputs > 1 else {}
    if any(training.monotone):
        params["monotone_constraints"] = tuple(training.monotone)
    elif training.absolute:
        params["objective"] = "reg:absoluteerror"
    trees, data = params.pop("num_iterations"), _data(training.matrix, types)
    data.set_info(label=training.labels, weight=training.weights)
    if training.stops:
        stop, brisk = training.stops[-1], params | {"learning_rate": min(2.5 * params["learning_rate"], 1)}
        known, held = (data.slice(np.flatnonzero(rows)) for rows in (~stop, stop))
        pilot = xgboost.train(brisk, known, trees, evals=[(held, "held")], early_stopping_rounds=12, verbose_eval=False)
        trees = min(max(3 * (pilot.best_iteration + 1), 30), trees)
    return {"types": types, "trees": xgboost.train(params, data, trees).save_raw("json").decode()}


def predict(state: State, matrix: Matrix) -> Floats:
    import xgboost

    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(state["trees"].encode()))
    return np.asarray(booster.predict(_data(matrix, state["types"])), np.float64)


def _data(matrix: Matrix, types: list[str]) -> "xgboost.DMatrix":
    import xgboost

    return xgboost.DMatrix(matrix, feature_types=types, enable_categorical=True, nthread=1)
