"""What fitting a model means for every family: clean the rows, put the labels on their scale, encode, and learn."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from runner.families import scorecard
from runner.families.family import Family
from runner.families.registry import FAMILIES
from runner.families.scorecards.rules import CardRules
from runner.families.training import Floats, Mask, Matrix, State, Training
from runner.metrics.metric import Objective
from runner.metrics.registry import traits_of
from runner.models import amounts, anchoring, cleaning, each_target
from runner.models.encoding import Encoding
from runner.models.fitted import Fitted

_ROWS_FOR_A_FIRST_LOOK = 200


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """The model to fit. Every field is a JSON value, and those that `Training` has too mean the same here."""

    family: str
    params: dict[str, Any]
    steps: list[cleaning.ModelStep]
    monotone: list[int]
    problem: str
    outputs: int
    metric: str
    """The contract's metric, which decides what the model is trained for."""
    seed: int
    codes: list[int] = field(default_factory=list)
    """The positions of the inputs that are categories with all their values."""
    train_for: str = ""
    """The metric whose loss is minimised in place of the contract's, if any."""
    transform: str | None = None
    has_floor: bool = False
    """Whether no negative amount is predicted unless some label is negative."""
    device: str = "cpu"
    card_rules: dict[str, Any] | None = field(default_factory=dict)
    """The fields of `CardRules` that are not at their defaults, or None for the scorecard of the first edition."""


class _Rows(NamedTuple):
    """The training rows that cleaning has kept."""

    inputs: pa.Table
    labels: Floats
    weights: Floats
    validation_sets: list[Mask]


def fit_model(
    spec: ModelSpec, inputs: pa.Table, labels: Floats, weights: Floats, validation_sets: list[Mask]
) -> Fitted:
    """Fit a model on these rows. It is a constant if their labels, or all their inputs, never vary."""
    if not np.isfinite(labels).all():
        raise ValueError("a sealed label reached a fit, and LightGBM would have trained on it as 0")
    changes, inputs, is_kept = cleaning.learn(spec.steps, inputs, labels)
    rows = _Rows(inputs, labels[is_kept], weights[is_kept], _usable_validation_sets(validation_sets, is_kept))
    objective = traits_of(spec.train_for or spec.metric).objective
    fitted, loss = _fit_on_its_scale(spec, objective, rows)
    if spec.problem == "regression":
        fitted = replace(fitted, finish=_finish(spec, objective, loss, fitted, rows) or None)
    return replace(fitted, steps=changes)


def _fit_on_its_scale(spec: ModelSpec, objective: Objective, rows: _Rows) -> tuple[Fitted, amounts.Loss]:
    """Fit the family to cleaned rows, with their labels transformed and anchored, and return the loss that it took."""
    inputs, labels, weights, validation_sets = rows
    can_transform = bool(labels.min() >= 0)
    logarithmic = _is_logarithmic_by_metric(spec, labels) or (spec.transform == "log" and can_transform)
    finish = amounts.Finish()
    if objective.per_amount:
        weights = amounts.weights_per_amount(labels, weights)
    anchor = anchoring.learn(spec.steps, inputs, labels, logarithmic)
    if logarithmic:
        labels = np.log1p(labels)
    elif spec.transform == "sqrt" and can_transform and not anchor:
        labels = np.sqrt(labels)
        finish["is_root"] = True
    if anchor:
        level, scale = anchoring.level_and_scale(anchor, inputs, logarithmic)
        labels = (labels - level) / scale
        weights = _weights_of_scaled_errors(weights, scale, objective)

    family = FAMILIES[spec.family]
    loss = amounts.loss_for(objective, labels, family.is_boosted, any(spec.monotone))
    constant = _best_constant(spec, objective, labels, weights)
    encoding = Encoding.learn(inputs, spec.codes)
    card_rules = None if spec.card_rules is None else CardRules.from_json(spec.card_rules)
    if card_rules and family is scorecard.FAMILY:
        encoding = _for_a_scorecard(encoding, card_rules)
    matrix = encoding.matrix(inputs, len(labels))
    learned = None
    if np.ptp(labels) and any(_varies(column) for column in matrix.T):
        if loss.tweedie_power:
            finish["unit"] = float(labels.mean())
        training = Training(
            matrix=matrix,
            categorical=encoding.categorical,
            labels=labels / finish.get("unit", 1),
            weights=weights / weights.mean(),
            validation_sets=validation_sets,
            problem=spec.problem,
            outputs=spec.outputs,
            params=spec.params,
            monotone=spec.monotone + [0 for _ in encoding.flagged],
            seed=spec.seed,
            flagged=encoding.flagged,
            device=spec.device,
            categories={position: encoding.columns[position]["categories"] for position in encoding.categorical},
            card_rules=card_rules,
            **loss._asdict(),
        )
        learned = _learn(family, training)
    return Fitted(spec.family, [], encoding, learned, constant.tolist(), logarithmic, anchor, finish or None), loss


