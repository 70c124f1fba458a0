"""The statistics behind a model card: calibration, approval, groups of rows, and proxies."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.data.labels import Floats, Rows
from runner.evaluation.strength import CHANCE, column_strength, strength_as_codes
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

_Mask = NDArray[np.bool_]


class CalibrationBand(NamedTuple):
    """A tenth of the rows, in the order of their predictions. It is stored as a list, in this order."""

    rows: int
    mean_prediction: float
    mean_outcome: float


def calibration(labels: Floats, predictions: Floats, weights: Floats) -> list[CalibrationBand]:
    """Return each tenth of the rows, from the lowest predictions up. Equal predictions stay together."""
    band_of_row = np.searchsorted(np.quantile(predictions, _DECILES), predictions)
    bands = []
    for band in np.unique(band_of_row):
        is_inside = band_of_row == band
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
    names = [f"up to {edge:,.6g}" for edge in edges] + [f"over {edges[-1]:,.6g}"]
    quarter_of_row = np.searchsorted(edges, values)
    return {name: (quarter_of_row == quarter) & is_known for quarter, name in enumerate(names)}


def _masks_of_values(column: pl.Series) -> dict[str, _Mask]:
    counts = column.drop_nulls().alias("value").value_counts().sort("count", "value", descending=[True, False])
    values = counts["value"][:_COMMONEST_VALUES].sort()
    return {str(value)[:_LONGEST_GROUP_NAME]: column.eq_missing(value).to_numpy() for value in values}


def proxy_strength(column: pl.Series, protected: dict[str, Rows]) -> float:
    """Return the best area under the ROC curve with which one input tells a protected group from the other rows."""
    told_apart = [rows for rows in protected.values() if len(column) - len(rows) >= _FEWEST_ROWS_IN_A_GROUP]
    if len(told_apart) == 2 and sum(len(rows) for rows in told_apart) == len(column):
        # To tell one of the two groups from the rest is to tell the other.
        told_apart = told_apart[:1]
    strengths = []
    for rows in told_apart:
        membership = np.bincount(rows, minlength=len(column)).astype(np.float64)
        strengths.append(column_strength("binary", membership, column))
        if column.dtype != pl.String:
            # A postcode is a number whose order means nothing.
            strengths.append(strength_as_codes(membership, column))
    return max(strengths, default=CHANCE)
