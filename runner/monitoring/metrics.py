"""The metrics by which a run's later rows are scored."""

from dataclasses import replace

from runner.data.labels import Target
from runner.errors import ContractError
from runner.evaluation.evaluator import METRIC_FINGERPRINT
from runner.fitting.own_metric import MetricFunction, OwnMetric
from runner.metrics.metric import Metric
from runner.metrics.registry import builtin_metric
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.serving.outcome_figures import RowsWithOutcomes, watched_metrics

_BLOCKS_TO_LEAVE_OUT = 40


def metrics_of(paths: RunPaths, state: RunState, target: Target, warnings: list[str]) -> list[Metric]:
    """Return the metrics that are watched. One of the user's own is left out, with a warning, if its file changed."""
    evaluation = state.contract.evaluation
    if not evaluation.has_own_metric:
        return watched_metrics(target, builtin_metric(evaluation.metric))
    try:
        function = MetricFunction.load(evaluation.metric, (paths.workspace.root / state.opened.rules).parent)
    except ContractError as error:
        warnings.append(f"The contract's metric is left out: {error}")
        return watched_metrics(target, None)
    if function.fingerprint != state.started.data[METRIC_FINGERPRINT]:
        warnings.append(f"The contract's metric is left out: the file of {evaluation.metric} changed since the run.")
        return watched_metrics(target, None)
    return watched_metrics(target, OwnMetric.of(evaluation.traits, function, target))


def with_errors(metrics: list[Metric], rows: RowsWithOutcomes) -> list[Metric]:
    """Return the metrics, each able to give its standard error on these rows. The user's own needs blocks for that."""
    blocks = rows.entities % _BLOCKS_TO_LEAVE_OUT
    return [replace(metric, blocks=blocks) if isinstance(metric, OwnMetric) else metric for metric in metrics]
