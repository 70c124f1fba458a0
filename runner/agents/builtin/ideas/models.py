"""Ideas about the model: another family on the same features, and tuning."""

from collections.abc import Iterator

from runner.agents.builtin.ideas import Ground, Idea
from runner.families.registry import (
    FAMILIES,
    cost_of,
    usable_families,
)

_FEW_ROWS, _LONG_RUN, _TUNINGS = 5000, 500, 2


def others(ground: Ground) -> list[str]:
    """The families that could stand beside its own, those that add most for their time first."""
    rows = ground.brief.rows

    def priority(name: str) -> int:
        hints = FAMILIES[name].hints
        return hints.priority_with_few_rows if rows < _FEW_ROWS else hints.priority_with_many_rows

    def is_worth_trying(name: str) -> bool:
        most_rows = FAMILIES[name].hints.most_rows
        return name not in ground.recipe.families and (most_rows is None or rows < most_rows)

    allowed = usable_families(ground.brief.contract.scope.models, bool(ground.recipe.monotone))
    return sorted(filter(is_worth_trying, allowed), key=priority, reverse=True)


def families(ground: Ground) -> Iterator[Idea]:
    for family in others(ground) if ground.recipe.inputs else ():
        other, name = {"action": "set_model", "model": family}, f"{family}_on_round_{ground.basis}"
        yield Idea(
            ground,
            name,
            FAMILIES[family].hints.hypothesis,
            "model",
            ("models", family),
            other=other,
            cost=cost_of(family),
        )


def is_untuned(ground: Ground) -> bool:
    return not any(parent >= ground.basis for parent in ground.tried("tune"))


def tuning(ground: Ground, family: str | None = None) -> Idea:
    family = family or next((name for name in ground.recipe.families if name != "python"), None)
    trials = 32 if ground.brief.contract.stopping.max_time > _LONG_RUN else 12
    # Trials train on part of the discovery rows, so with many rows they cost little beside the CV.
    cost = (1.2 + trials / 8 * min(40_000 / ground.brief.rows, 1)) * cost_of(str(family))
    hypothesis = f"the size and regularisation of the {family or 'default'} model no longer suit its features."
    other = {"action": "tune", "model": family, "trials": trials}
    return Idea(ground, ground.numbered("tune"), hypothesis, "model", ("tuning",), other=other, cost=cost)


def refinements(ground: Ground) -> Iterator[Idea]:
    """Of a champion that nothing else has beaten."""
    recipe = ground.recipe
    if not recipe.inputs:
        return
    if recipe.model.family == "lightgbm" and recipe.model.params["learning_rate"] > 0.02:
        other = {"action": "set_model", "params": {"learning_rate": 0.02}}
        hypothesis = "more and smaller steps generalise better."
        yield Idea(ground, f"slower_on_round_{ground.basis}", hypothesis, "model", ("tuning",), other=other, cost=2.5)
    tuned = [r.proposal.get("model") for r in ground.brief.rounds[ground.basis :] if r.proposal.get("action") == "tune"]
    own = [family for family in dict.fromkeys(recipe.families) if family != "python"]
    yield from (tuning(ground, family) for family in sorted(own, key=tuned.count) if tuned.count(family) < _TUNINGS)
