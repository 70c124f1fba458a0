"""What agents are told of a round that they may build on. All of it comes from the discovery rows."""

from dataclasses import dataclass, field

from runner.contract.data_section import BASE
from runner.evaluation.segments import weak_segments
from runner.records.events import Segment
from runner.records.recipe import Recipe
from runner.rounds.context import BuildContext

_MOST_INPUTS_TO_SEGMENT = 30


@dataclass(frozen=True)
class Insights:
    """How much each input of a recipe matters, and where its model does worst."""

    importances: dict[str, float] = field(default_factory=dict)
    segments: tuple[Segment, ...] = ()


def find_insights(recipe: Recipe, context: BuildContext) -> Insights:
    """Measure a recipe's importances and, unless the agent is the built-in one, which reads none, its weak segments."""
    evaluator = context.evaluator
    inputs = evaluator.inputs(recipe, context.limits)
    importances = evaluator.fitter.importances(recipe, inputs, context.limits)
    if context.contract.agent.resolved_kind == "builtin":
        return Insights(importances)
    common_values = {column.name: column.levels for column in evaluator.profiles[BASE].columns}
    fitted = {feature.name for group in recipe.fitted_sets() for feature in group.features}
    leading = sorted(importances.keys() - fitted, key=lambda name: (-importances[name], name))[:_MOST_INPUTS_TO_SEGMENT]
    levels = {name: common_values[name] if name in recipe.columns else () for name in leading}
    return Insights(importances, tuple(weak_segments(evaluator.fitter, recipe, inputs.columns, levels, context.limits)))
