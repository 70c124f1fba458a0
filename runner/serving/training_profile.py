"""What the input of a model was like in training. The model stores it, and scoring compares new rows with it."""

import re
from collections.abc import Mapping

import polars as pl
from pydantic import Field

from runner.contract.codes import code_column
from runner.contract.data_section import BASE, FEATURES
from runner.data.column_types import days_since_1970
from runner.data.frames import columns_mentioned
from runner.data.layout import Layout
from runner.data.whole_tables import WholeTables
from runner.features.new_rows import columns_read
from runner.records.recipe import Recipe, Value
from runner.serving.lost_spellings import SpellingHabits
from runner.serving.ranges import DateRange, NumberRange
from runner.serving.rough_times import TimeDetail
from runner.serving.seen_tables import Linkage, SeenTable, seen_tables
from runner.serving.vocabulary import Vocabulary

PROFILE_KEY = "training"
"""The profile's key in a final model's state."""

_QUANTILE_OF_NEWEST_AGES = 0.99
_NAME_OF_AN_ID = r"(^|[_ ])(id|Id|ID)$|[a-z](Id|ID)$"


class UsualColumn(Value):
    """What one column held in training. A part is None if it does not apply, or is not known."""

    blank_share: float | None = None
    zero_share: float | None = None
    codes: tuple[str, ...] | None = None
    """The special values that it held."""
    coded_share: float | None = None
    """The share of rows that held any of them."""
    time_detail: TimeDetail | None = None
    numbers: NumberRange | None = None
    dates: DateRange | None = None
    vocabulary: Vocabulary | None = None


class UsualLinkage(Value):
    """How well a related table served the training rows."""

    matched_share: float
    visible_share: float
    newest_age: float | None
    """Nearly every decision that saw an event saw one of no more days than this."""


class TrainingProfile(Value):
    """The columns and the related tables that a model reads, as they were for its training rows."""

    columns: dict[str, dict[str, UsualColumn]] = Field(default_factory=dict)
    spellings: dict[str, dict[str, SpellingHabits]] = Field(default_factory=dict)
    """Both are by table, and then by column."""
    linkages: dict[str, UsualLinkage] = Field(default_factory=dict)
    last_decision: float | None = None
    """In days since 1970."""

    def column(self, table: str, name: str) -> UsualColumn:
        """Return what is known of a column, which may be nothing."""
        return self.columns.get(table, {}).get(name, UsualColumn())


def learn_profile(
    recipe: Recipe, rows: pl.DataFrame, related: WholeTables, inputs: Mapping[str, pl.Series]
) -> TrainingProfile:
    """Describe all that a recipe reads for these training rows. `inputs` are the model's, for the same rows."""
    layout = related.layout
    columns = {}
    spellings = {}
    linkages = {}
    for table, seen in seen_tables(recipe, rows, related, inputs).items():
        columns[table] = {name: _usual_column(table, name, seen, layout) for name in seen.columns}
        if seen.linkage:
            linkages[table] = _usual_linkage(seen.linkage)
        if table == BASE:
            spellings[table] = _spelling_habits(rows, [*seen.columns, *_columns_with_roles(recipe, layout)])
        elif table != FEATURES:
            tested = columns_mentioned(layout.data.tables[table].where, layout.types[table])
            spellings[table] = _spelling_habits(related.frames[table], [*seen.columns, *sorted(tested)])
    return TrainingProfile(
        columns=columns, spellings=spellings, linkages=linkages, last_decision=last_decision(rows, layout)
    )


def last_decision(rows: pl.DataFrame, layout: Layout) -> float | None:
    """Return the time of the last of these decisions in days since 1970, if decisions have times."""
    time = layout.data.time
    return float(days_since_1970(rows[time]).to_numpy().max()) if time else None


def is_blank(frame: pl.DataFrame, name: str) -> pl.Series:
    """Mark the cells that have no value. One that held a special code has a meaning, and is not among them."""
    return frame[name].is_null() & codes_held(frame, name).is_null()


def codes_held(frame: pl.DataFrame, name: str) -> pl.Series:
    """Return the special code that each cell of a column held, which is null where it held none."""
    return frame.get_column(code_column(name), default=pl.repeat(None, frame.height, dtype=pl.String, eager=True))


def _usual_column(table: str, name: str, seen: SeenTable, layout: Layout) -> UsualColumn:
    column = seen.frame[name]
    if column.is_empty():
        return UsualColumn()
    usual = UsualColumn(
        blank_share=int(is_blank(seen.frame, name).sum()) / len(column),
        codes=tuple(codes_held(seen.frame, name).drop_nulls().unique().sort()),
        coded_share=codes_held(seen.frame, name).count() / len(column),
    )
    if column.dtype.is_temporal():
        return usual.model_copy(update={"dates": DateRange.learn(column), "time_detail": TimeDetail.learn(column)})
    if names_rows(table, name, layout):
        return usual
    if column.dtype == pl.String:
        return usual.model_copy(update={"vocabulary": Vocabulary.learn(column)})
    # A feature may rightly grow with time, and a fault in its numbers shows in the columns behind it.
    if column.dtype.is_numeric() and table != FEATURES:
        zero_share = int((column == 0).sum()) / len(column)
        return usual.model_copy(update={"zero_share": zero_share, "numbers": NumberRange.learn(column, seen.draws)})
    return usual


def names_rows(table: str, name: str, layout: Layout) -> bool:
    """Return whether a column is a key or an id, in which new values are to be expected."""
    if table == FEATURES:
        return False
    keys = layout.keys(BASE) if table == BASE else layout.links(table)
    is_serial_number = layout.kind(table, name) == "integer" and re.search(_NAME_OF_AN_ID, name) is not None
    return name in keys or is_serial_number


def _usual_linkage(linkage: Linkage) -> UsualLinkage:
    return UsualLinkage(
        matched_share=linkage.matched_share,
        visible_share=linkage.visible_share,
        newest_age=linkage.newest_ages.quantile(_QUANTILE_OF_NEWEST_AGES),
    )


def _columns_with_roles(recipe: Recipe, layout: Layout) -> list[str]:
    """Return the columns of `base` that make cohorts, or from which the embeddings that a recipe reads are made."""
    data = layout.data
    read_names = columns_read(layout, recipe)[BASE]
    names = [column for embedding, column in data.embedded.items() if embedding in read_names]
    if data.cohort:
        names.append(data.cohort)
    return names


def _spelling_habits(frame: pl.DataFrame, names: list[str]) -> dict[str, SpellingHabits]:
    """Return the habits of those of these columns that hold text or special codes."""
    habits = {}
    for name in names:
        texts = codes_held(frame, name)
        if frame[name].dtype == pl.String:
            texts = frame[name].fill_null(texts)
        if texts.count():
            habits[name] = SpellingHabits.learn(texts.drop_nulls().unique(), is_blank(frame, name).any())
    return habits
