"""Optuna over a family's settings. It trains and scores on discovery rows only, so the promotion test stays honest."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from runner.data.splits import Fold
from runner.families.family import Family
from runner.families.registry import (
    FAMILIES,
)
from runner.fitting.fitter import Fitter, Job
from runner.fitting.inputs import Inputs
from runner.records.recipe import Model, Recipe
from runner.records.workspace import digest, write_json
from runner.workers.pool import Limits

DEFAULT_TRIALS = 16
_MOST_ROWS, _PARTS = 12_000, 3
_AT_ONCE = 4  # Fixed, so that the search does not depend on the number of workers.


@dataclass(frozen=True)
class Tuned:
    model: Model
    trials: int
    pruned: int
    earlier: int
    """The trials of earlier rounds that it went on from."""


class Study:
    """The trials of one model on one set of inputs. They are stored as they finish, so that none is run twice."""

    def __init__(self, fitter: Fitter, recipe: Recipe, inputs: Inputs, folder: Path, round_: int) -> None:
        self._fitter, self._recipe, self._inputs, self._round = fitter, recipe, inputs, round_
        self._space = _space(FAMILIES[recipe.model.family])
        fixed = {name: value for name, value in recipe.model.params.items() if name not in self._space}
        model = recipe.model.model_copy(update={"params": fixed}).model_dump()
        key = digest([[inputs.hashes[name] for name in recipe.inputs], recipe.monotone, model])
        self._path = folder / f"{key[:16]}.json"
        try:
            self._trials: list[dict[str, Any]] = [
                t for t in json.loads(self._path.read_bytes()) if t["round"] <= round_
            ]
        except (OSError, ValueError, TypeError, KeyError):
            self._trials = []

    def run(self, wanted: int, limits: Limits, hurry: Callable[[], bool]) -> Tuned:
        splits = self._fitter.splits
        folds = splits.quick_folds(splits.discovery[:_MOST_ROWS], _PARTS, self._fitter.evaluation.seed)
        earlier = sum(trial["round"] < self._round for trial in self._trials)
        while folds and (done := len(self._trials) - earlier) < wanted and not (done and hurry()):
            if not (asked := self._ask(min(_AT_ONCE, wanted - done))):
                break
            first = self._scores(asked, folds[:1], limits)
            # A trial that is below the median of all on its first fold gets no more.
            median = np.median([trial["first"] for trial in self._trials] + first)
            going = [params for params, score in zip(asked, first, strict=True) if score >= median]
            rest = iter(self._scores(going, folds[1:], limits))
            for params, score in zip(asked, first, strict=True):
                value = score + next(rest) if score >= median else None
                self._trials.append({"round": self._round, "params": params, "first": score, "value": value})
            write_json(self._path, self._trials)
        own, whole = self._trials[earlier:], [trial for trial in self._trials if trial["value"] is not None]
        best: dict[str, Any] = max(whole, key=lambda trial: trial["value"], default={"params": {}})
        return Tuned(
            self._recipe.model.changed(**best["params"]), len(own), sum(t["value"] is None for t in own), earlier
        )

    def _ask(self, count: int) -> list[dict[str, Any]]:
        """A reloaded study would repeat its first trials under one seed, so the seed follows from the trials so far."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = int(digest([self._fitter.evaluation.seed, len(self._trials)])[:7], 16)
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=8)
        )
        for trial in self._trials:
            state = optuna.trial.TrialState["PRUNED" if trial["value"] is None else "COMPLETE"]
            known = {"params": trial["params"], "value": trial["value"], "intermediate_values": {0: trial["first"]}}
            study.add_trial(optuna.trial.create_trial(state=state, distributions=self._space, **known))
        asked: list[dict[str, Any]] = []
        for _ in range(20 * count):
            params = study.ask(self._space).params
            params = {name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in params.items()}
            if params not in asked and all(params != trial["params"] for trial in self._trials):
                asked.append(params)
            if len(asked) == count:
                break
        return asked

    def _scores(self, asked: list[dict[str, Any]], folds: list[Fold], limits: Limits) -> list[float]:
        fitter, model = self._fitter, self._recipe.model
        if FAMILIES[model.family].is_boosted:
            model = model.changed(learning_rate=max(model.params["learning_rate"], 0.1))
        jobs = [Job(self._recipe, self._inputs, fold, stopping="quick") for fold in folds]
        trials = [replace(job, recipe=job.recipe.with_model(model.changed(**p))) for p in asked for job in jobs]
        fits, guide = iter(fitter.fit(trials, limits)), fitter.guide
        known = [(fitter.splits.labels[fold.scored], fitter.dataset.weights[fold.scored]) for fold in folds]
        return [
            guide.sign * float(np.nansum([guide.measure(labels, next(fits).predictions, w)[0] for labels, w in known]))
            for _ in asked
        ]


def _space(family: Family) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    space: dict[str, Any] = {}
    for name, setting in family.settings.items():
        if setting.tuned:
            (low, high), is_wide = setting.tuned, setting.tuned[1] > 3 * setting.tuned[0] > 0
            ranged: Any = IntDistribution if setting.kind is int else FloatDistribution
            space[name] = (
                CategoricalDistribution([False, True]) if setting.kind is bool else ranged(low, high, log=is_wide)
            )
    return space
