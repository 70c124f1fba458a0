"""Guesses how a folder's other tables join to the rows, and when their rows became known.

A table that may hold the future, and that the draft cannot cut in time, is written as a comment for the user to mend.
"""

import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from runner.competitions.contract_draft import ContractDraft
from runner.competitions.data_folder import DataFolder, table_stem
from runner.competitions.guess_counts import likely_count_format
from runner.competitions.guess_event_time import (
    event_times,
    holds_years,
    possible_clocks,
    unread_date_columns,
    varies_within,
)
from runner.competitions.table_pairs import (
    TablePair,
    is_second_file_a_copy,
    lacks_test_rows,
    pair_up,
    repeats_rows,
    would_mix,
)
from runner.competitions.typed_table import MainTables, TypedTable, looks_like_a_key
from runner.contract.data_section import BASE, FEATURES, HISTORY
from runner.data.column_types import as_text
from runner.data.dates_in_context import is_named_as_birth
from runner.data.layout import match_column
from runner.errors import listed

_UNIT_IN_NAME = re.compile(r"(?i)(?:^|_)(days|months|weeks|hours|years)(?:_|$)")
_TRAIN_IN_NAME = re.compile(r"(?i:^train(ing)?|_train(ing)?$)|Train(ing)?$")
_LEAST_SHARE_IN_THE_PAST = 0.9
"""A column counts from the decision if more than this share of its values are at most zero."""


@dataclass(frozen=True)
class _Join:
    """A table, and the column by which it joins its parent."""

    files: TablePair
    parent: str
    parent_files: TablePair
    key: str

    @property
    def table(self) -> TypedTable:
        """The table's only file, or that of the training rows."""
        return self.files.train

    @property
    def is_per_decision(self) -> bool:
        """Whether no two training rows share the key. A table further out is taken to inherit that."""
        return self.parent != BASE or self.parent_files.train.has_one_row_for_each(self.key)


@dataclass(frozen=True)
class _Timing:
    """When a table's rows became known."""

    why: str
    contract_keys: dict[str, str | bool] = field(default_factory=dict)
    """The keys of the contract that say so. A table that has none is left out."""
    doubt: str = ""
    """What a person should check of it, as the end of a sentence about the table."""


class _KeyCandidate(NamedTuple):
    """A column that could join two tables. The greatest is chosen, so the fields are in order of weight."""

    is_not_the_tables_own_id: bool
    looks_like_a_key: bool
    matched_values: int
    name: str


def draft_related_tables(
    draft: ContractDraft,
    folder: DataFolder,
    tables: MainTables,
    others: list[TypedTable],
    targets: list[str],
    has_time: bool,
) -> bool:
    """Draft `data.tables`, and return whether it has any. Those that join to the rows come before their children."""
    joined = {BASE: TablePair(tables.train, tables.test)}
    unjoined = list(others)
    parents = deque([BASE])
    while parents:
        parent = parents.popleft()
        # A test file whose keys overlap the training rows' must not join by itself before its twin has claimed it.
        for table in sorted(unjoined, key=lambda table: "train" not in table.file.lower()):
            key = _guess_key(joined[parent].train, table, targets, parent == BASE) if table in unjoined else None
            if not key:
                continue
            files = pair_up(table, key, joined[parent], unjoined)
            unjoined = [other for other in unjoined if other not in files]
            if is_second_file_a_copy(files):
                files = TablePair(table, None)
            name = _table_name(files, joined)
            join = _Join(files, parent, joined[parent], key)
            timing = _reason_to_leave_out(join, folder, targets) or _guess_timing(join, tables, has_time)
            _put_table(draft, folder, name, join, timing)
            if timing.contract_keys:
                joined[name] = files
                parents.append(name)
    for table in unjoined:
        draft.ask_to_check("data", f"{table.file} is left out, since no column was found that joins it to the rows.")
    return len(joined) > 1


def _put_table(draft: ContractDraft, folder: DataFolder, name: str, join: _Join, timing: _Timing) -> None:
    files = join.files
    why = f"joined by {join.key}; {timing.why}"
    columns = None
    if unshared := files.unshared_columns():
        columns = [column for column in join.table.columns if column not in unshared]
        why += f"; only one of its two files has {listed(unshared)}"
    source = {
        "path": files.pattern(folder.path) or join.table.file,
        "parent": None if join.parent == BASE else join.parent,
        "key": join.key,
        "columns": columns,
        "encoding": files.encoding,
        **timing.contract_keys,
    }
    draft.put(f"data.tables.{name}", source, why, commented_out=not timing.contract_keys)
    if timing.doubt:
        draft.ask_to_check("data", f"Table {name} {timing.doubt}")


def _table_name(files: TablePair, taken: Collection[str]) -> str:
    """Return a name for a table that SQL takes as it is, and that is neither taken nor reserved."""
    name = re.sub(r"\W+", "_", table_stem(files.train.file)).strip("_")
    if files.test:
        name = _TRAIN_IN_NAME.sub("", name).strip("_") or name
    unavailable = {other.lower() for other in (*taken, FEATURES, HISTORY)}
    while not name[:1].isalpha() or name.lower() in unavailable:
        name = f"table_{name}"
    return name


