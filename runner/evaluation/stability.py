"""The population stability index, and whether one is more than chance would give samples of these sizes."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from runner.contract.codes import MOST_CODES
from runner.data.labels import Floats, Rows
from runner.models.codes import NO_CODE, code_numbers, without_codes
from runner.records.recipe import Value

NEGLIGIBLE_CHANCE = 0.001

_TENTHS = 10
_DECILES = np.arange(1, _TENTHS) / _TENTHS
_COMMONEST_VALUES = 20
BIN_OF_RARE_VALUES = _COMMONEST_VALUES
BIN_OF_BLANKS = _COMMONEST_VALUES + 1
BIN_OF_THE_FIRST_CODE = BIN_OF_BLANKS + 1
BIN_COUNT = BIN_OF_THE_FIRST_CODE + MOST_CODES
_LEAST_SHARE_OF_A_BIN = 1e-4
"""An empty bin would make the PSI infinite."""
_FEWEST_ROWS_EXPECTED = 5
"""The chi-square test is not to be trusted on a bin that expects fewer, so such bins are taken together."""


class StabilityBins(Value):
    """The deciles of a model input or, for text, its commonest values. Blanks and each special value have a bin too."""

    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    @classmethod
    def learn(cls, column: pl.Series) -> Self:
        """Return the bins of the column that later ones are to be compared with."""
        values = without_codes(column)
        if column.dtype == pl.String:
            return cls(levels=tuple(commonest_values(values, _COMMONEST_VALUES)))
        return cls(edges=tuple(_edges(values.drop_nulls().cast(pl.Float64).to_numpy())))

    def counts(self, column: pl.Series) -> Rows:
        """Return how many of a column's rows fall in each bin."""
        return np.bincount(self.places(column), minlength=BIN_COUNT)

    def places(self, column: pl.Series) -> Rows:
        """Return the bin of each of a column's rows."""
        if column.dtype == pl.String:
            levels = pl.Series(self.levels, dtype=pl.String)
            bins = column.replace_strict(levels, range(len(levels)), default=BIN_OF_RARE_VALUES).to_numpy()
        else:
            bins = np.searchsorted(np.array(self.edges), column.to_numpy())
        codes = code_numbers(column.to_arrow())
        bins = np.where(column.is_null(), BIN_OF_BLANKS, bins)
        return np.where(codes == NO_CODE, bins, BIN_OF_THE_FIRST_CODE + codes)


class Shift(NamedTuple):
    """How far one sample lies from another."""

    psi: float
    chance: float
    """How often two samples of these sizes from one population would differ as much."""

    @property
    def psi_beyond_chance(self) -> float:
        """The PSI, or 0 if chance could have given it."""
        return self.psi if self.chance < NEGLIGIBLE_CHANCE else 0.0


def psi(expected: pl.Series, actual: pl.Series) -> float:
    """Return the population stability index of `actual`, over the bins of `expected`."""
    return shift(expected, actual).psi


def shift(expected: pl.Series, actual: pl.Series) -> Shift:
    """Return how far `actual` lies from `expected`, over the bins of the latter."""
    if expected.is_empty() or actual.is_empty():
        return Shift(0.0, 1.0)
    bins = StabilityBins.learn(expected)
    return shift_of_counts(bins.counts(expected), bins.counts(actual))


def shift_of_counts(expected: Rows, actual: Rows) -> Shift:
    """Return how far two samples lie apart, given their rows in each bin. Neither may be empty."""
    return Shift(psi_of_counts(expected, actual), _chance_of(np.stack([expected, actual])))


def psi_of_counts(expected: Rows | Floats, actual: Rows | Floats) -> float:
    """Return the population stability index of two samples, given their rows in each bin. Neither may be empty."""
    expected_shares = np.maximum(expected / expected.sum(), _LEAST_SHARE_OF_A_BIN)
    actual_shares = np.maximum(actual / actual.sum(), _LEAST_SHARE_OF_A_BIN)
    return float((actual_shares - expected_shares) @ np.log(actual_shares / expected_shares))


def with_small_bins_pooled(counts: Rows | Floats) -> Rows | Floats:
    """Return two samples, which are the rows of `counts`, with one bin for all in which either expects too few."""
    sample_shares = counts.sum(axis=1) / counts.sum()
    is_small = counts.sum(axis=0) * sample_shares.min() < _FEWEST_ROWS_EXPECTED
    pooled = np.column_stack([counts[:, ~is_small], counts[:, is_small].sum(axis=1)])
    return pooled[:, pooled.any(axis=0)]


def commonest_values(column: pl.Series, most: int) -> pl.Series:
    """Return a column's values but for blanks, the commonest first. Of two that are as common, the greater is first."""
    counts = column.drop_nulls().alias("value").value_counts()
    return counts.sort("count", "value", descending=True)["value"][:most]


def _chance_of(counts: Rows) -> float:
    """Return the p-value of Pearson's test that two samples, which are the rows of `counts`, have one distribution."""
    from scipy.special import chdtrc

    pooled = with_small_bins_pooled(counts)
    if pooled.shape[1] < 2:
        return 1.0
    expected = np.outer(counts.sum(axis=1) / counts.sum(), pooled.sum(axis=0))
    return float(chdtrc(pooled.shape[1] - 1, ((pooled - expected) ** 2 / expected).sum()))


def _edges(values: Floats) -> Floats:
    """Return the deciles, and an edge just below each value that fills a tenth.

    Such a value needs a bin to itself, or a flag that is mostly 1 would have a single bin.
    """
    if not len(values):
        return values
    deciles = np.unique(np.quantile(values, _DECILES, method="lower"))
    filling_a_tenth = [edge for edge in deciles if np.mean(values == edge) >= 1 / _TENTHS]
    return np.union1d(deciles, np.nextafter(filling_a_tenth, -np.inf))
