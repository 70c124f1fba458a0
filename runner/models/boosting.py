"""LightGBM, which sees arrays only: names and categories stay outside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from runner.errors import RunnerError
from runner.models.encoding import Encoding

try:
    import lightgbm
except OSError as error:
    raise RunnerError(
        f"LightGBM needs the OpenMP system library, which could not be loaded ({error}). Install it with "
        "`apt-get install libgomp1` (Debian, Ubuntu), `dnf install libgomp` (Fedora) or `brew install libomp` (macOS)."
    ) from None

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Fitted:
    encoding: Encoding
    booster: lightgbm.Booster | None
    constant: list[float]
    """The prediction where no input varies."""
    logarithmic: bool

    def predict(self, inputs: pa.Table, rows: int) -> Floats:
        """Rows × outputs."""
        if self.booster is None or not rows:
            raw = np.tile(self.constant, (rows, 1))
        else:
            raw = np.asarray(self.booster.predict(self.encoding.matrix(inputs, rows), num_threads=1)).reshape(rows, -1)
        return np.expm1(np.maximum(raw, 0)) if self.logarithmic else raw

    def importances(self) -> list[float]:
        gains = self.booster.feature_importance("gain") if self.booster else np.zeros(len(self.encoding.columns))
        return [float(gain) for gain in gains / max(gains.sum(), 1e-300)]

    def as_json(self) -> dict[str, Any]:
        trees = self.booster.model_to_string() if self.booster else None
        return {
            "encoding": self.encoding.columns,
            "constant": self.constant,
            "logarithmic": self.logarithmic,
            "trees": trees,
        }

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> "Fitted":
        booster = lightgbm.Booster(model_str=state["trees"]) if state["trees"] else None
        return cls(Encoding(state["encoding"]), booster, state["constant"], state["logarithmic"])


def fit(inputs: pa.Table, labels: Floats, weights: Floats, stops: list[Mask], spec: dict[str, Any]) -> Fitted:
    """Counts trees by early stopping on `stops`, which are among these rows, then fits on all of them."""
    if not np.isfinite(labels).all():
        raise ValueError("a sealed label reached a fit, and LightGBM would have trained on it as 0")
    logarithmic = spec["metric"] == "rmsle" or (spec["metric"] == "smape" and bool(labels.min() >= 0))
    labels = np.log1p(labels) if logarithmic else labels
    if spec["outputs"] > 1:
        constant = np.bincount(labels.astype(int), weights, spec["outputs"]) / weights.sum()
    elif spec["metric"] in ("mae", "smape"):
        constant = np.quantile(labels, [0.5], weights=weights, method="inverted_cdf")
    else:
        constant = np.array([np.average(labels, weights=weights)])
    encoding = Encoding.learn(inputs)
    matrix = encoding.matrix(inputs, len(labels))
    comparable = np.nan_to_num(matrix, nan=np.inf)
    if not (comparable != comparable[0]).any() or np.ptp(labels) == 0:
        return Fitted(encoding, None, constant.tolist(), logarithmic)

    params = _params(spec)
    trees = params.pop("num_iterations")
    data = lightgbm.Dataset(
        matrix, labels, weight=weights / weights.mean(), categorical_feature=encoding.categorical, params=params
    )
    data.construct()
    if stops:
        folds = [(np.flatnonzero(~stop), np.flatnonzero(stop)) for stop in stops]
        patience = max(round(1.5 / params["learning_rate"]), 10)
        curve = lightgbm.cv(params, data, trees, folds, callbacks=[lightgbm.early_stopping(patience, verbose=False)])
        # All the rows bear a few more trees than some did, and a stop at the very start is mostly noise.
        trees = min(max(round(1.15 * len(next(iter(curve.values())))), patience), trees)  # type: ignore[arg-type]
    return Fitted(encoding, lightgbm.train(params, data, trees), constant.tolist(), logarithmic)


def _params(spec: dict[str, Any]) -> dict[str, Any]:
    constrained = any(spec["monotone"])
    if spec["problem"] != "regression":
        objective = spec["problem"]
    else:
        # LightGBM cannot keep a direction under an absolute loss.
        objective = "regression_l1" if spec["metric"] in ("mae", "smape") and not constrained else "regression"
    return {
        "bagging_freq": 1,
        # Sampling columns is what makes wide data quick. With a dozen or fewer, each tree needs them all.
        "feature_fraction": min(max(12 / len(spec["monotone"]), 0.4), 1),
        **spec["params"],
        "objective": objective,
        "num_class": spec["outputs"],
        **({"monotone_constraints": spec["monotone"]} if constrained else {}),
        "seed": spec["seed"],
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "verbosity": -1,
    }
