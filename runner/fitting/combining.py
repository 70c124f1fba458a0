"""From its members' predictions to an ensemble's. Training and prediction share this."""

from collections.abc import Sequence

import numpy as np

from runner.data.labels import Floats, Target
from runner.families.training import margins_of, respond
from runner.metrics.metric import Objective
from runner.records.recipe import Recipe


def combine(recipe: Recipe, target: Target, objective: Objective, predictions: Sequence[Floats]) -> Floats:
    if not recipe.members:
        return predictions[0]
    each = [objective.to_scale(own) for own in predictions]
    each = [margins_of(target.task, own) for own in each] if recipe.intercept else each
    total = np.sum([member.weight * own for member, own in zip(recipe.members, each, strict=True)], axis=0)
    total = respond(target.task, total + recipe.intercept) if recipe.intercept else total
    return np.asarray(objective.from_scale(total))
