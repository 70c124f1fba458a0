"""The rounds that do not have to win: the baseline, a choice, a refit, and the champion as an amendment requires it."""

from dataclasses import replace

from runner.errors import RoundEnded, counted
from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.directions.binding import Binding, bind
from runner.evaluation.evaluator import Evaluator
from runner.families.registry import PYTHON, model_title
from runner.fitting.side_fits import SideTask
from runner.inbox.entry import Entry
from runner.leaks.permitted import first_permitted_model, permitted_recipe
from runner.leaks.visibility import Visibility
from runner.records.recipe import Recipe
from runner.rounds.attempt import Attempt
from runner.rounds.challenger import hash_of_values
from runner.rounds.context import RoundContext
from runner.rounds.directions import left_out_remark, with_binding, without_anchors_that_undo
from runner.rounds.verdict import Evidence, Figures, Verdict
from runner.workers.limits import Limits

_CELLS_FOR_A_HEAD_START = 10_000_000


def raw_recipe(evaluator: Evaluator, visibility: Visibility) -> Recipe:
    """Return the recipe of the first allowed family on every visible raw column."""
    family = first_permitted_model(visibility, bool(visibility.contract.scope.monotone)).family
    return permitted_recipe(
        Recipe(columns=visibility.raw_inputs(), model=evaluator.fitter.default_model(family)), visibility
    )


def begin_baseline(evaluator: Evaluator, visibility: Visibility, limits: Limits) -> list[SideTask]:
    """Have spare cores start on a large baseline while its columns are still being screened, and return its fits.

    They are of no use if a column is then found to leak, and no one is told what they scored.
    """
    recipe = raw_recipe(evaluator, visibility)
    if len(recipe.inputs) * evaluator.dataset.labelled < _CELLS_FOR_A_HEAD_START:
        return []
    fitter = evaluator.fitter
    tasks = fitter.side_tasks(fitter.cv_jobs(recipe, evaluator.inputs(recipe, limits)), limits)
    fitter.side_fits.fit_soon(tasks)
    return tasks


def impose(entry: Entry, context: RoundContext) -> Verdict:
    """Measure the recipe that the contract calls for, and promote it whatever its score."""
    wanted = entry.recipe or (
        context.champion.recipe if entry.cause else raw_recipe(context.evaluator, context.visibility)
    )
    recipe, binding = within_contract(wanted, context.evaluator, context.visibility, context.limits)
    dropped = tuple(name for name in wanted.inputs if name not in recipe.inputs)
    attempt = Attempt(entry, entry.written, dropped=dropped)
    if binding.unheld:
        attempt = attempt.remarking(left_out_remark(binding))
    result, attempt = _measure(recipe, attempt, context)
    attempt = replace(attempt, values=hash_of_values(result.recipe, context))
    if entry.cause:
        rule = entry.cause.kind if entry.recipe else str(entry.cause.of)
        return _replacing_verdict(result, attempt, rule, context)
    return _baseline_verdict(result, attempt, context)


def within_contract(
    recipe: Recipe, evaluator: Evaluator, visibility: Visibility, limits: Limits
) -> tuple[Recipe, Binding]:
    """Return a recipe as the contract in force allows it, and what the contract's directions meant for its inputs.

    It loses what is hidden, what could undo a direction, and its least important inputs if it has too many.
    """
    recipe = permitted_recipe(recipe, visibility)
    binding = bind(evaluator, visibility.contract, recipe, limits)
    recipe = permitted_recipe(without_anchors_that_undo(with_binding(recipe, binding), binding), visibility)
    excess = len(recipe.inputs) - visibility.contract.simplicity.max_features
    if excess > 0:
        importances = evaluator.fitter.importances(recipe, evaluator.inputs(recipe, limits), limits)
        recipe = recipe.without(sorted(importances, key=lambda name: importances[name])[:excess])
    return recipe, binding


def _measure(recipe: Recipe, attempt: Attempt, context: RoundContext) -> tuple[CvResult, Attempt]:
    """Cross-validate the recipe. A Python model that fails without the dropped inputs gives way to a ready-made one."""
    context.limits.doing(f"measuring {attempt.entry.name}")
    try:
        return cross_validation.measure(context.evaluator, recipe, context.limits), attempt
    except RoundEnded:
        if PYTHON not in recipe.families:
            raise
    recipe = recipe.with_model(first_permitted_model(context.visibility, bool(recipe.monotone)))
    remark = f"Its Python model fails without them, so {model_title(recipe.model.family)} takes its place."
    return cross_validation.measure(context.evaluator, recipe, context.limits), attempt.remarking(remark)


def _baseline_verdict(result: CvResult, attempt: Attempt, context: RoundContext) -> Verdict:
    recipe = result.recipe
    if recipe.inputs:
        reason = f"{model_title(recipe.model.family)} on {counted(len(recipe.inputs), 'raw column')}."
    else:
        reason = "A constant, since the rows hold only keys and times."
    attempt = replace(attempt, written=attempt.written | {"model": recipe.model.family})
    evidence = Evidence(result, cross_validation.lift(context.evaluator, result, result))
    return Verdict("promoted", "evaluation", reason, attempt, Figures(result.scored.score), evidence)


def _replacing_verdict(result: CvResult, attempt: Attempt, rule: str, context: RoundContext) -> Verdict:
    test = cross_validation.compare(context.evaluator, result, context.champion.result())
    if attempt.dropped and not attempt.entry.recipe:
        as_a_drop = {"action": "drop_features", "features": list(attempt.dropped)}
        attempt = replace(attempt, written=attempt.written | as_a_drop)
    figures = Figures(result.scored.score, test.gain, test.stderr)
    evidence = Evidence(result, cross_validation.lift(context.evaluator, result, result), test)
    return Verdict("promoted", rule, "It replaces the champion whatever its score.", attempt, figures, evidence)