def _for_a_scorecard(encoding: Encoding, rules: CardRules) -> Encoding:
    """Return the encoding with no filling for blanks, which have a bin, and with every value that a group names."""
    columns = []
    for position, column in enumerate(encoding.columns):
        if "categories" in column:
            named = [value for group in rules.of_input(position).get("groups", ()) for value in group]
            columns.append(column | {"categories": list(dict.fromkeys(column["categories"] + named))})
        else:
            columns.append(column | {"fill": None})
    return Encoding(columns)


def _is_logarithmic_by_metric(spec: ModelSpec, labels: Floats) -> bool:
    metrics = filter(None, (spec.metric, spec.train_for))
    return any(traits_of(metric).objective.trains_on_logarithms(labels) for metric in metrics)


def _finish(spec: ModelSpec, objective: Objective, loss: amounts.Loss, fitted: Fitted, rows: _Rows) -> amounts.Finish:
    """Return what moves a model's predictions to the mean or the quantile that is wanted, and keeps them in range."""
    finish = amounts.Finish(**(fitted.finish or {}))
    labels = rows.labels.reshape(len(rows.labels), -1)
    misses_the_quantile = objective.quantile not in (None, 0.5) and loss.quantile is None
    misses_the_mean = spec.transform and not objective.absolute and not _is_logarithmic_by_metric(spec, labels)
    if misses_the_quantile:
        errors = labels - fitted.predict(rows.inputs, len(labels))
        finish["offset"] = float(np.quantile(errors, objective.quantile or 0))
    elif misses_the_mean:
        predicted_total = (rows.weights @ fitted.predict(rows.inputs, len(labels))).sum()
        finish["factor"] = float((rows.weights @ labels).sum() / predicted_total) if predicted_total > 0 else 1.0
    floor = amounts.floor_of(traits_of(spec.metric).objective, labels)
    if spec.has_floor and floor is not None:
        finish["floor"] = floor
    return finish


def _weights_of_scaled_errors(weights: Floats, scale: Floats, objective: Objective) -> Floats:
    """Return weights under which errors in amounts that were divided by `scale` count as the metric counts them."""
    if objective.relative:
        return weights
    if objective.absolute:
        return weights * scale
    return weights * scale**2


def _best_constant(spec: ModelSpec, objective: Objective, labels: Floats, weights: Floats) -> Floats:
    """Return the best prediction that uses no input: the classes' shares, or each target's median or mean."""
    if spec.problem == "multiclass":
        return np.asarray(np.bincount(labels.astype(int), weights, spec.outputs) / weights.sum())
    if objective.absolute:
        return np.ravel(np.quantile(labels, objective.quantile or 0.5, axis=0, weights=weights, method="inverted_cdf"))
    return np.ravel(np.average(labels, axis=0, weights=weights))


def _varies(column: Matrix) -> bool:
    """Return whether a column holds two values. Its first rows mostly tell, which saves sorting them all."""
    return len(np.unique(column[:_ROWS_FOR_A_FIRST_LOOK])) > 1 or len(np.unique(column)) > 1


def _usable_validation_sets(validation_sets: list[Mask], is_kept: Mask) -> list[Mask]:
    """Narrow the sets to the kept rows, and return those that still hold a row and leave two to train on."""
    narrowed = [held_out[is_kept] for held_out in validation_sets]
    return [held_out for held_out in narrowed if 0 < held_out.sum() < len(held_out) - 1]


def _learn(family: Family, training: Training) -> State:
    learner = family.learner()
    if each_target.is_needed(family, training):
        return each_target.fit(learner, training)
    return learner.fit(training)
