"""Chooses an ensemble from a library of out-of-fold predictions, by Caruana's greedy selection with replacement.

The choice is made on the rows that score it, so it is made again without each fold and scored on that fold. How much
worse it then does is its optimism, which is taken off its score.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from runner.data.labels import Floats, Rows
from runner.fitting.combining import weighted
from runner.fitting.fitter import Fitter
from runner.search.blending import EnsembleLoss, Posterior
from runner.threads import in_order_from_threads
from runner.workers.limits import Limits

_STEPS = 20
_BAGS = 12
_SHARE_IN_A_BAG = 0.25
_FEWEST_IN_A_BAG = 3
_STEPS_IN_A_BAG = 8
_LEAST_WEIGHT = 0.02


class Choice(NamedTuple):
    """Some models of the library by their places in it, with their weights and, for a stack, its intercept."""

    members: tuple[int, ...]
    weights: tuple[float, ...]
    intercept: tuple[float, ...] = ()


class _Sample(NamedTuple):
    """Some scored rows, in every repeat."""

    loss: EnsembleLoss
    predictions: Floats
    """Models × rows × outputs, on the scale of the metric's errors."""


class _Validated(NamedTuple):
    """What one way of choosing gives on all the folds and then without each, and how the latter do on that fold."""

    merit: float
    choices: list[Choice]
    nested: Floats


def _as_choice(weights: Floats) -> Choice:
    members = np.flatnonzero(weights)
    return Choice(tuple(members.tolist()), tuple((weights[members] / weights.sum()).tolist()))


