"""Guesses which table holds the training rows and which the test rows, by what they hold. Names only settle ties."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import polars as pl

from runner.competitions.data_folder import are_named_as_a_pair, is_test_file, table_stem
from runner.competitions.guess_target import columns_lacking_in_test
from runner.competitions.typed_table import MainTables, TypedTable, looks_like_a_key
from runner.data.column_types import as_text
from runner.errors import RunnerError, listed, suggestion

_Item = TypeVar("_Item")

_MOST_COLUMNS_BESIDE_LABELS = 3
"""A file with more columns than this beside its targets is no file of labels, unless its name says so."""


@dataclass(frozen=True)
class _Clues:
    """What is known before any table is chosen."""

    tables: list[TypedTable]
    sample: TypedTable | None
    given_targets: list[str]

    @cached_property
    def unpaired_test_files(self) -> list[TypedTable]:
        """The tables that are named as test files, though no other is named as their training file."""
        tests = [table for table in self.tables if is_test_file(table.file)]
        return [test for test in tests if not any(are_named_as_a_pair(table.file, test.file) for table in self.tables)]

    def targets_in(self, table: TypedTable) -> list[str]:
        """Return the table's columns that `--target` names or else that the sample has, and that are not all alike."""
        if self.given_targets:
            names = _names_in(self.given_targets)
        elif self.sample:
            names = self.sample.columns[1:] or self.sample.columns
        else:
            return []
        return [str(table.column(name)) for name in names if len(table.values(name)) > 1]

    def fits_sample(self, table: TypedTable) -> bool:
        """Return whether the table has one row for each of the sample's, and the same ids if it has that column."""
        sample = self.sample
        if sample is None or table.cells.height != sample.cells.height:
            return False
        return not table.column(sample.columns[0]) or _have_same_ids(sample, table, sample.columns[0])

    def lists_sample(self, table: TypedTable) -> bool:
        """Return whether the table has the sample's very ids, each once."""
        return self.sample is not None and _have_same_ids(self.sample, table, self.sample.columns[0])


@dataclass(frozen=True)
class _Candidate:
    """A table that may hold the training rows, with the tables that fit it best as test rows."""

    table: TypedTable
    tests: list[TypedTable]
    targets: list[str]
    """Its columns that the user or the sample asks for."""
    lacking: list[str]
    """Its columns that its test rows lack. There are none unless those rows are plainly of its kind."""

    @property
    def shared_columns(self) -> int:
        """How many of its columns its test rows have."""
        return len(_shared_columns(self.table, self.tests[0])) if self.tests else 0


def holds_target(table: TypedTable, given_targets: list[str]) -> bool:
    """Return whether the table has a column that `--target` names."""
    return any(table.column(name) for name in _names_in(given_targets))


def guess_sample(tables: list[TypedTable]) -> TypedTable | None:
    """Return the one table that gives another's ids a constant, in columns that only a third table fills."""
    samples = []
    for table in tables:
        id_name, *outputs = table.columns
        if not outputs or any(table.cells[name].n_unique() > 1 for name in outputs):
            continue
        others = [other for other in tables if other is not table]
        has_test = any(_have_same_ids(table, other, id_name) and not other.column(outputs[-1]) for other in others)
        if has_test and any(len(other.values(outputs[-1])) > 1 for other in others):
            samples.append(table)
    return samples[0] if len(samples) == 1 else None


def guess_main_tables(
    tables: list[TypedTable], sample: TypedTable | None, given_targets: list[str], train_file: str | None
) -> MainTables:
    """Return the table that holds the target and the one to score, or ask for the flag that would tell."""
    clues = _Clues(tables, sample, given_targets)
    possible = [table for table in tables if train_file in (None, table.file)]
    if given_targets and len(possible) > 1:
        possible = [table for table in possible if holds_target(table, given_targets)]
        if not possible:
            columns = dict.fromkeys(name for table in tables for name in table.columns)
            raise RunnerError(
                f'--target: no table has a column "{given_targets[0]}". {suggestion(given_targets[0], columns)}'
            )
    possible = _those_that(possible, lambda table: bool(clues.targets_in(table)))
    chosen = _choose_training_table([_as_candidate(table, clues) for table in possible], clues)
    test = chosen.tests[0] if chosen.tests else None
    is_evident = train_file or len(tables) == 1 or table_stem(chosen.table.file).lower() == "train"
    why_train = "" if is_evident else _why_chosen(chosen, possible)
    return MainTables(chosen.table, test, sample, why_train, _why_test(chosen))


