"""Warnings that rows to score are not like the training rows. Every way of scoring gives these, in these words."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import polars as pl

from runner.contract.data_section import BASE, FEATURES
from runner.data.column_types import kind_of
from runner.data.files import RawTable
from runner.data.layout import Layout
from runner.data.whole_tables import WholeTables
from runner.errors import RunnerError, counted, listed
from runner.features.statistics.cells import as_numbers
from runner.features.statistics.earlier import MICROSECONDS_IN_A_DAY
from runner.fitting.scorer import Scorer
from runner.records.recipe import Recipe, qualified
from runner.serving.column_surprises import ColumnInspector, Surprise
from runner.serving.older_profiles import profile_of
from runner.serving.seen_tables import seen_tables
from runner.serving.table_surprises import table_surprises
from runner.serving.training_profile import last_decision

_PAUSES_IN_A_GAP = 2
"""Rows are missing if none came for this many times the longest pause among the training rows."""


@dataclass(frozen=True)
class ScoredInput:
    """Some rows to score, and all that the model reads for them."""

    rows: pl.DataFrame
    related: WholeTables
    inputs: Mapping[str, pl.Series]
    """The model's inputs for the rows."""
    cells_of: Callable[[str], RawTable | None]
    """Gives a table as its file has it, unless it is large. It is called only where some date is missing."""


def input_warnings(scorer: Scorer, given: ScoredInput) -> list[str]:
    """Return a warning for each way in which the input differs from what the model was trained on."""
    if given.rows.is_empty():
        return []
    layout = given.related.layout
    profile = profile_of(scorer, layout)
    seen = seen_tables(scorer.recipe, given.rows, given.related, given.inputs)
    inspector = ColumnInspector(scorer, layout, profile, cache(given.cells_of), last_decision(given.rows, layout))
    places: dict[Surprise, list[str]] = {surprise: [] for surprise in Surprise}
    for table, seen_table in seen.items():
        for name in seen_table.columns:
            label = name if table == FEATURES else qualified(table, name)
            for surprise, detail in inspector.findings(table, name, seen_table):
                places[surprise].append(f"{label} ({detail})")
    return [
        *_widened_types(scorer.recipe, layout, {BASE: given.rows, **given.related.frames}),
        *_gap_in_earlier_rows(scorer, given.rows, layout),
        *table_surprises(seen, profile, given.related),
        *(f"{surprise.value}: {listed(found)}." for surprise, found in places.items() if found),
    ]


def refuse_if_warned(warnings: Iterable[str], strict_option: str) -> None:
    """Raise an error that holds the warnings, if there are any. `strict_option` is what asked for that."""
    lines = [f"Warning: {warning}" for warning in warnings]
    if lines:
        verdict = f"No scores are given, because of {counted(len(lines), 'warning')} under {strict_option}."
        raise RunnerError("\n".join([*lines, f"{verdict} Correct the input, or leave that option out."]))


def _gap_in_earlier_rows(scorer: Scorer, rows: pl.DataFrame, layout: Layout) -> list[str]:
    """Warn if the rows begin long after those that the model keeps as their past, so that some must be missing."""
    sets = [feature_set for feature_set in scorer.recipe.sets if feature_set.reads_earlier_rows]
    if not sets:
        return []
    past = scorer.state["features"][sets[0].definition]
    times = as_numbers(rows[str(layout.data.time)])
    later_times = times[times >= past["last_time"]]
    gap = later_times.min() - past["last_time"] if len(later_times) else 0
    if gap <= max(_PAUSES_IN_A_GAP * past["longest_pause"], MICROSECONDS_IN_A_DAY):
        return []
    return [
        f"The model counts earlier rows, and has none for the {gap / MICROSECONDS_IN_A_DAY:,.0f} days between its "
        "last training row and these. Put the rows of those days in the input too."
    ]


def _widened_types(recipe: Recipe, layout: Layout, frames: Mapping[str, pl.DataFrame]) -> list[str]:
    """Warn of the columns that feature code reads and that have a wider type in these tables than in training."""
    read_columns = set()
    for feature_set in recipe.sets:
        for table, names in feature_set.reads.items():
            read_columns |= {(table, name) for name in names}
    widened = [
        qualified(table, name)
        for table, name in sorted(read_columns)
        if name in frames.get(table, ()) and kind_of(frames[table][name].dtype) != layout.kind(table, name)
    ]
    if not widened:
        return []
    return [
        f"Fractions or times of day are in {listed(widened)}, which had none in training. Feature SQL now sees a "
        "DOUBLE or a TIMESTAMP there, so operators such as // may give other values for every row."
    ]
