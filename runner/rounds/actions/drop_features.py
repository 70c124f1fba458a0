"""`drop_features`: the parent's recipe without some inputs, which are named or which a tool selects."""

from collections.abc import Sequence
from dataclasses import replace

from runner.records.recipe import Recipe
from runner.records.tools import Tool
from runner.rounds.actions.shared import ActionResult, known_names, library_tool
from runner.rounds.admission import AdmittedProposal
from runner.rounds.context import BuildContext
from runner.search.selection import inputs_to_drop


def apply(admitted: AdmittedProposal, context: BuildContext) -> ActionResult:
    """Drop the inputs that the proposal names, or those that its tool finds of no use."""
    proposal = admitted.proposal
    parent = admitted.parent
    attempt = admitted.attempt
    names: Sequence[str] = proposal.features
    if proposal.tool is not None:
        names = _selected(library_tool(proposal, context), parent, context)
        if not names:
            attempt = attempt.remarking(f"{proposal.tool} found nothing to drop.")
    dropped = known_names(names, parent.inputs)
    return ActionResult(parent.without(dropped), replace(attempt, dropped=dropped))


def _selected(tool: Tool, parent: Recipe, context: BuildContext) -> list[str]:
    if not parent.inputs:
        return []
    inputs = context.evaluator.inputs(parent, context.limits)
    return inputs_to_drop(tool, context.evaluator.fitter, parent, inputs, context.limits)
