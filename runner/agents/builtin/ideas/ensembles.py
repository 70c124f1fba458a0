"""Ideas that close a stretch of the search: a blend of families on the best features, and a bag."""

import statistics

from runner.agents.builtin import models
from runner.agents.builtin.budget import Budget
from runner.agents.builtin.ideas import Ground, Idea
from runner.errors import listed
from runner.families.registry import (
    FAMILIES,
    cost_of,
)
from runner.records.events import Round

_BEHIND = 4
"""In standard errors."""
_FINISHING = 1.8
"""Weighing a member, and fitting it for the holdout and the final model, as a multiple of its CV."""


def blend(ground: Ground, plan: Budget) -> Idea | None:
    """As many families as there is time for, and the rounds whose other settings did about as well."""
    brief = ground.brief
    if not ground.recipe.inputs or brief.contract.simplicity.max_models < 2:
        return None
    since = [
        r for r in brief.rounds[ground.round.round :] if r.rule != "stopping.max_time" or r.round >= brief.opened_at
    ]
    if any(r.parent == ground.round.round and r.proposal.get("models") for r in since):
        return None
    families, cost = list[str](), _FINISHING - 1
    for family in models.others(ground):
        if FAMILIES[family].hints.joins_blends and plan.affords(0.75 * (dearer := cost + _FINISHING * cost_of(family))):
            families, cost = [*families, family], dearer
    if not families:
        return None
    rounds = [ground.round.round, *(round_.round for round_ in _variants(ground)[: 2 * plan.affords(cost + 2)])]
    hypothesis = (
        f"{listed([*dict.fromkeys(ground.recipe.families), *families], 9)} err differently, so their blend errs less."
    )
    other = {"action": "ensemble", "models": families, "rounds": rounds}
    return Idea(ground, ground.numbered("blend"), hypothesis, "ensemble", ("blends",), other=other, cost=0.6 * cost)


def best_few(ground: Ground) -> Idea | None:
    """Weights come from models of the discovery rows, which undervalues a family that needs all the rows."""
    brief = ground.brief
    singles = [r for r in brief.rounds if r.name.endswith(f"_on_round_{ground.basis}") and len(r.models) == 1]
    measured = [
        (r.lift, r.round)
        for r in (ground.round, *(r for r in singles if r is not ground.round))
        if r.lift and not r.suspect
    ]
    if len(measured) < 4 or brief.contract.simplicity.max_models < 2:
        return None
    ranked = sorted(measured, key=lambda pair: (-pair[0].merit, pair[1]))
    gap = _BEHIND * statistics.median(lift.stderr for lift, _ in ranked)
    rounds = [n for place, (lift, n) in enumerate(ranked[:4]) if place < 2 or lift.merit > ranked[0][0].merit - gap]
    hypothesis = f"only the {len(rounds)} families that did best alone earn their place in a blend."
    other, name = {"action": "ensemble", "rounds": rounds}, f"best_few_of_round_{ground.basis}"
    return Idea(Ground(brief, brief.champion), name, hypothesis, "ensemble", ("blends",), other=other, cost=3)


def _variants(ground: Ground) -> list[Round]:
    branch = ground.brief.tree.branch(ground.round)
    numbers = {round_.round for round_ in branch}
    found = [
        (r.lift.merit, r)
        for r in ground.brief.rounds
        if r.parent in numbers and r.round not in numbers and r.proposal.get("action") in ("set_model", "tune")
        if r.lift and r.models == ground.round.models and r.lift.gain > -2 * r.lift.stderr and not r.suspect
    ]
    return [round_ for _, round_ in sorted(found, key=lambda pair: -pair[0])]


def bag(ground: Ground) -> Idea | None:
    own = ground.recipe.models
    if (
        not ground.recipe.inputs
        or any(m.bag for m in own)
        or 3 * len(own) > ground.brief.contract.simplicity.max_models
    ):
        return None
    hypothesis, name = "models of different samples average out each other's luck.", f"bag_of_{ground.round.round}"
    other, cost = {"action": "ensemble", "method": "bag", "bags": 3}, 2 * _FINISHING * ground.cost
    return Idea(ground, name, hypothesis, "ensemble", ("blends",), other=other, cost=cost)
