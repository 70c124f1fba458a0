"""What agents are told of a round that they may build on. All of it comes from the discovery rows."""

from dataclasses import dataclass, field

from runner.evaluation import segments
from runner.records.findings import Segment
from runner.records.recipe import Recipe
from runner.rounds.context import BuildContext

_MOST_SEGMENTS = 5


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
    errors = segments.quick_errors(evaluator.fitter, recipe, inputs, context.limits)
    if errors is None:
        return Insights(importances)
    leading = {name: inputs.columns[name].gather(errors.rows) for name in segments.leading_inputs(recipe, importances)}
    weakest = segments.weakest_parts(segments.parts_along(evaluator, recipe, leading), errors.losses)[:_MOST_SEGMENTS]
    return Insights(
        importances, tuple(part.as_segment(segments.relative_loss(part, errors.losses)) for part in weakest)
    )
