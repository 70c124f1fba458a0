"""Optuna over a family's settings. It trains and scores on discovery rows only, so the promotion test stays honest.

Settings are suggested by the tree-structured Parzen estimator (TPE), and trials are pruned by the median rule.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from runner.data.folds import Fold
from runner.data.labels import Rows
from runner.families.family import Family, Setting
from runner.families.registry import FAMILIES
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs
from runner.fitting.jobs import Fit, Job
from runner.records.recipe import Model, Param, Recipe
from runner.records.storage import digest, write_json
from runner.workers.limits import Limits

if TYPE_CHECKING:
    import optuna
    from optuna.distributions import BaseDistribution

DEFAULT_TRIALS = 16

_FOLDS = 3
_TRIALS_AT_ONCE = 4
"""This is fixed, so that the search does not depend on the number of workers."""
_RANDOM_TRIALS = 8
_DRAWS_FOR_A_NEW_TRIAL = 20
"""A small space runs out of settings that have not been tried, so the sampler is asked only so often."""
_LEAST_LEARNING_RATE = 0.1
"""A booster's trials learn at least this fast, to save time. The tuned model keeps its own rate."""

_Params = dict[str, Param]


class _Trial(TypedDict):
    """A trial as it is stored. A merit is the guide's score, signed so that more is better."""

    round: int
    params: _Params
    first: float
    """Its merit on the first fold."""
    value: float | None
    """The sum of its merits on all the folds, or None if it was pruned after the first."""


@dataclass(frozen=True)
class Tuned:
    """The model with the best settings that a study has found."""

    model: Model
    trials: int
    """How many trials this round ran."""
    pruned: int
    """How many of those were pruned."""
    earlier: int
    """How many trials of earlier rounds it went on from."""


