"""From the members' predictions to the submission's columns, as `Scorer` and `Form` have it."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from runner.export.sql import links
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.steps import RowSteps, case
from runner.fitting.calibration import CALIBRATION_KEY
from runner.metrics.registry import traits_of
from runner.records.text import sheet_text
from runner.serving.final_model import FinalModel
from runner.serving.grades import MasterScale

_LEAST_CALIBRATED_PROBABILITY = 1e-15


def final_predictions(steps: RowSteps, model: FinalModel, by_member: Sequence[Sequence[str]]) -> list[str]:
    """Return the recipe's predictions, calibrated or shifted to a threshold if it is."""
    number = steps.dialect.number
    predictions = _combined(steps, model, by_member) if model.recipe.members else list(by_member[0])
    if line := model.state.get(CALIBRATION_KEY):
        margins = [links.log_odds(steps, one, _LEAST_CALIBRATED_PROBABILITY) for one in predictions]
        moved = [f"{number(line['intercept'])} + {number(line['slope'])} * {margin}" for margin in margins]
        predictions = links.predictions_of(steps, "binary", moved)
    if any(shift := model.state.get("shift", ())):
        predictions = _shifted(steps, model.manifest.target.task, predictions, shift)
    return [steps.define("prediction", prediction) for prediction in predictions]


def _combined(steps: RowSteps, model: FinalModel, by_member: Sequence[Sequence[str]]) -> list[str]:
    recipe = model.recipe
    number = steps.dialect.number
    task = model.manifest.target.task
    is_logarithmic = traits_of(model.manifest.metric).objective.logarithmic
    if is_logarithmic:
        by_member = [[links.to_logarithm(prediction) for prediction in member] for member in by_member]
    if recipe.intercept:
        by_member = [links.margins_of(steps, task, member) for member in by_member]
    sums = [
        " + ".join(f"{number(member.weight)} * {value}" for member, value in zip(recipe.members, values, strict=True))
        for values in zip(*by_member, strict=True)
    ]
    if recipe.intercept:
        intercepts = np.broadcast_to(recipe.intercept, len(sums))
        margins = [f"{total} + {number(intercept)}" for total, intercept in zip(sums, intercepts, strict=True)]
        sums = links.predictions_of(steps, task, margins)
    return [steps.define("ensemble", links.from_logarithm(total) if is_logarithmic else total) for total in sums]


def _shifted(steps: RowSteps, task: str, predictions: Sequence[str], shift: Sequence[float]) -> list[str]:
    number = steps.dialect.number
    if task == "regression":
        grades = []
        for prediction, settings in zip(predictions, np.reshape(shift, (-1, 4)), strict=True):
            centre, stretch, lowest, highest = map(number, settings)
            grades.append(
                links.clipped(_nearest_whole(f"{centre} + {stretch} * ({prediction} - {centre})"), lowest, highest)
            )
        return [f"CAST({grade} AS float8)" for grade in grades]
    weighted = [f"({one} * {number(factor)})" for one, factor in zip(predictions, np.exp(shift), strict=True)]
    if task == "multiclass":
        return links.as_shares(steps, weighted)
    return [f"{one} / ({one} + 1 - {plain})" for one, plain in zip(weighted, predictions, strict=True)]


def _nearest_whole(value: str) -> str:
    """Return a double as the nearest integer. Both databases take a half to the even one, as NumPy does."""
    return f"CAST({value} AS bigint)"


def submission_columns(dialect: SqlDialect, model: FinalModel, predictions: Sequence[str]) -> dict[str, str]:
    """Return the form's outputs by name: numbers, or labels where the metric wants labels."""
    form = model.manifest.form
    target = model.manifest.target
    are_integers = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", label) for label in target.classes)
    labels = list(target.classes if are_integers else map(dialect.text, target.classes))
    if not form.as_labels:
        columns = [f"1 - {predictions[0]}", predictions[0]] if len(form.outputs) > len(predictions) else predictions
    elif target.task == "regression":
        columns = [_nearest_whole(prediction) for prediction in predictions]
    elif target.task == "binary":
        columns = [
            case([(f"{prediction} > {dialect.number(0.5)}", labels[1])], labels[0]) for prediction in predictions
        ]
    else:
        whens = " ".join(f"WHEN {one} THEN {label}" for one, label in zip(predictions, labels, strict=True))
        columns = [f"CASE greatest({', '.join(predictions)}) {whens} END"]
    return dict(zip(form.outputs, columns, strict=True))


def grade_of(dialect: SqlDialect, scale: MasterScale, probability: str) -> str:
    """Return the name of the grade that a probability of the positive class falls in."""
    risk = probability if scale.adverse == "higher" else f"1 - {probability}"
    *names, last = (dialect.text(sheet_text(name)) for name in scale.names)
    return case(
        ((f"{risk} <= {dialect.number(limit)}", name) for limit, name in zip(scale.limits, names, strict=False)), last
    )


def points_of(dialect: SqlDialect, scale: Mapping[str, float], margin: str, is_whole: bool) -> str:
    """Return a scorecard's points, by the scale that it stores."""
    points = f"{dialect.number(scale['offset'])} + {dialect.number(scale['factor'])} * {margin}"
    return _nearest_whole(points) if is_whole else points
