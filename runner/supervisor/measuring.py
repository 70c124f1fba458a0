"""A recipe under the fixed CV, and one such result against another."""

import time
from dataclasses import dataclass

from runner.data.labels import Floats
from runner.fitting import probes
from runner.fitting.scoring import Scored, paired_error
from runner.records.events import Comparison
from runner.records.recipe import Recipe
from runner.supervisor.bench import Bench
from runner.workers.pool import Limits


@dataclass(frozen=True)
class Measured:
    recipe: Recipe
    predictions: Floats
    scored: Scored
    strength: float
    """How near to perfect it is, on the scale that `referee.integrity` uses for every metric."""
    seconds: float = 0.0
    slowest_fit: float = 0.0


def measure(bench: Bench, recipe: Recipe, limits: Limits, seed: int = 0) -> Measured:
    inputs, began = bench.inputs(recipe, limits).table, time.monotonic()
    predictions, slowest = bench.fitter.cross_validate(recipe, inputs, limits, seed)
    return from_predictions(bench, recipe, predictions, time.monotonic() - began, slowest)


def from_predictions(
    bench: Bench, recipe: Recipe, predictions: Floats, seconds: float = 0, slowest: float = 0
) -> Measured:
    scored = bench.fitter.score(predictions)
    strength = model_strength(bench, bench.splits.labels[scored.rows], predictions[0, scored.rows])
    return Measured(recipe, predictions, scored, strength, seconds, slowest)


def model_strength(bench: Bench, labels: Floats, predictions: Floats) -> float:
    metric = bench.fitter.evaluation.metric
    return probes.strength(bench.dataset.target.task, *probes.on_metric_scale(metric, labels, predictions))


def compare(bench: Bench, challenger: Measured, champion: Measured) -> Comparison:
    sign, ours, theirs = bench.fitter.evaluation.sign, challenger.scored, champion.scored
    stderr, freedom = paired_error(ours, theirs, bench.splits.clusters)
    return Comparison(
        score=ours.score,
        against=theirs.score,
        gain=sign * (ours.score - theirs.score),
        stderr=stderr,
        freedom=freedom,
        fold_gains=tuple(sign * (ours.folds - theirs.folds)),
        inputs=len(challenger.recipe.inputs),
        inputs_against=len(champion.recipe.inputs),
    )


def seconds_to_finish(bench: Bench, champion: Measured, workers: int) -> float:
    """Three fits end a run: baseline and champion for the holdout, and the final model on every row."""
    growth = bench.dataset.labelled / max(len(fold.train) for fold in bench.splits.repeats[0])
    waves = -(-3 // workers)
    return champion.slowest_fit * growth * (waves + 0.7)
