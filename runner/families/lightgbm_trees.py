"""LightGBM, which sees arrays only: names and categories stay outside."""

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np

from runner.errors import RunnerError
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
    import lightgbm

_BRISK_RATE = 0.15
_BINNING = {"max_bin": 255, "min_data_in_bin": 3, "bin_construct_sample_cnt": 30_000, "data_random_seed": 0}
_CELLS_KEPT = 40_000_000
_binned: dict[str, "lightgbm.Dataset"] = {}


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
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="boosted trees find interactions.",
        priority_with_few_rows=80,
        priority_with_many_rows=80,
    ),
    defaults_for_many_outputs=BOOSTING_FOR_MANY_OUTPUTS,
    is_boosted=True,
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
    """Counts trees by early stopping among these rows, then fits on all of them."""
    import lightgbm

    params = _params(training)
    trees, data = params.pop("num_iterations"), _bins(training, params)
    if training.stops:
        # Longer steps cover the same distance in fewer trees, and the distance is all that is asked.
        rate = params["learning_rate"]
        brisk = max(rate, min(2.5 * rate, _BRISK_RATE))
        folds = [(np.flatnonzero(~stop), np.flatnonzero(stop)) for stop in training.stops]
        stopping = lightgbm.early_stopping(max(round(1.5 / brisk), 10), verbose=False)
        most = max(round(trees * rate / brisk), 1)
        curve = lightgbm.cv(params | {"learning_rate": brisk}, data, most, folds, callbacks=[stopping])
        distance = len(next(iter(curve.values()))) * brisk  # type: ignore[arg-type]
        # All the rows bear a few more trees than some did, and a stop at the very start is mostly noise.
        trees = min(max(round(max(1.2 * distance, 1.5) / rate), 1), trees)
    booster = lightgbm.train(params, data, trees, keep_training_booster=True)
    return {"trees": booster.model_to_string(), "gains": booster.feature_importance("gain").tolist()}


def gains(training: Training) -> Floats:
    """What each input is worth, to all the targets."""
    return np.asarray(np.sum([fit(own)["gains"] for own in training.each_target()], axis=0))


def predict(state: State, matrix: Matrix) -> Floats:
    return np.asarray(_booster(state).predict(matrix, num_threads=1))


def contributions(state: State, matrix: Matrix) -> Floats:
    """Each input's Shapley value in the margin, and last the margin's mean."""
    return np.asarray(_booster(state).predict(matrix, pred_contrib=True, num_threads=1))


def _booster(state: State) -> "lightgbm.Booster":
    load_library()
    import lightgbm

    return lightgbm.Booster(model_str=state["trees"])


def _bins(training: Training, params: dict[str, Any]) -> "lightgbm.Dataset":
    """Trials and other settings come to the same rows again, and binning them is a fifth of a fit."""
    import lightgbm

    binning = {name: params[name] for name in (*_BINNING, "feature_pre_filter", "num_threads", "verbosity")}
    content = hashlib.sha1(repr([binning, training.categorical, training.matrix.shape]).encode())
    for array in (training.matrix.T, training.labels, training.weights):
        content.update(np.ascontiguousarray(array).data)
    data = _binned.pop(content.hexdigest(), None) or lightgbm.Dataset(
        training.matrix,
        training.labels,
        weight=training.weights,
        categorical_feature=training.categorical,
        params=binning,
    )
    data.construct().params = dict(binning)  # Training leaves its settings behind, and they would reach the next fit.
    _binned[content.hexdigest()] = data
    while len(_binned) > 20 or sum(kept.num_data() * kept.num_feature() for kept in _binned.values()) > _CELLS_KEPT:
        del _binned[next(iter(_binned))]
    return data


def _params(training: Training) -> dict[str, Any]:
    constrained, objective = any(training.monotone), training.problem
    # LightGBM cannot keep a direction under an absolute loss.
    objective = "regression_l1" if training.absolute and not constrained else objective
    return {
        "bagging_freq": 1,
        # Sampling columns is what makes wide data quick. With a dozen or fewer, each tree needs them all.
        "feature_fraction": min(max(12 / len(training.monotone), 0.3), 1),
        **_BINNING,
        **training.params,
        "objective": objective,
        "num_class": training.outputs,
        **({"monotone_constraints": training.monotone} if constrained else {}),
        "seed": training.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "verbosity": -1,
    }
