"""Tells which later rows the model was trained on. They would flatter its scores, and hide drift."""

import numpy as np
import polars as pl

from runner.data.column_types import days_since_1970
from runner.serving.chance import is_beyond_chance
from runner.serving.row_hashes import RowHashes

_MOST_COINCIDENCE = 0.05
"""Cells tell a row only if no more than this share of new rows would have a training row's by chance."""


class TrainedRows:
    """The rows that a final model was trained on."""

    def __init__(self, hashes: RowHashes, last_decision: float | None) -> None:
        """`last_decision` is the time of the last of them, in days since 1970."""
        self._hashes = hashes
        self._last_decision = last_decision
        self._coincidence = int(pl.Series(hashes.of_cells).is_duplicated().sum()) / len(hashes.of_cells)

    def among(self, later: RowHashes, has_ids: bool, times: pl.Series | None, warnings: list[str]) -> np.ndarray:
        """Mark the later rows that are training rows, and add a warning if that cannot be told."""
        if has_ids:
            return np.isin(later.of_identity, self._hashes.of_identity)
        are_alike = np.isin(later.of_cells, self._hashes.of_cells)
        none = np.zeros(len(are_alike), bool)
        if not are_alike.any():
            return none
        if self._coincidence <= _MOST_COINCIDENCE:
            return are_alike if is_beyond_chance(float(are_alike.mean()), self._coincidence, len(none)) else none
        if times is not None and self._last_decision is not None:
            return np.asarray(days_since_1970(times).to_numpy() <= self._last_decision)
        warnings.append(
            "The rows have no id, and many are alike in all that the model reads, so any that it was trained on "
            "cannot be told from new ones. Leave those out of the input."
        )
        return none
