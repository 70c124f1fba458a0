"""The terms of an additive model, and how they are put in the one form in which each can be read alone.

Many sets of terms add up to the same margin. In this form a pair holds no part that one of its inputs has alone, every
term averages zero over the training rows, and every term keeps the directions of its inputs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runner.families.additive_axes import coarse_bin_of_each
from runner.families.bins import InputBins, bins_of, blank_bin, count_bins
from runner.families.training import Floats, Matrix, Training

_SWEEPS_TO_PURIFY = 200
_ROUNDING_ERROR = 1e-9
"""On the scale of log odds or of standardised amounts, a term or a change that is smaller than this is nothing."""


@dataclass(frozen=True)
class AdditiveTerm:
    """What one input, or a pair of them, adds to the margin."""

    positions: list[int]
    axes: list[InputBins]
    worth: Floats
    """It has a dimension for each axis, and a last one for the outputs."""

    def of_rows(self, matrix: Matrix) -> Floats:
        """Return what it adds to the margin, as rows × outputs."""
        return np.asarray(self.worth[_cells(self.positions, self.axes, matrix)])

    def shares(self, training: Training) -> Floats:
        """Return the share of the training rows' weight in each cell."""
        shape = self.worth.shape[:-1]
        cells = np.ravel_multi_index(_cells(self.positions, self.axes, training.matrix), shape)
        weights = np.bincount(cells, training.weights, int(np.prod(shape)))
        return np.asarray(weights.reshape(shape) / weights.sum())

    def variance(self, training: Training) -> float:
        """Return the variance of a centred term over the training rows, summed over the outputs."""
        return float((self.shares(training)[..., None] * self.worth**2).sum())


def worth_of_rows(stored_term: Mapping[str, Any], matrix: Matrix) -> Floats:
    """Return what a term of a model's state adds to the margin, as rows × outputs."""
    return np.asarray(np.array(stored_term["worth"])[_cells(stored_term["positions"], stored_term["axes"], matrix)])


def tidied(
    training: Training, intercept: Floats, shapes: list[AdditiveTerm], pairs: list[AdditiveTerm]
) -> tuple[Floats, list[AdditiveTerm]]:
    """Return the intercept and the terms that matter, in their one form and on the scale of the labels.

    `shapes` has a term for each input, in order. All were learned from the standardised targets.
    """
    worth_of_shapes = [shape.worth.copy() for shape in shapes]
    interactions = []
    for pair in pairs:
        interaction, parts_alone = _purified(pair, training, training.monotone)
        interactions.append(interaction)
        for position, axis, part in zip(pair.positions, pair.axes, parts_alone, strict=True):
            worth_of_shapes[position] += part[coarse_bin_of_each(shapes[position].axes[0], axis)]
    shapes = [replace(shape, worth=worth) for shape, worth in zip(shapes, worth_of_shapes, strict=True)]

    targets = training.standard_targets()
    terms = []
    for term in [*shapes, *interactions]:
        centred, mean = _centred(term, training)
        intercept = intercept + mean
        if centred.variance(training) > _ROUNDING_ERROR**2:
            terms.append(replace(centred, worth=targets.scale * _without_slips(centred, training.monotone)))
    return targets.centre + targets.scale * intercept, terms


def held_to_directions(training: Training, shapes: list[AdditiveTerm], pairs: list[AdditiveTerm]) -> list[AdditiveTerm]:
    """Return pairs that were learned freely as pairs that keep their directions. Shapes must then be learned anew.

    A pair borrows a part of each directed input's shape, by its variance among that input's pairs. Whatever still goes
    against the direction is levelled out, and the pair gives back all that it does not need.
    """
    interactions = [_purified(pair, training, [0] * len(shapes))[0] for pair in pairs]
    variances = [max(pair.variance(training), _ROUNDING_ERROR**2) for pair in interactions]
    variance_by_input = np.zeros(len(shapes))
    for pair, variance in zip(interactions, variances, strict=True):
        variance_by_input[pair.positions] += variance
    held = []
    for pair, variance in zip(interactions, variances, strict=True):
        worth = pair.worth.copy()
        shares = pair.shares(training)
        for side, (position, axis) in enumerate(zip(pair.positions, pair.axes, strict=True)):
            if direction := training.monotone[position]:
                facing = worth.swapaxes(0, side)[: blank_bin(axis)]
                of_shape = _on_coarse_axis(shapes[position], axis, training)[: len(facing), None]
                facing += variance / variance_by_input[position] * of_shape
                facing[:] = _levelled(facing, shares.swapaxes(0, side)[: len(facing)], direction)
        held.append(_purified(replace(pair, worth=worth), training, training.monotone)[0])
    return held


