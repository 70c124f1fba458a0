"""Matches the rows of the test file with those of the sample submission."""

import itertools
from collections.abc import Iterator, Sequence

import polars as pl

from runner.data.column_types import as_text
from runner.data.files import RawTable
from runner.data.layout import match_column
from runner.data.submission import SAMPLE_KEY, Form
from runner.errors import ContractError, counted, listed
from runner.records.events import Warned

_COLUMNS_TO_COMPOSE_FROM = 10
_MOST_PARTS_OF_AN_ID = 4
_ID_SEPARATORS = "_- "
_USE_THE_RIGHT_SAMPLE = "Use the sample that belongs to it, or remove `sample_submission`."


def submitted_ids(
    sample: RawTable, form: Form, test: RawTable, test_ids: pl.Series | None, notes: list[Warned]
) -> pl.Series | None:
    """Return the id under which each test row is submitted. `test_ids` are the cells of `data.id`, if it is set.

    The sample's id comes from the test file if that has it. Otherwise the rows are matched in the surest way that
    works, and a warning is added to `notes` if that is a guess.
    """
    if form.id and (name := match_column(form.id, test.frame.columns)):
        return as_text(test.frame[name])
    if sample.frame.height != test.frame.height:
        counts = f"{sample.label} has {counted(sample.frame.height, 'row')} and the test file {test.frame.height:,}"
        raise ContractError(SAMPLE_KEY, f"{counts}. {_USE_THE_RIGHT_SAMPLE}")
    if form.id is None:
        return None
    sample_ids = as_text(sample.frame[form.id])
    if test_ids is not None and set(test_ids) == set(sample_ids):
        return test_ids
    if _are_ascending_numbers(sample_ids):
        return sample_ids
    composed_ids = _compose_ids(sample_ids, test)
    if composed_ids is not None:
        return composed_ids
    reason = f'The test file lacks "{form.id}", so its rows take the sample\'s ids in order. Check that they match.'
    notes.append(Warned(rule="data.sample_submission", reason=reason))
    return sample_ids


def sample_order(sample: RawTable, form: Form, test_ids: pl.Series | None) -> list[int] | None:
    """Return the test rows in the order that the sample lists them, or None if there are no ids to go by."""
    if form.id is None or test_ids is None:
        return None
    row_by_id = {test_id: row for row, test_id in enumerate(test_ids)}
    sample_ids = as_text(sample.frame[form.id]).to_list()
    are_as_many = len(sample_ids) == len(test_ids) == len(row_by_id)
    if not are_as_many or set(sample_ids) != row_by_id.keys():
        raise ContractError(
            SAMPLE_KEY,
            f"the {len(sample_ids):,} ids in {sample.label} are not the {len(row_by_id):,} in the test file. "
            f"{_USE_THE_RIGHT_SAMPLE}",
        )
    return [row_by_id[sample_id] for sample_id in sample_ids]


def _are_ascending_numbers(ids: pl.Series) -> bool:
    return ids.cast(pl.Int64, strict=False).is_sorted() and ids.str.contains(r"^\d+$").all()


def _compose_ids(sample_ids: pl.Series, test: RawTable) -> pl.Series | None:
    """Return the test rows' ids if some of the first columns make up the sample's, as in Store_Dept_Date."""
    columns = {column.name: as_text(column) for column in test.frame.get_columns()[:_COLUMNS_TO_COMPOSE_FROM]}
    first_row = {name: column[0] or "" for name, column in columns.items()}
    wanted = set(sample_ids)
    patterns_by_ids: dict[tuple[str, ...], str] = {}
    for names, separator in _ways_to_compose(list(columns)):
        if separator.join(first_row[name] for name in names) not in wanted:
            continue
        ids = pl.select(pl.concat_str([columns[name] for name in names], separator=separator)).to_series()
        if ids.equals(sample_ids):
            return sample_ids
        if set(ids) == wanted:
            patterns_by_ids[tuple(ids)] = separator.join(names)
    if not patterns_by_ids:
        return None
    if len(patterns_by_ids) > 1:
        patterns = listed(patterns_by_ids.values())
        raise ContractError(SAMPLE_KEY, f'"{sample_ids.name}" may be any of {patterns}. Add it to the test file.')
    return pl.Series(next(iter(patterns_by_ids)))


def _ways_to_compose(names: Sequence[str]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the columns and the separator of each way to make an id, those with the fewest columns first."""
    for name in names:
        yield (name,), ""
    for size in range(2, _MOST_PARTS_OF_AN_ID + 1):
        for separator in _ID_SEPARATORS:
            for chosen in itertools.permutations(names, size):
                yield chosen, separator
