"""Ideas that close a stretch of the search: other families on the best features, tuning, and their blend."""

from collections.abc import Iterator

from runner.agents.builtin.budget import Budget
from runner.agents.builtin.ideas import Ground, Idea
from runner.contract.models import COSTS, usable
from runner.errors import listed
from runner.records.events import Round

_FEW_ROWS, _ROWS_FOR_A_KERNEL, _MOST_MEMBERS, _LONG_RUN = 5000, 15_000, 7, 500
_CLAIMS = {
    "lightgbm": "boosted trees find interactions.",
    "linear": "the effects are smooth and add up, which a linear model learns from fewer rows than trees do.",
    "forest": "many deep random trees make other errors than boosting does.",
    "neural": "a small network finds smooth interactions that trees only approach in steps.",
    "kernel": "rows that are alike have like outcomes.",
    "catboost": "symmetric trees and ordered encodings overfit less.",
    "xgboost": "trees grown by depth make other errors than trees grown by leaf.",
    "scorecard": "a scorecard of a few bins for each input loses little.",
}


def members(ground: Ground, plan: Budget) -> Iterator[Idea]:
    brief = ground.brief
    is_long, rows = brief.contract.stopping.max_time > _LONG_RUN, brief.rows
    order = ["kernel", "linear", "forest", "neural"] if rows < _FEW_ROWS else ["neural", "forest", "linear", "kernel"]
    order += ["catboost", *["xgboost", "scorecard"] * is_long]
    allowed = usable(brief.contract.scope.models, bool(ground.recipe.monotone))
    if ground.recipe.inputs:
        for family in order:
            if (
                family in allowed
                and (family,) != ground.round.models
                and (family != "kernel" or rows < _ROWS_FOR_A_KERNEL)
            ):
                other, name = {"action": "set_model", "model": family}, f"{family}_on_round_{ground.basis}"
                yield Idea(ground, name, _CLAIMS[family], "model", ("models", family), other=other, cost=COSTS[family])
        if not any(name.startswith("tune_") and parent >= ground.basis for name, parent in _tuned(ground)):
            yield _tuning(ground, 24 if is_long else 8)


def blend(ground: Ground) -> Idea | None:
    """The best round of each family, and two more of the best family that differ in their settings."""
    brief, sign = ground.brief, ground.brief.contract.evaluation.sign
    allowed = usable(brief.contract.scope.models, bool(ground.recipe.monotone))
    since = brief.rounds[brief.tree.root.round :]
    single = [r for r in since if r.lift and len(r.models) == 1 and r.models[0] in (*allowed, "python")]
    single = [r for r in single if r.verdict == "promoted" or not r.suspect or brief.champion.suspect]
    best: dict[tuple[str, ...], Round] = {}
    for round_ in sorted(single, key=lambda r: -r.lift.merit if r.lift else sign):
        best.setdefault(round_.models, round_)
    shapes = [r for r in single if r.proposal["action"] in ("set_model", "tune") and r not in best.values()]
    shapes = [r for r in shapes if r.models == ground.round.models and r.lift and r.lift.gain > -2 * r.lift.stderr]
    shapes.sort(key=lambda r: -r.lift.merit if r.lift else 0)
    chosen = [*best.values(), *shapes[:1], *[brief.tree.root] * (len(brief.tree.root.models) > 1)][:_MOST_MEMBERS]
    numbers = sorted(round_.round for round_ in chosen)
    if len(numbers) < 2 or brief.contract.simplicity.max_models < 2:
        return None
    if any(
        r.proposal.get("rounds") == numbers and (r.rule != "stopping.max_time" or r.round >= brief.opened_at)
        for r in brief.rounds
    ):
        return None
    hypothesis = f"{listed(dict.fromkeys(r.models[0] for r in chosen))} err differently, so their average errs less."
    other = {"action": "ensemble", "rounds": numbers}
    return Idea(ground, ground.numbered("blend"), hypothesis, "ensemble", ("blends",), other=other)


def refinements(ground: Ground) -> Iterator[Idea]:
    """Once the blend has had its round. Whatever these find goes into the next one."""
    brief, champion = ground.brief, Ground(ground.brief, ground.brief.champion)
    if not ground.recipe.inputs:
        return
    if ground.recipe.families == ("lightgbm",) and ground.recipe.model.params["learning_rate"] > 0.02:
        other = {"action": "set_model", "params": {"learning_rate": 0.02}}
        hypothesis = "more and smaller steps generalise better."
        yield Idea(ground, f"slower_on_round_{ground.basis}", hypothesis, "model", ("tuning",), other=other, cost=2.5)
    models = champion.recipe.models
    if not any(model.bag for model in models) and 3 * len(models) <= brief.contract.simplicity.max_models:
        hypothesis, name = (
            "models of different samples average out each other's luck.",
            f"bag_of_{champion.round.round}",
        )
        other = {"action": "ensemble", "method": "bag", "bags": 3}
        cost = 2 * sum(COSTS.get(model.family, 1) for model in models)
        yield Idea(champion, name, hypothesis, "ensemble", ("blends",), other=other, cost=cost)
    last = {round_.proposal.get("model"): round_.round for round_ in brief.rounds if round_.name.startswith("tune_")}
    families = dict.fromkeys([ground.recipe.model.family, *(m.family for m in models if not m.python)])
    for family in sorted(families.keys() - {"python"}, key=lambda name: (last.get(name, 0), name)):
        yield _tuning(ground, 16, family)


def _tuned(ground: Ground) -> list[tuple[str, int]]:
    return [(round_.name, round_.parent or 0) for round_ in ground.brief.rounds]


def _tuning(ground: Ground, trials: int, family: str | None = None) -> Idea:
    family = family or next((name for name in ground.recipe.families if name != "python"), None)
    hypothesis = f"the size and regularisation of the {family} model no longer suit its features."
    other, cost = {"action": "tune", "model": family, "trials": trials}, (1.2 + trials / 10) * COSTS.get(str(family), 1)
    return Idea(ground, ground.numbered("tune"), hypothesis, "model", ("tuning",), other=other, cost=cost)
