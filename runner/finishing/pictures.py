"""Measures what is drawn of a final model: ROC and gains curves, a confusion table, residuals and effects."""

from collections.abc import Iterator

import numpy as np

from runner.data.labels import Floats, Target, labels_by_target
from runner.evaluation.diagnostics import tenths
from runner.finishing.audited_rows import AuditedRows
from runner.finishing.effects import effects
from runner.fitting.scorer import Scorer
from runner.metrics.registry import RANKING
from runner.records.stored_figures import StoredShares
from runner.records.stored_pictures import StoredClass, StoredCurve, StoredPictures, StoredResiduals

_POINTS_OF_A_CURVE = 100
_BARS_OF_A_HISTOGRAM = 25
_RANGE_OF_A_HISTOGRAM = (0.01, 0.99)
_EVEN_ODDS = 0.5


def pictures(audited: AuditedRows, scorer: Scorer, shares: StoredShares) -> StoredPictures:
    """Measure the figures of every picture that suits the model's task, on the audited rows."""
    dataset = audited.evaluator.dataset
    target = dataset.target
    labels = dataset.labels_with_holdout[audited.rows]
    predictions = audited.predictions[audited.rows]
    weights = dataset.weights[audited.rows]
    outputs = _names_of_outputs(target)
    if target.task == "multiclass":
        outcomes = [(labels == number).astype(np.float64) for number in range(len(target.classes))]
    else:
        outcomes = labels_by_target(labels)

    figures = StoredPictures(
        outputs=outputs, effects=effects(audited, scorer, shares), curves=[], classes=[], residuals=[]
    )
    for name, outcome, predicted in zip(outputs, outcomes, predictions.T, strict=True):
        if target.task == "regression":
            figures["residuals"].append(_residuals(name, outcome, predicted))
        elif 0 < weights @ outcome < weights.sum():
            figures["curves"].append(_curve(name, outcome, predicted, weights))
    if target.task == "multiclass":
        figures["classes"] = list(_classes(target, labels, predictions.argmax(axis=1)))
    elif target.has_two_outcomes and audited.contract.evaluation.wants_labels:
        figures["classes"] = list(_classes(target, labels, predictions[:, 0] > _EVEN_ODDS))
    return figures


def _names_of_outputs(target: Target) -> list[str]:
    if target.task == "multiclass":
        return list(target.classes)
    if target.task == "binary":
        return [f"{name} = {target.classes[1]}" for name in target.names]
    return list(target.names)


def _curve(name: str, outcome: Floats, predicted: Floats, weights: Floats) -> StoredCurve:
    """Return points at about equal steps of the rows. Rows whose predictions tie are taken together."""
    _, level_of_row = np.unique(-predicted, return_inverse=True)

    def running_share(amounts: Floats) -> Floats:
        totals = np.cumsum(np.bincount(level_of_row, amounts))
        return np.concatenate([[0], totals / totals[-1]])

    of_rows = running_share(weights)
    shown = np.unique(np.searchsorted(of_rows, np.linspace(0, 1, _POINTS_OF_A_CURVE + 1)))
    return StoredCurve(
        name=name,
        area=RANKING.measure(outcome, predicted[:, None], weights).value,
        of_rows=of_rows[shown].round(4).tolist(),
        of_class=running_share(weights * outcome)[shown].round(4).tolist(),
        of_others=running_share(weights * (1 - outcome))[shown].round(4).tolist(),
    )


def _classes(target: Target, labels: Floats, chosen: np.ndarray) -> Iterator[StoredClass]:
    for number, name in enumerate(target.classes):
        counts = np.bincount(chosen[labels == number].astype(int), minlength=len(target.classes))
        yield StoredClass(name=name, predicted_as=counts.tolist())


def _residuals(name: str, outcome: Floats, predicted: Floats) -> StoredResiduals:
    residuals = outcome - predicted
    bands = tenths(predicted)
    low, middle, high = np.transpose([np.quantile(residuals[band], [0.1, 0.5, 0.9]) for band in bands])
    counts, edges = np.histogram(residuals.clip(*np.quantile(residuals, _RANGE_OF_A_HISTOGRAM)), _BARS_OF_A_HISTOGRAM)
    return StoredResiduals(
        name=name,
        predicted=[float(predicted[band].mean()) for band in bands],
        low=low.tolist(),
        middle=middle.tolist(),
        high=high.tolist(),
        centres=((edges[:-1] + edges[1:]) / 2).tolist(),
        shares=(counts / counts.sum()).tolist(),
    )
