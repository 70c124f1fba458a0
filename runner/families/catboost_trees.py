"""CatBoost, where the `boosters` extra is installed."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from runner.families.family import (
    BOOSTING_FOR_MANY_OUTPUTS,
    LEARNING_RATE,
    NUMBER_OF_TREES,
    Family,
    SearchHints,
    Setting,
)
from runner.families.training import Floats, Matrix, State, Training, respond

if TYPE_CHECKING:
    import catboost

_LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "regression": "RMSE"}


def _defaults(rows: int) -> dict[str, Any]:
    return {"learning_rate": 0.06, "num_iterations": 1000, "depth": 5 if rows < 3000 else 6, "rsm": 0.3}


FAMILY = Family(
    name="catboost",
    title="CatBoost",
    module=__name__,
    settings={
        "learning_rate": LEARNING_RATE,
        "num_iterations": NUMBER_OF_TREES,
        "depth": Setting(int, 1, 12, tuned=(3, 8)),
        "l2_leaf_reg": Setting(float, 0, 1e9, tuned=(0.5, 50)),
        "rsm": Setting(float, 0.01, 1, tuned=(0.1, 1)),
    },
    defaults=_defaults,
    holds_directions=False,
    hints=SearchHints(
        hypothesis="symmetric trees and ordered encodings overfit less.",
        priority_with_few_rows=30,
        priority_with_many_rows=30,
    ),
    defaults_for_many_outputs=BOOSTING_FOR_MANY_OUTPUTS,
    is_boosted=True,
    cost=2.5,
    library="catboost",
    extra="boosters",
)


def fit(training: Training) -> State:
    import catboost

    params = dict(training.params, loss_function="MAE" if training.absolute else _LOSSES[training.problem])
    params |= {"random_seed": training.seed, "thread_count": 1, "verbose": False, "allow_writing_files": False}
    params |= {"one_hot_max_size": 16, "max_ctr_complexity": 1, "border_count": 127}
    params |= {"classes_count": training.outputs} if training.outputs > 1 else {}
    trees, data = params.pop("num_iterations"), _data(training.matrix, training.categorical, training)
    if training.stops and np.ptp(training.labels[~training.stops[-1]]):
        known, held = (data.slice(np.flatnonzero(rows)) for rows in (~training.stops[-1], training.stops[-1]))
        pilot = catboost.CatBoost(params | {"iterations": trees, "learning_rate": min(3 * params["learning_rate"], 1)})
        pilot.fit(known, eval_set=held, early_stopping_rounds=15)
        trees = min(max(4 * pilot.tree_count_, 50), trees)
    model = catboost.CatBoost(params | {"iterations": trees}).fit(data)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder, "model.cbm")))
        content = np.frombuffer(Path(path).read_bytes(), np.uint8)
    return {"problem": training.problem, "categorical": training.categorical, "trees": content}


def predict(state: State, matrix: Matrix) -> Floats:
    import catboost

    model = catboost.CatBoost().load_model(blob=state["trees"].tobytes())
    margins = model.predict(_data(matrix, state["categorical"]), "RawFormulaVal", thread_count=1)
    return respond(state["problem"], np.reshape(margins, (len(matrix), -1)))


def _data(matrix: Matrix, categorical: list[int], training: Training | None = None) -> "catboost.Pool":
    import catboost

    cells = matrix.astype(object) if categorical else matrix.copy()
    if categorical:
        cells[:, categorical] = np.nan_to_num(matrix[:, categorical], nan=-1).astype(int).astype(object)
    labels, weights = (training.labels, training.weights) if training else (None, None)
    return catboost.Pool(cells, labels, categorical, weight=weights, thread_count=1)
