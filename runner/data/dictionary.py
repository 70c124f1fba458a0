"""The data dictionary: a file in which people have said what the columns mean, as prose or as a table."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from runner.contract.data_section import BASE, Data
from runner.contract.spelling import Spelling
from runner.data.files import read_table
from runner.data.sources import outside_answers, read_prose
from runner.errors import ContractError, RunnerError, listed
from runner.records.text import one_line

_KEY = ("data", "dictionary")
_PROSE_SUFFIXES = (".md", ".txt", ".rst", ".yaml", ".yml", ".json", ".names")
_LONGEST_MEANING = 200


class Dictionary(NamedTuple):
    """A dictionary's text and, if it is a table, the cells of its rows."""

    text: str = ""
    rows: tuple[tuple[str, ...], ...] = ()

    def meanings(self, table: str, columns: Iterable[str], other_tables: Collection[str]) -> dict[str, str]:
        """Return the longest other cell of each column's row. A column with no row, or with several, has none."""
        rows_by_cell: dict[str, list[tuple[str, ...]]] = {}
        for row in self.rows:
            for cell in {cell.lower() for cell in row}:
                rows_by_cell.setdefault(cell, []).append(row)
        meanings = {}
        for column in columns:
            rows = rows_by_cell.get(column.lower(), [])
            of_the_table = [row for row in rows if any(_names_table(cell, table) for cell in row)]
            rows = of_the_table or [row for row in rows if not _names_any(row, other_tables)]
            if len(rows) == 1:
                others = [cell for cell in rows[0] if cell.lower() != column.lower() and not _names_table(cell, table)]
                meanings[column] = max(others, key=len, default="")[:_LONGEST_MEANING]
        return meanings


def read_dictionary(data: Data, folder: Path) -> Dictionary:
    """Return the dictionary that the contract names, which is empty if it names none."""
    if not data.dictionary:
        return Dictionary()
    if Path(data.dictionary).suffix.lower() in _PROSE_SUFFIXES:
        return Dictionary(read_prose(data, data.dictionary, folder, _KEY))
    outside_answers(folder / data.dictionary, folder, _KEY)
    try:
        frame = read_table(data.dictionary, folder, Spelling(encoding=data.encoding)).frame
    except FileNotFoundError as error:
        raise ContractError(_KEY, f"there is no file {error}. Its path is relative to `data.dir`.") from None
    except RunnerError as error:
        raise ContractError(_KEY, str(error)) from None
    # The first row may be a header, or else the first column's entry.
    cells = [frame.columns, *frame.select(pl.all().cast(pl.String).fill_null("")).iter_rows()]
    rows = tuple(tuple(map(one_line, row)) for row in cells)
    return Dictionary("\n".join(" | ".join(row) for row in rows), rows)


def refuse_rows_of_data(dictionary: Dictionary, columns: Iterable[str]) -> None:
    """Refuse a dictionary whose header is mostly these columns of the data, since agents may read all of it."""
    known = {name.lower() for name in columns}
    header = dictionary.rows[0] if dictionary.rows else ()
    shared = [name for name in header if name.lower() in known]
    if len(shared) > max(len(header) / 2, 1):
        message = f"its columns include {listed(shared, 4)}, so it looks like data, and agents would be sent its cells."
        raise ContractError(_KEY, f"{message} Give a table with a row for each column, or a text.")


def _names_any(row: tuple[str, ...], tables: Collection[str]) -> bool:
    return any(_names_table(cell, table) for cell in row for table in tables)


def _names_table(cell: str, table: str) -> bool:
    """Return whether a cell is a table's name or its file's. That of `base` is taken to hold "train"."""
    stem = cell.lower().partition(".")[0]
    return stem == table.lower() or (table == BASE and "train" in stem and " " not in stem)
