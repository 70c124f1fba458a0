"""Blends, stacks and bags of earlier rounds' models, which may each have features of their own."""

from collections.abc import Iterator

from runner.errors import RoundEnded, counted, listed
from runner.fitting.blending import weigh
from runner.fitting.inputs import Inputs
from runner.records.proposal import Proposal
from runner.records.recipe import Member, Recipe
from runner.supervisor import measuring
from runner.supervisor.bench import Bench
from runner.supervisor.draft import Setting
from runner.supervisor.new_models import of_family
from runner.workers.pool import Limits

DEFAULT_BAGS, DEFAULT_ROUNDS = 3, 5
_LEAST_SHARE = 0.04


def ensemble(setting: Setting, proposal: Proposal, parent: Recipe) -> Recipe:
    setting.limits.doing(f"weighing {proposal.name}")
    if proposal.method == "bag":
        return _bagged(parent, proposal.bags or DEFAULT_BAGS)
    parts, union, left_out = dict[str, tuple[int, Recipe]](), Recipe(), list[int]()
    for number, recipe in _sources(setting, proposal, parent):
        wider = _joined(union, recipe)
        if wider is None or len(wider.inputs) > setting.contract.simplicity.max_features:
            left_out.append(number)
            continue
        union = wider
        for part in (part for part in recipe.parts() if part.inputs):
            parts.setdefault(repr([part.model, part.inputs]), (number, part))
    if left_out:
        setting.draft.remarks.append(
            f"Left out round {listed(map(str, left_out))}: its features clash by name, or pass `max_features`."
        )
    if len(parts) < 2:
        raise RoundEnded(
            "failed", "proposal", "An ensemble needs two different models. Name more `rounds` or `models`."
        )
    members = [part.model_copy(update={"monotone": union.monotone}) for _, part in parts.values()]
    return _weighted(setting, [n for n, _ in parts.values()], members, union, proposal.method == "stack")


def _weighted(setting: Setting, numbers: list[int], parts: list[Recipe], union: Recipe, stack: bool) -> Recipe:
    """Members go, the least worth their time first, until the contract and the clock allow the rest."""
    bench, limits, contract = setting.bench, setting.limits, setting.contract
    inputs = bench.inputs(union, limits)
    while True:
        weights, intercept = weigh(bench.fitter, parts, inputs, stack, limits)
        members = [Member(model=p.model, inputs=p.inputs, weight=w) for p, w in zip(parts, weights, strict=True)]
        is_slight = min(weights) < _LEAST_SHARE * sum(weights)
        if is_slight or len(parts) > contract.simplicity.max_models:
            worst = weights.index(min(weights))
        else:
            seconds, to_measure = _timed(bench, parts, inputs, limits)
            to_finish = measuring.seconds_to_finish(bench, [part.model for part in parts], seconds)
            if limits.can_finish(to_finish, to_measure):
                break
            worst = min(range(len(parts)), key=lambda n: weights[n] ** 2 / seconds[n])
        if len(parts) == 2 and is_slight:
            return parts[1 - worst]
        if len(parts) == 2:
            break
        del parts[worst], numbers[worst]
    shares = sorted(zip(weights, numbers, parts, strict=True), key=lambda share: -share[0])
    setting.draft.remarks.append(
        f"Weights from discovery rows: {listed((f'{w:.2f} {p.model.family} (round {n})' for w, n, p in shares), 12)}."
    )
    return union.model_copy(update={"intercept": intercept}).with_members(members)


def _timed(bench: Bench, parts: list[Recipe], inputs: Inputs, limits: Limits) -> tuple[list[float], float]:
    """What each takes on the largest fold, a fit that the CV reuses; and from that, what the rest of the CV will."""
    fitter, before = bench.fitter, bench.fitter.work
    each = [fitter.cv_jobs(part, inputs) for part in parts]
    seconds = [fit.seconds[0] for fit in fitter.fit([jobs[0] for jobs in each], limits)]
    fitter.work = before
    left = [
        took * len(job.fold.train) / len(jobs[0].fold.train)
        for jobs, took in zip(each, seconds, strict=True)
        for job in jobs
        if not fitter.is_remembered(job)
    ]
    return seconds, 1.1 * sum(left) / fitter.pool.size + 1


def _sources(setting: Setting, proposal: Proposal, parent: Recipe) -> Iterator[tuple[int, Recipe]]:
    """The recipes to draw members from, each with the round that it comes from."""
    if "python" in proposal.models:
        raise RoundEnded("failed", "proposal", "A Python model joins by the round that measured it. Use `rounds`.")
    for family in proposal.models:
        yield setting.draft.fields.get("parent", 0), parent.with_model(of_family(setting, family, parent))
    if proposal.rounds or not proposal.models:
        yield from ((number, setting.recipe_of(number)) for number in _rounds(setting, proposal))


def _rounds(setting: Setting, proposal: Proposal) -> list[int]:
    if isinstance(proposal.rounds, list):
        return list(dict.fromkeys(proposal.rounds))
    sign = setting.contract.evaluation.sign
    single = [r for r in setting.rounds if r.recipe and r.score is not None and len(r.models) == 1]
    ranked = sorted(single, key=lambda round_: -sign * (round_.score or 0))
    # The best of each family first: a blend gains from difference.
    places = {r.round: [o.models for o in ranked[:at]].count(r.models) for at, r in enumerate(ranked)}
    ranked.sort(key=lambda round_: places[round_.round])
    return [round_.round for round_ in ranked[: proposal.rounds or DEFAULT_ROUNDS]]


def _joined(one: Recipe, other: Recipe) -> Recipe | None:
    """All the inputs of both, unless a name means two things."""

    def meanings(recipe: Recipe) -> dict[str, object]:
        computed = {n.lower(): (n, group.identity, f.output) for n, (group, f) in recipe.computed().items()}
        return {**{name.lower(): name for name in recipe.columns}, **computed}

    ours, theirs = meanings(one), meanings(other)
    if any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
        return None
    if any(one.monotone.get(name, way) != way for name, way in other.monotone.items()):
        return None
    sets = {group.identity: group for group in one.sets}
    for group in other.sets:
        features = dict.fromkeys([*sets.get(group.identity, group).features, *group.features])
        sets[group.identity] = sets.get(group.identity, group).model_copy(update={"features": tuple(features)})
    return Recipe(
        columns=tuple(dict.fromkeys(one.columns + other.columns)),
        features=tuple(dict.fromkeys(one.features + other.features)),
        sets=tuple(sets.values()),
        monotone=one.monotone | other.monotone,
    )


def _bagged(parent: Recipe, bags: int) -> Recipe:
    if not parent.inputs or any(model.bag for model in parent.models):
        why = (
            f"It is a bag of {counted(len(parent.models), 'model')} already" if parent.inputs else "It has no features"
        )
        raise RoundEnded("failed", "proposal", f"{why}, so the parent cannot be bagged.")
    members = parent.members or (Member(model=parent.model, inputs=parent.inputs, weight=1),)
    return parent.with_members(
        Member(model=member.model.model_copy(update={"bag": bag}), inputs=member.inputs, weight=member.weight / bags)
        for member in members
        for bag in range(bags)
    )