def _choose_training_table(candidates: list[_Candidate], clues: _Clues) -> _Candidate:
    """Narrow the candidates by each sign in turn, the surest first. A sign that none shows is passed over."""
    is_target_known = any(candidate.targets for candidate in candidates)
    if is_target_known:
        candidates = _those_that(candidates, lambda one: any(name in one.lacking for name in one.targets))
    else:
        candidates = _those_that(candidates, lambda one: bool(one.lacking))
    candidates = _those_that(candidates, lambda one: any(clues.fits_sample(test) for test in one.tests))
    # A file of the test rows that holds the target holds their answers.
    candidates = _those_that(candidates, lambda one: not any(one.table in other.tests for other in candidates))
    candidates = _those_that(candidates, lambda one: not clues.lists_sample(one.table))
    candidates = _those_that(candidates, lambda one: not is_test_file(one.table.file))
    candidates = _those_that(candidates, _is_apart_from_its_test)
    # Where all lack the same, the target is known as well as if it had been named.
    is_target_known |= all(one.lacking and one.lacking == candidates[0].lacking for one in candidates)
    if is_target_known:
        candidates = _those_that(candidates, _is_named_train)
    if is_target_known or all(candidate.lacking for candidate in candidates):
        rivals = [candidate.table for candidate in candidates]
        candidates = _those_that(candidates, lambda one: _is_named_train(one) or not _is_child(one.table, rivals))
    if is_target_known:
        candidates = _best_by(candidates, lambda one: one.shared_columns)
        candidates = _those_that(candidates, lambda one: "train" in one.table.file.lower())
    if len(candidates) > 1:
        raise RunnerError(_why_undecided(candidates, is_target_known))
    return candidates[0]


def _why_undecided(candidates: list[_Candidate], is_target_known: bool) -> str:
    files = listed(candidate.table.file for candidate in candidates)
    if is_target_known:
        return f"The training file cannot be told, since each of {files} holds the target. Pass --train FILE."
    if lacking := [f"{name} in {candidate.table.file}" for candidate in candidates for name in candidate.lacking]:
        return f"The target cannot be told, since the test files lack {listed(lacking)}. Pass --target COLUMN."
    return (
        f"The target cannot be told, since no test file lacks a column of {files}. "
        "Pass --target COLUMN, and the file that holds it is taken for training."
    )


def _why_chosen(chosen: _Candidate, possible: list[TypedTable]) -> str:
    why = f"it holds {listed(chosen.targets or chosen.lacking)}"
    if not chosen.targets:
        return f"{why}, which its test rows lack"
    if rivals := [table.file for table in possible if table is not chosen.table]:
        return f"{why}, and fits better than {listed(rivals)}. For another, pass --train FILE"
    return why


def _why_test(chosen: _Candidate) -> str:
    if len(chosen.tests) > 1:
        return f"it fits as well as {listed(test.file for test in chosen.tests[1:])}"
    if chosen.tests and not are_named_as_a_pair(chosen.table.file, chosen.tests[0].file):
        return "it has such rows as the training file, without the target"
    return ""


def _as_candidate(table: TypedTable, clues: _Clues) -> _Candidate:
    """Find the test rows that would go with a table, were it the training file."""
    targets = clues.targets_in(table)
    others = [other for other in clues.tables if other is not table]
    tests = [other for other in others if _is_twin(table, other, targets, clues)]
    # A twin with every column is a related table's other half, unless it is known to hold the test rows' answers.
    if _may_be_labels(table, targets) and (targets or not tests):
        tests += [other for other in _tests_for_labels(table, others) if other not in tests]
    if not tests:
        by_name = [other for other in clues.unpaired_test_files if other is not table]
        tests = [other for other in others if clues.lists_sample(other)] or by_name
        return _Candidate(table, tests if len(tests) == 1 else [], targets, lacking=[])
    tests = _those_that(tests, clues.fits_sample)
    tests = _those_that(tests, lambda test: bool(columns_lacking_in_test(table, test, targets)))
    tests = _those_that(tests, lambda test: are_named_as_a_pair(table.file, test.file))
    tests = _best_by(tests, lambda test: len(_shared_columns(table, test)))
    tests = _those_that(tests, lambda test: is_test_file(test.file))
    tests = _those_that(tests, lambda test: table_stem(test.file).lower() == "test")
    tests = _best_by(tests, lambda test: test.cells.width)
    return _Candidate(table, tests, targets, columns_lacking_in_test(table, tests[0], targets))