def _on_coarse_axis(shape: AdditiveTerm, coarse: InputBins, training: Training) -> Floats:
    """Return a shape's mean in each bin of a coarser axis, as bins × outputs."""
    is_inside = coarse_bin_of_each(shape.axes[0], coarse) == np.arange(count_bins(coarse))[:, None]
    weights = is_inside * (shape.shares(training) + _ROUNDING_ERROR)
    return np.asarray(weights @ shape.worth / weights.sum(axis=1, keepdims=True))


def _levelled(worth: Floats, shares: Floats, direction: int) -> Floats:
    """Return the nearest table that keeps a direction along its first axis, by isotonic regression."""
    from scipy.optimize import isotonic_regression

    levelled = np.empty(worth.shape)
    for column, output in np.ndindex(worth.shape[1:]):
        weights = shares[:, column] + _ROUNDING_ERROR
        fitted = isotonic_regression(worth[:, column, output], weights=weights, increasing=direction > 0)
        levelled[:, column, output] = fitted.x
    return levelled


def _cells(positions: Sequence[int], axes: Sequence[InputBins], matrix: Matrix) -> tuple[np.ndarray, ...]:
    return tuple(bins_of(axis, matrix, position) for position, axis in zip(positions, axes, strict=True))


def _purified(pair: AdditiveTerm, training: Training, monotone: Sequence[int]) -> tuple[AdditiveTerm, list[Floats]]:
    """Return a pair without what either input does alone, and those two parts, each as bins × outputs.

    The parts are taken out in turn until none is left, since taking out one input's changes the other's.
    """
    worth = pair.worth.copy()
    shares = pair.shares(training)
    parts = [np.zeros((size, training.outputs)) for size in shares.shape]
    for _ in range(_SWEEPS_TO_PURIFY):
        largest_change = 0.0
        for side, position in enumerate(pair.positions):
            facing = worth.swapaxes(0, side)
            part = _part_alone(facing, shares.swapaxes(0, side), pair.axes[side], monotone[position])
            facing -= part[:, None]
            parts[side] += part
            largest_change = max(largest_change, np.abs(part).max())
        if largest_change < _ROUNDING_ERROR:
            break
    return replace(pair, worth=worth), parts


def _part_alone(worth: Floats, shares: Floats, axis: InputBins, direction: int) -> Floats:
    """Return what a pair's first input adds whatever the second is: the mean of each of its bins.

    Without those means the pair would go against a direction. So an input that has one gives up only the least that
    each of its steps is worth in any bin of the other.
    """
    shares_of_bins = shares.sum(axis=1)
    means = np.einsum("ab,abo->ao", shares, worth) / np.where(shares_of_bins, shares_of_bins, 1)[:, None]
    ordered = blank_bin(axis)
    if direction and shares_of_bins[:ordered].any():
        least_steps = direction * (direction * np.diff(worth[:ordered], axis=0)).min(axis=1)
        climb = np.vstack([np.zeros(worth.shape[-1]), np.cumsum(least_steps, axis=0)])
        means[:ordered] = climb + np.average(means[:ordered] - climb, axis=0, weights=shares_of_bins[:ordered])
    return np.asarray(means)


def _centred(term: AdditiveTerm, training: Training) -> tuple[AdditiveTerm, Floats]:
    """Return a term less its mean, and that mean. Blanks and categories that no training row had are worth nothing."""
    shares = term.shares(training)
    mean = np.tensordot(shares, term.worth, shares.ndim)
    worth = term.worth - mean
    for side, axis in enumerate(term.axes):
        is_empty = shares.swapaxes(0, side).reshape(shares.shape[side], -1).sum(axis=1) == 0
        if "edges" in axis:
            is_empty[: blank_bin(axis)] = False
        worth.swapaxes(0, side)[is_empty] = 0
    return replace(term, worth=worth), mean


def _without_slips(term: AdditiveTerm, monotone: Sequence[int]) -> Floats:
    """Return a term's worth without the steps against a direction that rounding has left in its last digits."""
    worth = term.worth.copy()
    for side, (position, axis) in enumerate(zip(term.positions, term.axes, strict=True)):
        if direction := monotone[position]:
            ordered = worth.swapaxes(0, side)[: blank_bin(axis)]
            ordered[:] = direction * np.maximum.accumulate(direction * ordered)
    return worth
