"""The second step: a proposal's action turns its parent's recipe into a challenger."""

from dataclasses import dataclass, replace
from importlib import import_module

from runner.contract.schema import Contract
from runner.errors import RoundEnded, listed
from runner.leaks.permitted import permitted_recipe
from runner.records.proposal import Proposal
from runner.records.recipe import Recipe
from runner.records.storage import digest
from runner.referee import scope, simplicity
from runner.rounds.actions.shared import ActionResult, known_names
from runner.rounds.admission import AdmittedProposal
from runner.rounds.attempt import Attempt
from runner.rounds.context import BuildContext, RoundContext
from runner.rounds.early_endings import reporting


@dataclass(frozen=True)
class Challenger:
    """A recipe that keeps to the contract and has not been measured before."""

    recipe: Recipe
    parent_round: int
    parent: Recipe
    attempt: Attempt


def build_challenger(admitted: AdmittedProposal, context: RoundContext) -> Challenger:
    """Build a proposal's recipe, or end its round if that fails or an earlier round measured the same."""
    built = build_recipe(admitted, context)
    with reporting(built.attempt):
        values = hash_of_values(built.recipe, context)
        # What the supervisor brings back is meant to be measured a second time.
        earlier_rounds = [context.state.champion] if admitted.attempt.entry.cause else context.rounds
        for earlier in earlier_rounds:
            if earlier.values == values:
                reason = f"It has the same features and settings as round {earlier.round}."
                raise RoundEnded("duplicate", "promotion", reason)
    attempt = replace(built.attempt, values=values, recipes=(admitted.parent, built.recipe))
    return Challenger(built.recipe, admitted.parent_round, admitted.parent, attempt)


def build_recipe(admitted: AdmittedProposal, context: BuildContext) -> ActionResult:
    """Apply a proposal's action, and hold the recipe that comes of it to the contract's directions and sizes."""
    with reporting(admitted.attempt):
        action = import_module(f"runner.rounds.actions.{admitted.proposal.action}")
        result: ActionResult = action.apply(admitted, context)
    with reporting(result.attempt):
        recipe = _with_declared_directions(result, admitted.proposal, context)
        _check_models_hold_directions(recipe, context.contract)
        simplicity.check_size(recipe, context.contract.simplicity)
        return ActionResult(permitted_recipe(recipe, context.visibility), result.attempt)


def hash_of_values(recipe: Recipe, context: BuildContext) -> str:
    """Return a hash that two recipes share if they feed the same numbers to the same models, under whatever names."""
    hashes = context.evaluator.inputs(recipe, context.limits).hashes
    parts = []
    for part in recipe.parts():
        columns = sorted((hashes[name], recipe.monotone.get(name, "")) for name in part.inputs)
        parts.append([columns, part.model.model_dump(mode="json", exclude_defaults=True)])
    return digest([parts, [member.weight for member in recipe.members], recipe.intercept])


def _with_declared_directions(result: ActionResult, proposal: Proposal, context: BuildContext) -> Recipe:
    """Add the proposal's directions. They may name its new features or, where it adds none, any input."""
    recipe = result.recipe
    if result.attempt.added:
        computed = recipe.computed()
        input_called = {computed[name][1].output: name for name in result.attempt.added}
    else:
        input_called = {name: name for name in recipe.inputs}
    names = [input_called[name] for name in known_names(proposal.monotone, input_called)]
    declared = dict(zip(names, proposal.monotone.values(), strict=False))
    scope.check_directions(declared, context.contract.scope)
    if declared and context.evaluator.dataset.target.task == "multiclass":
        raise RoundEnded("failed", "proposal", "A direction has no meaning with more than two classes.")
    kinds = context.visibility.kinds_in(recipe)
    for name in [*declared, *scope.directions(context.contract.scope, recipe.features)]:
        if kinds[name] == "text" and name in input_called.values():
            raise RoundEnded("refused", "scope.monotone", f'"{name}" must keep a direction, and text has none.')
    return recipe.model_copy(update={"monotone": recipe.monotone | declared})


def _check_models_hold_directions(recipe: Recipe, contract: Contract) -> None:
    directed = list(recipe.monotone | scope.directions(contract.scope, recipe.inputs))
    if not directed:
        return
    for family in recipe.families:
        if not scope.allows_family(family, contract.scope, directed=True):
            reason = f"{listed(directed)} must keep a direction, which a {family} model cannot be held to."
            raise RoundEnded("refused", "scope.monotone", reason)
