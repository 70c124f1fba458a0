"""How many bins an input may have, and how small one may be."""

from typing import NamedTuple, Self

from runner.families.scorecards.rules import CardRules
from runner.families.training import Training

_FEWEST_ROWS_IN_A_BIN = 5


class BinLimits(NamedTuple):
    """The limits on the bins that a fit chooses. They do not bind those of blanks and of special values."""

    most_bins: int
    least_weight: float

    @classmethod
    def of(cls, training: Training, rules: CardRules) -> Self:
        """Return the contract's limits or, where it states none, the model's own."""
        share = training.params["min_bin_share"] if rules.min_bin_share is None else rules.min_bin_share
        return cls(rules.max_bins or training.params["bins"], max(share * len(training.matrix), _FEWEST_ROWS_IN_A_BIN))
