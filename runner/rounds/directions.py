"""Holds a round's recipe to the directions of the contract, and to those that its proposal declares."""

from dataclasses import replace
from typing import NoReturn

from runner.contract.schema import Contract, Direction
from runner.data.folds import Fold
from runner.errors import RoundEnded, listed
from runner.evaluation.directions.binding import Binding, bind, bound_columns
from runner.evaluation.directions.checking import count_violations
from runner.evaluation.directions.columns import dependent_inputs
from runner.features.veil import informed_inputs, veiled
from runner.fitting.jobs import Job
from runner.fitting.scorer import Scorer
from runner.models.cleaning import ANCHORING_TOOLS
from runner.records.proposal import Proposal
from runner.records.recipe import Recipe, Step
from runner.referee import scope
from runner.rounds.actions.shared import ActionResult, known_names
from runner.rounds.context import BuildContext

_RULE = "scope.monotone"
_MOST_INPUTS_EXPLAINED = 3
_MOST_ROWS_TO_FIT = 20_000


def hold_to_directions(result: ActionResult, proposal: Proposal, context: BuildContext) -> ActionResult:
    """Give an action's recipe its directions, without the inputs that can keep none, or refuse the round."""
    declared = _declared_directions(result, proposal, context)
    binding = bind(context.evaluator, context.contract, result.recipe, context.limits)
    scope.check_directions(declared, scope.directions(context.contract.scope, tuple(declared)) | binding.implied)
    recipe = result.recipe.model_copy(update={"monotone": result.recipe.monotone | declared})
    attempt = result.attempt
    if binding.unheld:
        added = tuple(name for name in attempt.added if name not in binding.unheld)
        if attempt.added and not added:
            raise RoundEnded("refused", _RULE, f"It could undo a direction of the contract: {_explain(binding)}.")
        attempt = replace(attempt, added=added).remarking(left_out_remark(binding))
    recipe = with_binding(recipe, binding)
    if unheld_steps := _anchors_that_undo(recipe, binding):
        reason = f"{unheld_steps[0].tool} could undo the direction that {unheld_steps[0].columns[0]} must keep."
        raise RoundEnded("refused", _RULE, reason)
    _check_models_hold_directions(recipe, context.contract)
    return ActionResult(recipe, attempt)


def with_binding(recipe: Recipe, binding: Binding) -> Recipe:
    """Return the recipe with the directions that are implied, and without the inputs that can keep none."""
    if binding.unheld:
        recipe = recipe.without(binding.unheld)
    return recipe.model_copy(update={"monotone": recipe.monotone | binding.implied})


def without_anchors_that_undo(recipe: Recipe, binding: Binding) -> Recipe:
    """Return the recipe without the steps that add an input to the prediction against that input's direction."""
    unheld_steps = _anchors_that_undo(recipe, binding)
    for model in recipe.models:
        steps = tuple(step for step in model.steps if step not in unheld_steps)
        if steps != model.steps:
            recipe = recipe.replacing(model, model.model_copy(update={"steps": steps}))
    return recipe


def left_out_remark(binding: Binding) -> str:
    """Return the sentence that says which inputs were left out for the sake of a direction, and why."""
    return f"Left out what could undo a direction: {_explain(binding)}."


def check_end_to_end(recipe: Recipe, context: BuildContext) -> None:
    """Fit a winner on discovery rows, move each column that has a direction, and refuse it if it goes the wrong way."""
    evaluator = context.evaluator
    layout = evaluator.dataset.layout
    bound = bound_columns(context.contract, evaluator, recipe)
    used = [directed for directed in bound if dependent_inputs(recipe, directed, layout)]
    if not used or not recipe.monotone:
        return
    rows = evaluator.splits.discovery[:_MOST_ROWS_TO_FIT]
    job = Job(recipe, evaluator.inputs(recipe, context.limits), Fold(rows, rows[:0]), stopping="quick", keep=True)
    with evaluator.fitter.uncounted():
        (fit,) = evaluator.fitter.fit([job], context.limits)
    scorer = Scorer(recipe, fit.state or {}, evaluator.dataset.target, evaluator.fitter.metric.objective, _no_python)
    reads_labels = bool(informed_inputs(recipe, layout.data))
    with veiled(context.limits, applies=reads_labels) as limits:
        broken = [directed for directed in used if count_violations(evaluator, scorer, directed, limits)["violations"]]
    if broken and reads_labels:
        raise RoundEnded("refused", _RULE, "Its predictions do not keep every direction of the contract.")
    if broken:
        reason = f"Its predictions must be {broken[0].direction} in {broken[0].name}, and at some values are not."
        raise RoundEnded("refused", _RULE, reason)


def _no_python(*_: object) -> NoReturn:
    raise ValueError("a Python model was given an input that has a direction")


def _explain(binding: Binding) -> str:
    return listed((f"{name} {why}" for name, why in binding.unheld.items()), _MOST_INPUTS_EXPLAINED)


def _anchors_that_undo(recipe: Recipe, binding: Binding) -> list[Step]:
    """Return the steps that measure from an input with a direction. Only adding a rising one is sure to keep it."""
    steps = []
    for model in recipe.models:
        for step in model.steps:
            if step.tool in ANCHORING_TOOLS and step.columns[0] in binding.implied:
                is_added_as_it_is = step.args.get("by") == "difference"
                if not (is_added_as_it_is and binding.implied[step.columns[0]] == "increasing"):
                    steps.append(step)
    return steps


def _declared_directions(result: ActionResult, proposal: Proposal, context: BuildContext) -> dict[str, Direction]:
    """Return the proposal's directions. They may name its new features or, where it adds none, any input."""
    recipe = result.recipe
    if result.attempt.added:
        computed = recipe.computed()
        input_called = {computed[name].feature.output: name for name in result.attempt.added}
    else:
        input_called = {name: name for name in recipe.inputs}
    # Its author cannot know that an output repeats an input, so the direction of such a one is no fault.
    outputs = known_names(proposal.monotone, [*result.attempt.passed_over, *input_called])
    declared = {
        input_called[output]: direction
        for output, direction in zip(outputs, proposal.monotone.values(), strict=False)
        if output in input_called
    }
    if declared and context.evaluator.dataset.target.task == "multiclass":
        raise RoundEnded("failed", "proposal", "A direction has no meaning with more than two classes.")
    kinds = context.visibility.kinds_in(recipe)
    for name in [*declared, *scope.directions(context.contract.scope, recipe.features)]:
        if kinds[name] == "text" and name in input_called.values():
            raise RoundEnded("refused", _RULE, f'"{name}" must keep a direction, and text has none.')
    return declared


def _check_models_hold_directions(recipe: Recipe, contract: Contract) -> None:
    directed = list(recipe.monotone | scope.directions(contract.scope, recipe.inputs))
    if not directed:
        return
    for family in recipe.families:
        if not scope.allows_family(family, contract.scope, directed=True):
            reason = f"{listed(directed)} must keep a direction, which a {family} model cannot be held to."
            raise RoundEnded("refused", _RULE, reason)
