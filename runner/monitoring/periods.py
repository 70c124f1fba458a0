"""The main figures of some later rows, by which one period is compared with another."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import Field

from runner.evaluation.stability import psi_of_counts
from runner.metrics.metric import Metric
from runner.monitoring.later_rows import rows_with_outcomes
from runner.records.recipe import Value
from runner.serving.final_model import FinalModel
from runner.serving.outcome_figures import RowsWithOutcomes
from runner.serving.stored_reference import MonitoringReference
from runner.serving.watched import watched_scores


class PeriodOutcomes(Value):
    """The figures of a period's rows that have outcomes."""

    rows: int = 0
    metrics: dict[str, float] = Field(default_factory=dict)
    predicted: float | None = None
    observed: float | None = None


class PeriodResult(Value):
    """The main figures of one input, or of one month of it."""

    name: str
    rows: int
    score_psi: float
    mean_prediction: float | None
    outcomes: PeriodOutcomes


def period_result(
    name: str, frame: pl.DataFrame, reference: MonitoringReference, model: FinalModel, metrics: Sequence[Metric]
) -> PeriodResult:
    """Measure some of the compared rows. Of several outputs, the PSI is that of the least stable."""
    target = model.manifest.target
    predictions = frame["predictions"].to_numpy()
    scores = watched_scores(target, predictions)
    score_psi = max(
        min(psi_of_counts(one.tally.in_bins, one.bins.counts(scores[usual.subject].values)) for one in usual.samples)
        for usual in reference.usual
        if usual.subject in scores
    )
    rows = rows_with_outcomes(frame, model.layout.caps_extremes)
    return PeriodResult(
        name=name,
        rows=frame.height,
        score_psi=score_psi,
        mean_prediction=float(predictions.mean()) if target.outputs == 1 else None,
        outcomes=_outcomes_of(rows, metrics) if rows else PeriodOutcomes(),
    )


def _outcomes_of(rows: RowsWithOutcomes, metrics: Sequence[Metric]) -> PeriodOutcomes:
    values = {metric.name: metric.measure(rows.labels, rows.predictions, rows.weights).value for metric in metrics}
    has_one_output = rows.predictions.shape[1] == 1
    return PeriodOutcomes(
        rows=len(rows.labels),
        metrics={name: value for name, value in values.items() if np.isfinite(value)},
        predicted=float(np.average(rows.predictions[:, 0], weights=rows.weights)) if has_one_output else None,
        observed=float(np.average(rows.labels, weights=rows.weights)) if has_one_output else None,
    )


def results_by_month(
    frame: pl.DataFrame, reference: MonitoringReference, model: FinalModel, metrics: Sequence[Metric]
) -> list[PeriodResult]:
    """Measure each calendar month of the compared rows, if they have dates and span several."""
    if "time" not in frame.columns or model.layout.data.count_without_origin:
        return []
    months = frame.with_columns(month=pl.col("time").dt.strftime("%Y-%m")).partition_by("month", as_dict=True)
    if len(months) < 2:
        return []
    return [period_result(str(key[0]), months[key], reference, model, metrics) for key in sorted(months)]
