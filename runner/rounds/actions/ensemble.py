"""`ensemble`: a blend, a stack or a bag of models, which may each have features of their own."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from runner.errors import RoundEnded, counted, listed
from runner.evaluation import timing
from runner.families.registry import PYTHON
from runner.fitting.inputs import Inputs
from runner.records.joining import joined
from runner.records.recipe import Member, Recipe
from runner.rounds.actions import library
from runner.rounds.actions.shared import ActionResult, model_of_family
from runner.rounds.admission import AdmittedProposal
from runner.rounds.attempt import Attempt
from runner.rounds.context import BuildContext
from runner.rounds.early_endings import reporting
from runner.search.blending import weigh_members

_DEFAULT_BAGS = 3
_DEFAULT_ROUNDS = 5
_LEAST_SHARE_OF_WEIGHT = 0.04
"""A member with less than this adds a model to ship, and next to nothing to the score."""
_MARGIN_ON_THE_CV = 1.1


@dataclass(frozen=True)
class _Part:
    """A recipe of one model that may become a member, and the round that it comes from."""

    round: int
    recipe: Recipe


def apply(admitted: AdmittedProposal, context: BuildContext) -> ActionResult:
    """Bag the parent, choose from the library, or weigh the models that the proposal names on discovery rows."""
    proposal = admitted.proposal
    attempt = admitted.attempt
    context.limits.doing(f"weighing {proposal.name}")
    if proposal.method == "bag":
        return ActionResult(_bagged(admitted.parent, proposal.bags or _DEFAULT_BAGS), attempt)
    if proposal.method == "select":
        return library.select(attempt, context)
    parts, union, left_out = _gather_parts(admitted, context)
    for cause, numbers in left_out.items():
        attempt = attempt.remarking(f"Left out round {listed(str(number) for number in numbers)}: {cause}.")
    with reporting(attempt):
        if len(parts) < 2:
            reason = "An ensemble needs two different models. Name more `rounds` or `models`."
            raise RoundEnded("failed", "proposal", reason)
        return _weighted(parts, union, proposal.method == "stack", attempt, context)


def _gather_parts(
    admitted: AdmittedProposal, context: BuildContext
) -> tuple[list[_Part], Recipe, dict[str, list[int]]]:
    """Return the distinct models to weigh, a recipe of all their inputs, and by cause the rounds that cannot join."""
    distinct: dict[str, _Part] = {}
    union = Recipe()
    left_out: dict[str, list[int]] = {}
    for number, recipe in _source_recipes(admitted, context):
        wider = joined(union, recipe)
        if wider is None:
            left_out.setdefault("its features clash by name with an earlier member's", []).append(number)
            continue
        if len(wider.inputs) > context.contract.simplicity.max_features:
            left_out.setdefault("its features would pass `max_features`", []).append(number)
            continue
        union = wider
        for single in recipe.parts():
            if single.inputs:
                distinct.setdefault(repr([single.model, single.inputs]), _Part(number, single))
    directions = {"monotone": union.monotone}
    parts = [_Part(part.round, part.recipe.model_copy(update=directions)) for part in distinct.values()]
    return parts, union, left_out


def _source_recipes(admitted: AdmittedProposal, context: BuildContext) -> Iterator[tuple[int, Recipe]]:
    """Yield the recipes to draw members from, each with the round that it comes from."""
    proposal = admitted.proposal
    if PYTHON in proposal.models:
        raise RoundEnded("failed", "proposal", "A Python model joins by the round that measured it. Use `rounds`.")
    for family in proposal.models:
        yield admitted.parent_round, admitted.parent.with_model(model_of_family(family, admitted.parent, context))
    if isinstance(proposal.rounds, list):
        numbers = list(dict.fromkeys(proposal.rounds))
    elif proposal.rounds or not proposal.models:
        numbers = _best_rounds(context)[: proposal.rounds or _DEFAULT_ROUNDS]
    else:
        numbers = []
    for number in numbers:
        yield number, context.recipe_of(number)


def _best_rounds(context: BuildContext) -> list[int]:
    """Rank the rounds of a single model. The best of each family come first, since a blend gains from difference."""
    sign = context.contract.evaluation.sign
    singles = [
        round_
        for round_ in context.rounds
        if round_.score is not None and len(round_.models) == 1 and context.files.has_recipe(round_)
    ]
    seen = Counter[tuple[str, ...]]()
    place_in_family = {}
    for round_ in sorted(singles, key=lambda round_: -sign * (round_.score or 0)):
        place_in_family[round_.round] = seen[round_.models]
        seen[round_.models] += 1
    return sorted(place_in_family, key=place_in_family.__getitem__)


def _weighted(parts: list[_Part], union: Recipe, stack: bool, attempt: Attempt, context: BuildContext) -> ActionResult:
    """Weigh the parts, and drop the least worthwhile in turn until the contract and the clock allow the rest."""
    parts = list(parts)
    inputs = context.evaluator.inputs(union, context.limits)
    while True:
        recipes = [part.recipe for part in parts]
        weights, intercept = weigh_members(context.evaluator.fitter, recipes, inputs, stack, context.limits)
        has_slight_member = min(weights) < _LEAST_SHARE_OF_WEIGHT * sum(weights)
        if has_slight_member and len(parts) == 2:
            return ActionResult(recipes[weights.index(max(weights))], attempt)
        worst: int | None
        if has_slight_member or len(parts) > context.contract.simplicity.max_models:
            worst = weights.index(min(weights))
        else:
            worst = _least_worth_its_time(recipes, weights, inputs, context)
        if worst is None or len(parts) == 2:
            break
        del parts[worst]
    heaviest_first = sorted(zip(weights, parts, strict=True), key=lambda pair: -pair[0])
    shares = [f"{weight:.2f} {part.recipe.model.family} (round {part.round})" for weight, part in heaviest_first]
    members = [
        Member(model=part.recipe.model, inputs=part.recipe.inputs, weight=weight)
        for weight, part in zip(weights, parts, strict=True)
    ]
    recipe = union.model_copy(update={"intercept": intercept}).with_members(members)
    return ActionResult(recipe, attempt.remarking(f"Weights from discovery rows: {listed(shares, 12)}."))


def _least_worth_its_time(
    recipes: list[Recipe], weights: list[float], inputs: Inputs, context: BuildContext
) -> int | None:
    """Return the position of the member to drop for want of time, or None if there is time for them all."""
    fitter = context.evaluator.fitter
    cv_jobs = [fitter.cv_jobs(recipe, inputs) for recipe in recipes]
    # Each is timed on its largest fold, a fit that the CV will reuse.
    with fitter.uncounted():
        seconds = [fit.seconds[0] for fit in fitter.fit([jobs[0] for jobs in cv_jobs], context.limits)]
    seconds_unfitted = sum(
        largest_fold_seconds * len(job.fold.train) / len(jobs[0].fold.train)
        for jobs, largest_fold_seconds in zip(cv_jobs, seconds, strict=True)
        for job in jobs
        if not fitter.is_remembered(job)
    )
    to_measure = _MARGIN_ON_THE_CV * seconds_unfitted / fitter.pool.size + 1
    to_finish = timing.seconds_for_final_fits(context.evaluator, [recipe.model for recipe in recipes], seconds)
    if context.limits.has_time_for(to_measure) and context.limits.can_finish(to_measure + to_finish):
        return None
    return min(range(len(recipes)), key=lambda position: weights[position] ** 2 / seconds[position])


def _bagged(parent: Recipe, bags: int) -> Recipe:
    if not parent.inputs:
        raise RoundEnded("failed", "proposal", "It has no features, so the parent cannot be bagged.")
    if any(model.bag for model in parent.models):
        reason = f"It is a bag of {counted(len(parent.models), 'model')} already, so the parent cannot be bagged."
        raise RoundEnded("failed", "proposal", reason)
    members = parent.members or (Member(model=parent.model, inputs=parent.inputs, weight=1),)
    return parent.with_members(
        Member(model=member.model.model_copy(update={"bag": bag}), inputs=member.inputs, weight=member.weight / bags)
        for member in members
        for bag in range(bags)
    )
