"""The values that monitoring watches for some decisions. Training rows and later ones are looked at in this one way.

A related table is looked at through the decisions: each brings the rows that it sees. So a table of twelve regions
counts as often as its regions are applied from, and nothing that lies in a decision's future counts at all.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from runner.contract.codes import code_column
from runner.contract.data_section import AGE, BASE, ROW
from runner.data.frames import KEY, link_column
from runner.data.labels import Floats, Rows, Target
from runner.data.layout import Layout
from runner.data.special_values import with_partners
from runner.data.whole_tables import WholeTables
from runner.evaluation.conditions import SCORE
from runner.features.new_rows import columns_read
from runner.fitting.inputs import as_input
from runner.models.codes import marked
from runner.records.recipe import Recipe, qualified
from runner.serving.seen_tables import oldest_event_read
from runner.serving.training_profile import names_rows

_MOST_DECISIONS_CUT = 5000
_FEWEST_DECISIONS_CUT = 500
_EVENTS_CUT = 200_000
_MOST_EVENTS_OF_A_DECISION = 4
"""One customer with thousands of events must not outweigh all the others."""

WatchedKind = Literal["score", "column", "feature", "fitted feature", "rows seen", "newest row", "key"]
"""The last three are of a related table: how many of its rows a decision sees, which is blank for none; the age of the
newest; and whether the table has the decision's key at all, which is blank if not."""


class Subject(NamedTuple):
    """Something that is watched."""

    kind: WatchedKind
    name: str
    """Its name for users: a column as the contract spells it, a feature, a table, or `SCORE`."""
    table: str = BASE
    part: str = ""
    """A column's name within its table, or the class or the target of one score among several."""


class WatchedValues(NamedTuple):
    """A subject's values, in the form of a model's inputs, and the decision that each belongs to."""

    values: pl.Series
    decisions: Rows


def watched_scores(target: Target, predictions: Floats) -> dict[Subject, WatchedValues]:
    """Return each output of some predictions."""
    parts = output_names(target) if target.outputs > 1 else ("",)
    decisions = np.arange(len(predictions))
    return {
        Subject("score", SCORE, part=part): WatchedValues(as_input(pl.Series(values), None), decisions)
        for part, values in zip(parts, predictions.T, strict=True)
    }


def output_names(target: Target) -> tuple[str, ...]:
    """Return the class or the target that each of a model's outputs is for."""
    return target.classes if target.task == "multiclass" else target.names


def watched_inputs(
    recipe: Recipe, rows: pl.DataFrame, related: WholeTables, inputs: Mapping[str, pl.Series]
) -> dict[Subject, WatchedValues]:
    """Return a recipe's inputs for these rows, the raw columns behind its features, and how its joins fare."""
    layout = related.layout
    reads = columns_read(layout, recipe)
    times = rows[layout.data.time] if layout.data.time else None
    decisions = np.arange(rows.height)
    watched = {}
    for name in dict.fromkeys([*recipe.columns, *_measured_columns(BASE, reads[BASE], layout)]):
        values = inputs[name] if name in recipe.columns else _as_coded_input(rows, BASE, name, layout, times)
        watched[Subject("column", name, BASE, name)] = WatchedValues(values, decisions)
    row_features = recipe.row_features()
    for name in recipe.features:
        subject = Subject("feature" if name in row_features else "fitted feature", name)
        watched[subject] = WatchedValues(inputs[name], decisions)
    return watched | dict(_of_related_tables(recipe, rows, related, reads))


def _measured_columns(table: str, read_names: set[str], layout: Layout) -> list[str]:
    """Return those of a table's columns that are read, and are neither keys, nor times of rows, nor tensors."""
    data = layout.data
    wanted = with_partners(read_names, data, table) - {code_column(name) for name in data.codes_of(table)}
    return [
        name
        for name, column_type in layout.types[table].items()
        if name in wanted - layout.keys(table) and column_type.kind != "tensor" and not names_rows(table, name, layout)
    ]


def _as_coded_input(frame: pl.DataFrame, table: str, name: str, layout: Layout, times: pl.Series | None) -> pl.Series:
    values = as_input(frame[name], times)
    if codes := layout.data.codes_of(table).get(name):
        return marked(values, frame[code_column(name)].cast(pl.Enum(codes)).to_physical())
    return values


def _of_related_tables(
    recipe: Recipe, rows: pl.DataFrame, related: WholeTables, reads: Mapping[str, set[str]]
) -> Iterator[tuple[Subject, WatchedValues]]:
    """Yield what a sample of the decisions sees of each table. A child is asked only for those that see its parent."""
    layout = related.layout
    data = layout.data
    numbered = rows.with_columns(pl.int_range(rows.height, dtype=pl.Int64).alias(ROW))
    reached = {BASE: np.random.RandomState(0).permutation(rows.height)}
    for table in data.parents_first(reads):
        oldest = oldest_event_read(table, recipe)
        decisions = reached[data.parent_of(table)][: _decisions_to_cut(table, numbered, related, oldest)]
        reached[table] = decisions
        if not len(decisions):
            continue
        names = _measured_columns(table, reads[table], layout)
        events = pl.DataFrame(
            related.cut(numbered[decisions], table, sorted(with_partners(names, data, table)), oldest)
        )
        seen = events.group_by(ROW).agg(count=pl.len(), age=pl.col(AGE).min())
        seen = pl.DataFrame({ROW: decisions}).join(seen, on=ROW, how="left", maintain_order="left")
        reached[table] = seen.drop_nulls("count")[ROW].to_numpy()
        yield Subject("rows seen", table, table), WatchedValues(as_input(seen["count"], None), decisions)
        yield Subject("key", table, table), _matches(table, numbered[decisions], related)
        if data.tables[table].is_events:
            ages = as_input(seen.drop_nulls("count")["age"], None)
            yield Subject("newest row", table, table), WatchedValues(ages, reached[table])

        events = events[np.random.RandomState(0).permutation(events.height)]
        events = events.filter(pl.int_range(pl.len()).over(ROW) < _MOST_EVENTS_OF_A_DECISION)
        times = rows[data.time].gather(events[ROW]) if data.time else None
        for name in names:
            values = WatchedValues(_as_coded_input(events, table, name, layout, times), events[ROW].to_numpy())
            yield Subject("column", qualified(table, name), table, name), values


def _decisions_to_cut(table: str, rows: pl.DataFrame, related: WholeTables, oldest: float | None) -> int:
    affordable = int(_EVENTS_CUT / max(related.events_per_row(rows, [table], oldest), 1))
    return related.rows_at_once(rows, [table], min(max(affordable, _FEWEST_DECISIONS_CUT), _MOST_DECISIONS_CUT), oldest)


def _matches(table: str, decisions: pl.DataFrame, related: WholeTables) -> WatchedValues:
    """Return 1 for each decision that is linked to any row of a table, visible or not, and else a blank."""
    lineage = related.layout.data.lineage(table)
    links = decisions.select(ROW, pl.col(link_column(lineage[0])).alias(KEY))
    for parent, child in pairwise(lineage):
        parent_rows = related.rows_of(parent, links[KEY], [link_column(child)])
        links = links.join(parent_rows.select(KEY, link_column(child)).unique(), on=KEY)
        links = links.select(ROW, pl.col(link_column(child)).alias(KEY)).unique()
    matched = links.join(related.frames[table].select(KEY), on=KEY, how="semi")[ROW]
    is_matched = decisions[ROW].is_in(matched.implode())
    return WatchedValues(as_input(is_matched.set(~is_matched, None), None), decisions[ROW].to_numpy())
