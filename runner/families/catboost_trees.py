"""CatBoost, where the `boosters` extra is installed."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from runner.families.allowance import take_threads
from runner.families.family import (
    BOOSTING_FOR_MANY_OUTPUTS,
    LEARNING_RATE,
    NUMBER_OF_TREES,
    Family,
    SearchHints,
    Setting,
    rounded_within,
)
from runner.families.training import Floats, Mask, Matrix, State, Training, predictions_of

if TYPE_CHECKING:
    import catboost

_LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "regression": "RMSE"}
_ABSOLUTE_LOSS = "MAE"

# A pilot counts the trees that a fit needs. Its learning rate is higher, so each of its trees stands for several.
_PILOT_SPEED_UP = 3
_PILOT_PATIENCE = 15
_TREES_FOR_A_PILOT_TREE = 4
_FEWEST_TREES = 50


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
        "max_ctr_complexity": Setting(int, 1, 6),
    },
    defaults=_defaults,
    holds_directions=False,
    hints=SearchHints(
        hypothesis="symmetric trees and ordered encodings overfit less.",
        priority_with_few_rows=30,
        priority_with_many_rows=30,
        is_for_codes=True,
        with_codes={"max_ctr_complexity": 3},
        tree_size="depth",
        effort=lambda params: 1.4 ** (params["depth"] - 6),
        large_trees={"depth": 8},
        portfolio=(
            {"depth": 4, "l2_leaf_reg": 10.0},
            {"depth": 8, "rsm": 0.2, "l2_leaf_reg": 3.0},
            {"depth": 7, "rsm": 0.7},
        ),
    ),
    defaults_for_many_outputs=BOOSTING_FOR_MANY_OUTPUTS,
    is_boosted=True,
    can_use_a_gpu=True,
    takes_codes=True,
    cost=2.5,
    library="catboost",
    extra="boosters",
)


def fit(training: Training) -> State:
    """Count trees by early stopping on the last validation set, if there is one, then fit on all the rows."""
    import catboost

    params = _library_params(training)
    trees = params.pop("num_iterations")
    dataset = _dataset(training.matrix, training.categorical, training.labels, training.weights)
    if training.validation_sets:
        held_out = training.validation_sets[-1]
        # CatBoost refuses to train on labels that are all the same.
        if np.ptp(training.labels[~held_out]):
            trees = _count_trees(params | _threads(training), dataset, held_out, most_trees=trees)
    model = catboost.CatBoost(params | _threads(training) | {"iterations": trees}).fit(dataset)
    state = {"problem": training.problem, "categorical": training.categorical, "trees": _saved_bytes(model)}
    return state | {"has_log_link": training.tweedie_power is not None}


def predict(state: State, matrix: Matrix) -> Floats:
    """Return probabilities or amounts, as rows × outputs."""
    import catboost

    model = catboost.CatBoost().load_model(blob=state["trees"].tobytes())
    margins = model.predict(_dataset(matrix, state["categorical"]), "RawFormulaVal", thread_count=1)
    if state.get("has_log_link"):
        margins = np.exp(margins)
    return predictions_of(state["problem"], np.reshape(margins, (len(matrix), -1)))


def _library_params(training: Training) -> dict[str, Any]:
    params = {
        "max_ctr_complexity": 1,
        **training.params,
        "loss_function": _loss(training),
        "random_seed": training.seed,
        "thread_count": 1,
        "verbose": False,
        "allow_writing_files": False,
        "one_hot_max_size": 16,
        "border_count": 127,
    }
    if training.outputs > 1:
        params["classes_count"] = training.outputs
    if training.device == "gpu":
        params["task_type"] = "GPU"
        params.pop("rsm", None)  # CatBoost cannot sample columns there.
    return params


def _threads(training: Training) -> dict[str, int]:
    """Return the threads of the next stage of a fit. Their number moves no tree."""
    return {"thread_count": take_threads(training.matrix.size)}


def _loss(training: Training) -> str:
    if training.quantile:
        return f"Quantile:alpha={training.quantile}"
    if training.tweedie_power:
        return "Poisson" if training.tweedie_power == 1 else f"Tweedie:variance_power={training.tweedie_power}"
    return _ABSOLUTE_LOSS if training.absolute else _LOSSES[training.problem]


def _count_trees(params: dict[str, Any], dataset: "catboost.Pool", held_out: Mask, most_trees: int) -> int:
    """Return how many trees to grow on all the rows, by where a pilot stops on the held-out ones."""
    import catboost

    pilot_rate = min(_PILOT_SPEED_UP * params["learning_rate"], 1)
    pilot = catboost.CatBoost(params | {"iterations": most_trees, "learning_rate": pilot_rate})
    pilot.fit(
        dataset.slice(np.flatnonzero(~held_out)),
        eval_set=dataset.slice(np.flatnonzero(held_out)),
        early_stopping_rounds=_PILOT_PATIENCE,
    )
    return rounded_within(_TREES_FOR_A_PILOT_TREE * pilot.tree_count_, _FEWEST_TREES, most_trees)


def _dataset(
    matrix: Matrix, categorical: list[int], labels: Floats | None = None, weights: Floats | None = None
) -> "catboost.Pool":
    """Return the rows as CatBoost takes them: a category is a whole number, and a blank one is -1."""
    import catboost

    cells: np.ndarray
    if categorical:
        cells = matrix.astype(object)
        cells[:, categorical] = np.nan_to_num(matrix[:, categorical], nan=-1).astype(int).astype(object)
    else:
        cells = matrix.copy()
    return catboost.Pool(cells, labels, categorical, weight=weights, thread_count=1)


def _saved_bytes(model: "catboost.CatBoost") -> np.ndarray:
    """Return the model in CatBoost's own format, which it writes only to a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.cbm")
        model.save_model(str(path))
        return np.frombuffer(path.read_bytes(), np.uint8)
