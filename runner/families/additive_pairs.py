"""Chooses the pairs of an additive model, from what its shapes leave unexplained.

A pair's strength is what one cut in each input would gain: the FAST method of Lou, Caruana, Gehrke and Hooker.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from runner.families.training import Floats

_PRIOR_ROWS = 10
"""Each part's gain is taken as if it also held this many rows with no error, so that a few rows make no pair."""
_LEAST_STRENGTH = 10.0
"""A pair must tell more than chance mostly does. Its strength is on the scale of a chi-square statistic."""


def strongest_pairs(
    places: Mapping[int, np.ndarray], errors: Floats, curvatures: Floats, count: int
) -> list[tuple[int, int]]:
    """Return the positions of the inputs of the strongest pairs, the strongest first.

    `places` gives each candidate's bin for each row, numbered so that like bins are neighbours. `errors` and
    `curvatures` are the weighted first and second derivatives of each row's loss, as rows × outputs.
    """
    prior = _PRIOR_ROWS * curvatures.mean(axis=0)
    sizes = {position: int(bins.max()) + 1 for position, bins in places.items()}
    gains = {}
    for first, second in combinations(sorted(position for position in places if sizes[position] > 1), 2):
        cells = places[first] * sizes[second] + places[second]
        shape = (sizes[first], sizes[second])
        gains[first, second] = _best_gain(_totals(cells, errors, shape), _totals(cells, curvatures, shape), prior)
    least_gain = _LEAST_STRENGTH * (errors**2).sum() / curvatures.sum()
    return sorted((pair for pair in gains if gains[pair] > least_gain), key=lambda pair: -gains[pair])[:count]


def _totals(cells: np.ndarray, amounts: Floats, shape: tuple[int, int]) -> Floats:
    """Return the sum of the rows' amounts in each cell of a table, for each output."""
    sums = [np.bincount(cells, of_output, shape[0] * shape[1]) for of_output in amounts.T]
    return np.asarray(np.column_stack(sums), float).reshape(*shape, -1)


def _best_gain(errors: Floats, curvatures: Floats, prior: Floats) -> float:
    """Return the most that a table's four quarters gain beyond its halves, wherever it is cut."""
    quarter_errors = _quarters(errors)
    quarter_curvatures = _quarters(curvatures)

    def gain(*summed: int) -> Floats:
        part_errors = quarter_errors.sum(axis=summed, keepdims=True)
        part_curvatures = quarter_curvatures.sum(axis=summed, keepdims=True)
        return np.asarray((part_errors**2 / (part_curvatures + prior)).sum(axis=(0, 1, -1)))

    return float((gain() - gain(0) - gain(1) + gain(0, 1)).max())


def _quarters(table: Floats) -> Floats:
    """Return the sums of a table's quarters, as side of the first cut × side of the second × the cuts × outputs."""
    running = table.cumsum(axis=0).cumsum(axis=1)
    both_low = running[:-1, :-1]
    first_low = running[:-1, -1:] - both_low
    second_low = running[-1:, :-1] - both_low
    return np.array([[both_low, first_low], [second_low, running[-1, -1] - both_low - first_low - second_low]])
