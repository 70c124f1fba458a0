"""How some values fall into bins, and how many independent draws they are worth."""

from typing import Self

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.evaluation.stability import BIN_COUNT, BIN_OF_BLANKS, BIN_OF_RARE_VALUES, StabilityBins
from runner.models.codes import without_codes
from runner.records.recipe import Value
from runner.serving.training_profile import UsualColumn

_FEWEST_ENTITIES_OF_A_LEVEL = 10
"""A rarer value is among the commonest by luck, and so seems commoner than later rows will find it."""


class Tally(Value):
    """The rows in each bin of a `StabilityBins`, without the empty bins at the end."""

    counts: tuple[float, ...]
    design_effect: float = 1
    """How many of the rows tell as much as one independent draw would."""
    rows_of_an_entity: float = 1
    """How many rows share a row's entity, such as its customer, on average."""
    unseen: float = 0
    """The rows with a category that training did not know, or with a number far outside its range."""

    @classmethod
    def of(cls, places: Rows, entities: Rows, unseen: float = 0, weights: Floats | None = None) -> Self:
        """Count rows by their bin. With `weights`, each bin gets the rows that its share of the weight stands for."""
        _, entity_of_row, sizes = np.unique(entities, return_inverse=True, return_counts=True)
        effect = _design_effect(places, entity_of_row, sizes)
        if weights is not None:
            weights = weights / weights.mean()
            effect *= float(np.mean(weights**2))
        return cls(
            counts=tuple(np.bincount(places, weights).round(3)),
            design_effect=effect,
            rows_of_an_entity=float(sizes @ sizes) / len(places),
            unseen=unseen,
        )

    @property
    def in_bins(self) -> Floats:
        """The rows in every bin."""
        return np.pad(self.counts, (0, BIN_COUNT - len(self.counts)))

    @property
    def rows(self) -> float:
        """The number of values, blanks included."""
        return sum(self.counts)

    @property
    def draws(self) -> float:
        """The number of independent rows that would tell as much."""
        return self.rows / self.design_effect

    @property
    def blank_share(self) -> float:
        """The share of the rows that have neither a value nor a special code."""
        return float(self.in_bins[BIN_OF_BLANKS] / self.rows)

    @property
    def unseen_share(self) -> float:
        """The share of the rows that are `unseen`."""
        return min(self.unseen / self.rows, 1)

    @property
    def likeness(self) -> float:
        """How alike the rows of one entity are, from 0 to 1: their intraclass correlation."""
        if self.rows_of_an_entity == 1:
            return 0
        return min((self.design_effect - 1) / (self.rows_of_an_entity - 1), 1)

    def plus(self, other: "Tally") -> "Tally":
        """Return the tally of both sets of rows."""
        weights = [self.rows, other.rows]
        return Tally(
            counts=tuple(np.trim_zeros(self.in_bins + other.in_bins, "b")),
            design_effect=float(np.average([self.design_effect, other.design_effect], weights=weights)),
            rows_of_an_entity=float(np.average([self.rows_of_an_entity, other.rows_of_an_entity], weights=weights)),
            unseen=self.unseen + other.unseen,
        )


def bins_for(values: pl.Series, entities: Rows) -> StabilityBins:
    """Return the bins of some values. A category needs several entities to have one of its own."""
    bins = StabilityBins.learn(values)
    if not bins.levels:
        return bins
    holders = np.bincount(pl.DataFrame({"bin": bins.places(values), "entity": entities}).unique()["bin"].to_numpy())
    levels = [level for place, level in enumerate(bins.levels) if holders[place] >= _FEWEST_ENTITIES_OF_A_LEVEL]
    return StabilityBins(levels=tuple(levels))


def count_unseen(values: pl.Series, usual: UsualColumn) -> int:
    """Return how many values are categories that training did not know, or numbers far outside its range."""
    stated = without_codes(values).drop_nulls()
    if values.dtype == pl.String:
        return int((~stated.is_in(list(usual.vocabulary.values))).sum()) if usual.vocabulary else 0
    return len(usual.numbers.far_values(stated)) if usual.numbers else 0


def ranks_of_bins(counts: Floats) -> Floats:
    """Return the middle rank of each bin of numbers, about 0. Blanks and special values have no rank, and get 0."""
    ordered = counts[:BIN_OF_RARE_VALUES]
    ranks = np.zeros(len(counts))
    if ordered.any():
        ranks[: len(ordered)] = (np.cumsum(ordered) - ordered / 2) / ordered.sum() - 0.5
    return ranks


def _design_effect(places: Rows, entity_of_row: Rows, sizes: Rows) -> float:
    """Return by how much it widens the variance that an entity's rows are alike.

    That is the largest of Rao and Scott's mean over the bins, the effect on the mean rank, and that on the blanks.
    """
    counts = np.bincount(places, minlength=BIN_COUNT).astype(float)
    filled = np.flatnonzero(counts)
    if len(sizes) == len(places) or len(filled) < 2:
        return 1.0
    cells = entity_of_row * len(filled) + np.searchsorted(filled, places)
    by_entity = np.bincount(cells, minlength=len(sizes) * len(filled)).reshape(len(sizes), len(filled))
    excess = by_entity - np.outer(sizes, counts[filled] / len(places))
    effects = [1.0, float(((excess**2).sum(axis=0) / counts[filled]).sum() / (len(filled) - 1))]
    for of_bins in (ranks_of_bins(counts)[filled], (filled == BIN_OF_BLANKS).astype(float)):
        centred = of_bins - np.average(of_bins, weights=counts[filled])
        if (spread := counts[filled] @ centred**2) > 0:
            effects.append(float(((excess @ centred) ** 2).sum() / spread))
    return max(effects)
