"""What a model reads of each table for some decisions. Training rows and new rows are looked at in this one way."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from runner.contract.codes import code_column
from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.data.column_types import TEMPORAL
from runner.data.frames import KEY, POSITION, link_column
from runner.data.layout import Layout
from runner.data.special_values import with_partners
from runner.data.table_checks import match_rate
from runner.data.whole_tables import WholeTables
from runner.features.new_rows import columns_read
from runner.records.recipe import Recipe
from runner.records.text import sql_name

_MOST_DECISIONS_SAMPLED = 2000


@dataclass(frozen=True)
class Linkage:
    """How well a related table serves some decisions."""

    matched_share: float
    """The share of the parent's rows whose key the table has."""
    parent_keys: int
    visible_share: float
    """The share of the decisions that see any of its rows."""
    decision_keys: int
    newest_ages: pl.Series
    """For decisions that see an event, the days since the newest one."""


@dataclass(frozen=True)
class SeenTable:
    """The rows of one table that some decisions read."""

    frame: pl.DataFrame
    columns: list[str]
    """The columns on which the scores depend."""
    draws: int
    """How many of the rows are independent: the events of one key are alike, and count once."""
    linkage: Linkage | None = None


def seen_tables(
    recipe: Recipe, rows: pl.DataFrame, related: WholeTables, inputs: Mapping[str, pl.Series]
) -> dict[str, SeenTable]:
    """Return what a recipe reads for these rows by table, parents first. `inputs` are the model's, for the same rows.

    The table `features` holds the inputs that are row features. A fitted one has other values in training.
    """
    layout = related.layout
    columns = columns_that_matter(layout, recipe)
    seen = {BASE: SeenTable(rows, columns[BASE], rows.height)}
    for table in layout.data.parents_first(columns):
        sample_size = related.rows_at_once(rows, [table], _MOST_DECISIONS_SAMPLED)
        sample = rows.sample(min(sample_size, rows.height), seed=0)
        events = _events_seen(table, rows, sample, related)
        parent = seen[layout.data.parent_of(table)]
        linkage = _linkage(table, parent, sample, related, oldest_event_read(table, recipe))
        seen[table] = SeenTable(events, columns[table], events[KEY].n_unique(), linkage)
    features = _features_to_compare(recipe, layout)
    seen[FEATURES] = SeenTable(pl.DataFrame({name: inputs[name] for name in features}), features, rows.height)
    return seen


def _features_to_compare(recipe: Recipe, layout: Layout) -> list[str]:
    """Return the row features but for those that grow as time passes: of the time alone, or of earlier rows."""
    computed = recipe.computed()
    return [
        name
        for name, feature in recipe.row_features().items()
        if feature.sources != (layout.data.time,) and not computed[name].feature_set.reads_earlier_rows
    ]


def columns_that_matter(layout: Layout, recipe: Recipe) -> dict[str, list[str]]:
    """Return by table the columns that a recipe reads, and those that join and date the rows that it reads."""
    data = layout.data
    reads = columns_read(layout, recipe)
    has_dates_as_inputs = any(layout.kind(BASE, name) in TEMPORAL for name in recipe.columns)
    reads_events = any(data.tables[table].time for table in reads.keys() - {BASE})
    reads_earlier_rows = any(feature_set.reads_earlier_rows for feature_set in recipe.sets)
    if data.time and (has_dates_as_inputs or reads_events or reads_earlier_rows):
        reads[BASE].add(data.time)
    for table in reads.keys() - {BASE}:
        spec = data.tables[table]
        reads[table].update(spec.key)
        reads[table].update(name for name in (spec.time, spec.offset, *spec.known_at.values()) if name)
        reads[data.parent_of(table)].update(spec.linked_by)
    columns = {}
    for table, names in reads.items():
        # Special values are looked at together with the column that held them.
        wanted = with_partners(names, data, table) - {code_column(name) for name in data.codes_of(table)}
        types = layout.types[table]
        columns[table] = [name for name in types if name in wanted and types[name].kind != "tensor"]
    return columns


def _events_seen(table: str, rows: pl.DataFrame, sample: pl.DataFrame, related: WholeTables) -> pl.DataFrame:
    """Return the table's rows that the decisions may see, and those that only the lack of a time hides from them.

    The last decision of each key sees all that its earlier ones do, but for what `max_age` hides. The sample adds that.
    Of a table on disk, the sample is all that is looked at.
    """
    data = related.layout.data
    in_time_order = rows.sort(rows[data.time]) if data.time else rows
    last_decisions = in_time_order.unique(link_column(data.lineage(table)[0]), keep="last")
    if related.is_on_disk(table):
        last_decisions = last_decisions.clear()
    condition = related.compiler.visible(table)
    if clock := data.tables[table].time or data.tables[table].offset:
        condition = f"({condition}) OR e.{sql_name(clock)} IS NULL"
    query = f"SELECT DISTINCT e.{POSITION} {related.compiler.joined(table)} WHERE {condition}"
    positions = pl.DataFrame(related.query(pl.concat([last_decisions, sample]), query))
    return _linked_rows(table, sample, related).join(positions, on=POSITION, how="semi", maintain_order="left")


def _linked_rows(table: str, decisions: pl.DataFrame, related: WholeTables) -> pl.DataFrame:
    """Return rows of a table among which are all that these decisions are linked to."""
    if table not in related.parts:
        return related.frames[table]
    rows = decisions
    for name in related.layout.data.lineage(table):
        rows = related.rows_of(name, rows[link_column(name)], related.frames[name].columns)
    return rows


def _linkage(
    table: str, parent: SeenTable, sample: pl.DataFrame, related: WholeTables, oldest: float | None
) -> Linkage:
    query = f"SELECT min({AGE}) AS age FROM ({related.compiler.cut(table, [], oldest)}) GROUP BY {ROW}"
    newest_ages = pl.DataFrame(related.query(sample, query))["age"]
    top_table = related.layout.data.lineage(table)[0]
    return Linkage(
        matched_share=match_rate(parent.frame, related.frames[table], table),
        parent_keys=min(_count_keys(parent.frame[link_column(table)]), parent.draws),
        visible_share=len(newest_ages) / sample.height,
        decision_keys=_count_keys(sample[link_column(top_table)]),
        newest_ages=newest_ages.drop_nulls(),
    )


def _count_keys(links: pl.Series) -> int:
    """Return the number of distinct keys. Each blank counts as one of its own."""
    return links.drop_nulls().n_unique() + links.null_count()


def oldest_event_read(table: str, recipe: Recipe) -> float | None:
    """Return the age in days beyond which no feature looks at the table's events, if there is one."""
    windows = [feature_set.oldest for feature_set in recipe.sets if table in feature_set.reads]
    if None in windows:
        return None
    return max((window for window in windows if window is not None), default=None)
