"""Settles what a cell alone leaves open: whether 1.234 is over a thousand, and whether 01/02/2024 is in January."""

from functools import cached_property

import polars as pl

from runner.contract import editions
from runner.contract.spelling import Spelling
from runner.data import dates, numbers
from runner.data.files import RawTable
from runner.data.missing import stated_values
from runner.data.year_first import doubtful_years
from runner.errors import RunnerError

_ROWS_FOR_THE_FILES_MARK = 2000
_DATES_TO_DOUBT_A_STORED_ORDER = 20


class AmbiguousDates(RunnerError):
    """Every date of a column could be read in more than one order."""


class FileNotation:
    """Chooses the decimal mark and the order of day and month for the columns of one file, or asks the user to.

    In its methods, `values` are a column's stated values, and `stored` is the choice made for the training file.
    """

    def __init__(self, raw: RawTable, spelling: Spelling, zone: str, edition: int = editions.LATEST) -> None:
        self._raw = raw.whole or raw
        self._spelling = spelling
        self._zone = zone
        self._edition = edition

    @property
    def date_format(self) -> str | None:
        """The format that the contract gives for the file's dates, if any."""
        return self._spelling.written_format

    @property
    def usual_mark(self) -> str:
        """The decimal mark to assume for a column whose cells do not tell."""
        return self._spelling.decimal or self._file_mark or "."

    def possible_marks(self, values: pl.Series) -> list[str]:
        """Return the decimal marks under which all the values are numbers: only the contract's, if that is one."""
        marks = numbers.decimal_marks(values)
        stated_mark = self._spelling.decimal
        if stated_mark and stated_mark in marks:
            return [stated_mark]
        return marks

    def choose_mark(self, column: pl.Series, values: pl.Series, marks: list[str], stored: str | None) -> str:
        """Return the column's decimal mark, from among the possible `marks`."""
        if len(marks) == 1:
            return marks[0]
        marked = values.filter(values.str.contains("[.,]"))
        if marked.is_empty():
            return "."
        # 1,234 and 1.234 read both ways. The file's other columns decide, else the training file, else the separator.
        example = marked[0]
        separator = self._raw.separator
        if self._file_mark:
            return self._file_mark
        if stored and (separator != "," or stored in example):
            return stored
        if separator == "," or (separator != ";" and "," not in example):
            return "."
        raise RunnerError(
            f'{self._place_of(example, column)}: "{column.name}" holds {example!r}, in which the mark could be a '
            'decimal or a thousands separator. Set `data.decimal` to "." or ",".'
        )

    def choose_date_order(self, column: pl.Series, values: pl.Series, stored: str | None) -> str:
        """Return the order of day and month in the column, or the format that the contract gives."""
        if self._spelling.written_format:
            return self._spelling.written_format
        doubtful = values.filter(values.str.contains(dates.STARTS_WITH_DAY_AND_MONTH))
        if doubtful.is_empty():
            return stored or dates.EITHER
        order = self._order_of_day_and_month(column, doubtful, stored)
        is_settled = stored in dates.ORDERS and len(doubtful) < _DATES_TO_DOUBT_A_STORED_ORDER
        if self._edition >= editions.STRICTER_READING and not is_settled:
            self._refuse_year_first(column, doubtful, order)
        return order

    def _refuse_year_first(self, column: pl.Series, values: pl.Series, order: str) -> None:
        """Refuse dates that are at least as likely to begin with a two-digit year as to be in this order."""
        doubtful = doubtful_years(values, order)
        if doubtful.is_empty():
            return
        example = doubtful[0]
        mark = "/" if "/" in example else "."
        year_last = ["%m", "%d", "%y"] if order == dates.MONTH_FIRST else ["%d", "%m", "%y"]
        raise AmbiguousDates(
            f'{self._place_of(example, column)}: "{column.name}" holds {example!r}, and its dates could begin with the '
            f'year or end with it. Set `data.date_format`, such as "%y{mark}%m{mark}%d" or "{mark.join(year_last)}".'
            + self._how_to_keep_the_count
        )

    def _order_of_day_and_month(self, column: pl.Series, doubtful: pl.Series, stored: str | None) -> str:
        """Return the order that reads more of the `doubtful` values, or else the stored one."""
        day_first = dates.parse_dates(doubtful, dates.DAY_FIRST, self._zone)
        month_first = dates.parse_dates(doubtful, dates.MONTH_FIRST, self._zone)
        if day_first.null_count() < month_first.null_count():
            return dates.DAY_FIRST
        if month_first.null_count() < day_first.null_count():
            return dates.MONTH_FIRST
        readings_differ = (day_first != month_first).fill_null(False)
        if not readings_differ.any():
            return stored or dates.EITHER
        if stored is not None and stored in dates.ORDERS:
            return stored
        example = doubtful.filter(readings_differ)[0]
        raise AmbiguousDates(
            f'{self._place_of(example, column)}: "{column.name}" holds {example!r}, and every date in '
            'it could be day first or month first. Set `data.date_format`, such as "%d/%m/%Y" or "%m/%d/%Y".'
            + self._how_to_keep_the_count
        )

    @property
    def _how_to_keep_the_count(self) -> str:
        """A sentence for a contract whose `date_format` is taken up by a count, and nothing for any other."""
        count = self._spelling.count_format
        return f" It can say both: `date_format: {count} or %d/%m/%Y`." if count else ""

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark of the file's columns that can be read in only one way, if they all agree."""
        certain_marks = set()
        for column in self._raw.frame:
            if column.dtype != pl.String:
                continue
            marks = numbers.decimal_marks(stated_values(column.head(_ROWS_FOR_THE_FILES_MARK)))
            if len(marks) == 1:
                certain_marks.add(marks[0])
        return certain_marks.pop() if len(certain_marks) == 1 else None

    def _place_of(self, value: str, column: pl.Series) -> str:
        return self._raw.place(int(column.index_of(value) or 0))
