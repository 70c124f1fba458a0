"""Which families of model suit a round, and the idea of tuning one."""

from collections.abc import Iterator
from typing import Any

from runner.agents.builtin import own_rounds
from runner.agents.builtin.ideas.idea import Idea
from runner.agents.builtin.parent_round import ParentRound
from runner.families import lightgbm_trees
from runner.families.family import Family
from runner.families.registry import FAMILIES, PYTHON, cost_of, usable_families
from runner.records.events import QUICK_MODEL

SINGLE_CATEGORIES = {"max_cat_to_onehot": 300}
"""The setting by which a tree splits off one category at a time, of all the commonest that a text keeps."""

_FEW_ROWS = 5000
_QUICK_LEARNING_RATE = 0.16
_QUICK_SETTINGS = {"learning_rate": _QUICK_LEARNING_RATE, "num_iterations": 400}
_STEADY_SETTINGS = {"learning_rate": 0.06, "num_iterations": 2000}
"""The rate is not quite the usual one, at which the library has measured the same model already."""
ROWS_FOR_LARGE_TREES = 150_000
"""So many rows bear larger trees than the cautious defaults, and those need fewer steps."""
_MOST_LEAVES = 255
_LEAVES_OF_LARGE_TREES = 2
"""As a multiple of the default."""

_SECONDS_OF_A_SHORT_RUN = 500
_TRIALS_IN_A_SHORT_RUN = 12
_TRIALS_IN_A_LONG_RUN = 32
_COST_OF_TUNING_BESIDE_TRIALS = 1.2
_TRIALS_IN_A_CV = 8
"""This many trials cost about as much as one cross-validation, with up to the rows below."""
_ROWS_FOR_CHEAPER_TRIALS = 40_000
"""Trials train on part of the discovery rows, so with more rows than this they cost less and less beside the CV."""


def is_lightgbm(parent: ParentRound) -> bool:
    """Return whether the parent's first model is of the one family whose settings the agent changes by name."""
    return parent.recipe.model.family == lightgbm_trees.FAMILY.name


def has_large_trees(parent: ParentRound) -> bool:
    """Return whether the search has found that the task bears far larger trees than the defaults."""
    usual = lightgbm_trees.FAMILY.defaults(parent.brief.rows)["num_leaves"]
    return is_lightgbm(parent) and parent.recipe.model.params["num_leaves"] > _LEAVES_OF_LARGE_TREES * usual


def settings_that_carry_over(parent: ParentRound, family: Family) -> dict[str, Any]:
    """Return what the search has learned of the parent's trees, as settings of another family."""
    settings = dict(family.hints.large_trees) if has_large_trees(parent) else {}
    params = parent.recipe.model.params
    if SINGLE_CATEGORIES.items() <= params.items():
        settings |= SINGLE_CATEGORIES
    if "huber" in params:
        settings["huber"] = params["huber"]
    return {name: value for name, value in settings.items() if name in family.settings}


def portfolio(parent: ParentRound, family: Family) -> list[dict[str, Any]]:
    """Return a family's portfolio. Where large trees have paid, the largest go first and the small are left out."""
    entries = [dict(entry) for entry in family.hints.portfolio]
    size = family.hints.tree_size
    if not size or not has_large_trees(parent):
        return entries
    usual = family.defaults(parent.brief.rows)[size]
    return sorted((entry for entry in entries if entry[size] >= usual), key=lambda entry: -entry[size])


def families_worth_trying(parent: ParentRound) -> dict[str, int]:
    """Return the priority of each family that could be fitted on the parent's inputs, the highest first."""
    rows = parent.brief.rows
    priorities = {}
    for family in usable_families(parent.brief.contract.scope.models, bool(parent.recipe.monotone)):
        hints = FAMILIES[family].hints
        if hints.most_rows is None or rows < hints.most_rows:
            priorities[family] = hints.priority_with_few_rows if rows < _FEW_ROWS else hints.priority_with_many_rows
    return dict(sorted(priorities.items(), key=lambda item: -item[1]))


def tuning(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of tuning the parent's first model that has settings. Each round goes on from the last."""
    brief = parent.brief
    family = next((family for family in parent.round.models if family != PYTHON), None)
    if family is None:
        return
    is_long_run = brief.contract.stopping.max_time > _SECONDS_OF_A_SHORT_RUN
    trials = _TRIALS_IN_A_LONG_RUN if is_long_run else _TRIALS_IN_A_SHORT_RUN
    cost_of_trials = trials / _TRIALS_IN_A_CV * min(_ROWS_FOR_CHEAPER_TRIALS / brief.rows, 1)
    yield Idea(
        parent=parent,
        name=own_rounds.next_name("tune", brief),
        hypothesis=f"the size and regularisation of the {family} model no longer suit its features.",
        family="model",
        kinds=("tuning",),
        proposal_fields={"action": "tune", "model": family, "trials": trials},
        cost=(_COST_OF_TUNING_BESIDE_TRIALS + cost_of_trials) * cost_of(family),
    )


def quicker(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of testing features with longer steps. The library takes the usual ones again."""
    model = parent.recipe.model
    if parent.recipe.members or not is_lightgbm(parent) or model.params["learning_rate"] >= _QUICK_LEARNING_RATE:
        return
    params = dict(_QUICK_SETTINGS)
    if parent.brief.rows > ROWS_FOR_LARGE_TREES:
        params["num_leaves"] = min(round(parent.brief.rows**0.5 / 4), _MOST_LEAVES)
    yield Idea(
        parent=parent,
        name=f"quick_model_after_round_{parent.brief.tree.root.round}",
        hypothesis="a model that takes longer steps tells good features from bad ones in a third of the time.",
        family="model",
        kinds=(),
        proposal_fields={"action": "set_model", "params": params},
        cost=0.5,
    )


def steadier(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of giving up the quick model, whose luck hides small gains from features."""
    if parent.brief.tree.root.arm != QUICK_MODEL or parent.recipe.members or not is_lightgbm(parent):
        return
    yield Idea(
        parent=parent,
        name=f"steady_model_after_round_{parent.brief.tree.root.round}",
        hypothesis="there is now time for shorter steps, which tell small gains from luck.",
        family="model",
        kinds=(),
        proposal_fields={"action": "set_model", "params": dict(_STEADY_SETTINGS)},
        cost=2,
    )
