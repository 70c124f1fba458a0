"""Which pairs of inputs move a model's score together, beyond what each moves it alone."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.evaluation.segments import bands_by_rank
from runner.models.codes import without_codes

_BANDS_ALONE = 16
_BANDS_IN_A_PAIR = 4
_ROWS_IN_A_BAND = 25
_PASSES = 8


class Interaction(NamedTuple):
    """Two inputs, and the share of the scores' variance that only the two together explain."""

    first: str
    second: str
    share: float


def strongest_interactions(scores: Floats, columns: Mapping[str, pl.Series]) -> list[Interaction]:
    """Return every pair that explains more than chance would, the strongest first. `scores` are rows × outputs."""
    residuals = scores - scores.mean(axis=0)
    total = float((residuals**2).sum())
    if not total:
        return []
    # Each input's own effect is taken out by backfitting.
    count = min(max(len(scores) // _ROWS_IN_A_BAND, _BANDS_IN_A_PAIR), _BANDS_ALONE)
    fine_bands = [_bands(column, count) for column in columns.values()]
    for bands in fine_bands * _PASSES:
        residuals = residuals - _means_by(bands, residuals)
    by_chance_for_a_cell = float((residuals**2).sum()) / len(scores)
    coarse_bands = {name: _bands(column, _BANDS_IN_A_PAIR) for name, column in columns.items()}
    interactions = []
    for first, second in itertools.combinations(columns, 2):
        cells = coarse_bands[first] * (_BANDS_IN_A_PAIR + 1) + coarse_bands[second]
        explained = float((_means_by(cells, residuals) ** 2).sum())
        by_chance = by_chance_for_a_cell * len(np.unique(cells))
        if explained > 2 * by_chance:
            interactions.append(Interaction(first, second, (explained - by_chance) / total))
    return sorted(interactions, key=lambda one: -one.share)


def _bands(column: pl.Series, count: int) -> Rows:
    """Return each row's band from 1 to `count`, by rank or by its text. Blanks and rare texts are in band 0."""
    if column.dtype != pl.String:
        return bands_by_rank(without_codes(column), count) + 1
    counts = column.drop_nulls().alias("text").value_counts().sort("count", "text", descending=True).head(count)
    return column.replace_strict(counts["text"], range(1, counts.height + 1), default=0).fill_null(0).to_numpy()


def _means_by(groups: Rows, values: Floats) -> Floats:
    """Return for each row the mean of its group's values."""
    sizes = np.maximum(np.bincount(groups), 1)
    return np.column_stack([(np.bincount(groups, output) / sizes)[groups] for output in values.T])
