"""The statistics behind a model card: calibration, approval, groups of rows, and proxies."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.data.labels import Floats, Rows
from runner.evaluation.strength import CHANCE, column_strength, strength_as_codes
from runner.records.text import amount, may_be_years
from runner.referee.promotion import interval_margin

BLANK_GROUP = "(blank)"

_TENTHS = 10
_DECILES = np.arange(1, _TENTHS) / _TENTHS
_QUARTILES = [0.25, 0.5, 0.75]
_COMMONEST_VALUES = 20
_FEWEST_ROWS_IN_A_GROUP = 20
_MOST_CODES = 8
"""A column with no more different numbers than this is grouped by its values, and not by its quarters."""
_LONGEST_GROUP_NAME = 60
_DIGITS_OF_AN_EDGE = 6
_DIGITS_OF_A_FLOAT = 15

_Mask = NDArray[np.bool_]


class CalibrationBand(NamedTuple):
    """A tenth of the rows, in the order of their predictions. It is stored as a list, in this order."""

    rows: int
    mean_prediction: float
    mean_outcome: float


def tenths(predictions: Floats) -> list[_Mask]:
    """Return each tenth of the rows, from the lowest predictions up. Equal predictions stay together."""
    band_of_row = np.searchsorted(np.quantile(predictions, _DECILES), predictions)
    return [band_of_row == band for band in np.unique(band_of_row)]


def calibration(labels: Floats, predictions: Floats, weights: Floats) -> list[CalibrationBand]:
    """Return the mean prediction and the mean outcome in each of the `tenths`."""
    bands = []
    for is_inside in tenths(predictions):
        mean_prediction = np.average(predictions[is_inside], weights=weights[is_inside])
        mean_outcome = np.average(labels[is_inside], weights=weights[is_inside])
        bands.append(CalibrationBand(int(is_inside.sum()), float(mean_prediction), float(mean_outcome)))
    return bands


def margin_of_score(influence: Floats, clusters: Rows) -> float:
    """Return half the width of a score's 95% interval, from each row's influence. For a ranking it is DeLong's."""
    of_clusters = np.bincount(np.unique(clusters, return_inverse=True)[1], influence)
    freedom = max(len(of_clusters) - 1, 1)
    return interval_margin(float(np.sqrt(of_clusters @ of_clusters * len(of_clusters) / freedom)), freedom)


def approved_shares(risks: Floats, weights: Floats, approval_rate: float) -> Floats:
    """Return how far each row is approved, from 0 to 1, when the safest rows take up this share of the weight.

    Rows that tie at the cut-off share the place that is left.
    """
    _, level_of_row = np.unique(risks, return_inverse=True)
    level_weights = np.bincount(level_of_row, weights)
    room_left_for_level = approval_rate * weights.sum() - np.cumsum(level_weights) + level_weights
    return np.asarray(np.clip(room_left_for_level / level_weights, 0, 1)[level_of_row])


def rows_by_group(column: pl.Series) -> dict[str, Rows]:
    """Return the positions of a column's quarters, years or commonest values, and of its blanks, by name.

    A group of under 20 rows is left out.
    """
    if column.dtype.is_temporal():
        return rows_by_group(column.dt.year())
    if column.dtype.is_numeric() and column.n_unique() > _MOST_CODES:
        masks = _masks_of_quarters(column)
    else:
        masks = _masks_of_values(column)
    masks[BLANK_GROUP] = column.is_null().to_numpy()
    return {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.sum() >= _FEWEST_ROWS_IN_A_GROUP}


def _masks_of_quarters(column: pl.Series) -> dict[str, _Mask]:
    values = column.cast(pl.Float64).to_numpy()
    is_known = ~np.isnan(values)
    edges = np.unique(np.quantile(values[is_known], _QUARTILES, method="lower"))
    names = _names_of_ranges(edges, is_whole=bool((values[is_known] % 1 == 0).all()))
    quarter_of_row = np.searchsorted(edges, values)
    return {name: (quarter_of_row == quarter) & is_known for quarter, name in enumerate(names)}


def _names_of_ranges(edges: Floats, is_whole: bool) -> list[str]:
    """Return a name for the values up to each edge, and for those beyond the last, such as "37 to 47"."""
    digits = _DIGITS_OF_AN_EDGE
    if is_whole or len({amount(edge, digits) for edge in edges}) < len(edges):
        digits = _DIGITS_OF_A_FLOAT
    spell = partial(amount, digits=digits, with_commas=not (is_whole and may_be_years(edges)))
    names = [f"up to {spell(edges[0])}"]
    for low, high in pairwise(edges):
        if not is_whole:
            names.append(f"over {spell(low)}, up to {spell(high)}")
        elif low + 1 == high:
            names.append(spell(high))
        else:
            names.append(f"{spell(low + 1)} to {spell(high)}")
    return [*names, f"over {spell(edges[-1])}"]


def _masks_of_values(column: pl.Series) -> dict[str, _Mask]:
    counts = column.drop_nulls().alias("value").value_counts().sort("count", "value", descending=[True, False])
    values = counts["value"][:_COMMONEST_VALUES].sort()
    return {str(value)[:_LONGEST_GROUP_NAME]: column.eq_missing(value).to_numpy() for value in values}


def proxy_strength(column: pl.Series, protected: dict[str, Rows]) -> float:
    """Return the best area under the ROC curve with which one input tells a protected group from the other rows."""
    return max(strengths_by_group(column, protected).values(), default=CHANCE)


def strengths_by_group(column: pl.Series, protected: dict[str, Rows]) -> dict[str, float]:
    """Return the area under the ROC curve with which one input tells each protected group from the other rows."""
    told_apart = [name for name, rows in protected.items() if len(column) - len(rows) >= _FEWEST_ROWS_IN_A_GROUP]
    if len(told_apart) == 2 and sum(len(protected[name]) for name in told_apart) == len(column):
        # To tell one of the two groups from the rest is to tell the other.
        told_apart = told_apart[:1]
    strengths = {}
    for name in told_apart:
        membership = np.bincount(protected[name], minlength=len(column)).astype(np.float64)
        strengths[name] = column_strength("binary", membership, column)
        if column.dtype != pl.String:
            # A postcode is a number whose order means nothing.
            strengths[name] = max(strengths[name], strength_as_codes(membership, column))
    return strengths


def margin_of_area(area: float, cases: int, others: int) -> float:
    """Return half the width of the 95% interval of an area under the ROC curve, by Hanley and McNeil's formula."""
    of_cases = (cases - 1) * (area / (2 - area) - area**2)
    of_others = (others - 1) * (2 * area**2 / (1 + area) - area**2)
    variance = (area * (1 - area) + of_cases + of_others) / (cases * others)
    return interval_margin(max(variance, 0) ** 0.5, cases + others - 2)
