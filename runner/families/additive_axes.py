"""The bins along which an additive model's terms lie: fine ones for a shape, and a few of those for a pair."""

import numpy as np

from runner.families.bins import InputBins, blank_bin, count_bins, flags_of
from runner.families.training import Floats, Training

_STEPS_TO_SHARE_OUT_BINS = 10


def fine_axis(training: Training, position: int) -> InputBins:
    """Return a bin for each category of an input, or for each of some ranges that hold about as many rows."""
    values = training.matrix[:, position]
    known = values[~np.isnan(values)]
    if position in training.categorical:
        axis = InputBins(levels=int(known.max(initial=-1)) + 1)
    else:
        distinct, counts = np.unique(known, return_counts=True)
        axis = InputBins(edges=distinct[_last_of_each_run(counts, training.params["bins"])].tolist())
    if flags := flags_of(training, position):
        axis["flags"] = flags
    return axis


def coarse_axis(fine: InputBins, fine_bins: np.ndarray, most_bins: int) -> InputBins:
    """Return an axis that joins a number's neighbouring bins, or puts the rarer categories with the blanks.

    `fine_bins` gives each training row's bin on the fine axis.
    """
    coarse = fine.copy()
    if "levels" in fine:
        coarse["levels"] = min(fine["levels"], most_bins)
    else:
        counts = np.bincount(fine_bins, minlength=count_bins(fine))[: blank_bin(fine)]
        coarse["edges"] = [fine["edges"][last] for last in _last_of_each_run(counts, most_bins)]
    return coarse


def coarse_bin_of_each(fine: InputBins, coarse: InputBins) -> np.ndarray:
    """Return the bin of the coarse axis that holds each bin of the fine one."""
    if "levels" in fine:
        of_values = np.minimum(np.arange(fine["levels"]), blank_bin(coarse))
    else:
        of_values = np.searchsorted(coarse["edges"], [*fine["edges"], np.inf])
    return np.concatenate([of_values, np.arange(blank_bin(coarse), count_bins(coarse))])


def _last_of_each_run(counts: np.ndarray, most_runs: int) -> np.ndarray:
    """Cut a list of counts into runs of about equal sum, and return the last place of each run but the final one.

    A count that is larger than a run's share, such as that of zero, takes one run and leaves the others to the rest.
    """
    if len(counts) <= most_runs:
        return np.arange(len(counts) - 1)
    capped: Floats = counts.astype(float)
    for _ in range(_STEPS_TO_SHARE_OUT_BINS):
        capped = np.minimum(capped, capped.sum() / most_runs)
    run_of_each = ((np.cumsum(capped) - capped / 2) / capped.sum() * most_runs).astype(int)
    return np.flatnonzero(np.diff(run_of_each))