class LibraryChoice:
    """The search for the best ensemble of a library, on a sample of the scored rows.

    `predictions_of` returns a model's out-of-fold predictions by its place, and `allows` says whether some models
    may stand together.
    """

    def __init__(
        self,
        fitter: Fitter,
        models: int,
        predictions_of: Callable[[int], Floats],
        allows: Callable[[frozenset[int]], bool],
        most_cells: int,
    ) -> None:
        self._fitter = fitter
        self._predictions_of = predictions_of
        self._allows = allows
        self._folds = [fold.scored for fold in fitter.splits.repeats[0]]
        repeats = len(fitter.splits.repeats)
        most_rows = max(most_cells // (repeats * fitter.dataset.target.outputs), len(self._folds))
        rows = np.random.RandomState(fitter.evaluation.seed).permutation(np.concatenate(self._folds))[:most_rows]
        self._rows = np.tile(rows, repeats)
        to_scale = fitter.metric.objective.to_scale
        self._sample = np.stack([to_scale(np.concatenate(predictions_of(model)[:, rows])) for model in range(models)])
        """Models × the sample's rows in every repeat × outputs."""

    def best(self, limits: Limits, threads: int) -> tuple[Choice, float] | None:
        """Return the ensemble that does best on folds that had no say in it, and its optimism.

        There is none if no model is allowed, even alone.
        """
        fitter = self._fitter
        if not any(self._allows(frozenset([model])) for model in range(len(self._sample))):
            return None
        # The first choice is made on every fold, and each of the others without one.
        left_out = [self._rows[:0], *self._folds]

        def validated(choose: Callable[[int, _Sample], Choice]) -> _Validated:
            def choose_without(number: int) -> Choice:
                return choose(number, self._without(left_out[number]))

            choices = []
            for choice in in_order_from_threads(choose_without, range(len(left_out)), threads):
                limits.check()
                choices.append(choice)
            nested = self._fold_by_fold(choices[1:])
            return _Validated(fitter.guide.sign * fitter.score(nested, fitter.guide).score, choices, nested)

        blends = [validated(lambda _, sample: self._bagged(sample)), validated(lambda _, sample: self._greedy(sample))]
        blend = max(blends, key=lambda one: one.merit)
        stack = validated(lambda number, sample: self._stacked(blend.choices[number], sample))
        best = max(blend, stack, key=lambda one: one.merit)
        as_chosen = self._fold_by_fold(best.choices[:1] * len(self._folds))
        optimism = fitter.evaluation.sign * (fitter.score(as_chosen).score - fitter.score(best.nested).score)
        return best.choices[0], max(optimism, 0.0)

    def _without(self, rows: Rows) -> _Sample:
        places = np.flatnonzero(~np.isin(self._rows, rows))
        if not len(places):
            places = np.arange(len(self._rows))
        return _Sample(EnsembleLoss(self._fitter, self._rows[places]), self._sample[:, places])

    def _greedy(self, sample: _Sample) -> Choice:
        """Return the greedy blend of the whole library."""
        return _as_choice(self._weights_by_steps(sample, np.arange(len(self._sample)), _STEPS))

    def _bagged(self, sample: _Sample) -> Choice:
        """Return the mean of greedy blends of random parts of the library, which chases less of the rows' noise."""
        random = np.random.RandomState(self._fitter.evaluation.seed)
        size = max(round(_SHARE_IN_A_BAG * len(self._sample)), _FEWEST_IN_A_BAG)
        bags = [random.permutation(len(self._sample))[:size] for _ in range(_BAGS)]
        weights = np.sum([self._weights_by_steps(sample, bag, _STEPS_IN_A_BAG) for bag in bags], axis=0)
        kept: list[int] = []
        for model in np.argsort(-weights, kind="stable").tolist():
            if weights[model] > _LEAST_WEIGHT * weights.sum() and self._allows(frozenset([*kept, model])):
                kept.append(model)
        if not kept:
            return self._greedy(sample)
        return _as_choice(np.where(np.isin(np.arange(len(weights)), kept), weights, 0))

    def _weights_by_steps(self, sample: _Sample, models: Rows, steps: int) -> Floats:
        """Add the model that most improves the mean, again and again, and return the best weights on the way."""
        picks: list[int] = []
        losses = []
        total = np.zeros(sample.predictions.shape[1:])
        for step in range(1, steps + 1):
            with_each = {int(one): sample.loss.of_a_row((total + sample.predictions[one]) / step) for one in models}
            best_first = sorted(with_each, key=with_each.__getitem__)
            pick = next((model for model in best_first if self._allows(frozenset([*picks, model]))), None)
            if pick is None:
                return np.zeros(len(self._sample))
            picks.append(pick)
            losses.append(with_each[pick])
            total += sample.predictions[pick]
        best = picks[: int(np.argmin(np.round(losses, 12))) + 1]
        return np.bincount(best, minlength=len(self._sample)) / len(best)

    def _stacked(self, blend: Choice, sample: _Sample) -> Choice:
        """Return a second layer over a blend's members, or the blend if that would leave one member."""
        posterior = Posterior(sample.loss, sample.predictions[list(blend.members)], is_stack=True)
        rows = sample.predictions.shape[1] // len(self._fitter.splits.repeats)
        weights, intercept = posterior.mode(np.array(blend.weights), max(rows, 1))
        kept = [place for place, weight in enumerate(weights) if weight >= _LEAST_WEIGHT]
        if len(kept) < 2:
            return blend
        return Choice(tuple(blend.members[place] for place in kept), tuple(weights[place] for place in kept), intercept)

    def _fold_by_fold(self, choices: Sequence[Choice]) -> Floats:
        """Return out-of-fold predictions in which the rows of each fold have those of that fold's ensemble."""
        target = self._fitter.dataset.target
        objective = self._fitter.metric.objective
        used = {model for choice in choices for model in choice.members}
        predictions = {model: self._predictions_of(model) for model in used}
        combined = np.full_like(next(iter(predictions.values())), np.nan)
        for choice, rows in zip(choices, self._folds, strict=True):
            for repeat in range(len(combined)):
                of_members = [predictions[model][repeat, rows] for model in choice.members]
                combined[repeat, rows] = weighted(choice.weights, choice.intercept, target, objective, of_members)
        return combined
