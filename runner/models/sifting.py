"""Picks a few of many candidate inputs: a score test on what a model has left unexplained, then one small model.

A score test asks whether a candidate is related to a model's errors, and needs no fit with the candidate in it.
Evidence is its result in standard errors. A position is a column of the matrix, where the model's inputs come first.
"""

from dataclasses import replace

import numpy as np

from runner.families import lightgbm_trees
from runner.families.training import Floats, Matrix, Training

_BINS_OF_A_NUMBER = 8
_LEVELS_OF_A_CATEGORY = 24
"""The commonest values have a bin each, and the others share one."""
_EVIDENCE_BEYOND_CHANCE = 0.9
"""The best candidate must be this far beyond the best that so many useless ones would be expected to reach."""
_FAVOUR_FOR_THE_FIRST = 0.1
"""The simplest candidates come first, and should beat a more involved one that says next to the same."""
_SHORTLIST = 40
_LOOKED_AT_FOR_A_PLACE = 4
"""For each place on the shortlist, only this many of the best candidates are compared for likeness."""
_CORRELATION_OF_DUPLICATES = 0.97
_SMALL_MODEL = {"num_iterations": 50, "learning_rate": 0.12, "num_leaves": 10, "max_bin": 31, "feature_fraction": 0.4}
_LEAST_CREDIBILITY = 0.3
_POWER_OF_CREDIBILITY = 1.5
_LEAST_SHARE_OF_THE_BEST_WORTH = 0.2
_TINY = 1e-30
"""This is added to a divisor that could be zero."""


