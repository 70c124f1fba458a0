"""Ideas that close a stretch of the search: a blend of families on the best features, and a bag."""

import statistics

from runner.agents.builtin import own_rounds
from runner.agents.builtin.budget import Budget
from runner.agents.builtin.ideas import models
from runner.agents.builtin.ideas.idea import Idea
from runner.agents.builtin.parent_round import ParentRound
from runner.errors import listed
from runner.families.registry import FAMILIES, cost_of
from runner.records.events import Lift

_COST_OF_A_MEMBER = 1.8
"""Weighing a member, and fitting it for the holdout and the final model, as a multiple of its cross-validation."""
_SHARE_OF_COST_TO_JOIN = 0.75
"""A family joins a blend if the budget affords this share of what all the members would then cost."""
_SHARE_OF_COST_TO_PROPOSE = 0.6
"""The blend itself asks the budget for this share of what all its members cost."""

_MOST_VARIANTS = 2
_COST_OF_VARIANTS = 2
_STDERRS_BEHIND_FOR_A_VARIANT = 2
"""Other settings did about as well as their parent's if they lost by less than this many standard errors."""

_FEWEST_MODELS_TO_CHOOSE_FROM = 4
_FEWEST_OF_THE_BEST = 2
_MOST_OF_THE_BEST = 4
_STDERRS_BEHIND_THE_BEST = 4
"""Beyond the fewest that a blend needs, a model is left out if it trails the best by this many standard errors."""

_BAGS = 3


def blend(parent: ParentRound, budget: Budget) -> Idea | None:
    """Blend as many families as there is time for, and the rounds whose other settings did about as well."""
    if not parent.recipe.inputs or not _allows_blends(parent) or _was_blended(parent):
        return None
    families, cost = _affordable_families(parent, budget)
    if not families:
        return None
    rounds = [parent.number]
    if budget.affords(cost + _COST_OF_VARIANTS):
        rounds += _variants(parent)[:_MOST_VARIANTS]
    members = [*dict.fromkeys(parent.recipe.families), *families]
    return Idea(
        parent=parent,
        name=own_rounds.next_name("blend", parent.brief),
        hypothesis=f"{listed(members, 9)} err differently, so their blend errs less.",
        family="ensemble",
        kinds=("blends",),
        proposal_fields={"action": "ensemble", "models": families, "rounds": rounds},
        cost=_SHARE_OF_COST_TO_PROPOSE * cost,
    )


def _allows_blends(parent: ParentRound) -> bool:
    return parent.brief.contract.simplicity.max_models >= 2


def _was_blended(parent: ParentRound) -> bool:
    """Return whether anyone has tried a blend of further families on this round."""
    return any(
        round_.parent == parent.number and round_.proposal.get("models")
        for round_ in own_rounds.settled_rounds(parent.brief)
    )


def _affordable_families(parent: ParentRound, budget: Budget) -> tuple[list[str], float]:
    """Return the families that there is time to blend with the parent, and what all the members cost together."""
    families = []
    # The parent's own cross-validation is done.
    cost = _COST_OF_A_MEMBER - 1
    for family in models.families_worth_trying(parent):
        cost_with_family = cost + _COST_OF_A_MEMBER * cost_of(family)
        if FAMILIES[family].hints.joins_blends and budget.affords(_SHARE_OF_COST_TO_JOIN * cost_with_family):
            families.append(family)
            cost = cost_with_family
    return families, cost


def _variants(parent: ParentRound) -> list[int]:
    """Return the rounds that tried other settings on the parent's branch and did about as well, the best first."""
    branch = {round_.round for round_ in parent.branch}
    merits = {}
    for round_ in parent.brief.rounds:
        is_offshoot = round_.parent in branch and round_.round not in branch
        changes_settings = (
            round_.proposal.get("action") in ("set_model", "tune") and round_.models == parent.round.models
        )
        if not is_offshoot or not changes_settings or not round_.lift or round_.suspect:
            continue
        if round_.lift.gain > -_STDERRS_BEHIND_FOR_A_VARIANT * round_.lift.stderr:
            merits[round_.round] = round_.lift.merit
    return sorted(merits, key=lambda number: -merits[number])


def best_few(parent: ParentRound) -> Idea | None:
    """Blend only the models that did best alone on the parent's inputs.

    A blend's weights come from models of the discovery rows, which undervalues a family that needs all the rows.
    """
    lifts = _lifts_of_single_models(parent)
    if len(lifts) < _FEWEST_MODELS_TO_CHOOSE_FROM or not _allows_blends(parent):
        return None
    ranked = sorted(lifts, key=lambda number: (-lifts[number].merit, number))
    usual_stderr = statistics.median(lift.stderr for lift in lifts.values())
    least_merit = lifts[ranked[0]].merit - _STDERRS_BEHIND_THE_BEST * usual_stderr
    rounds = ranked[:_FEWEST_OF_THE_BEST]
    for number in ranked[_FEWEST_OF_THE_BEST:_MOST_OF_THE_BEST]:
        if lifts[number].merit > least_merit:
            rounds.append(number)
    return Idea(
        parent=ParentRound.champion(parent.brief),
        name=f"best_few_of_round_{parent.inputs_since}",
        hypothesis=f"only the {len(rounds)} families that did best alone earn their place in a blend.",
        family="ensemble",
        kinds=("blends",),
        proposal_fields={"action": "ensemble", "rounds": rounds},
        cost=3,
    )


def _lifts_of_single_models(parent: ParentRound) -> dict[int, Lift]:
    """Return, by round, how the parent and each single model that was tried in its place did, if free of suspicion."""
    singles = [round_ for round_ in models.tried_on_present_inputs(parent) if len(round_.models) == 1]
    return {round_.round: round_.lift for round_ in (parent.round, *singles) if round_.lift and not round_.suspect}


def bag(parent: ParentRound) -> Idea | None:
    """Fit each of the parent's models to several samples of the rows, if the contract allows that many models."""
    recipe = parent.recipe
    is_bagged = any(model.bag for model in recipe.models)
    if not recipe.inputs or is_bagged or _BAGS * len(recipe.models) > parent.brief.contract.simplicity.max_models:
        return None
    return Idea(
        parent=parent,
        name=f"bag_of_{parent.number}",
        hypothesis="models of different samples average out each other's luck.",
        family="ensemble",
        kinds=("blends",),
        proposal_fields={"action": "ensemble", "method": "bag", "bags": _BAGS},
        cost=(_BAGS - 1) * _COST_OF_A_MEMBER * parent.cost,
    )
