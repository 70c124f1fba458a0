"""What an agent's Python reads and returns, found by running it on a sample."""

import contextlib
import functools
import re
from collections.abc import Callable

import numpy as np
import polars as pl

from runner.contract.data_section import BASE, ROW
from runner.data.columns import kind_of
from runner.data.labels import Floats, Rows
from runner.errors import RoundEnded, UnknownName
from runner.features import python_calls
from runner.features.confined import MAX_OUTPUTS
from runner.features.engine import Batch, Columns, Engine
from runner.features.python_source import PythonSource
from runner.features.sql_sets import Reads, Tables, new_set, sources
from runner.records.recipe import Feature, FeatureSet, Recipe
from runner.records.text import is_reserved
from runner.workers.pool import Limits

_SAMPLE = 1500
_LONGEST_NAME = 120
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")


def describe_python(
    engine: Engine,
    code: str,
    tables: Tables,
    parent: Recipe,
    features: Columns,
    known: tuple[Rows, Floats, Floats],
    limits: Limits,
) -> FeatureSet:
    """`known` are rows that it may be fitted on, with every row's label and weight.

    From here on the code gets only the columns that it names, if that made no difference on the sample.
    """
    source, (rows, labels, weights) = PythonSource.parse(code), known
    learns, words = source.learns, source.words
    rows = rows[: engine.related.rows_at_once(engine.rows, tables, _SAMPLE)]
    whole = np.flatnonzero(np.isin(engine.cohorts, engine.cohorts[rows]))

    def as_set(reads: Reads) -> FeatureSet:
        return new_set(code, reads, parent).model_copy(update={"python": code, "learns": learns})

    def result(reads: Reads) -> pl.DataFrame:
        group = as_set(reads)
        state = engine.fit(group, features, [rows], labels, weights, limits)[0] if learns else None
        given = engine.tables(group, features, Batch(whole, whole))
        return python_calls.apply(engine.sandbox, group, [(given, state)], limits)[0].sort(ROW, maintain_order=True)

    everything = {table: list(columns) for table, columns in tables.items()}
    named_tables = {table: columns for table, columns in everything.items() if table in words or table == BASE}
    named = {table: [column for column in columns if column in words] for table, columns in named_tables.items()}
    full = result(everything)
    reads = next(r for r in (named, named_tables, everything) if r == everything or _agrees(full, r, result))

    def on_made_up_rows() -> list[str]:
        given = engine.tables(as_set(reads), features, Batch(whole[:1], whole[:1]))
        return python_calls.names_without_data(engine.sandbox, as_set(reads), given, limits)

    _check_names([name for name in full.columns if name != ROW], code, tables, functools.cache(on_made_up_rows))
    behind = sources(reads, parent)
    outputs = [Feature(name=c.name, kind=kind_of(c.dtype), sources=behind) for c in full.drop(ROW)]
    return as_set(reads).model_copy(update={"features": tuple(outputs)})


def _agrees(full: pl.DataFrame, reads: Reads, result: Callable[[Reads], pl.DataFrame]) -> bool:
    with contextlib.suppress(UnknownName):
        return result(reads).equals(full)
    return False


def _check_names(names: list[str], code: str, tables: Tables, innocent: Callable[[], list[str]]) -> None:
    """A name goes to the journal and to agents, so it must be made of the code's and the schema's words.

    A computed one, such as `pca_3`, passes if the code also gives it to made-up rows.
    """
    if not 0 < len(names) <= MAX_OUTPUTS:
        raise RoundEnded("failed", "python", f"It must return _row and from 1 to {MAX_OUTPUTS:,} new columns.")
    written = " ".join([code, *tables, *(column for columns in tables.values() for column in columns)]).lower()
    words = set(_WORD.findall(written))
    for position, name in enumerate(names, start=1):
        if len(name) > _LONGEST_NAME or not (set(_WORD.findall(name.lower())) <= words or name in innocent()):
            reason = f"The name of its output {position} is not written in the code, so it may hold a cell's value."
            raise RoundEnded("failed", "python", f"{reason} Name each output yourself.")
        if not name or is_reserved(name):
            raise RoundEnded("failed", "python", f'The column name "{name}" is reserved. Rename it.')
