"""The actions that a proposal may take: their names, and the keys that each one takes.

The contract and the agents read this list, and may reach no row. What an action does is therefore apart from it, in
the module of its name in `rounds/actions/`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from runner.families.registry import PYTHON

STATISTICS_TOOL = "statistics"
"""The one tool that may come together with `sql`, whose outputs it then reads."""

GivenKeys = Mapping[str, Any]
"""The keys that a proposal sets, with their values."""


@dataclass(frozen=True)
class Action:
    """What is known of an action without running it."""

    name: str
    keys: tuple[str, ...]
    """The keys of a proposal that have a meaning for this action, besides those that every proposal has."""
    idea_family: str | None = None
    """The family of idea that its proposals belong to, where the action leaves no doubt."""
    is_search: bool = False
    """Whether it finds its challenger by a search, so that a dry run has nothing to show of it."""
    find_fault: Callable[[GivenKeys], str | None] = lambda given: None
    """Returns what is wrong with a proposal's combination of these keys, if anything is."""


def _add_features_fault(given: GivenKeys) -> str | None:
    sources = given.keys() & {"sql", "python", "tool", "seeds"}
    is_query_with_statistics = sources == {"sql", "tool"} and given["tool"] == STATISTICS_TOOL
    if len(sources) != 1 and not is_query_with_statistics:
        return "add_features needs exactly one of `sql`, `python`, `tool` and `seeds`."
    return None


def _drop_features_fault(given: GivenKeys) -> str | None:
    if bool(given.get("features")) == bool(given.get("tool")):
        return "drop_features needs `features`, the names to drop, or else a `tool`."
    return None


def _clean_fault(given: GivenKeys) -> str | None:
    if not given.get("tool"):
        return "clean needs a `tool`. `runner tools` lists them."
    return None


def _set_model_fault(given: GivenKeys) -> str | None:
    variations = given.keys() & {"codes", "train_for", "transform", "bag"}
    if not (variations or given.keys() & {"model", "params", "monotone", "python"}):
        return "set_model needs `model`, `params`, `monotone` or `python`."
    has_source = bool(given.get("python"))
    is_python = has_source or given.get("model") == PYTHON
    names_a_family = given.get("model", PYTHON) != PYTHON
    if is_python and (not has_source or given.get("params") or variations or names_a_family):
        return "a Python model needs `python`, and no `params` or other `model`."
    return None


def _ensemble_fault(given: GivenKeys) -> str | None:
    if given.get("method") == "select" and given.keys() & {"rounds", "models", "bags"}:
        return "`method: select` chooses among all the models that were measured, and takes no other key."
    stray_keys = ("rounds", "models") if given.get("method") == "bag" else ("bags",)
    if any(given.get(key) for key in stray_keys):
        return "a blend or a stack takes `rounds` or `models`, and `method: bag` takes `bags`."
    return None


_ALL = (
    Action(
        "add_features",
        keys=("sql", "python", "tool", "args", "seeds", "features", "replaces", "monotone"),
        find_fault=_add_features_fault,
    ),
    Action(
        "drop_features",
        keys=("features", "tool", "args"),
        idea_family="simplification",
        find_fault=_drop_features_fault,
    ),
    Action(
        "clean",
        keys=("tool", "args"),
        idea_family="cleaning",
        find_fault=_clean_fault,
    ),
    Action(
        "set_model",
        keys=("model", "params", "monotone", "python", "features", "codes", "train_for", "transform", "bag"),
        idea_family="model",
        find_fault=_set_model_fault,
    ),
    Action(
        "tune",
        keys=("model", "trials"),
        idea_family="model",
        is_search=True,
    ),
    Action(
        "ensemble",
        keys=("rounds", "models", "method", "bags"),
        idea_family="ensemble",
        is_search=True,
        find_fault=_ensemble_fault,
    ),
)
ACTIONS = {action.name: action for action in _ALL}

if TYPE_CHECKING:
    ActionName = str
else:
    # Pydantic lists a literal's values in its errors, and in the schemas of Claude's tools.
    ActionName = Literal[tuple(ACTIONS)]
