"""Ideas about how amounts are learned: along their trend in time, on another scale, or under another loss."""

from collections.abc import Iterator
from typing import Any

from runner.agents.builtin.ideas import models
from runner.agents.builtin.ideas.idea import Idea, name_from
from runner.agents.builtin.parent_round import ParentRound
from runner.metrics.registry import ABSOLUTE_ERROR, DEVIANCES, SQUARED_ERROR

_HUBER_THRESHOLDS = (0.4, 0.15)


def opening(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of following a trend, which trees cannot do past their last label."""
    contract = parent.brief.contract
    if contract.evaluation.is_regression and contract.cv == "time" and not parent.is_forecast:
        hypothesis = "the amounts follow a trend in time, which goes on past the last label."
        yield _idea(parent, "trend", hypothesis, {"action": "clean", "tool": "follow_trend"}, "trends")


def ideas(parent: ParentRound) -> Iterator[Idea]:
    """Yield each other scale and loss that suits the amounts."""
    brief = parent.brief
    if not brief.contract.evaluation.is_regression or not parent.recipe.inputs or parent.recipe.model.python:
        return
    objective = brief.contract.evaluation.traits.objective
    is_skewed = brief.base.is_positive and not objective.logarithmic
    for transform in ("log", "sqrt") if is_skewed else ():
        hypothesis = f"the amounts are skewed, and their {transform} is easier to learn."
        yield _idea(parent, f"{transform}_of_amounts", hypothesis, {"action": "set_model", "transform": transform})
    if not objective.absolute and models.is_lightgbm(parent):
        hypothesis = "a few errors are far larger than the rest, and the model learns more if they pull no harder."
        for huber in _HUBER_THRESHOLDS:
            yield _idea(
                parent, name_from("huber", huber), hypothesis, {"action": "set_model", "params": {"huber": huber}}
            )
    plain = SQUARED_ERROR if objective.absolute else ABSOLUTE_ERROR
    for loss in (metric.name for metric in (*(DEVIANCES if is_skewed else ()), plain)):
        hypothesis = f"the errors are not those that the metric assumes, so training for {loss} learns more."
        yield _idea(parent, name_from("train_for", loss), hypothesis, {"action": "set_model", "train_for": loss})


def _idea(parent: ParentRound, name: str, hypothesis: str, fields: dict[str, Any], kind: str = "targets") -> Idea:
    return Idea(
        parent=parent, name=name, hypothesis=hypothesis, family="model", kinds=(kind,), proposal_fields=fields, cost=1
    )
