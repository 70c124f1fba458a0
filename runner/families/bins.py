"""An input in bins, as scorecards and additive models store it."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NotRequired, TypedDict

import numpy as np

from runner.families.training import Matrix, Training


class InputBins(TypedDict):
    """How one input is binned. It has either `levels` or `edges`.

    The bins of its values come first, then one for blanks, and then one for each special value.
    """

    levels: NotRequired[int]
    """For a category, the number of its values, each of which is a bin."""
    edges: NotRequired[list[float]]
    """For a number, the highest value of each bin but the top one."""
    flags: NotRequired[list[int]]
    """The columns of the matrix that flag its special values."""


def flags_of(training: Training, position: int) -> list[int]:
    """Return the columns of the matrix that flag the special values of the input at this position."""
    first_flag = training.matrix.shape[1] - len(training.flagged)
    return [flag for flag, owner in enumerate(training.flagged, start=first_flag) if owner == position]


def blank_bin(bins: InputBins) -> int:
    """Return the number of the bin that takes blanks, and a category's values that have no bin of their own."""
    if "levels" in bins:
        return bins["levels"]
    return len(bins["edges"]) + 1


def count_bins(bins: InputBins) -> int:
    """Return the number of bins, with those of blanks and of special values."""
    return blank_bin(bins) + 1 + len(bins.get("flags", ()))


def bins_of(bins: InputBins, matrix: Matrix, position: int) -> np.ndarray:
    """Return the bin that each row falls in, for the input at this position."""
    values = matrix[:, position]
    if "levels" in bins:
        bin_of_row = np.asarray(np.fmin(values, blank_bin(bins)), int)
    else:
        bin_of_row = np.where(np.isnan(values), blank_bin(bins), np.searchsorted(bins["edges"], values))
    for code_bin, flag in enumerate(bins.get("flags", ()), start=blank_bin(bins) + 1):
        bin_of_row[matrix[:, flag] == 1] = code_bin
    return bin_of_row


def bin_names(bins: InputBins, column_encoding: Mapping[str, Any]) -> list[str]:
    """Return a name for each bin that a value which is not blank can fall in."""
    if "levels" in bins:
        return [f"is {level}" for level in column_encoding["categories"][: bins["levels"]]] + ["other"]
    # Edges are spelled as the data spells them: 0.7 belongs below an edge of 0.7, and would lie above 0.699999988.
    ends = [str(np.float32(end)) for end in (-math.inf, *bins["edges"], math.inf)]
    return [f"({low}, {high}]" for low, high in pairwise(ends)]
