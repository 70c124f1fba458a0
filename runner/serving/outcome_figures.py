"""How a model did on rows with outcomes. The holdout's promise and later rows are measured in this one way."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from runner.data.labels import Floats, Rows, Target, labels_by_target
from runner.evaluation.diagnostics import margin_of_score
from runner.metrics.means import weighted_mean
from runner.metrics.metric import Metric
from runner.metrics.registry import RANKING
from runner.records.recipe import Value
from runner.serving.grades import MasterScale, adverse_part


class RowsWithOutcomes(NamedTuple):
    """Some rows' labels, and what a model predicted that had not trained on them."""

    labels: Floats
    predictions: Floats
    weights: Floats
    entities: Rows
    """A number for rows whose errors are not independent."""

    def among(self, rows: Rows) -> "RowsWithOutcomes":
        """Return only these of the rows."""
        return RowsWithOutcomes(self.labels[rows], self.predictions[rows], self.weights[rows], self.entities[rows])


class MeasuredScore(Value):
    """A metric's value on some rows, and how well they determine it."""

    value: float
    stderr: float
    margin: float
    """Half the width of the 95% interval."""

    @classmethod
    def of(cls, metric: Metric, rows: RowsWithOutcomes) -> Self | None:
        """Measure the score, or return None if the labels do not define it."""
        value, influence = metric.measure(rows.labels, rows.predictions, rows.weights)
        if not np.isfinite(value) or not np.isfinite(influence).all():
            return None
        stderr = _stderr(influence, rows.entities)
        return cls(value=value, stderr=stderr, margin=margin_of_score(influence, rows.entities))


class MeanOutcome(Value):
    """What was predicted for some rows on average, and what came about."""

    rows: int
    predicted: float
    observed: float
    stderr: float
    """That of their difference."""
    spread: float
    """The standard deviation of the outcomes."""
    draws: float
    """The number of independent rows of equal weight that would tell as much."""

    @classmethod
    def of(cls, outcomes: Floats, predictions: Floats, weights: Floats, entities: Rows) -> Self:
        """Measure the means of one output."""
        influence = weighted_mean(outcomes - predictions, weights).influence
        stderr = _stderr(influence, entities)
        observed = float(np.average(outcomes, weights=weights))
        variance = float(np.average((outcomes - observed) ** 2, weights=weights))
        draws = float(weights.sum() ** 2 / (weights @ weights))
        return cls(
            rows=len(outcomes),
            predicted=float(np.average(predictions, weights=weights)),
            observed=observed,
            stderr=stderr,
            spread=variance**0.5,
            draws=min(draws, variance / stderr**2) if variance and stderr else draws,
        )


class OutcomeFigures(Value):
    """All that is compared between the holdout and later rows."""

    rows: int
    scores: dict[str, MeasuredScore]
    """By the name of the metric."""
    means: tuple[MeanOutcome, ...]
    """For each output. Of two classes, it is that of the positive one."""
    grades: dict[str, MeanOutcome]
    """For each grade that has rows, in terms of the adverse outcome."""

    @classmethod
    def of(cls, rows: RowsWithOutcomes, target: Target, metrics: Iterable[Metric], scale: MasterScale | None) -> Self:
        """Measure some rows, of which there must be at least one."""
        scores = {metric.name: MeasuredScore.of(metric, rows) for metric in metrics}
        if target.task == "multiclass":
            outcomes = [(rows.labels == label).astype(float) for label in range(target.outputs)]
        else:
            outcomes = labels_by_target(rows.labels)
        return cls(
            rows=len(rows.labels),
            scores={name: score for name, score in scores.items() if score},
            means=tuple(
                MeanOutcome.of(of_output, predictions, rows.weights, rows.entities)
                for of_output, predictions in zip(outcomes, rows.predictions.T, strict=True)
            ),
            grades=_by_grade(rows, scale) if scale else {},
        )


def watched_metrics(target: Target, of_the_contract: Metric | None) -> list[Metric]:
    """Return the contract's metric and, for two classes, the ranking too."""
    metrics = [of_the_contract, RANKING if target.has_two_outcomes else None]
    return list({metric.name: metric for metric in metrics if metric}.values())


def _by_grade(rows: RowsWithOutcomes, scale: MasterScale) -> dict[str, MeanOutcome]:
    places = scale.places_of(rows.predictions[:, 0])
    grades = {}
    for place in np.unique(places):
        inside = rows.among(np.flatnonzero(places == place))
        is_bad = adverse_part(inside.labels, scale.adverse)
        risks = adverse_part(inside.predictions[:, 0], scale.adverse)
        grades[scale.names[place]] = MeanOutcome.of(is_bad, risks, inside.weights, inside.entities)
    return grades


def _stderr(influence: Floats, entities: Rows) -> float:
    """Return the standard error over entities. It is never less than over rows, which a single entity would give."""
    of_entities = np.bincount(np.unique(entities, return_inverse=True)[1], influence)
    return float(np.sqrt(max(of_entities @ of_entities, influence @ influence)))
