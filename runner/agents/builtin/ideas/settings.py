"""Random settings for a model: from the whole range that tuning tries, or near those of a model that did well."""

import math
import random
from collections.abc import Mapping
from typing import Any

from runner.families.family import Family, Setting

_SETTINGS_TO_MOVE = 2
_SIZE_OF_A_MOVE = 0.25
"""The deviation of a move, as a share of the setting's range."""


def drawn(family: Family, chance: random.Random) -> dict[str, Any]:
    """Return a random value of every setting that tuning tries."""
    return {name: _any_value(setting, chance) for name, setting in family.settings.items() if setting.tuned}


def moved(family: Family, params: Mapping[str, Any], chance: random.Random) -> dict[str, Any]:
    """Return new values for a few of these settings, each near its present one."""
    names = [name for name, setting in family.settings.items() if setting.tuned]
    chosen = chance.sample(names, min(_SETTINGS_TO_MOVE, len(names)))
    return {name: _value_near(params.get(name), family.settings[name], chance) for name in chosen}


def _any_value(setting: Setting, chance: random.Random) -> Any:
    assert setting.tuned is not None
    low, high = setting.tuned
    if setting.has_log_scale:
        return _rounded(math.exp(chance.uniform(math.log(low), math.log(high))), setting)
    return _rounded(chance.uniform(low, high), setting)


def _value_near(value: float | None, setting: Setting, chance: random.Random) -> Any:
    """Return a value near this one. It is within the range that tuning tries, or no further out than this one."""
    assert setting.tuned is not None
    low, high = setting.tuned
    if setting.kind is bool:
        return not value
    if not value:
        return _any_value(setting, chance)
    step = chance.gauss(0, _SIZE_OF_A_MOVE)
    near = value * (high / low) ** step if setting.has_log_scale else value + step * (high - low)
    return _rounded(min(max(near, min(low, value)), max(high, value)), setting)


def _rounded(value: float, setting: Setting) -> Any:
    return float(f"{value:.3g}") if setting.kind is float else setting.kind(round(value))
