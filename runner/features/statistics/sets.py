"""A set of statistics for a frame of rows: in training, and from the state that a final model keeps.

The state of statistics among training rows is a table for each. That of statistics among earlier rows is those rows'
times and cells, which later rows then have as their past.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.contract.data_section import BASE, FEATURES
from runner.data.folds import LearningParts
from runner.data.labels import Rows
from runner.data.layout import Layout
from runner.features.statistics import training
from runner.features.statistics.cells import Cells, Hashes, as_feature, as_numbers, combined, hashes_of
from runner.features.statistics.earlier import Timeline
from runner.features.statistics.training import GroupTable, Labelled
from runner.records.arrays import as_stored, from_stored
from runner.records.recipe import FeatureSet
from runner.records.statistics import Statistic
from runner.threads import in_order_from_threads

_BITS_DROPPED_FROM_A_HASH = np.uint64(12)
"""A text's hash loses this many bits, and then fits in a number without rounding."""
_FEWEST_ROWS_FOR_THREADS = 30_000
_MOST_THREADS = 8
"""Each holds a few arrays as long as the rows."""


class StatisticsOfRows:
    """Computes one set's statistics for these rows. `features` are their row features, by name."""

    def __init__(
        self,
        feature_set: FeatureSet,
        rows: pl.DataFrame,
        features: Mapping[str, pl.Series],
        layout: Layout,
        threads: int = 1,
    ) -> None:
        self._threads = min(threads, _MOST_THREADS) if rows.height >= _FEWEST_ROWS_FOR_THREADS else 1
        self._statistics = feature_set.statistics
        self._rows = rows
        self._layout = layout
        self._columns = {name: rows[name] for name in feature_set.open_reads(BASE)}
        self._columns |= {name: features[name] for name in feature_set.open_reads(FEATURES)}
        self._cells = Cells(self._columns)

    def on_fold(self, labelled: Labelled, parts: LearningParts, scored: Rows) -> pl.DataFrame:
        """Return the statistics among a fold's training rows: for those rows, and then for the scored ones."""

        def column_of(statistic: Statistic) -> pl.Series:
            table = training.learn(statistic, self._cells, labelled)
            looked_up = table.look_up(self._cells.groups(statistic.by).of_row[scored])
            in_training = training.values_in_training(statistic, table, self._cells, labelled, parts)
            values = np.concatenate([in_training, training.values_from(statistic, looked_up, self._cells, scored)])
            return as_feature(statistic.name, values)

        return self._frame_of(column_of)

    def fit(self, labelled: Labelled) -> dict[str, Any]:
        """Return the state of statistics among training rows. It holds only the groups that those rows have."""
        keys = {}
        tables = {}
        for statistic in self._statistics:
            table = training.learn(statistic, self._cells, labelled)
            is_seen = table.sizes > 0
            if _key_name(statistic) not in keys:
                keys[_key_name(statistic)] = as_stored(self._cells.groups(statistic.by).keys[is_seen])
            default = None if np.isnan(table.default) else table.default
            tables[statistic.name] = {"values": as_stored(table.values[is_seen]), "default": default}
        return {"keys": keys, "tables": tables}

    def apply(self, state: Mapping[str, Any]) -> pl.DataFrame:
        """Return statistics among training rows for every row, from the state that `fit` returned."""
        every_row = np.arange(self._rows.height)
        columns = []
        for statistic in self._statistics:
            known_keys = from_stored(state["keys"][_key_name(statistic)])
            stored = state["tables"][statistic.name]
            default = np.nan if stored["default"] is None else stored["default"]
            table = GroupTable(from_stored(stored["values"]), np.ones(len(known_keys), np.int64), default)
            groups = self._cells.groups(statistic.by)
            places = np.minimum(np.searchsorted(known_keys, groups.keys), len(known_keys) - 1)
            looked_up = table.look_up(np.where(known_keys[places] == groups.keys, places, -1)[groups.of_row])
            values = training.values_from(statistic, looked_up, self._cells, every_row)
            columns.append(as_feature(statistic.name, values).cast(pl.Float64))
        return pl.DataFrame(columns)

    def among_earlier(self, past: Mapping[str, Any] | None = None, ids: pl.Series | None = None) -> pl.DataFrame:
        """Return statistics among earlier rows for every row. Those are these rows, and those that `as_past` kept.

        A kept row that is among these rows too counts once. It is known by its time, its cells and its id.
        """
        times = self._times()
        columns = self._columns_as_numbers()
        if past is not None:
            is_other = ~self._are_among_these_rows(past, ids)
            times = np.concatenate([times, from_stored(past["times"])[is_other]])
            for name, own in columns.items():
                columns[name] = np.concatenate([own, from_stored(past["columns"][name])[is_other]])
        timeline = Timeline(times)
        cells = Cells({name: pl.Series(values) for name, values in columns.items()})

        def column_of(statistic: Statistic) -> pl.Series:
            values = timeline.values(statistic, cells)[: self._rows.height]
            return as_feature(statistic.name, values).cast(pl.Float64)

        return self._frame_of(column_of)

    def as_past(self, ids: pl.Series) -> dict[str, Any]:
        """Return the state by which the first rows, which have these ids, are the past of rows that are scored."""
        kept = slice(len(ids))
        times = self._times()[kept]
        row_hashes = self._row_hashes(None)[kept]
        return {
            "times": as_stored(times),
            "last_time": float(np.nanmax(times)),
            "longest_pause": float(np.diff(np.unique(times)).max(initial=0)),
            "columns": {name: as_stored(values[kept]) for name, values in self._columns_as_numbers().items()},
            "rows": as_stored(row_hashes),
            "rows_by_id": as_stored(combined([row_hashes, hashes_of(ids)])),
        }

    def _frame_of(self, column_of: Callable[[Statistic], pl.Series]) -> pl.DataFrame:
        """Return a column for each statistic. Those of one key share their groups, and so they share a thread."""
        by_key: dict[tuple[str, ...], list[Statistic]] = {}
        for statistic in self._statistics:
            by_key.setdefault(statistic.by, []).append(statistic)
        batches = in_order_from_threads(lambda alike: list(map(column_of, alike)), by_key.values(), self._threads)
        columns = {column.name: column for batch in batches for column in batch}
        return pl.DataFrame([columns[statistic.name] for statistic in self._statistics])

    def _are_among_these_rows(self, past: Mapping[str, Any], ids: pl.Series | None) -> NDArray[np.bool_]:
        """Return for each kept row whether it is one of these rows too."""
        if ids is not None:
            return np.isin(from_stored(past["rows_by_id"]), self._row_hashes(ids))
        # Rows that are alike are paired off, one with one.
        is_among = np.isin(_numbered_copies(from_stored(past["rows"])), _numbered_copies(self._row_hashes(None)))
        # New rows may begin at the last instant of training, and look like some of its rows.
        is_last = from_stored(past["times"]) == past["last_time"]
        if not is_among[is_last].all():
            is_among[is_last] = False
        return is_among

    def _times(self) -> np.ndarray:
        times = self._rows[str(self._layout.data.time)].cast(pl.Datetime("us"))
        return as_numbers(self._layout.earliest_decision_times(times))

    def _columns_as_numbers(self) -> dict[str, np.ndarray]:
        """Return the columns that the set reads. A text becomes a number that stands for it, so none is kept."""
        columns = {}
        for name, column in self._columns.items():
            if column.dtype == pl.String:
                columns[name] = (hashes_of(column) >> _BITS_DROPPED_FROM_A_HASH).astype(float)
            else:
                columns[name] = as_numbers(column)
        return columns

    def _row_hashes(self, ids: pl.Series | None) -> Hashes:
        hashes = combined([hashes_of(pl.Series(self._times())), self._cells.keys(sorted(self._columns))])
        return hashes if ids is None else combined([hashes, hashes_of(ids)])


def apply_statistics(
    feature_set: FeatureSet,
    rows: pl.DataFrame,
    features: Mapping[str, pl.Series],
    layout: Layout,
    state: Mapping[str, Any],
    ids: pl.Series | None,
) -> pl.DataFrame:
    """Return a set's statistics for rows to score, from the state that a final model keeps of it."""
    statistics = StatisticsOfRows(feature_set, rows, features, layout)
    if feature_set.learns:
        return statistics.apply(state)
    return statistics.among_earlier(state, ids if layout.data.id else None)


def _key_name(statistic: Statistic) -> str:
    return json.dumps(statistic.by)


def _numbered_copies(hashes: Hashes) -> Hashes:
    """Return hashes that also tell the first of several equal ones from the second, and so on."""
    numbers = pl.DataFrame({"hash": hashes}).select(pl.int_range(pl.len()).over("hash")).to_series()
    return combined([hashes, numbers.to_numpy().astype(np.uint64)])
