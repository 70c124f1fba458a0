"""LightGBM, which sees arrays only: names and categories stay outside."""

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np

from runner.errors import RunnerError
from runner.families.allowance import take_threads
from runner.families.family import (
    BOOSTING_FOR_MANY_OUTPUTS,
    HUBER,
    LEARNING_RATE,
    NUMBER_OF_TREES,
    Family,
    SearchHints,
    Setting,
    rounded_within,
)
from runner.families.training import Floats, Matrix, State, Training

if TYPE_CHECKING:
    import lightgbm

# A pilot counts the trees that a fit needs, at a higher learning rate. A distance is a number of trees times their
# learning rate: longer steps cover the same distance in fewer trees, and the distance is all that the pilot is asked.
_PILOT_SPEED_UP = 2.5
_HIGHEST_PILOT_RATE = 0.15
_PATIENCE_AS_A_DISTANCE = 1.5
_LEAST_PATIENCE_IN_TREES = 10
_DISTANCE_FACTOR_FOR_ALL_ROWS = 1.2
"""All the rows bear a few more trees than the pilot's part of them did."""
_LEAST_DISTANCE = 1.5
"""A stop at the very start is mostly noise."""

_INPUTS_THAT_EVERY_TREE_NEEDS = 12
"""Sampling columns is what makes wide data quick. With this many or fewer, each tree needs them all."""
_LEAST_FEATURE_FRACTION = 0.3

_BINNING = {"max_bin": 255, "min_data_in_bin": 3, "bin_construct_sample_cnt": 30_000, "data_random_seed": 0}
_DATASET_SETTINGS = (*_BINNING, "feature_pre_filter", "num_threads", "verbosity", "device_type")
_MOST_DATASETS_KEPT = 20
_MOST_CELLS_KEPT = 200_000_000
_binned_datasets: dict[str, "lightgbm.Dataset"] = {}
"""This process's recent datasets by a hash of their content, the least recently used first."""


def _defaults(rows: int) -> dict[str, Any]:
    return {  # Cautious trees that grow with the data.
        "learning_rate": 0.05 if rows < 100_000 else 0.08,
        "num_iterations": 2000,
        "num_leaves": rounded_within(rows**0.5 / 8, 6, 31),
        "min_data_in_leaf": rounded_within(rows**0.5 / 4, 3, 100),
        "feature_fraction_bynode": 0.6,
        "bagging_fraction": 0.8,
        "lambda_l2": 3.0,
        "max_bin": 255 if rows < 100_000 else 127,
        "min_data_per_group": rounded_within(rows**0.5 / 2, 5, 100),
        "extra_trees": False,
    }


