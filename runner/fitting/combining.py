"""From its members' predictions to an ensemble's. Training and prediction share this."""

from collections.abc import Sequence

import numpy as np

from runner.data.labels import Floats, Target
from runner.families.training import margins_of, predictions_of
from runner.metrics.metric import Objective
from runner.records.recipe import Recipe


def combine(recipe: Recipe, target: Target, objective: Objective, predictions: Sequence[Floats]) -> Floats:
    """Return the recipe's predictions, given each of its models'.

    A blend sums them by weight, and a stack sums their margins. Both do so on the scale of the metric's errors.
    """
    if not recipe.members:
        return predictions[0]
    scaled = [objective.to_scale(member_predictions) for member_predictions in predictions]
    is_stack = bool(recipe.intercept)
    if is_stack:
        margins = [margins_of(target.task, member_predictions) for member_predictions in scaled]
        combined = predictions_of(target.task, _weighted_sum(recipe, margins) + recipe.intercept)
    else:
        combined = _weighted_sum(recipe, scaled)
    return np.asarray(objective.from_scale(combined))


def _weighted_sum(recipe: Recipe, values_by_member: list[Floats]) -> Floats:
    terms = [member.weight * values for member, values in zip(recipe.members, values_by_member, strict=True)]
    return np.asarray(np.sum(terms, axis=0))
