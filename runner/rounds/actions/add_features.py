"""`add_features`: the parent's recipe with the outputs of a query, of some Python or of a tool."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from runner.contract.actions import STATISTICS_TOOL
from runner.contract.data_section import FEATURES
from runner.errors import RoundEnded, listed
from runner.evaluation.evaluator import Evaluator
from runner.features import library, user_tools
from runner.records.proposal import Proposal
from runner.records.recipe import Feature, FeatureSet, Recipe
from runner.referee import scope
from runner.rounds import new_outputs
from runner.rounds.actions import add_statistics
from runner.rounds.actions.shared import ActionResult, known_names, library_tool
from runner.rounds.admission import AdmittedProposal
from runner.rounds.context import BuildContext
from runner.rounds.early_endings import EndedWithAttempt, reporting
from runner.rounds.new_sets import describe_code, stamped, taken_names
from runner.rounds.untested_clock import noting_an_untested_clock


def apply(admitted: AdmittedProposal, context: BuildContext) -> ActionResult:
    """Add the proposal's features to its parent, in place of those that it `replaces`."""
    proposal = admitted.proposal
    if proposal.tool == STATISTICS_TOOL:
        return add_statistics.apply(admitted, context)
    if proposal.tool is not None:
        proposal = with_tool_code(proposal, admitted.parent, context)
    return add_outputs(replace(admitted, proposal=proposal), context, admitted.attempt.entry.may_rename_features)


def with_tool_code(proposal: Proposal, parent: Recipe, context: BuildContext) -> Proposal:
    """Return the proposal with the `sql` or `python` that its tool stands for, if the contract allows that language."""
    evaluator = context.evaluator
    name = str(proposal.tool)
    if name in evaluator.own_tools and proposal.action == "add_features":
        code = {"python": user_tools.own_python(evaluator.own_tools[name], proposal.args or {})}
    else:
        tool = library_tool(proposal, context)
        code = library.library_tool_code(
            name, tool, context.visibility.tables_over(parent), _about_the_target(evaluator)
        )
    proposal = proposal.model_copy(update=code)
    scope.require_allowed("languages", "sql" if proposal.sql else "python", context.contract.scope)
    return proposal


def add_outputs(admitted: AdmittedProposal, context: BuildContext, may_rename: bool) -> ActionResult:
    """Run the proposal's code and add those outputs that are new. With `may_rename`, a taken name is no fault."""
    proposal = admitted.proposal
    parent = admitted.parent
    if not (proposal.sql or proposal.python):
        raise RoundEnded("failed", "proposal", "Its `sql` or `python` is empty.")
    replaced = known_names(proposal.replaces, parent.inputs)
    attempt = replace(admitted.attempt, dropped=replaced)
    with reporting(attempt):
        context.limits.doing(f"computing {proposal.name}")
        group = _feature_set(proposal, parent, context)

    attempt = noting_an_untested_clock(attempt, group.python, context)
    attempt = replace(attempt, definition=group.definition, added=_names(group.features))
    with reporting(attempt):
        new = new_outputs.worth_adding(group, parent, parent.without(replaced), attempt.entry.author, context)
    attempt = attempt.passing_over(_names(group.features), kept=_names(new))

    # The new set may build on what it replaces, so those features stay computed though they are no inputs.
    beneath = parent.without(replaced, still_read=group.reads.get(FEATURES, ()))
    taken = taken_names(beneath, context)
    if may_rename:
        new = [_renamed(feature, len(context.rounds)) if feature.name.lower() in taken else feature for feature in new]
    attempt = replace(attempt, added=_names(new))
    if clashes := [name for name in attempt.added if name.lower() in taken]:
        reason = f"The name {listed(clashes)} is taken. Rename it, or list it in `replaces`."
        raise EndedWithAttempt(RoundEnded("failed", "proposal", reason), attempt)
    # This comes last, so that the journal says the same of a round wherever behind the veil its code fails.
    with reporting(attempt):
        new_outputs.real_outputs(group, parent, context)
    return ActionResult(beneath.adding(group.model_copy(update={"features": tuple(new)})), attempt)


def _about_the_target(evaluator: Evaluator) -> dict[str, Any]:
    """Return what a tool's code is told of the target."""
    target = evaluator.dataset.target
    labels = evaluator.splits.labels[evaluator.splits.development]
    return {
        "classes": target.outputs if target.task == "multiclass" else 0,
        "amounts": target.task == "regression",
        "logarithmic": evaluator.fitter.metric.objective.trains_on_logarithms(labels),
    }


def _feature_set(proposal: Proposal, parent: Recipe, context: BuildContext) -> FeatureSet:
    """Find out what the proposal's code reads and returns, and keep the outputs that its `features` ask for."""
    group = stamped(describe_code(proposal, parent, context), proposal, context)
    outputs = _names(group.features)
    wanted = known_names(proposal.features, outputs) or outputs
    return group.model_copy(update={"features": tuple(feature for feature in group.features if feature.name in wanted)})


def _renamed(feature: Feature, round_number: int) -> Feature:
    return feature.model_copy(update={"name": f"{feature.name}_r{round_number}", "renamed_from": feature.name})


def _names(features: Iterable[Feature]) -> tuple[str, ...]:
    return tuple(feature.name for feature in features)