FAMILY = Family(
    name="lightgbm",
    title="LightGBM",
    module=__name__,
    settings={
        "learning_rate": LEARNING_RATE,
        "num_iterations": NUMBER_OF_TREES,
        "num_leaves": Setting(int, 2, 4096, tuned=(3, 100)),
        "max_depth": Setting(int, -1, 64),
        "min_data_in_leaf": Setting(int, 1, 10**7, ("min_child_samples",), tuned=(2, 100)),
        "min_sum_hessian_in_leaf": Setting(float, 0, 1e9, ("min_child_weight",)),
        "min_gain_to_split": Setting(float, 0, 1e12, ("min_split_gain",)),
        "feature_fraction": Setting(float, 0.01, 1, ("colsample_bytree",), tuned=(0.25, 1)),
        "feature_fraction_bynode": Setting(float, 0.01, 1, ("colsample_bynode",), tuned=(0.25, 1)),
        "bagging_fraction": Setting(float, 0.1, 1, ("subsample",), tuned=(0.5, 1)),
        "bagging_freq": Setting(int, 0, 100, ("subsample_freq",)),
        "lambda_l1": Setting(float, 0, 1e9, ("reg_alpha",)),
        "lambda_l2": Setting(float, 0, 1e9, ("reg_lambda",), tuned=(0.05, 100)),
        "path_smooth": Setting(float, 0, 1e6),
        "max_bin": Setting(int, 3, 4095),
        "extra_trees": Setting(bool, 0, 1, tuned=(0, 1)),
        "cat_smooth": Setting(float, 0, 1e6),
        "cat_l2": Setting(float, 0, 1e6),
        "min_data_per_group": Setting(int, 1, 10**7),
        "max_cat_to_onehot": Setting(int, 1, 1000),
        "huber": HUBER,
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="boosted trees of another shape find other interactions.",
        priority_with_few_rows=80,
        priority_with_many_rows=80,
        tree_size="num_leaves",
        portfolio=(
            {"extra_trees": True, "num_leaves": 48, "min_data_in_leaf": 5, "feature_fraction": 0.7, "lambda_l2": 1.0},
            {"num_leaves": 4, "feature_fraction": 0.4, "lambda_l2": 10.0},
            {"num_leaves": 128, "min_data_in_leaf": 10, "feature_fraction": 0.3, "feature_fraction_bynode": 0.5},
            {"num_leaves": 16, "max_bin": 1023, "feature_fraction": 0.25, "lambda_l1": 1.0},
            {"num_leaves": 32, "min_data_in_leaf": 80, "lambda_l2": 30.0, "bagging_fraction": 0.6},
        ),
    ),
    defaults_for_many_outputs=BOOSTING_FOR_MANY_OUTPUTS,
    is_boosted=True,
    can_use_a_gpu=True,
    explains_itself=True,
    takes_codes=True,
)


def load_library() -> None:
    """Import LightGBM, and name the fix if the system lacks what it needs."""
    try:
        import lightgbm  # noqa: F401
    except OSError as error:
        raise RunnerError(
            f"LightGBM needs the OpenMP system library, which could not be loaded ({error}). Install it with "
            "`apt-get install libgomp1` (Debian, Ubuntu), `dnf install libgomp` (Fedora) or `brew install libomp` "
            "(macOS)."
        ) from None


def fit(training: Training) -> State:
    """Count trees by early stopping on the validation sets, if there are any, then fit on all the rows."""
    import lightgbm

    params = _library_params(training)
    trees = params.pop("num_iterations")
    dataset = _binned_dataset(training, params)
    if training.validation_sets:
        trees = _count_trees(training, params, dataset, most_trees=trees)
    booster = lightgbm.train(params | _threads(training), dataset, trees, keep_training_booster=True)
    return {"trees": booster.model_to_string(), "gains": booster.feature_importance("gain").tolist()}


def predict(state: State, matrix: Matrix) -> Floats:
    """Return probabilities or amounts, with one row for each row of the matrix."""
    return np.asarray(_booster(state).predict(matrix, num_threads=1))


def input_gains(training: Training) -> Floats:
    """Fit a model for each target, and return the gain of all their splits on each input."""
    return np.asarray(np.sum([fit(one_target)["gains"] for one_target in training.each_target()], axis=0))


def contributions(state: State, matrix: Matrix) -> Floats:
    """Return for each row every input's Shapley value in the margin, and last the margin's mean."""
    return np.asarray(_booster(state).predict(matrix, pred_contrib=True, num_threads=1))


def _booster(state: State) -> "lightgbm.Booster":
    load_library()
    import lightgbm

    return lightgbm.Booster(model_str=state["trees"])


