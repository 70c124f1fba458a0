"""Holds the outcomes of later rows against what the holdout promised.

The promise is a sample too, so every test allows for the error of both. A flag also needs a difference that matters.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from runner.evaluation.diagnostics import calibration
from runner.fitting.calibration import log_odds
from runner.metrics.metric import Metric
from runner.metrics.registry import LOWEST_SCORES_WITH_INTERVALS
from runner.monitoring.chances import chance_of_excess, chance_of_rise
from runner.monitoring.results import CalibrationResult, MetricResult, OutcomeResults, RaisedFlag
from runner.records.text import figure
from runner.serving.final_model import FinalModel
from runner.serving.grades import Adverse, MasterScale, grade_results
from runner.serving.outcome_figures import MeanOutcome, MeasuredScore, OutcomeFigures, RowsWithOutcomes
from runner.serving.stored_reference import MonitoringReference
from runner.serving.watched import output_names

CALIBRATION = "calibration"

_LEVEL = 0.001
"""The share of honest inputs that each of the metrics, the calibration and the grades may flag."""
_FEWEST_CASES = 10
"""With fewer rows, or fewer of the rarer of two classes, a metric's standard error is not to be trusted."""
_LEAST_RELATIVE_LOSS = 0.03
_LEAST_ODDS_RATIO = 1.15
_LEAST_ODDS_RATIO_OF_A_GRADE = 1.5
_LEAST_BIAS_IN_STANDARD_DEVIATIONS = 0.1


class OutcomeFindings(NamedTuple):
    """The results on rows with outcomes, and the flags among them."""

    results: OutcomeResults
    flags: list[RaisedFlag]


def judge_outcomes(
    rows: RowsWithOutcomes,
    reference: MonitoringReference,
    model: FinalModel,
    metrics: Sequence[Metric],
    adverse: Adverse,
    predicts_labels: bool,
) -> OutcomeFindings:
    """Measure and judge the rows. A model that predicts labels has moved its probabilities, so has no calibration."""
    target = model.manifest.target
    scale = MasterScale.of_model(model.state)
    now = OutcomeFigures.of(rows, target, metrics, scale)
    promise = reference.promise
    sizes = [_cases(figures, target.has_two_outcomes) for figures in (promise, now)]
    results = OutcomeResults(
        promised_by="the holdout" if reference.on_holdout else "out-of-fold predictions",
        metrics=[
            _of_metric(metric, promise.scores.get(metric.name), now.scores[metric.name], sizes, _LEVEL / len(metrics))
            for metric in metrics
            if metric.name in now.scores
        ],
        calibration=[],
        bands=[],
        grades=_of_grades(rows, scale, promise, now) if scale else [],
    )
    if not predicts_labels:
        for name, promised, mean in zip(output_names(target), promise.means, now.means, strict=True):
            if target.has_two_outcomes and adverse == "lower":
                promised, mean = _of_the_other_class(promised), _of_the_other_class(mean)
            if target.has_two_outcomes:
                name = f"{name} = {target.classes[adverse == 'higher']}"
            results["calibration"].append(_of_mean(name, promised, mean, target.task == "regression", target.outputs))
        if target.outputs == 1:
            results["bands"] = [list(band) for band in calibration(rows.labels, rows.predictions[:, 0], rows.weights)]
    return OutcomeFindings(results, _flags(results, is_of_amounts=target.task == "regression"))


def _cases(figures: OutcomeFigures, has_two_outcomes: bool) -> float:
    """Return the size on which a metric's error depends: the rows or, of two classes, about those of the rarer."""
    rate = figures.means[0].observed
    return figures.rows * rate * (1 - rate) if has_two_outcomes else figures.rows


def _of_metric(
    metric: Metric, promised: MeasuredScore | None, now: MeasuredScore, sizes: Sequence[float], level: float
) -> MetricResult:
    result = MetricResult(
        name=metric.name, title=metric.title, value=now.value, interval=_interval(metric, now), flagged=False
    )
    if promised is None:
        return result
    result["promised"] = promised.value
    result["promised_interval"] = _interval(metric, promised)
    if sizes[1] < _FEWEST_CASES:
        return result
    # A lucky sample also understates its own error, so each counts as no less noisy for its size than the other.
    variance = max(score.stderr**2 * size for score, size in zip((promised, now), sizes, strict=True))
    loss = metric.sign * (promised.value - now.value)
    result["p_value"] = chance_of_excess(loss, math.sqrt(variance * sum(1 / size for size in sizes)))
    result["flagged"] = result["p_value"] < level and loss >= _LEAST_RELATIVE_LOSS * abs(promised.value)
    return result


def _interval(metric: Metric, score: MeasuredScore) -> list[float]:
    ends = [score.value - score.margin, score.value + score.margin]
    if metric.name in LOWEST_SCORES_WITH_INTERVALS:
        return [max(ends[0], LOWEST_SCORES_WITH_INTERVALS[metric.name]), min(ends[1], 1.0)]
    return ends


def _of_the_other_class(mean: MeanOutcome) -> MeanOutcome:
    return mean.model_copy(update={"predicted": 1 - mean.predicted, "observed": 1 - mean.observed})


