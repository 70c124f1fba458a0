"""Turns an agent's Python into a feature set: what it reads and returns is found by running it on a sample."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from runner.contract.data_section import BASE, ROW
from runner.data.column_types import kind_of
from runner.data.labels import Floats, Rows
from runner.errors import RoundEnded, UnknownName
from runner.features import python_calls
from runner.features.batches import Batch, Columns
from runner.features.clock_test import clock_test
from runner.features.confined import MAX_OUTPUTS
from runner.features.engine import FeatureEngine
from runner.features.library import is_library_tool
from runner.features.python_rehearsals import names_on_made_up_rows
from runner.features.python_source import PythonSource
from runner.features.sql_sets import Reads, TableKinds, new_feature_set, raw_sources
from runner.records.recipe import Feature, FeatureSet, Recipe
from runner.records.text import is_reserved
from runner.workers.limits import Limits

_SAMPLE_ROWS = 1500
_LONGEST_NAME = 120
# A word is a run of letters and digits, with any decimals that follow it.
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")


@dataclass(frozen=True, kw_only=True)
class _SampleRun:
    """An agent's code and a sample of rows, on which it can be run with more or fewer of the columns."""

    engine: FeatureEngine
    code: str
    learns: Literal["rows", "labels"] | None
    parent: Recipe
    features: Columns
    training_rows: Rows
    rows: Rows
    """The rows whose outputs are computed: the training rows, and the rest of their cohorts."""
    labels: Floats
    weights: Floats
    limits: Limits

    def feature_set(self, reads: Reads) -> FeatureSet:
        """Return the code's feature set with these reads, and as yet no outputs."""
        return new_feature_set(self.code, reads, self.parent).model_copy(
            update={"python": self.code, "learns": self.learns}
        )

    def result(self, reads: Reads) -> pl.DataFrame:
        """Return what the code returns when it is given only these columns, in the order of `_row`."""
        engine = self.engine
        feature_set = self.feature_set(reads)
        state = None
        if self.learns:
            parts = [self.training_rows]
            (state,) = engine.fit(feature_set, self.features, parts, self.labels, self.weights, self.limits)
        tables = engine.batches.tables(feature_set, self.features, Batch(self.rows, self.rows))
        (result,) = python_calls.apply(engine.sandbox, feature_set, [(tables, state)], self.limits)
        return result.sort(ROW, maintain_order=True)

    def gives(self, expected: pl.DataFrame, reads: Reads) -> bool:
        """Return whether the code runs with only these columns, and returns the expected result."""
        try:
            return self.result(reads).equals(expected)
        except UnknownName:
            return False

    def names_without_data(self, reads: Reads) -> list[str]:
        """Return what the code calls its outputs on made-up rows that have these columns."""
        feature_set = self.feature_set(reads)
        first_row = self.rows[:1]
        tables = self.engine.batches.tables(feature_set, self.features, Batch(first_row, first_row))
        schemas = {name: table.schema for name, table in tables.items()}
        return names_on_made_up_rows(self.engine.sandbox, feature_set, schemas, self.limits)


def describe_python(
    engine: FeatureEngine,
    code: str,
    tables: TableKinds,
    parent: Recipe,
    features: Columns,
    known: tuple[Rows, Floats, Floats],
    limits: Limits,
) -> FeatureSet:
    """Return the feature set of some Python over these tables, or end the round if the code is faulty.

    `known` holds the rows that it may be fitted on, every row's label, and every row's weight. From here on the code
    gets only the columns that it names, if that made no difference on the sample.
    """
    known_rows, labels, weights = known
    source = PythonSource.parse(code)
    learns = source.learns
    training_rows = known_rows[: engine.related.rows_at_once(engine.rows, tables, _SAMPLE_ROWS)]
    sample = _SampleRun(
        engine=engine,
        code=code,
        learns=learns,
        parent=parent,
        features=features,
        training_rows=training_rows,
        rows=np.flatnonzero(np.isin(engine.cohorts, engine.cohorts[training_rows])),
        labels=labels,
        weights=weights,
        limits=limits,
    )
    all_columns = {table: list(columns) for table, columns in tables.items()}
    if not is_library_tool(code):
        clock_test(engine.sandbox, lambda own_limits: replace(sample, limits=own_limits).result(all_columns), limits)
    result = sample.result(all_columns)
    reads = _narrowest_reads(sample, result, all_columns, source.words)

    outputs = result.drop(ROW).get_columns()
    names_without_data = functools.cache(lambda: sample.names_without_data(reads))
    _check_names([output.name for output in outputs], _written_words(code, tables), names_without_data)
    sources = raw_sources(reads, parent)
    new_features = tuple(Feature(name=output.name, kind=kind_of(output.dtype), sources=sources) for output in outputs)
    return sample.feature_set(reads).model_copy(update={"features": new_features})


def _narrowest_reads(sample: _SampleRun, full_result: pl.DataFrame, all_columns: Reads, code_words: set[str]) -> Reads:
    """Return the first of these that gives the full result: the columns that the code names, its tables, or all."""
    named_tables = {table: columns for table, columns in all_columns.items() if table in code_words or table == BASE}
    named_columns = {}
    for table, columns in named_tables.items():
        named_columns[table] = [column for column in columns if column in code_words]
    for reads in (named_columns, named_tables):
        if reads == all_columns or sample.gives(full_result, reads):
            return reads
    return all_columns


def _written_words(code: str, tables: TableKinds) -> set[str]:
    """Return, in lower case, the words of the code and of the names of the tables and their columns."""
    column_names = [column for columns in tables.values() for column in columns]
    return set(_WORD.findall(" ".join([code, *tables, *column_names]).lower()))


def _check_names(names: list[str], written_words: set[str], names_without_data: Callable[[], list[str]]) -> None:
    """End the round unless every output has a name that cannot hold a cell.

    A name goes to the journal and to agents, so it must be made of the code's and the schema's words. A computed one,
    such as `pca_3`, passes if the code also gives it to made-up rows.
    """
    if not 0 < len(names) <= MAX_OUTPUTS:
        raise RoundEnded("failed", "python", f"It must return _row and from 1 to {MAX_OUTPUTS:,} new columns.")
    for position, name in enumerate(names, start=1):
        is_written = set(_WORD.findall(name.lower())) <= written_words
        if len(name) > _LONGEST_NAME or not (is_written or name in names_without_data()):
            reason = f"The name of its output {position} is not written in the code, so it may hold a cell's value."
            raise RoundEnded("failed", "python", f"{reason} Name each output yourself.")
        if not name or is_reserved(name):
            raise RoundEnded("failed", "python", f'The column name "{name}" is reserved. Rename it.')
