"""XGBoost, where the `boosters` extra is installed."""

from typing import Any

import numpy as np
import xgboost

from runner.models.training import Floats, Matrix, State, Training

_OBJECTIVES = {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": "reg:squarederror"}


def fit(training: Training) -> State:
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
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(state["trees"].encode()))
    return np.asarray(booster.predict(_data(matrix, state["types"])), np.float64)


def _data(matrix: Matrix, types: list[str]) -> xgboost.DMatrix:
    return xgboost.DMatrix(matrix, feature_types=types, enable_categorical=True, nthread=1)
