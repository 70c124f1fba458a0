"""Finds the related tables that come as two files, one for the training rows and one for the test rows."""

import glob
import itertools
from pathlib import Path
from typing import NamedTuple

import polars as pl

from runner.competitions.data_folder import are_named_as_a_pair
from runner.competitions.typed_table import TypedTable
from runner.data.column_types import as_text

_MATCHES_TO_EXPECT = 10
"""That no test row matches a table is no chance, if it would match this many at the training rows' rate."""


class TablePair(NamedTuple):
    """The file of a table's training rows, and that of its test rows. One file may serve both."""

    train: TypedTable
    test: TypedTable | None

    @property
    def encoding(self) -> str | None:
        """The encoding of whichever file is not UTF-8."""
        return self.train.encoding or (self.test.encoding if self.test else None)

    def unshared_columns(self) -> list[str]:
        """Return the columns that only one of two files has."""
        if self.test is None:
            return []
        return sorted(set(self.train.columns) ^ set(self.test.columns))

    def pattern(self, folder: Path) -> str | None:
        """Return a glob pattern that matches both files and nothing else in the folder, if there are two."""
        if self.test is None:
            return None
        names = [self.train.file, self.test.file]
        train_parts, test_parts = (name.split("/") for name in names)
        if len(train_parts) != len(test_parts):
            return None
        choices = [_patterns_for(*spellings) for spellings in zip(train_parts, test_parts, strict=True)]
        for parts in itertools.product(*choices):
            pattern = "/".join(parts)
            if sorted(glob.glob(pattern, root_dir=folder)) == sorted(names):
                return pattern
        return None


def pair_up(table: TypedTable, key: str, parent: TablePair, unjoined: list[TypedTable]) -> TablePair:
    """Return a table that joins its parent's training rows by `key`, with the file that does so for the test rows."""
    files = [other for other in (*unjoined, parent.test) if other and other is not table]
    for other in files:
        if are_named_as_a_pair(table.file, other.file):
            return TablePair(table, other)
    if parent.test is None:
        return TablePair(table, None)
    twins = [
        other for other in files if set(other.columns) == set(table.columns) and _is_for_test(other, table, key, parent)
    ]
    return TablePair(table, twins[0] if len(twins) == 1 else None)


def is_second_file_a_copy(files: TablePair) -> bool:
    """Return whether the test rows' file is the same as the other, as a list of shops that comes with both may be."""
    return files.test is not None and files.train.cells.equals(files.test.cells)


def lacks_test_rows(table: TypedTable, key: str, parent: TablePair) -> bool:
    """Return whether a table that has only one file is about the training rows alone."""
    if parent.test is None or table.count_shared(parent.test, key):
        return False
    match_rate = table.count_shared(parent.train, key) / len(parent.train.values(key))
    return match_rate * len(parent.test.values(key)) >= _MATCHES_TO_EXPECT


def would_mix(key: str, parent: TablePair) -> bool:
    """Return whether a key that names one of the parent's rows begins anew for the test rows.

    Read as one table, two files would then give each row the related rows of a stranger too.
    """
    if parent.test is None or not parent.train.has_one_row_for_each(key):
        return False
    return parent.train.count_shared(parent.test, key) > 0


def repeats_rows(files: TablePair, key: str) -> bool:
    """Return whether, for the keys that both files have, one file only repeats the other's rows."""
    if files.test is None or not files.train.count_shared(files.test, key):
        return False
    columns = [name for name in files.train.columns if name in files.test.columns]
    train_rows, test_rows = (
        pl.DataFrame([as_text(table.cells[name]) for name in columns]) for table in (files.train, files.test)
    )
    return _are_all_among(train_rows, test_rows, key) or _are_all_among(test_rows, train_rows, key)


def _are_all_among(rows: pl.DataFrame, others: pl.DataFrame, key: str) -> bool:
    with_shared_key = rows.join(others, key, how="semi")
    return with_shared_key.join(others, rows.columns, how="anti", nulls_equal=True).is_empty()


def _is_for_test(other: TypedTable, table: TypedTable, key: str, parent: TablePair) -> bool:
    """Return whether `other` has more of the test rows' keys than of the training rows', and `table` the reverse."""
    if parent.test is None:
        return False
    leans_to_test = other.count_shared(parent.test, key) > other.count_shared(parent.train, key)
    return leans_to_test and table.count_shared(parent.train, key) > table.count_shared(parent.test, key)


def _patterns_for(first: str, second: str) -> list[str]:
    """Return glob patterns that match two names, the plainest first: `t*.csv`, then such as `t*[ae][is][nt].csv`."""
    if first == second:
        return [glob.escape(first)]
    start = _common_start(first, second)
    rests = [name.removeprefix(start) for name in (first, second)]
    end = _common_start(rests[0][::-1], rests[1][::-1])[::-1]
    shorter, longer = sorted((rest.removesuffix(end) for rest in rests), key=len)
    surplus = len(longer) - len(shorter)
    middles = ["*"]
    for gap in range(len(shorter) + 1):
        # The `*` stands for the longer name's surplus, and each other place has a choice of two characters.
        aligned = longer[:gap] + longer[gap + surplus :]
        choices = [f"[{one}{other}]" for one, other in zip(aligned, shorter, strict=True)]
        if surplus:
            choices.insert(gap, "*")
        middles.append("".join(choices))
    return [glob.escape(start) + middle + glob.escape(end) for middle in middles]


def _common_start(first: str, second: str) -> str:
    while not second.startswith(first):
        first = first[:-1]
    return first
