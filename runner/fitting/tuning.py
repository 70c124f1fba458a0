"""Optuna over LightGBM's settings. It trains and scores on discovery rows only, so the promotion test stays honest."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from runner.fitting.fitter import Fitter, Job
from runner.fitting.metrics import measure
from runner.records.recipe import Recipe
from runner.workers.pool import Limits

DEFAULT_TRIALS = 16
_MOST_ROWS = 20_000
_PARTS = 3
_AT_ONCE = 2  # Fixed, so that the search does not depend on the number of workers.
_STEPPED = ("accuracy", "f1", "ks")


def tune(
    fitter: Fitter, recipe: Recipe, inputs: pa.Table, trials: int, seed: int, limits: Limits, hurry: Callable[[], bool]
) -> tuple[Recipe, int]:
    """The best recipe found, and the number of trials that there was time for."""
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    splits, evaluation, weights = fitter.splits, fitter.evaluation, fitter.dataset.weights
    rows = splits.discovery[:_MOST_ROWS]
    folds = splits.quick_folds(rows, _PARTS, evaluation.seed)
    # A metric that moves in steps says too little about a small change.
    metric, sign = ("logloss", -1) if evaluation.metric in _STEPPED else (evaluation.metric, evaluation.sign)
    space = {
        "num_leaves": IntDistribution(3, max(int(len(splits.development) ** 0.5), 8), log=True),
        "min_data_in_leaf": IntDistribution(2, max(len(rows) // 40, 10), log=True),
        "feature_fraction_bynode": FloatDistribution(0.15, 1, log=True),
        "bagging_fraction": FloatDistribution(0.5, 1),
        "lambda_l2": FloatDistribution(0.05, 100, log=True),
        "extra_trees": CategoricalDistribution([False, True]),
    }
    sampler = optuna.samplers.TPESampler(seed=(evaluation.seed + seed) % 2**31, n_startup_trials=8)
    study = optuna.create_study(direction="maximize", sampler=sampler)

    def with_params(params: dict[str, float]) -> Recipe:
        rounded = {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in params.items()}
        return recipe.with_lightgbm(**rounded)

    brisk, done = {"learning_rate": max(recipe.model.params["learning_rate"], 0.1)}, 0
    while done < trials and not (done and hurry()):
        asked = [study.ask(space) for _ in range(min(_AT_ONCE, trials - done))]
        fits = iter(
            fitter.fit(
                [Job(with_params(t.params | brisk), inputs, fold, stopping="quick") for t in asked for fold in folds],
                limits,
            )
        )
        for trial in asked:
            scores = [
                measure(metric, splits.labels[f.scored], next(fits).predictions, weights[f.scored])[0] for f in folds
            ]
            study.tell(trial, sign * float(np.nansum(scores)))
        done += len(asked)
    return with_params(study.best_params), done