def sift(training: Training, model_inputs: int, predictions: Floats, periods: np.ndarray, keep: int) -> list[int]:
    """Return the numbers of up to `keep` candidates, the best first, or of none if none beats chance.

    The matrix holds so many `model_inputs` and then the candidates. `predictions` were made out of fold, without those.
    What the rows of one of the `periods` have in common is no evidence.
    """
    ranks, bins = _ranks_and_bins(training)
    candidate_ranks = ranks[:, model_inputs:]
    candidate_bins = bins[model_inputs:]
    mean_target = np.average(training.targets, axis=0, weights=training.weights)
    evidence_beyond_model = _evidence(candidate_ranks, candidate_bins, _centred_errors(training, predictions, periods))
    evidence_alone = _evidence(candidate_ranks, candidate_bins, _centred_errors(training, mean_target, periods))
    # The largest of n standard normal values is about the square root of 2 log n.
    best_by_chance = np.sqrt(2 * np.log(len(candidate_bins) + 1))
    if max(evidence_beyond_model.max(), evidence_alone.max()) < best_by_chance + _EVIDENCE_BEYOND_CHANCE:
        return []

    # What is new to the model goes first, and then what may say more simply what it has pieced together.
    positions = list(range(model_inputs))
    favour = np.linspace(1 + _FAVOUR_FOR_THE_FIRST, 1, len(candidate_bins))
    positions += _distinct(_best_first(favour * evidence_beyond_model) + model_inputs, ranks, positions, _SHORTLIST)
    positions += _distinct(_best_first(favour * evidence_alone) + model_inputs, ranks, positions, _SHORTLIST // 2)
    shortlist = [position - model_inputs for position in positions[model_inputs:]]

    gains = _gains_in_a_small_model(training, positions)[model_inputs:]
    # A candidate's gain in one small model is noisy, so it counts for more the stronger its score test was.
    credibility = np.maximum(1 + evidence_beyond_model[np.array(shortlist, int)], _LEAST_CREDIBILITY)
    worth = np.sqrt(gains) * credibility**_POWER_OF_CREDIBILITY
    worthy = [place for place in _best_first(worth) if worth[place] > _LEAST_SHARE_OF_THE_BEST_WORTH * worth.max()]
    return [shortlist[place] for place in worthy[:keep]]


def _best_first(values: Floats) -> np.ndarray:
    """Return the indices of the values from the highest down, with equal ones in their order."""
    return np.argsort(-values, kind="stable")


def _ranks_and_bins(training: Training) -> tuple[Matrix, list[np.ndarray]]:
    """Return the matrix as ranks, and each of its columns as bins. Blanks rank lowest, and have bin 0.

    Each column of ranks is centred and of length 1, so the product of two is their Spearman correlation.
    """
    ranks = np.empty(training.matrix.shape, np.float32, order="F")
    bins = []
    for position, values in enumerate(training.matrix.T):
        is_blank = np.isnan(values)
        _, levels, counts = np.unique(np.where(is_blank, -np.inf, values), return_inverse=True, return_counts=True)
        quantiles = (np.cumsum(counts) - counts / 2)[levels] / len(values)
        centred = quantiles - quantiles.mean()
        ranks[:, position] = centred / max(float(np.linalg.norm(centred)), 1e-9)
        if position in training.categorical:
            known_bins = np.minimum(levels, _LEVELS_OF_A_CATEGORY)
        else:
            known_bins = (quantiles * _BINS_OF_A_NUMBER).astype(int)
        bins.append(np.where(is_blank, 0, 1 + known_bins))
    return ranks, bins


def _centred_errors(training: Training, predictions: Floats, periods: np.ndarray) -> Floats:
    """Return the weighted errors of these predictions less their period's mean, as rows × outputs."""
    errors = np.asarray((training.targets - predictions) * training.weights[:, None])
    for period in np.unique(periods):
        errors[periods == period] -= errors[periods == period].mean(axis=0)
    return errors


def _evidence(ranks: Matrix, bins: list[np.ndarray], errors: Floats) -> Floats:
    """Return each candidate's evidence of a trend in the errors, or of any shape in them, whichever is more."""
    squares = errors**2
    # A few rows whose errors happen to be small must not make a difference look sure.
    variances = (squares + squares.mean(axis=0)) / 2 + _TINY
    # The errors of several classes sum to zero, so one of them says nothing new.
    free_outputs = max(errors.shape[1] - 1, 1)
    free_share = free_outputs / errors.shape[1]
    trend = _trend_chi_square(ranks, errors, variances)
    shape, free_bins = _shape_chi_square(bins, errors, variances)
    return np.maximum(
        _in_standard_errors(trend * free_share, free_outputs),
        _in_standard_errors(shape * free_share, free_bins * free_outputs),
    )


def _trend_chi_square(ranks: Matrix, errors: Floats, variances: Floats) -> Floats:
    """Return each candidate's statistic for errors that rise or fall with its rank, summed over the outputs."""
    scores = ranks.T @ errors.astype(np.float32)
    score_variances = (ranks**2).T @ variances.astype(np.float32)
    return np.asarray((scores**2 / (score_variances + _TINY)).sum(axis=1))


def _shape_chi_square(bins: list[np.ndarray], errors: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Return each candidate's statistic for errors that differ by bin, and its degrees of freedom for one output."""
    statistics = np.zeros(len(bins))
    freedom = np.ones(len(bins))
    for candidate, row_bins in enumerate(bins):
        for output_errors, output_variances in zip(errors.T, variances.T, strict=True):
            bin_variances = np.bincount(row_bins, output_variances)
            statistics[candidate] += (np.bincount(row_bins, output_errors) ** 2 / (bin_variances + _TINY)).sum()
        occupied_bins = int(np.count_nonzero(bin_variances))
        freedom[candidate] = max(occupied_bins - 1, 1)
    return statistics, freedom


def _in_standard_errors(chi_square: Floats, freedom: Floats | int) -> Floats:
    """Return the normal deviates that are as unlikely as these statistics, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance))


def _distinct(best_first: np.ndarray, ranks: Matrix, taken: list[int], most: int) -> list[int]:
    """Return the first positions that order the rows differently from those taken and from one another."""
    looked_at = best_first[: _LOOKED_AT_FOR_A_PLACE * most]
    correlations = np.abs(ranks[:, looked_at].T @ ranks[:, [*taken, *looked_at]])
    rivals = list(range(len(taken)))  # These are columns of `correlations`.
    chosen: list[int] = []
    for place, position in enumerate(looked_at):
        if len(chosen) == most:
            break
        varies = ranks[:, position].any()
        if varies and correlations[place, rivals].max(initial=0) < _CORRELATION_OF_DUPLICATES:
            chosen.append(int(position))
            rivals.append(len(taken) + place)
    return chosen


def _gains_in_a_small_model(training: Training, positions: list[int]) -> Floats:
    """Return the gain of each of these columns in a small LightGBM model on them alone."""
    rows_in_a_leaf = max(round(len(training.labels) ** 0.5 / 3), 5)
    narrowed = replace(
        training,
        matrix=training.matrix[:, positions],
        categorical=[place for place, position in enumerate(positions) if position in training.categorical],
        monotone=[0] * len(positions),
        params=_SMALL_MODEL | {"min_data_in_leaf": rows_in_a_leaf, "lambda_l2": 5.0},
    )
    return lightgbm_trees.input_gains(narrowed)
