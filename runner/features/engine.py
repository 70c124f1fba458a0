"""Runs feature code in workers, on rows that trusted code has already cut at their decision times."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from runner.contract.data_section import ROW
from runner.data.key_index import KeyHashes
from runner.data.labels import Floats, Rows
from runner.data.whole_tables import WholeTables
from runner.features import python_calls
from runner.features.batches import Batch, BatchWriter, Columns
from runner.features.outputs import aligned_with_rows
from runner.features.python_calls import ArrowTables
from runner.features.statistics.sets import StatisticsOfRows
from runner.features.statistics.training import Labelled
from runner.records.recipe import FeatureSet
from runner.workers.limits import Limits, in_steps, out_of_memory
from runner.workers.messages import LABELS, label_columns
from runner.workers.pool import TaskRunner
from runner.workers.sandbox.host import Sandbox

_MOST_ROWS_IN_A_CHUNK = 48_000
# Up to so many rows are not split just to share them among workers.
_ROWS_NOT_WORTH_SHARING = 200
# A cell takes 8 bytes, and is held while it is sorted, in its message, and in the sandbox.
_BYTES_FOR_A_CELL = 32


class FeatureEngine:
    """Computes feature sets for one frame of rows: SQL in the `pool`, and Python in the `sandbox`.

    Wherever a method takes `features`, they are the values that the code may read as the table `features`.
    """

    def __init__(self, rows: pl.DataFrame, related: WholeTables, pool: TaskRunner, sandbox: Sandbox) -> None:
        self.rows = rows
        self.related = related
        self.data = related.layout.data
        self.pool = pool
        self.sandbox = sandbox
        self.batches = BatchWriter(rows, related)
        self.cohorts = _cohort_numbers(rows, self.data.cohort)
        """A number for each row, which it shares with the rows that it may be compared with."""
        self.cohort_count = pl.Series(self.cohorts).n_unique()

    def rows_at_once(self, feature_set: FeatureSet, most: int) -> int:
        """Return how many rows, up to about `most`, can be cut together with the events that a set reads."""
        return self.related.rows_at_once(self.rows, feature_set.reads.keys(), most, feature_set.oldest)

    def reads_events(self, feature_set: FeatureSet) -> bool:
        """Return whether a set reads any of the contract's related tables."""
        return any(table in self.data.tables for table in feature_set.reads)

    def compute(self, feature_set: FeatureSet, features: Columns, limits: Limits, state: Any = None) -> pl.DataFrame:
        """Return every output of a set for every row. A fitted set needs the `state` that it has learned."""
        (values,) = self.compute_parts(feature_set, features, [(np.arange(self.rows.height), state)], limits)
        return values

    def compute_parts(
        self, feature_set: FeatureSet, features: Columns, parts: Sequence[tuple[Rows, Any]], limits: Limits
    ) -> list[pl.DataFrame]:
        """Return a set's outputs for each part, which is some rows and the state under which to compute them."""
        if feature_set.statistics:
            statistics = self.statistics(feature_set, features)
            if feature_set.reads_earlier_rows:
                of_every_row = statistics.among_earlier()
                return [of_every_row[rows] for rows, _ in parts]
            return [statistics.apply(state)[rows] for rows, state in parts]
        chunk_size = self._chunk_size(feature_set, parts)
        places = self.related.places_on_disk(self.rows, feature_set.reads)
        chunks_by_part = []
        batches = []
        for rows, state in parts:
            chunks = self._chunks(rows, chunk_size, places)
            chunks_by_part.append(chunks)
            batches += [Batch(rows[positions], rows[positions], state=state) for positions in chunks]
        results = iter(self.run(feature_set, features, batches, limits))
        frames = []
        for chunks in chunks_by_part:
            in_chunk_order = pl.concat([next(results) for _ in chunks], how="vertical_relaxed")
            frames.append(in_chunk_order[np.argsort(np.concatenate(chunks))])
        return frames

    def run(
        self, feature_set: FeatureSet, features: Columns, batches: list[Batch], limits: Limits
    ) -> list[pl.DataFrame]:
        """Call a set's code once for each batch, and return each batch's outputs in the order of its rows."""
        if feature_set.python:
            language = "python"
            results = self._run_python(feature_set, features, batches, limits)
        else:
            language = "sql"
            results = self._run_sql(feature_set, features, batches, limits)
        return [
            aligned_with_rows(result, batch.numbers, language) for result, batch in zip(results, batches, strict=True)
        ]

    def fit(
        self,
        feature_set: FeatureSet,
        features: Columns,
        parts: Sequence[Rows],
        labels: Floats,
        weights: Floats,
        limits: Limits,
    ) -> list[Any]:
        """Return the state that a fitted set learns from each part's rows. It is sent no other row or label."""
        if feature_set.statistics:
            statistics = self.statistics(feature_set, features)
            return [statistics.fit(Labelled(rows, labels, weights)) for rows in parts]
        self._refuse_more_than_fits(feature_set, max(len(rows) for rows in parts), limits)
        calls = (self._training_tables(feature_set, features, np.sort(rows), labels, weights) for rows in parts)
        return python_calls.fit(self.sandbox, feature_set.python, calls, limits)

    def statistics(self, feature_set: FeatureSet, features: Columns) -> StatisticsOfRows:
        """Return what computes a set of statistics for the engine's rows, in this process."""
        threads = self.sandbox.contract.resources.worker_count
        return StatisticsOfRows(feature_set, self.rows, features, self.related.layout, threads)

    def _run_python(
        self, feature_set: FeatureSet, features: Columns, batches: list[Batch], limits: Limits
    ) -> list[pl.DataFrame]:
        calls = ((self.batches.tables(feature_set, features, batch), batch.state) for batch in batches)
        results = python_calls.apply(self.sandbox, feature_set, calls, limits)
        return [python_calls.conformed(result, feature_set) for result in results]

    def _run_sql(
        self, feature_set: FeatureSet, features: Columns, batches: list[Batch], limits: Limits
    ) -> list[pl.DataFrame]:
        tasks = (
            self.batches.sql_task(feature_set, features, batch, limits.memory, self.pool.is_local)
            for batch in in_steps(batches, "batch of rows", limits)
        )
        replies = self.pool.run(tasks, limits)
        if any(reply.values.get("out_of_memory") for reply in replies):
            raise out_of_memory(limits.memory or 0)
        return [pl.DataFrame(reply.tables["result"]) for reply in replies]

    def _refuse_more_than_fits(self, feature_set: FeatureSet, rows: int, limits: Limits) -> None:
        """End the round if a fit's events, which it takes all at once, would not fit in memory."""
        for table, columns in feature_set.reads.items():
            events = rows * self.related.events_per_row(self.rows, [table], feature_set.oldest)
            if limits.memory and events * (len(columns) + 2) * _BYTES_FOR_A_CELL > limits.memory:
                raise out_of_memory(limits.memory)

    def _training_tables(
        self, feature_set: FeatureSet, features: Columns, rows: Rows, labels: Floats, weights: Floats
    ) -> ArrowTables:
        if not np.isfinite(labels[rows]).all():
            raise ValueError("a sealed label reached a fit")
        tables = self.batches.tables(feature_set, features, Batch(rows, rows))
        if feature_set.learns == "labels":
            tables[LABELS] = pa.table({ROW: rows, **label_columns(labels[rows]), "weight": weights[rows]})
        return tables

    def _chunk_size(self, feature_set: FeatureSet, parts: Sequence[tuple[Rows, Any]]) -> int:
        size = self.rows_at_once(feature_set, _MOST_ROWS_IN_A_CHUNK)
        if feature_set.sql and len(parts) == 1 and self.reads_events(feature_set):
            # A query over events is split at least in two, so that no worker does it alone.
            rows, _ = parts[0]
            size = min(size, max(len(rows) // 2 + 1, _ROWS_NOT_WORTH_SHARING))
        return size

    def _chunks(self, rows: Rows, chunk_size: int, places: KeyHashes | None) -> list[Rows]:
        """Split rows into even chunks of about this size that keep each cohort whole. Return positions among them.

        Rows with near `places` on disk go together, so that each part of a table is read by few chunks.
        """
        cohorts = self.cohorts[rows]
        if places is not None:
            located = pl.DataFrame({"place": places[rows], "cohort": cohorts})
            cohorts = (
                located.select(pl.struct(pl.min("place").over("cohort"), "cohort").rank("dense")).to_series().to_numpy()
            )
        _, cohort_of_row, cohort_sizes = np.unique(cohorts, return_inverse=True, return_counts=True)
        chunk_count = math.ceil(len(rows) / chunk_size)
        rows_before_cohort = np.cumsum(cohort_sizes) - cohort_sizes
        chunk_of_row = (rows_before_cohort * chunk_count // len(rows))[cohort_of_row]
        return [np.flatnonzero(chunk_of_row == chunk) for chunk in np.unique(chunk_of_row)]


def _cohort_numbers(rows: pl.DataFrame, cohort_column: str | None) -> Rows:
    """Return a number for each row's cohort. A row with none, or with a blank one, is a cohort of its own."""
    positions = np.arange(rows.height)
    if not cohort_column:
        return positions
    ranks = rows[cohort_column].rank("dense").cast(pl.Int64).to_numpy()
    return np.where(np.isnan(ranks), -1 - positions, ranks).astype(np.int64)
