"""Picks a few of many candidate inputs: a score test on what a model has left unexplained, then one small model."""

from dataclasses import replace

import numpy as np

from runner.families import lightgbm_trees
from runner.families.training import Floats, Matrix, Training

_BINS, _LEVELS, _SHORTLIST = 8, 24, 40
_ALIKE = 0.97
_BEYOND_CHANCE = 0.9
"""Standard errors beyond the best that so many useless candidates would be expected to reach."""
_SCOUT = {"num_iterations": 50, "learning_rate": 0.12, "num_leaves": 10, "max_bin": 31, "feature_fraction": 0.4}


def sift(training: Training, known: int, predictions: Floats, keep: int) -> list[int]:
    """The matrix holds `known` inputs and then the candidates. `predictions` were made out of fold, without those."""
    targets, weights = training.targets, training.weights[:, None]
    ranks = np.empty(training.matrix.shape, np.float32, order="F")
    bins = [_bins(c, at in training.categorical, ranks[:, at]) for at, c in enumerate(training.matrix.T)][known:]
    errors = [(targets - guess) * weights for guess in (predictions, np.average(targets, 0, training.weights))]
    fresh, alone = (_evidence(bins, ranks[:, known:], e - e.mean(axis=0)) for e in errors)
    if max(fresh.max(), alone.max()) < np.sqrt(2 * np.log(len(bins) + 1)) + _BEYOND_CHANCE:
        return []
    # What is new to the model goes first, and then what may say more simply what it has pieced together.
    short = _distinct(np.argsort(-fresh, kind="stable") + known, ranks, list(range(known)), _SHORTLIST)
    short += _distinct(np.argsort(-alone, kind="stable") + known, ranks, [*range(known), *short], _SHORTLIST // 2)
    used = [*range(known), *short]
    scout = replace(
        training,
        matrix=training.matrix[:, used],
        categorical=[place for place, at in enumerate(used) if at in training.categorical],
        monotone=[0] * len(used),
        params=_SCOUT | {"min_data_in_leaf": max(round(len(targets) ** 0.5 / 3), 5), "lambda_l2": 5.0},
    )
    gains = lightgbm_trees.gains(scout)[known:]
    worth = np.sqrt(gains) * np.maximum(1 + fresh[np.array(short, int) - known], 0.3) ** 1.5
    order = [short[place] for place in np.argsort(-worth, kind="stable") if worth[place] > 0.2 * worth.max()]
    return [at - known for at in order[:keep]]


def _bins(values: Matrix, is_text: bool, ranks: Matrix) -> np.ndarray:
    """Fills `ranks`, centred and of length 1. Bin 0 is for blanks."""
    blank = np.isnan(values)
    _, place, counts = np.unique(np.where(blank, -np.inf, values), return_inverse=True, return_counts=True)
    middle = (np.cumsum(counts) - counts / 2)[place] / len(values)
    centred = middle - middle.mean()
    ranks[:] = centred / max(float(np.linalg.norm(centred)), 1e-9)
    return np.where(blank, 0, 1 + (np.minimum(place, _LEVELS) if is_text else (middle * _BINS).astype(int)))


def _evidence(bins: list[np.ndarray], ranks: Matrix, errors: Floats) -> Floats:
    """In standard errors, of a trend or of any shape, whichever is more."""
    squares, outputs = errors**2, max(errors.shape[1] - 1, 1)
    # A few rows whose errors happen to be small must not make a difference look sure.
    squares = (squares + squares.mean(axis=0)) / 2 + 1e-30
    share = outputs / errors.shape[1]
    trends = (ranks.T @ errors.astype(np.float32)) ** 2 / ((ranks**2).T @ squares.astype(np.float32) + 1e-30)
    shapes, freedom = np.zeros(len(bins)), np.ones(len(bins))
    for at, own in enumerate(bins):
        for error, square in zip(errors.T, squares.T, strict=True):
            spread = np.bincount(own, square)
            shapes[at] += (np.bincount(own, error) ** 2 / (spread + 1e-30)).sum()
        freedom[at] = max(int(np.count_nonzero(spread)) - 1, 1)
    return np.maximum(_normal(trends.sum(axis=1) * share, outputs), _normal(shapes * share, freedom * outputs))


def _normal(chi_square: Floats, freedom: Floats | int) -> Floats:
    """Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance))


def _distinct(order: np.ndarray, ranks: Matrix, taken: list[int], most: int) -> list[int]:
    """The first that order the rows differently from all before them."""
    chosen: list[int] = []
    first = order[: 4 * most]
    likeness = np.abs(ranks[:, first].T @ ranks[:, [*taken, *first]])
    others = list(range(len(taken)))
    for place, at in enumerate(first):
        if len(chosen) < most and ranks[:, at].any() and likeness[place, others].max(initial=0) < _ALIKE:
            chosen.append(int(at))
            others.append(len(taken) + place)
    return chosen
