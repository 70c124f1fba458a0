"""Turns a query into a feature set: what it reads and returns is found without running it on a row."""

import re
from collections.abc import Mapping
from typing import cast

import polars as pl
import pyarrow as pa

from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.data.column_types import DTYPES
from runner.errors import UnknownName
from runner.features.confined import QueryDescription
from runner.features.engine import FeatureEngine
from runner.records.recipe import Feature, FeatureSet, Kind, Recipe, qualified
from runner.records.storage import digest
from runner.workers.limits import Limits
from runner.workers.messages import Message

# The tables that feature code may read, each with the kinds of its columns.
TableKinds = Mapping[str, Mapping[str, Kind]]
# The tables that some feature code does read, each with the columns that it uses.
Reads = Mapping[str, list[str]]

_MOST_REASON_CHARACTERS = 500


def describe_sql(engine: FeatureEngine, sql: str, tables: TableKinds, parent: Recipe, limits: Limits) -> FeatureSet:
    """Return the feature set of a query over these tables, or end the round if the query is faulty or forbidden."""
    task = Message({"task": "describe", "sql": sql, "memory": limits.memory}, empty_tables(tables))
    (reply,) = engine.pool.run([task], limits)
    if message := reply.values.get("error"):
        quoted_names = re.findall(r'"([^"]+)"', message.splitlines()[0])
        raise UnknownName("sql", " ".join(message.split())[:_MOST_REASON_CHARACTERS], message, quoted_names)
    description = cast(QueryDescription, reply.values)
    return new_feature_set(sql, description["reads"], parent).model_copy(
        update={"sql": sql, "features": _features_of(description, parent), "oldest": description["oldest"]}
    )


def empty_tables(tables: TableKinds) -> dict[str, pa.Table]:
    """Return the tables as feature code sees them, but with no rows."""
    empty = {}
    for table, kinds in tables.items():
        schema: dict[str, pl.DataType] = {ROW: pl.Int64()}
        if table not in (BASE, FEATURES):
            schema[AGE] = pl.Float64()
        schema |= {column: DTYPES[kind] for column, kind in kinds.items()}
        empty[table] = pl.DataFrame(schema=schema).to_arrow()
    return empty


def new_feature_set(code: str, reads: Reads, parent: Recipe) -> FeatureSet:
    """Return a feature set that has only its reads and its definition, a hash of the code and all that it builds on."""
    computed = parent.computed()
    definitions_beneath = []
    for name in reads.get(FEATURES, ()):
        feature_set, _ = computed[name]
        definitions_beneath.append(feature_set.definition)
    return FeatureSet(
        definition=digest([code.strip(), reads, definitions_beneath]),
        name="",
        hypothesis="",
        round=0,
        reads={table: tuple(columns) for table, columns in reads.items()},
    )


def raw_sources(reads: Reads, parent: Recipe, behind: list[str] | None = None) -> tuple[str, ...]:
    """Return the raw columns behind an output. `behind` are the lower-case names that it may depend on, if known."""
    computed = parent.computed()
    sources: set[str] = set()
    for table, columns in reads.items():
        used = [column for column in columns if behind is None or column.lower() in behind]
        if table == FEATURES:
            for name in used:
                _, feature = computed[name]
                sources.update(feature.sources)
        elif used:
            sources.update(qualified(table, column) for column in used)
        elif table != BASE:
            # That a row has events at all, or when, can leak without any column being named.
            sources.add(qualified(table, "*"))
    return tuple(sorted(sources))


def _features_of(description: QueryDescription, parent: Recipe) -> tuple[Feature, ...]:
    behind_outputs = description["behind"]
    features = []
    for position, (name, kind) in enumerate(description["outputs"]):
        if name.lower() == ROW:
            continue
        behind = None if behind_outputs is None else behind_outputs[position]
        sources = raw_sources(description["reads"], parent, behind)
        features.append(Feature(name=name, kind=cast(Kind, kind), sources=sources))
    return tuple(features)