def _guess_key(parent: TypedTable, table: TypedTable, targets: list[str], parent_is_base: bool) -> str | None:
    """Return the table's column that most likely joins it to the parent, if any shares a name and values with it."""
    candidates = []
    for name in table.columns:
        in_parent = match_column(name, parent.columns)
        if in_parent is None or in_parent in targets or table.typed[name].dtype in (pl.Float64, pl.Boolean):
            continue
        # Many rows on both sides make sense for the events of a customer, and seldom further out.
        may_repeat_on_both_sides = parent_is_base and looks_like_a_key(name)
        may_repeat = name not in table.date_columns and (may_repeat_on_both_sides or parent.is_unique(in_parent))
        if not table.is_unique(name) and not may_repeat:
            continue
        parent_values = as_text(parent.cells[in_parent]).drop_nulls().unique()
        matched_values = int(parent_values.is_in(as_text(table.cells[name]).unique().implode()).sum())
        if matched_values:
            is_own_id = name.lower() == "id" and table.is_unique(name)
            candidates.append(_KeyCandidate(not is_own_id, looks_like_a_key(name), matched_values, name))
    return max(candidates).name if candidates else None


def _reason_to_leave_out(join: _Join, folder: DataFolder, targets: list[str]) -> _Timing | None:
    """Return why a table would show rows their labels, or would not serve training and test rows alike, if so."""
    files = join.files
    key = join.key
    is_one_row_each = join.parent == BASE and join.is_per_decision and join.table.is_unique(key)
    holds_target = any(join.table.column(name) and name not in files.unshared_columns() for name in targets)
    if holds_target and is_one_row_each:
        return _Timing("left out, since it holds the target")
    if files.test is None:
        if lacks_test_rows(join.table, key, join.parent_files):
            return _Timing(f"left out, since it has no {key} of the test rows. Make `path` a glob if another file has")
        return None
    if files.pattern(folder.path) is None:
        return _Timing(f"left out, since no pattern reads it and {files.test.file} alone. Rename them")
    if key in files.unshared_columns():
        return _Timing(f"left out, since {files.test.file} has no column spelt {key}")
    if would_mix(key, join.parent_files):
        return _Timing(f"left out, since training and test rows share values of {key}, and would mix")
    if repeats_rows(files, key):
        return _Timing(f"left out, since {files.test.file} repeats rows of it, which would count twice")
    return None


def _guess_timing(join: _Join, tables: MainTables, has_time: bool) -> _Timing:
    """Return when a table's rows became known, or why the table must be left out."""
    if join.parent == BASE and join.files.test and join.files.test is tables.test and join.table.is_unique(join.key):
        return _Timing("it holds for the labels what the test file holds for the test rows", {"timeless": True})
    if times := event_times(join.table, join.key):
        return _timing_by_date(join, times, has_time)
    if offset := _offset_column(join.table):
        if not join.is_per_decision:
            return _Timing(f"left out, since {offset} counts from a decision and several rows share its key")
        unit = _UNIT_IN_NAME.findall(offset)[0].lower()
        return _Timing(f"{offset} counts from the decision", {"offset": offset, "unit": unit})
    if unread := unread_date_columns(join.table, join.key):
        return _left_out_for_unread(join.table, unread[0])
    doubt = ""
    if clocks := possible_clocks(join.table, join.key):
        doubt = f"is timeless, but has {listed(clocks)}. If that says when a row came about, later rows will leak."
        if count_format := likely_count_format(join.table, clocks[0]):
            doubt += f" Then give it `time: {clocks[0]}` and `date_format: {count_format}` instead."
    return _Timing("it holds no date, so it is taken as known before every decision", {"timeless": True}, doubt)


def _timing_by_date(join: _Join, times: list[str], has_time: bool) -> _Timing:
    """Return the timing of a table that is cut at the first of these columns, with a doubt if others could serve."""
    table = join.table
    time, *others = times
    if time in join.files.unshared_columns():
        return _Timing(f"left out, since the test rows' file has no {time} to cut it at")
    if time == join.key:
        return _Timing(
            "left out, since no decision sees a row of its own day. If all is known ahead, add timeless: true"
        )
    if not has_time:
        return _Timing(f"left out, since it holds dates ({time}) and there is no `data.time` to cut them at")
    unread = unread_date_columns(table, join.key)
    if not varies_within(table, time, join.key):
        for name in unread:
            if varies_within(table, name, join.key):
                return _left_out_for_unread(table, name)
    rivals = [name for name in (*others, *unread) if not is_named_as_birth(name) and not holds_years(table, name)]
    doubt = ""
    if rivals:
        doubt = (
            f"is cut at {time}, but also has {listed(rivals)}. Its `time` must be when a row was written, and a "
            "column that is filled in later needs `known_at`."
        )
    return _Timing(f"each row is known from its {time}", {"time": time}, doubt)


def _left_out_for_unread(table: TypedTable, name: str) -> _Timing:
    count_format = likely_count_format(table, name)
    key = f"`date_format: {count_format}`" if count_format else "`date_format`"
    return _Timing(f"left out, since {name} may hold dates. Add `time` and {key}, or timeless: true")


def _offset_column(table: TypedTable) -> str | None:
    """Return the first column that has a unit of time in its name and counts back from zero, as `DAYS_CREDIT` does."""
    for column in table.typed:
        is_duration = _UNIT_IN_NAME.search(column.name) and column.dtype.is_numeric()
        if is_duration and (column <= 0).sum() > _LEAST_SHARE_IN_THE_PAST * len(column):
            return column.name
    return None
