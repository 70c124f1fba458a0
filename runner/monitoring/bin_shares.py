"""Names the bins of a PSI, with their shares of the earlier and the later rows."""

import numpy as np

from runner.evaluation.stability import BIN_OF_BLANKS, BIN_OF_RARE_VALUES, StabilityBins
from runner.monitoring.results import BinShares
from runner.serving.stored_reference import ReferenceSample
from runner.serving.tallies import Tally


def bin_shares(sample: ReferenceSample, later: Tally) -> list[BinShares]:
    """Return each bin that has any row, in order."""
    usual_shares = sample.tally.in_bins / sample.tally.rows
    later_shares = later.in_bins / later.rows
    return [
        BinShares(
            bin=_name_of(int(place), sample.bins), usual=float(usual_shares[place]), now=float(later_shares[place])
        )
        for place in np.flatnonzero(usual_shares + later_shares)
    ]


def _name_of(place: int, bins: StabilityBins) -> str:
    if place > BIN_OF_BLANKS:
        return f"special value {place - BIN_OF_BLANKS}"
    if place == BIN_OF_BLANKS:
        return "blank"
    if place == BIN_OF_RARE_VALUES:
        return "other values"
    if bins.levels:
        return bins.levels[place]
    if not bins.edges:
        return "any number"
    if place == len(bins.edges):
        return f"> {_shown(bins.edges[-1])}"
    edge = bins.edges[place]
    # A value that fills a tenth has an edge just below it.
    if place and np.nextafter(bins.edges[place - 1], np.inf) == edge:
        return _shown(edge)
    if np.nextafter(edge, np.inf) in bins.edges:
        return f"< {_shown(np.nextafter(edge, np.inf))}"
    return f"≤ {_shown(edge)}"


def _shown(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"
