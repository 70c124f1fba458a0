"""XGBoost, where the `boosters` extra is installed."""

import json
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
from runner.families.training import Floats, Mask, Matrix, State, Training

if TYPE_CHECKING:
    import xgboost

_OBJECTIVES = {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": "reg:squarederror"}
_CATEGORY_TYPE = "c"
_NUMBER_TYPE = "q"

# A pilot counts the trees that a fit needs. Its learning rate is higher, so each of its trees stands for several.
_PILOT_SPEED_UP = 2.5
_PILOT_PATIENCE = 12
_TREES_FOR_A_PILOT_TREE = 3
_FEWEST_TREES = 30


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
        "max_cat_to_onehot": Setting(int, 1, 1000),
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="trees grown by depth make other errors than trees grown by leaf.",
        priority_with_few_rows=20,
        priority_with_many_rows=20,
        tree_size="max_depth",
        large_trees={"max_depth": 8, "colsample_bytree": 0.6},
        portfolio=(
            {"max_depth": 9, "colsample_bytree": 0.4, "min_child_weight": 3.0},
            {"max_depth": 2, "colsample_bytree": 0.3},
            {"max_depth": 12, "colsample_bytree": 0.6, "min_child_weight": 10.0, "subsample": 0.7},
        ),
    ),
    defaults_for_many_outputs=BOOSTING_FOR_MANY_OUTPUTS,
    is_boosted=True,
    can_use_a_gpu=True,
    cost=1.2,
    library="xgboost",
    extra="boosters",
)


def fit(training: Training) -> State:
    """Count trees by early stopping on the last validation set, if there is one, then fit on all the rows."""
    import xgboost

    positions = range(len(training.monotone))
    types = [_CATEGORY_TYPE if position in training.categorical else _NUMBER_TYPE for position in positions]
    params = _library_params(training)
    trees = params.pop("num_iterations")
    dataset = _dataset(training.matrix, types)
    dataset.set_info(label=training.labels, weight=training.weights)
    if training.validation_sets:
        trees = _count_trees(params, dataset, training.validation_sets[-1], most_trees=trees)
    booster = xgboost.train(params, dataset, trees)
    if training.device == "gpu" and json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cpu":
        raise RuntimeError("XGBoost found no GPU, or was built without CUDA.")
    return {"types": types, "trees": booster.save_raw("json").decode()}


def predict(state: State, matrix: Matrix) -> Floats:
    """Return probabilities or amounts, with one row for each row of the matrix."""
    import xgboost

    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(state["trees"].encode()))
    return np.asarray(booster.predict(_dataset(matrix, state["types"])), np.float64)


def _library_params(training: Training) -> dict[str, Any]:
    params = training.params | {"objective": _OBJECTIVES[training.problem], "seed": training.seed, "nthread": 1}
    if training.device == "gpu":
        params["device"] = "cuda"
    if training.outputs > 1:
        params["num_class"] = training.outputs
    if any(training.monotone):
        params["monotone_constraints"] = tuple(training.monotone)
    elif training.quantile:
        params |= {"objective": "reg:quantileerror", "quantile_alpha": training.quantile}
    elif training.absolute:
        params["objective"] = "reg:absoluteerror"
    if training.tweedie_power == 1:
        params["objective"] = "count:poisson"
    elif training.tweedie_power:
        params |= {"objective": "reg:tweedie", "tweedie_variance_power": training.tweedie_power}
    return params


def _count_trees(params: dict[str, Any], dataset: "xgboost.DMatrix", held_out: Mask, most_trees: int) -> int:
    """Return how many trees to grow on all the rows, by where a pilot stops on the held-out ones."""
    import xgboost

    pilot = xgboost.train(
        params | {"learning_rate": min(_PILOT_SPEED_UP * params["learning_rate"], 1)},
        dataset.slice(np.flatnonzero(~held_out)),
        most_trees,
        evals=[(dataset.slice(np.flatnonzero(held_out)), "held")],
        early_stopping_rounds=_PILOT_PATIENCE,
        verbose_eval=False,
    )
    return rounded_within(_TREES_FOR_A_PILOT_TREE * (pilot.best_iteration + 1), _FEWEST_TREES, most_trees)


def _dataset(matrix: Matrix, types: list[str]) -> "xgboost.DMatrix":
    import xgboost

    return xgboost.DMatrix(matrix, feature_types=types, enable_categorical=True, nthread=1)
