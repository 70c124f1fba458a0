"""What every action returns, and what several of them need."""

from collections.abc import Iterable
from dataclasses import dataclass

from runner.errors import RoundEnded, suggestion
from runner.leaks.permitted import first_permitted_model, with_scorecard_terms
from runner.records import tools
from runner.records.proposal import Proposal
from runner.records.recipe import Model, Recipe
from runner.records.tools import Tool
from runner.rounds.attempt import Attempt
from runner.rounds.context import BuildContext


@dataclass(frozen=True)
class ActionResult:
    """The recipe that an action made, and the attempt with what the action did."""

    recipe: Recipe
    attempt: Attempt


def known_names(names: Iterable[str], among: Iterable[str]) -> tuple[str, ...]:
    """Return the names as `among` spells them, each once, or end the round if one is not there in any case."""
    spelled = {name.lower(): name for name in among}
    for name in names:
        if name.lower() not in spelled:
            reason = f'There is no feature "{name}" here. {suggestion(name, spelled.values())}'
            raise RoundEnded("failed", "proposal", reason)
    return tuple(dict.fromkeys(spelled[name.lower()] for name in names))


def require_inputs(parent: Recipe, consequence: str) -> None:
    """End the round if the parent has no inputs, and say what follows from that."""
    if not parent.inputs:
        raise RoundEnded("failed", "proposal", f"There are no features yet, so {consequence}.")


def model_of_family(family: str | None, parent: Recipe, context: BuildContext) -> Model:
    """Return the parent's own model of a family, or else the family's defaults with the parent's cleaning steps.

    Where no family is named, it is that of the parent's first ready-made model, or else the baseline's.
    """
    ready_made = [model for model in parent.models if not model.python]
    if not family:
        family = (
            ready_made[0] if ready_made else first_permitted_model(context.visibility, bool(parent.monotone))
        ).family
    for model in ready_made:
        if model.family == family:
            return model
    model = context.evaluator.fitter.default_model(family).model_copy(update={"steps": parent.model.steps})
    terms = with_scorecard_terms(parent.with_model(model), context.visibility).model.scorecard
    return model.model_copy(update={"scorecard": terms})


def library_tool(proposal: Proposal, context: BuildContext) -> Tool:
    """Return the library's tool that a proposal names, with its arguments checked."""
    return tools.validated_tool(str(proposal.tool), proposal.args or {}, proposal.action, context.evaluator.own_tools)