class Study:
    """The trials of one model on one set of inputs. They are stored as they finish, so that none is run twice.

    A new study begins with the settings that did best in the family's studies of other inputs.
    """

    def __init__(
        self, fitter: Fitter, recipe: Recipe, inputs: Inputs, rows: Rows, folder: Path, round_number: int
    ) -> None:
        self._fitter = fitter
        self._rows = rows
        self._recipe = recipe
        self._inputs = inputs
        self._round = round_number
        self._space = _search_space(FAMILIES[recipe.model.family])
        self._path = folder / f"{recipe.model.family}-{self._key()}.json"
        self._trials = _stored_trials(self._path, up_to_round=round_number)

    def run(self, wanted: int, limits: Limits, must_hurry: Callable[[], bool]) -> Tuned:
        """Run trials until this round has as many as are wanted or, once it has any, until `must_hurry` says so."""
        splits = self._fitter.splits
        folds = splits.quick_folds(self._rows, _FOLDS, self._fitter.evaluation.seed)
        earlier = sum(trial["round"] < self._round for trial in self._trials)
        while folds:
            done = len(self._trials) - earlier
            if done >= wanted or (done > 0 and must_hurry()):
                break
            suggestions = self._suggest(min(_TRIALS_AT_ONCE, wanted - done))
            if not suggestions:
                break
            self._trials += self._run_trials(suggestions, folds, limits)
            write_json(self._path, self._trials)
        of_this_round = self._trials[earlier:]
        return Tuned(
            model=self._recipe.model.changed(**self._best_params()),
            trials=len(of_this_round),
            pruned=sum(trial["value"] is None for trial in of_this_round),
            earlier=earlier,
        )

    def _key(self) -> str:
        """Return a hash of the inputs, their directions, and all of the model but the settings that are searched."""
        recipe = self._recipe
        fixed_params = {name: value for name, value in recipe.model.params.items() if name not in self._space}
        model = recipe.model.model_copy(update={"params": fixed_params})
        input_hashes = [self._inputs.hashes[name] for name in recipe.inputs]
        return digest([input_hashes, recipe.monotone, model.model_dump(), len(self._rows)])[:16]

    def _best_params(self) -> _Params:
        """Return the settings of the best trial that was not pruned, or none if there is no such trial."""
        complete = [(trial["value"], trial["params"]) for trial in self._trials if trial["value"] is not None]
        if not complete:
            return {}
        _, params = max(complete, key=lambda value_and_params: value_and_params[0])
        return params

    def _suggest(self, count: int) -> list[_Params]:
        """Return up to so many settings that no trial has had."""
        study = self._optuna_study()
        tried = [trial["params"] for trial in self._trials]
        suggestions = [] if self._trials else self._best_of_other_studies()[:count]
        for _ in range(_DRAWS_FOR_A_NEW_TRIAL * count):
            if len(suggestions) == count:
                break
            params = {name: _rounded(value) for name, value in study.ask(self._space).params.items()}
            if params not in suggestions and params not in tried:
                suggestions.append(params)
        return suggestions

    def _best_of_other_studies(self) -> list[_Params]:
        """Return the best settings of the family's latest study in an earlier round, the best first."""
        paths = sorted(self._path.parent.glob(f"{self._recipe.model.family}-*.json"))
        studies = filter(None, (_stored_trials(path, up_to_round=self._round - 1) for path in paths))
        latest = max(studies, key=lambda trials: trials[-1]["round"], default=[])
        complete = [trial for trial in latest if trial["value"] is not None]
        return [trial["params"] for trial in sorted(complete, key=lambda trial: -(trial["value"] or 0))]

    def _optuna_study(self) -> "optuna.Study":
        """Return a new study of Optuna's that knows the trials so far."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        # A reloaded study would repeat its first trials under one seed, so the seed follows from the trials so far.
        seed = int(digest([self._fitter.evaluation.seed, len(self._trials)])[:7], 16)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        states = optuna.trial.TrialState
        for trial in self._trials:
            finished = optuna.trial.create_trial(
                state=states.PRUNED if trial["value"] is None else states.COMPLETE,
                distributions=self._space,
                params=trial["params"],
                value=trial["value"],
                intermediate_values={0: trial["first"]},
            )
            study.add_trial(finished)
        return study

    def _run_trials(self, suggestions: list[_Params], folds: list[Fold], limits: Limits) -> list[_Trial]:
        """Score each suggestion on the first fold, and on the others unless it is below the median of all trials."""
        first_merits = self._merits(suggestions, folds[:1], limits)
        trials = [
            _Trial(round=self._round, params=params, first=merit, value=None)
            for params, merit in zip(suggestions, first_merits, strict=True)
        ]
        median = np.median([trial["first"] for trial in self._trials + trials])
        promising = [trial for trial in trials if trial["first"] >= median]
        other_merits = self._merits([trial["params"] for trial in promising], folds[1:], limits)
        for trial, merit in zip(promising, other_merits, strict=True):
            trial["value"] = trial["first"] + merit
        return trials

    def _merits(self, suggestions: list[_Params], folds: list[Fold], limits: Limits) -> list[float]:
        """Return each suggestion's merit, summed over those of these folds on which it has one."""
        model = self._recipe.model
        if FAMILIES[model.family].is_boosted:
            model = model.changed(learning_rate=max(model.params["learning_rate"], _LEAST_LEARNING_RATE))
        jobs: list[Job] = []
        for params in suggestions:
            recipe = self._recipe.with_model(model.changed(**params))
            jobs.extend(Job(recipe, self._inputs, fold, stopping="quick") for fold in folds)
        fits = iter(self._fitter.fit(jobs, limits))
        merits = []
        for _ in suggestions:
            scores = [self._guide_score(fold, next(fits)) for fold in folds]
            merits.append(self._fitter.guide.sign * float(np.nansum(scores)))
        return merits

    def _guide_score(self, fold: Fold, fit: Fit) -> float:
        labels = self._fitter.splits.labels[fold.scored]
        weights = self._fitter.dataset.weights[fold.scored]
        return self._fitter.guide.measure(labels, fit.predictions, weights).value


def _stored_trials(path: Path, up_to_round: int) -> list[_Trial]:
    """Return a study's trials from its file, or none if that is missing or damaged."""
    try:
        return [trial for trial in json.loads(path.read_bytes()) if trial["round"] <= up_to_round]
    except (OSError, ValueError, TypeError, KeyError):
        return []


def _rounded(value: Param) -> Param:
    """Return a fraction to three significant digits, and any other setting as it is."""
    return float(f"{value:.3g}") if isinstance(value, float) else value


def _search_space(family: Family) -> dict[str, "BaseDistribution"]:
    space = {}
    for name, setting in family.settings.items():
        if setting.tuned:
            space[name] = _distribution(setting, *setting.tuned)
    return space


def _distribution(setting: Setting, low: float, high: float) -> "BaseDistribution":
    """Return what a setting is drawn from."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if setting.kind is bool:
        return CategoricalDistribution([False, True])
    if setting.kind is int:
        return IntDistribution(int(low), int(high), log=setting.has_log_scale)
    return FloatDistribution(low, high, log=setting.has_log_scale)
