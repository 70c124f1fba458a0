"""What is known of how training spelled each column of text, for a loader that makes numbers or flags of one."""

from collections.abc import Iterator, Mapping

import polars as pl

from runner.contract.data_section import BASE
from runner.data.files import RawTable
from runner.data.layout import match_column
from runner.export.sql.cells import FALSE_WORDS, TRUE_WORDS, KnownSpellings
from runner.export.sql.table_reading import Spellings
from runner.records.recipe import qualified
from runner.serving.final_model import FinalModel
from runner.serving.lost_spellings import SpellingHabits
from runner.serving.training_profile import PROFILE_KEY, TrainingProfile


def known_spellings(model: FinalModel, sample: Mapping[str, RawTable]) -> Spellings:
    """Return the spellings by table and column. The sample adds the words for flags and the padding of keys."""
    profile = TrainingProfile.model_validate(model.state.get(PROFILE_KEY, {}))
    categories: dict[str, list[str]] = {}
    for part, member in zip(model.recipe.parts(), model.state["members"], strict=True):
        for name, encoding in zip(part.columns, member["encoding"], strict=False):
            categories.setdefault(name, []).extend(encoding.get("categories", ()))
    spellings = {}
    for table, types in model.layout.types.items():
        for name in (name for name, column_type in types.items() if column_type.kind == "text"):
            vocabulary = profile.column(table, name).vocabulary
            values = [*(vocabulary.values if vocabulary else ()), *(categories.get(name, ()) if table == BASE else ())]
            sampled = _distinct_texts(sample.get(table), name)
            values += sampled.filter(sampled.str.to_lowercase().is_in(TRUE_WORDS + FALSE_WORDS)).sort().to_list()
            habits = profile.spellings.get(table, {}).get(name) or SpellingHabits.learn(sampled, has_blanks=True)
            spellings[table, name] = KnownSpellings(tuple(dict.fromkeys(values)), habits.width)
    return spellings


def _distinct_texts(table: RawTable | None, name: str) -> pl.Series:
    column = match_column(name, table.frame.columns) if table else None
    if table is None or column is None:
        return pl.Series(dtype=pl.String)
    return table.frame[column].cast(pl.String).drop_nulls().unique()


def columns_with_blank_words(model: FinalModel, names_read: Mapping[str, set[str]]) -> Iterator[str]:
    """Yield the columns in which training had a value, such as NA, that pandas would load as a blank."""
    profile = TrainingProfile.model_validate(model.state.get(PROFILE_KEY, {}))
    for table, habits_by_column in profile.spellings.items():
        for name, habits in habits_by_column.items():
            if habits.blank_words and name in names_read.get(table, ()):
                yield qualified(table, name)