def _is_twin(train: TypedTable, test: TypedTable, targets: list[str], clues: _Clues) -> bool:
    """Return whether a table is named as the other's test rows, or has most of its columns for other rows."""
    if are_named_as_a_pair(train.file, test.file):
        return True
    shared = [name for name in _shared_columns(train, test) if name not in targets]
    # A test file may have an id that the training file has not.
    own_columns = [name for name in test.columns if not train.column(name) and not looks_like_a_key(name)]
    if own_columns or 2 * len(shared) < train.cells.width - max(len(targets), 1) or not shared:
        return False
    if clues.fits_sample(test) or (is_test_file(test.file) and not is_test_file(train.file)):
        return True
    lacks_columns = bool(columns_lacking_in_test(train, test, targets))
    return lacks_columns and len(shared) > 1 and _has_other_rows(train, test, shared)


def _may_be_labels(table: TypedTable, targets: list[str]) -> bool:
    """Return whether a table may be an id and labels, with the inputs in another file."""
    has_few_columns = 1 < table.cells.width <= _MOST_COLUMNS_BESIDE_LABELS + len(targets)
    return has_few_columns or "label" in table.file.lower()


def _tests_for_labels(labels: TypedTable, others: list[TypedTable]) -> list[TypedTable]:
    """Return the twins of the tables that have one row for each id of a file of labels."""
    tests = []
    for inputs in others:
        ids = [name for name in _shared_columns(labels, inputs) if _covers_ids(inputs, labels, name)]
        if not ids or inputs.cells.width == len(_shared_columns(labels, inputs)):
            continue
        for test in others:
            if test is inputs or set(test.columns) != set(inputs.columns) or not test.has_one_row_for_each(ids[0]):
                continue
            if are_named_as_a_pair(inputs.file, test.file) or not test.count_shared(labels, ids[0]):
                tests.append(test)
    return tests


def _is_child(table: TypedTable, rivals: list[TypedTable]) -> bool:
    """Return whether the table has several rows for an id of which a rival has one."""
    for rival in rivals:
        for name in _shared_columns(table, rival):
            is_id = rival.has_one_row_for_each(name) and table.typed[name].dtype != pl.Float64
            if is_id and not table.is_unique(name) and 2 * table.count_shared(rival, name) > len(table.values(name)):
                return True
    return False


def _is_apart_from_its_test(candidate: _Candidate) -> bool:
    """Return whether a table leaves its test rows out, as an extract of all the rows does not."""
    if not candidate.shared_columns:
        return True
    table = candidate.table
    test = candidate.tests[0]
    return are_named_as_a_pair(table.file, test.file) or _has_other_rows(table, test, _shared_columns(table, test))


def _is_named_train(candidate: _Candidate) -> bool:
    return table_stem(candidate.table.file).lower() == "train"


def _has_other_rows(train: TypedTable, test: TypedTable, columns: list[str]) -> bool:
    """Return whether most of the test rows differ in these columns from every training row."""

    def rows_of(table: TypedTable) -> pl.DataFrame:
        return pl.DataFrame({name: as_text(table.cells[str(table.column(name))]) for name in columns})

    new_rows = rows_of(test).join(rows_of(train), columns, how="anti", nulls_equal=True)
    return 2 * new_rows.height > test.cells.height


def _have_same_ids(table: TypedTable, other: TypedTable, name: str) -> bool:
    return table.cells.height == other.cells.height and _covers_ids(table, other, name)


def _covers_ids(table: TypedTable, other: TypedTable, name: str) -> bool:
    """Return whether a column is unique in both tables, and the first has every value that the second has."""
    are_unique = table.has_one_row_for_each(name) and other.has_one_row_for_each(name)
    return are_unique and table.count_shared(other, name) == other.cells.height


def _shared_columns(table: TypedTable, other: TypedTable) -> list[str]:
    names = {name.lower() for name in other.columns}
    return [name for name in table.columns if name.lower() in names]


def _names_in(given_targets: list[str]) -> list[str]:
    """Return each value of `--target` both whole and split at commas, since it may be meant either way."""
    return list(dict.fromkeys(name for value in given_targets for name in (value, *value.split(","))))


def _those_that(items: Sequence[_Item], shows_sign: Callable[[_Item], bool]) -> list[_Item]:
    """Return the items that show a sign, or all of them if none does."""
    return _best_by(items, shows_sign)


def _best_by(items: Sequence[_Item], merit: Callable[[_Item], int]) -> list[_Item]:
    """Return every item that has the greatest merit."""
    if len(items) <= 1:
        return list(items)
    merits = [merit(item) for item in items]
    best = max(merits)
    return [item for item, own in zip(items, merits, strict=True) if own == best]
