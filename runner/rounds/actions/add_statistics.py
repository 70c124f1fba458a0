"""`add_features` with the tool `statistics`. The proposal may have a query too, whose outputs the statistics read."""

from collections import Counter
from dataclasses import replace

from runner.errors import RoundEnded, UnknownName, listed
from runner.features.statistics.describing import Outcomes, describe_statistics
from runner.records.proposal import Proposal
from runner.records.recipe import FeatureSet, Recipe
from runner.records.storage import digest
from runner.records.tools import Statistics
from runner.rounds import new_outputs
from runner.rounds.actions.shared import ActionResult, known_names, library_tool
from runner.rounds.admission import AdmittedProposal
from runner.rounds.context import BuildContext
from runner.rounds.early_endings import reporting
from runner.rounds.new_sets import describe_code, refuse_if_hidden, stamped, taken_names


def apply(admitted: AdmittedProposal, context: BuildContext) -> ActionResult:
    """Add the statistics and the query's outputs, or those of them that `features` names."""
    proposal = admitted.proposal
    parent = admitted.parent
    replaced = known_names(proposal.replaces, parent.inputs)
    attempt = replace(admitted.attempt, dropped=replaced)
    with reporting(attempt):
        context.limits.doing(f"computing {proposal.name}")
        sets = describe_sets(proposal, parent, context)
        outputs = [feature.name for group in sets for feature in group.features]
        wanted = known_names(proposal.features, outputs) or tuple(outputs)
    attempt = replace(attempt, definition=digest([group.definition for group in sets]), added=wanted)
    with reporting(attempt):
        recipe = parent
        new: list[str] = []
        reasons: list[RoundEnded] = []
        for group in sets:
            try:
                new += _new_names(group, wanted, recipe, attempt.entry.author, context)
            except new_outputs.NothingNew as reason:
                reasons.append(reason)
            new_outputs.real_outputs(group, recipe, context)
            recipe = recipe.adding(group)
        if not new:
            raise reasons[0]
    attempt = replace(attempt, added=tuple(new)).passing_over(wanted, kept=new)
    return ActionResult(recipe.without({*outputs, *replaced} - set(new)), attempt)


def describe_sets(proposal: Proposal, parent: Recipe, context: BuildContext) -> list[FeatureSet]:
    """Return the set of the proposal's query, if it has one, and then the sets of its statistics."""
    tool = library_tool(proposal, context)
    assert isinstance(tool, Statistics)
    sets = [describe_code(proposal, parent, context)] if proposal.sql else []
    names = [*(feature.name for group in sets for feature in group.features), *(one.name for one in tool.statistics)]
    uses = Counter([*taken_names(parent, context), *(name.lower() for name in names)])
    if clashes := [name for name in dict.fromkeys(names) if uses[name.lower()] > 1]:
        raise RoundEnded("failed", "proposal", f"The name {listed(clashes)} is taken. Rename it.")
    beneath = parent.adding(sets[0]) if sets else parent
    tables = context.visibility.tables_over(beneath)
    try:
        sets += describe_statistics(tool.statistics, tables, beneath, context.contract, _outcomes(context))
    except UnknownName as unknown:
        refuse_if_hidden(unknown, context.visibility)
        raise
    return [stamped(group, proposal, context) for group in sets]


def _outcomes(context: BuildContext) -> Outcomes:
    evaluator = context.evaluator
    target = evaluator.dataset.target
    if target.task == "multiclass":
        return Outcomes("class", target.outputs)
    labels = evaluator.splits.labels[evaluator.splits.development]
    is_logarithmic = evaluator.fitter.metric.objective.trains_on_logarithms(labels)
    return Outcomes("logarithm" if is_logarithmic else "label", target.outputs)


def _new_names(
    group: FeatureSet, wanted: tuple[str, ...], beneath: Recipe, author: str, context: BuildContext
) -> list[str]:
    """Return those of a set's wanted outputs that vary and repeat no input."""
    features = tuple(feature for feature in group.features if feature.name in wanted)
    if not features:
        return []
    new = new_outputs.worth_adding(group.model_copy(update={"features": features}), beneath, beneath, author, context)
    return [feature.name for feature in new]
