"""The root mean squared error."""

from runner.metrics.means import root_of_mean
from runner.metrics.metric import BuiltinMetric, Floats, Narrower, Score


def _score(labels: Floats, predictions: Floats, weights: Floats) -> Score:
    return root_of_mean((labels - predictions[:, 0]) ** 2, weights)


METRIC = BuiltinMetric(
    name="rmse",
    title="RMSE",
    better="lower",
    task="amounts",
    predictions="amounts",
    score_target=_score,
    mentioned_as=r"rmse|mse|mean[- ]squared?[- ]error",
    narrower=Narrower("rmsle", r"rmse[^.]{0,40}\blog(arithm)?s? of"),
)