def _library_params(training: Training) -> dict[str, Any]:
    """Return all that LightGBM is told: what the model's settings may change, those settings, and what they may not."""
    inputs = len(training.monotone)
    params = {
        "bagging_freq": 1,
        "feature_fraction": min(max(_INPUTS_THAT_EVERY_TREE_NEEDS / inputs, _LEAST_FEATURE_FRACTION), 1),
        **_BINNING,
        **training.params,
        "objective": training.problem,
        "num_class": training.outputs,
    }
    largest_pull = params.pop("huber", 0) * float(training.labels.std())
    if largest_pull and training.problem == "regression":
        params |= {"objective": "huber", "alpha": largest_pull}
    # LightGBM cannot keep a direction under an absolute loss.
    if any(training.monotone):
        params["monotone_constraints"] = training.monotone
    elif training.quantile:
        params |= {"objective": "quantile", "alpha": training.quantile}
    elif training.absolute:
        params["objective"] = "regression_l1"
    if training.tweedie_power == 1:
        params["objective"] = "poisson"
    elif training.tweedie_power:
        params |= {"objective": "tweedie", "tweedie_variance_power": training.tweedie_power}
    if training.device == "gpu":
        params["device_type"] = "gpu"
    return params | {
        "seed": training.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "verbosity": -1,
    }


def _threads(training: Training) -> dict[str, int]:
    """Return the threads of the next stage of a fit. Under `deterministic`, their number moves no tree."""
    return {"num_threads": take_threads(training.matrix.size)}


def _count_trees(training: Training, params: dict[str, Any], dataset: "lightgbm.Dataset", most_trees: int) -> int:
    """Return how many trees to grow on all the rows, by the distance at which a pilot stops on the validation sets."""
    import lightgbm

    rate: float = params["learning_rate"]
    pilot_rate = max(rate, min(_PILOT_SPEED_UP * rate, _HIGHEST_PILOT_RATE))
    patience = max(round(_PATIENCE_AS_A_DISTANCE / pilot_rate), _LEAST_PATIENCE_IN_TREES)
    loss_curves: dict[str, Any] = lightgbm.cv(
        params | _threads(training) | {"learning_rate": pilot_rate},
        dataset,
        num_boost_round=max(round(most_trees * rate / pilot_rate), 1),
        folds=[(np.flatnonzero(~held_out), np.flatnonzero(held_out)) for held_out in training.validation_sets],
        callbacks=[lightgbm.early_stopping(patience, verbose=False)],
    )
    # Every curve is cut off at the best number of trees.
    pilot_distance = len(next(iter(loss_curves.values()))) * pilot_rate
    distance = max(_DISTANCE_FACTOR_FOR_ALL_ROWS * pilot_distance, _LEAST_DISTANCE)
    return rounded_within(distance / rate, 1, most_trees)


def _binned_dataset(training: Training, params: dict[str, Any]) -> "lightgbm.Dataset":
    """Return the rows as LightGBM bins them, and keep them for later fits.

    Trials and other settings come to the same rows again, and binning them is a fifth of a fit.
    """
    import lightgbm

    settings = {name: params[name] for name in _DATASET_SETTINGS if name in params}
    key = _dataset_key(training, settings)
    dataset = _binned_datasets.pop(key, None)
    if dataset is None:
        dataset = lightgbm.Dataset(
            training.matrix,
            training.labels,
            weight=training.weights,
            categorical_feature=training.categorical,
            params=settings,
        )
    dataset.construct()
    # Training leaves its settings behind, and they would reach the next fit.
    dataset.params = dict(settings)
    _binned_datasets[key] = dataset
    while _keeps_too_much():
        least_recent = next(iter(_binned_datasets))
        del _binned_datasets[least_recent]
    return dataset


def _dataset_key(training: Training, settings: dict[str, Any]) -> str:
    content = hashlib.sha1(repr([settings, training.categorical, training.matrix.shape]).encode())
    for array in (training.matrix.T, training.labels, training.weights):
        content.update(np.ascontiguousarray(array).data)
    return content.hexdigest()


def _keeps_too_much() -> bool:
    cells = sum(dataset.num_data() * dataset.num_feature() for dataset in _binned_datasets.values())
    return len(_binned_datasets) > _MOST_DATASETS_KEPT or cells > _MOST_CELLS_KEPT
