"""The settings that a proposal may change. The objective, the seed and every file path are not among them."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.errors import RoundEnded, suggestion


@dataclass(frozen=True)
class Setting:
    kind: type
    low: float
    high: float
    aliases: tuple[str, ...] = ()


SETTINGS = {
    "learning_rate": Setting(float, 0.001, 1, ("eta",)),
    "num_iterations": Setting(int, 1, 100_000, ("n_estimators", "num_boost_round", "num_trees")),
    "num_leaves": Setting(int, 2, 4096),
    "max_depth": Setting(int, -1, 64),
    "min_data_in_leaf": Setting(int, 1, 10**7, ("min_child_samples",)),
    "min_sum_hessian_in_leaf": Setting(float, 0, 1e9, ("min_child_weight",)),
    "min_gain_to_split": Setting(float, 0, 1e12, ("min_split_gain",)),
    "feature_fraction": Setting(float, 0.01, 1, ("colsample_bytree",)),
    "feature_fraction_bynode": Setting(float, 0.01, 1, ("colsample_bynode",)),
    "bagging_fraction": Setting(float, 0.1, 1, ("subsample",)),
    "bagging_freq": Setting(int, 0, 100, ("subsample_freq",)),
    "lambda_l1": Setting(float, 0, 1e9, ("reg_alpha",)),
    "lambda_l2": Setting(float, 0, 1e9, ("reg_lambda",)),
    "path_smooth": Setting(float, 0, 1e6),
    "max_bin": Setting(int, 3, 4095),
    "extra_trees": Setting(bool, 0, 1),
    "cat_smooth": Setting(float, 0, 1e6),
    "cat_l2": Setting(float, 0, 1e6),
    "min_data_per_group": Setting(int, 1, 10**7),
    "max_cat_to_onehot": Setting(int, 1, 1000),
}


def default_params(rows: int) -> dict[str, Any]:
    """Cautious trees that grow with the data."""
    return {
        "learning_rate": 0.05,
        "num_iterations": 2000,
        "num_leaves": min(max(round(rows**0.5 / 8), 6), 63),
        "min_data_in_leaf": min(max(round(rows**0.5 / 4), 3), 100),
        "feature_fraction_bynode": 0.6,
        "bagging_fraction": 0.8,
        "lambda_l2": 5.0,
        "max_bin": 127,
        "min_data_per_group": min(max(round(rows**0.5 / 2), 5), 100),
        "extra_trees": False,
    }


def checked_params(params: Mapping[str, Any]) -> dict[str, Any]:
    names = {alias: name for name, setting in SETTINGS.items() for alias in (name, *setting.aliases)}
    checked = {}
    for given, value in params.items():
        if given not in names:
            reason = f'"{given}" is not a setting that a proposal may change. {suggestion(given, SETTINGS)}'
            raise RoundEnded("refused", "scope.models", reason)
        setting = SETTINGS[names[given]]
        with contextlib.suppress(ValueError):
            value = float(value) if isinstance(value, str) else value
        if (
            not isinstance(value, int | float)
            or not setting.low <= value <= setting.high
            or setting.kind(value) != value
        ):
            kind = "whole number" if setting.kind is int else "number"
            wanted = "true or false" if setting.kind is bool else f"a {kind} from {setting.low:g} to {setting.high:g}"
            raise RoundEnded("failed", "proposal", f"{given} must be {wanted}.")
        checked[names[given]] = setting.kind(value)
    return checked