def _beside_promise(name: str, promised: MeanOutcome | None, now: MeanOutcome) -> CalibrationResult:
    result = CalibrationResult(name=name, rows=now.rows, predicted=now.predicted, observed=now.observed, flagged=False)
    if promised:
        result["promised_predicted"] = promised.predicted
        result["promised_observed"] = promised.observed
    return result


def _of_mean(
    name: str, promised: MeanOutcome, now: MeanOutcome, is_of_amounts: bool, outputs: int
) -> CalibrationResult:
    """Test on both sides whether outcomes lie further from the predictions than they did in the promise."""
    if is_of_amounts:
        chance, matters = _test_of_bias(promised, now)
    else:
        sides = [(promised, now), (_of_the_other_class(promised), _of_the_other_class(now))]
        chance, matters = min(_test_of_rate(*side, _LEAST_ODDS_RATIO) for side in sides)
    chance = min(2 * chance, 1)
    return _beside_promise(name, promised, now) | {"p_value": chance, "flagged": matters and chance < _LEVEL / outputs}


def _test_of_bias(promised: MeanOutcome, now: MeanOutcome) -> tuple[float, bool]:
    """Return the one-sided p-value of a bias beyond both none and the promise's, and whether its size matters.

    The promise's bias may be an amount or a proportion: a median, say, lies under the mean by a part of it.
    """
    usual_biases = [0, promised.observed - promised.predicted]
    if min(promised.predicted, promised.observed, now.predicted) > 0:
        usual_biases.append(now.predicted * (promised.observed / promised.predicted - 1))
    bias = now.observed - now.predicted
    excess = max(bias - max(usual_biases), min(usual_biases) - bias)
    stderr = max(now.stderr, promised.stderr * math.sqrt(promised.rows / now.rows))
    chance = chance_of_excess(excess, math.hypot(stderr, promised.stderr)) if now.rows >= _FEWEST_CASES else 1
    return chance, excess >= _LEAST_BIAS_IN_STANDARD_DEVIATIONS * promised.spread


def _test_of_rate(promised: MeanOutcome, now: MeanOutcome, least_odds_ratio: float) -> tuple[float, bool]:
    """Return the p-value of a rate above both its prediction and what the promise's own gap would make of that.

    Probabilities that were moved to a long-run rate have such a gap by design. Also return whether the excess matters.
    """
    predicted, observed, then_predicted, then_observed = log_odds(
        np.array([now.predicted, now.observed, promised.predicted, promised.observed])
    )
    allowed = predicted + max(then_observed - then_predicted, 0)
    allowed_rate = float(expit(allowed))
    # The promise tells only as much as its own cases do, however risky the later rows are.
    variances = [rate * (1 - rate) for rate in (max(promised.observed, promised.predicted), allowed_rate)]
    draws = promised.draws * (variances[0] / variances[1] if variances[0] < variances[1] else 1)
    chance = chance_of_rise(allowed_rate, draws, now.observed, now.draws)
    return chance, bool(observed - allowed >= math.log(least_odds_ratio))


def _of_grades(
    rows: RowsWithOutcomes, scale: MasterScale, promise: OutcomeFigures, now: OutcomeFigures
) -> list[CalibrationResult]:
    """Give each grade its Jeffreys test. It is flagged only if it fails that, and is worse than in the promise too."""
    level = _LEVEL / len(now.grades)
    results = []
    for grade in grade_results(scale, rows.labels, rows.predictions[:, 0], rows.weights):
        if not grade["rows"]:
            continue
        name = grade["name"]
        promised = promise.grades.get(name)
        result = _beside_promise(name, promised, now.grades[name])
        result["adverse"] = grade["bad"]
        result["jeffreys_p_value"] = grade["p_value"]
        if promised:
            result["p_value"], matters = _test_of_rate(promised, now.grades[name], _LEAST_ODDS_RATIO_OF_A_GRADE)
            result["flagged"] = matters and max(result["p_value"], grade["p_value"]) < level
        results.append(result)
    return results


def _flags(results: OutcomeResults, is_of_amounts: bool) -> list[RaisedFlag]:
    source = results["promised_by"]
    flags = []
    for metric in results["metrics"]:
        if metric["flagged"]:
            message = (
                f"{metric['title']} is {figure(metric['value'])}, against {figure(metric['promised'])} on {source}."
            )
            flags.append(RaisedFlag(name=metric["name"], kind="metric", message=message))
    for mean in results["calibration"]:
        if mean["flagged"]:
            opening = f"The {'mean' if is_of_amounts else 'rate'} of {mean['name']}"
            message = _in_words(opening, mean, source, is_of_amounts)
            flags.append(RaisedFlag(name=CALIBRATION, kind="calibration", message=message))
    for grade in results["grades"]:
        if grade["flagged"]:
            message = _in_words("The adverse rate", grade, source, is_of_amounts)
            flags.append(RaisedFlag(name=f"grade {grade['name']}", kind="grade", message=message))
    return flags


def _in_words(opening: str, mean: CalibrationResult, source: str, is_of_amounts: bool) -> str:
    values = (mean["observed"], mean["predicted"], mean["promised_observed"], mean["promised_predicted"])
    observed, predicted, then_observed, then_predicted = (
        figure(one) if is_of_amounts else f"{one:.2%}" for one in values
    )
    before = f"On {source} it was {then_observed} for {then_predicted}."
    return f"{opening} is {observed} where {predicted} was predicted. {before}"
