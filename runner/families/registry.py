"""The list of model families, and what follows from it for the names that `scope.models` takes."""

from collections.abc import Collection
from importlib import import_module

from runner.families.family import USUAL_GROWTH, Family

# Each is a module of this package that defines `FAMILY`. The first that a contract allows gives the baseline.
_MODULES = (
    "lightgbm_trees",
    "linear",
    "scorecard",
    "forest",
    "neural",
    "kernel",
    "xgboost_trees",
    "catboost_trees",
    "wide",
    "tabm_networks",
    "additive",
)
_DECLARED: list[Family] = [import_module(f"{__package__}.{module}").FAMILY for module in _MODULES]
FAMILIES = {family.name: family for family in _DECLARED}

STAND_IN = FAMILIES["lightgbm"]
"""The family that stands in for any model where only the worth of its inputs is asked."""
PYTHON = "python"
"""The name that a model in an agent's own Python has in place of a family's."""
MODEL_NAMES = (*FAMILIES, PYTHON)
_GROWTH_OF_UNKNOWN_CODE = 2.2
"""An agent's model may well be a kernel method, and a run that assumed less would outlast `max_time`."""


def usable_families(allowed: Collection[str], directed: bool) -> list[str]:
    """Return the allowed families that are installed and, if a direction must be kept, can keep one."""
    return [
        family.name
        for family in FAMILIES.values()
        if family.name in allowed and family.is_installed and (family.holds_directions or not directed)
    ]


def is_installed(name: str) -> bool:
    """Return whether a model of this name can be fitted here. A Python model needs no extra."""
    return name not in FAMILIES or FAMILIES[name].is_installed


def holds_directions(name: str) -> bool:
    """Return whether a model of this name can be held to a direction, which a Python model cannot."""
    return name in FAMILIES and FAMILIES[name].holds_directions


def cost_of(name: str) -> float:
    """Return roughly what a fit takes, as a multiple of the first family's. A Python model is taken to match it."""
    return FAMILIES[name].cost if name in FAMILIES else 1.0


def growth_of(name: str) -> float:
    """Return the power of the number of rows by which the time of a fit grows."""
    if name == PYTHON:
        return _GROWTH_OF_UNKNOWN_CODE
    return FAMILIES[name].growth if name in FAMILIES else USUAL_GROWTH


def model_title(name: str) -> str:
    """Return a model of this name as a sentence begins with it."""
    return FAMILIES[name].title if name in FAMILIES else f"A {name} model"
