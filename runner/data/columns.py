"""Decides what a column's cells mean. The type is inferred once, stored, and applied to every later file."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from runner.contract import editions
from runner.contract.spelling import Spelling
from runner.contract.time_counts import parse_count
from runner.data import count_cells, dates, lettered, numbers, periods
from runner.data.code_cells import codes_in
from runner.data.column_types import NUMERIC, TEMPORAL, ColumnType, as_text, kind_of
from runner.data.counted_times import counts_in
from runner.data.dates_in_context import is_named_as_date, is_named_as_version
from runner.data.declared_missing import lie_within
from runner.data.files import RawTable
from runner.data.missing import is_lettered, is_missing, stated_values
from runner.data.notation import FileNotation
from runner.data.precision import Precision
from runner.data.time_cells import TimeReader, epoch_unit_of
from runner.errors import RunnerError, listed
from runner.records.meanings import ColumnMeaning
from runner.records.recipe import Kind

SHOWN_CHARACTERS = 40
"""A message quotes no more of a cell than this."""

_STRAY_SHARE = 0.05
"""Up to this share of a column's cells can be taken for mistakes."""
_VALUES_TO_NOTICE_STRAYS = 10
_EXACT_IN_A_FLOAT = 2**53
_FLAGS = {"true": True, "false": False, "1": True, "0": False}
_CORRECT_OR_LIST = "Correct them, or list them under `missing_values`."
_LIST_THE_CODES = (
    "List them under `data.special_values` to keep each one's meaning, or under `data.missing_values` to merge them "
    "with blanks."
)


class ColumnNote(NamedTuple):
    """A warning about some cells of a column, which were read all the same."""

    column: str
    reason: str


class ColumnTyper:
    """Infers the types of one file's columns, and converts columns to a type. Its warnings gather in `notes`."""

    def __init__(self, raw: RawTable, spelling: Spelling, zone: str | None, edition: int = editions.LATEST) -> None:
        """`zone` is the run's time zone, in which all times end up."""
        self.raw = raw
        self.notes: list[ColumnNote] = []
        self._spelling = spelling
        self._zone = zone or "UTC"
        self._notation = FileNotation(raw, spelling, self._zone, edition)
        self._times = TimeReader(self._zone, spelling.timezone, raw.parsed_times)
        self._inferred_times: dict[str, pl.Series] = {}
        """Each inferred column of times as it is written."""
        self._edition = edition
        self._is_strict = edition >= editions.STRICTER_READING

    def infer(
        self, name: str, missing: Sequence[str] = (), is_time: bool = False, is_label: bool = False
    ) -> ColumnType:
        """Return a column's type, given its codes for a missing value and the part that the contract gives it.

        `is_label` says that its values name things, as those of a key or a class do, so that a letter is one of them.
        """
        column = self._blank_codes(self.raw.frame[name], missing)
        has_format = self._spelling.written_format and column.dtype.is_integer()
        if is_time and (has_format or (self._is_strict and column.dtype.is_numeric())):
            column = as_text(column)
        count = self._spelling.time_count if is_time and self._is_strict else None
        if count and count_cells.is_counted(column, count, self._notation):
            column_type = self._type_of_counts(column)
        elif column.dtype != pl.String:
            column_type = ColumnType(kind=kind_of(column.dtype))
        elif self._is_strict:
            column_type = self._infer_from_tidied_text(column, is_time, is_label)
        else:
            column_type = self._infer_from_text(column, is_time)
        column_type = self._with_what_the_file_declares(name, column_type, missing, is_label)
        column = self._tidied(column, column_type)
        if column_type.kind in TEMPORAL:
            return self._refine_times(column, column_type)
        if column_type.kind in NUMERIC:
            values = _as_integers_if_whole(column, self._parse(column, column_type))
            if not is_label:
                self._note_if_day_numbers(values.alias(name))
            return column_type.model_copy(update={"kind": kind_of(values.dtype)})
        return column_type

    def convert(self, name: str, to: ColumnType, lenient: bool = False) -> pl.Series:
        """Return a column as its type. A cell that does not fit is refused with its line or, if `lenient`, is null."""
        cells = self._cells(name, to)
        if to.kind == "text":
            return as_text(cells)
        if to.count and parse_count(to.count).origin is None:
            self._refuse_real_dates(name, cells, to)
        values = self._parse(cells, self._as_written_here(cells, to))
        if not lenient:
            self._refuse_misfits(name, cells, values, to.kind)
        if to.kind == "integer":
            return _as_integers_if_whole(cells, values)
        if to.kind == "date" and dates.are_days(values):
            return values.cast(pl.Date)
        return values

    def is_stated(self, name: str, column_type: ColumnType) -> pl.Series:
        """Mark the cells that are not blank, and hold neither a word nor a code for a missing value."""
        return ~is_missing(self._cells(name, column_type))

    def precision_of(self, name: str, column_type: ColumnType, holds_decisions: bool) -> Precision:
        """Return the precision that a column shows, once it has been inferred to hold times."""
        cells = self._cells(name, column_type)
        return self._times.precision_of(cells, self._inferred_times[name], column_type, holds_decisions)

    def _cells(self, name: str, column_type: ColumnType) -> pl.Series:
        """Return a column's cells, ready to be parsed."""
        cells = self._tidied(self._blank_codes(self.raw.frame[name], column_type.missing), column_type)
        if column_type.missing_ranges:
            amounts = self._parse(cells, self._as_written_here(cells, column_type))
            cells = cells.set(lie_within(amounts, column_type.missing_ranges), None)
        return cells

    def _tidied(self, cells: pl.Series, column_type: ColumnType) -> pl.Series:
        """Return the cells of a typed column with ordinary digits, and without lettered missing values."""
        if not self._is_strict or column_type.kind == "text":
            return cells
        cells = lettered.without_letters(numbers.with_narrow_digits(cells), column_type.letters or "dotted")
        return count_cells.with_plain_counts(cells, self._notation) if column_type.count else cells

    def _with_what_the_file_declares(
        self, name: str, column_type: ColumnType, missing: Sequence[str], is_label: bool
    ) -> ColumnType:
        """Add to a type its codes for a missing value, the file's own among them, and the file's labels."""
        meaning = self.raw.meanings.get(name)
        if meaning and is_label:  # The labels of a key's values may be people's names.
            meaning = ColumnMeaning(words=meaning.words)
        column_type = column_type.model_copy(update={"missing": tuple(missing), "meaning": meaning})
        declared = self.raw.declared_missing.get(name)
        if declared is None:
            return column_type
        unlisted = self._blank_codes(declared.cells, missing)
        if unlisted.count():
            codes = listed(as_text(unlisted.drop_nulls().unique().sort()))
            consequence = f"hold {codes}, which the file declares missing, and are read as missing"
            self._note(unlisted, unlisted.is_not_null(), consequence, _LIST_THE_CODES)
        if column_type.kind in TEMPORAL and not column_type.count:
            return column_type
        # A later file may be a CSV, which holds the same codes and declares nothing.
        codes_missing = tuple(dict.fromkeys([*missing, *declared.codes]))
        ranges = declared.ranges if column_type.kind in NUMERIC else ()
        return column_type.model_copy(update={"missing": codes_missing, "missing_ranges": ranges})

    def _type_of_counts(self, column: pl.Series) -> ColumnType:
        """Return the type of a column of times whose numbers are counts. It may have written dates too."""
        count_format = self._spelling.count_format
        values = stated_values(column) if column.dtype == pl.String else pl.Series(dtype=pl.String)
        if count_cells.look_like_years(values):
            consequence = f"look like years, and are read as {count_format}"
            self._note(
                column, column.is_not_null(), consequence, 'If they are years, give the table `date_format: "%Y"`.'
            )
        spelled = self._notation.choose_date_order(column, values, None)
        return ColumnType(kind="datetime", count=count_format, spelled=spelled, precision=Precision())

    def _refuse_real_dates(self, name: str, cells: pl.Series, to: ColumnType) -> None:
        """Refuse a date in a column whose counts have no origin, since nothing says which comes first."""
        others = cells if cells.dtype.is_temporal() else cells.set(counts_in(cells).is_not_null(), None)
        is_date = self._times.read_as_written(others, self._as_written_here(others, to)).is_not_null()
        if is_date.any():
            row = int(is_date.arg_true()[0])
            raise RunnerError(
                f'{self.raw.place(row)}: "{name}" holds the date {str(cells[row])[:SHOWN_CHARACTERS]!r}, but it counts '
                f"{parse_count(str(to.count)).unit}s from no stated origin. Write the count in its place."
            )

    def _infer_from_tidied_text(self, column: pl.Series, is_time: bool, is_label: bool) -> ColumnType:
        """Infer a type as if there were no lettered missing values, and keep it where letters cannot be values."""
        column = numbers.with_narrow_digits(column)
        is_letter = is_lettered(column)
        if not is_letter.any():
            return self._infer_from_text(column, is_time)
        others = lettered.without_letters(column, "all")
        if is_missing(others).all():
            return self._infer_from_text(column, is_time)
        column_type = self._infer_from_text(others, is_time)
        meaning = lettered.meaning_of_letters(column, column_type.kind, column_type.decimal, is_label)
        codes = listed(column.filter(is_letter).unique().sort())
        if meaning == "missing":
            consequence = f"hold {codes}, as SAS and Stata write missing values, and are read as missing"
            self._note(column, is_letter, consequence, _LIST_THE_CODES)
            return column_type.model_copy(update={"letters": lettered.letters_in(column)})
        if meaning == "doubtful":
            consequence = f"hold {codes} among numbers, so the whole column is read as text"
            self._note(column, is_letter, consequence, f"They may be missing values from SAS. {_LIST_THE_CODES}")
        return ColumnType(kind="text")

    def _infer_from_text(self, column: pl.Series, is_time: bool) -> ColumnType:
        """Try flags, numbers and dates in turn. Whether numbers are whole, or times are days, is settled later."""
        values = stated_values(column)
        if values.is_empty():
            return ColumnType(kind=_kind_without_values(column, is_time))
        if values.str.to_lowercase().is_in(["true", "false"]).all():
            return ColumnType(kind="boolean")
        marks = self._notation.possible_marks(values)
        digits_spell_dates = is_time and (self._spelling.written_format or self._count_time(values))
        if marks and not numbers.is_code(values) and not digits_spell_dates:
            return ColumnType(kind="number", decimal=self._notation.choose_mark(column, values, marks, None))
        if dates_type := self._infer_dates(column, values, is_time):
            return dates_type
        if not marks and len(values) > _VALUES_TO_NOTICE_STRAYS:
            self._note_if_nearly_numbers(column, values)
        return ColumnType(kind="text")

    def _count_time(self, values: pl.Series) -> bool:
        """Return whether numbers are years, or counts from 1970, which need no format."""
        return self._is_strict and bool(periods.are_years(values) or epoch_unit_of(values, None))

    def _infer_dates(self, column: pl.Series, values: pl.Series, is_time: bool) -> ColumnType | None:
        """Return the type of a column that is named as a time or whose cells are nearly all dates, or else None."""
        if self._is_strict and not is_time and is_named_as_version(column.name):
            return None
        if not is_time and not self._look_like_dates(values):
            return None
        column_type = ColumnType(kind="datetime", spelled=self._notation.choose_date_order(column, values, None))
        if is_time and self._is_strict:
            epoch = epoch_unit_of(values, self._spelling.written_format)
            return column_type.model_copy(update={"epoch": epoch, "precision": Precision()})
        if not is_time:
            unread = self._times_as_written(column, column_type).is_null() & ~is_missing(column)
            if not _are_strays(unread, column):
                return None
            if unread.any():
                self._note(column, unread, "are no dates, and are read as missing", _CORRECT_OR_LIST)
        return column_type

    def _look_like_dates(self, values: pl.Series) -> bool:
        date_format = self._spelling.written_format
        if self._is_strict and date_format and "%s" in date_format:
            # Any code of digits, such as 007, would pass for a count of seconds.
            date_format = None
        return dates.looks_like_dates(values, date_format)

    def _times_as_written(self, text: pl.Series, column_type: ColumnType) -> pl.Series:
        if self._is_strict:
            return self._times.read_as_written(text, column_type)
        return dates.parse_dates(text, column_type.spelled, self._zone)

    def _note_if_nearly_numbers(self, column: pl.Series, values: pl.Series) -> None:
        unread = numbers.parse_numbers(column, self._notation.usual_mark).is_null() & ~is_missing(column)
        if unread.any() and _are_strays(unread, column) and not numbers.is_code(values):
            self._note(column, unread, "are no numbers, so the whole column is read as text", _CORRECT_OR_LIST)

    def _note_if_day_numbers(self, values: pl.Series) -> None:
        if is_named_as_date(values.name) and count_cells.look_like_day_numbers(values):
            consequence = "look like the day numbers of a spreadsheet or of SAS, and are read as plain numbers"
            self._note(values, values.is_not_null(), consequence, "If they are dates, export them as dates.")

    def _refine_times(self, column: pl.Series, column_type: ColumnType) -> ColumnType:
        """Add to a type whether its times are whole days, have a zone, and are vague."""
        times = self._times_as_written(column, column_type) if self._is_strict else self._parse(column, column_type)
        # A column of dates is one whether it was stored as text, as dates or as midnights.
        kind = "date" if dates.are_days(times) else "datetime"
        vague = dates.vagueness(column, times, column_type.spelled)
        doubtful = dates.in_doubtful_century(column, times)
        if doubtful.any() and not column_type.count:
            advice = "If they are from the 1900s, write the years with four digits."
            self._note(column, doubtful, "have two-digit years that are read as 2040 to 2068", advice)
        column_type = column_type.model_copy(update={"kind": kind, "zoned": dates.is_zoned(column), "vague": vague})
        if not self._is_strict:
            return column_type
        self._inferred_times[column.name] = times
        if column.dtype != pl.String and times.null_count() > column.null_count():
            is_lost = times.is_null() & column.is_not_null()
            self._note(column, is_lost, "lie outside the years 1000 to 9999, and are read as missing", "Correct them.")
        if (column_type.epoch or column_type.count) and vague != "day":
            vague = None
        return column_type.model_copy(update={"vague": vague, "earliest_year": times.dt.year().min()})

    def _note(self, column: pl.Series, is_odd: pl.Series, consequence: str, advice: str) -> None:
        first = self.raw.place(int(is_odd.arg_true()[0]))
        reason = f'{is_odd.sum():,} cells of "{column.name}" {consequence} (first: {first}). {advice}'
        self.notes.append(ColumnNote(column.name, reason))

    def _refuse_misfits(self, name: str, cells: pl.Series, values: pl.Series, kind: Kind) -> None:
        """Refuse the first cell that gave no value, unless it holds a word for a missing one."""
        unread = values.is_null() & cells.is_not_null()
        if not unread.any():
            return
        misfits = unread & ~is_missing(cells)
        if misfits.any():
            row = int(misfits.arg_true()[0])
            raise RunnerError(
                f'{self.raw.place(row)}: "{name}" holds {str(cells[row])[:SHOWN_CHARACTERS]!r}, which is not '
                f"{_in_words(kind)}. Correct the cell, or leave it blank."
            )

    def _as_written_here(self, cells: pl.Series, stored: ColumnType) -> ColumnType:
        """Adapt a stored type to this file, which may have been saved with other settings than the training file."""
        if cells.dtype != pl.String:
            return stored
        if self.raw.whole:
            return stored.model_copy(update=self._notation_in(self.raw.whole, cells.name, stored))
        values = stated_values(cells)
        if values.is_empty():
            return stored
        if stored.kind in TEMPORAL:
            spelled = self._notation.choose_date_order(cells, values, stored.spelled)
            return stored.model_copy(update={"spelled": spelled})
        if stored.kind in NUMERIC and (marks := self._notation.possible_marks(values)):
            decimal = self._notation.choose_mark(cells, values, marks, stored.decimal)
            return stored.model_copy(update={"decimal": decimal})
        return stored

    def _notation_in(self, whole: RawTable, name: str, stored: ColumnType) -> dict[str, str]:
        """Return how a whole file writes a column. One batch of its rows could all be read another way."""
        if name not in whole.notations:
            typer = ColumnTyper(whole, self._spelling, self._zone, self._edition)
            (in_the_whole,) = (column for column in whole.frame.columns if column.lower() == name.lower())
            written = typer._as_written_here(typer._cells(in_the_whole, stored), stored)
            whole.notations[name] = {"spelled": written.spelled, "decimal": written.decimal}
        return whole.notations[name]

    def _parse(self, cells: pl.Series, to: ColumnType) -> pl.Series:
        """Return the cells as times, flags or floats, with null where one does not fit."""
        if to.kind in TEMPORAL:
            return self._times.read(cells, to) if self._is_strict else self._parse_times(cells, to.spelled)
        if to.kind == "boolean":
            return as_text(cells).str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64)
        return numbers.parse_numbers(cells.cast(pl.String), to.decimal).fill_nan(None)

    def _parse_times(self, cells: pl.Series, spelled: str) -> pl.Series:
        """Return the cells as zoneless times in the run's zone, as the first edition reads them."""
        if cells.dtype in (pl.Date, pl.Datetime):
            times = dates.to_zone(cells, self._zone).cast(pl.Datetime("us"))
        else:
            times = dates.parse_dates(as_text(cells), spelled, self._zone)
        file_zone = self._spelling.timezone
        # A day is the same day in every zone.
        if file_zone in (None, self._zone) or dates.is_zoned(cells) or dates.are_days(times):
            return times
        # An hour that the clocks repeat is taken as the later one, so that no event shows early.
        zoned = times.dt.replace_time_zone(file_zone, ambiguous="latest", non_existent="null")
        return dates.to_zone(zoned, self._zone)

    def _blank_codes(self, column: pl.Series, codes: Sequence[str]) -> pl.Series:
        """Blank the cells that hold a code for a missing value. A number matches however it is written or padded."""
        if not codes:
            return column
        text = as_text(column)
        is_coded = text.is_in(list(codes))
        numeric_codes = pl.Series(list(codes)).cast(pl.Float64, strict=False).drop_nulls().to_list()
        if numeric_codes:
            mark = self._notation.usual_mark if column.dtype == pl.String else "."
            is_coded |= numbers.parse_numbers(text, mark).is_in(numeric_codes)
        if self._is_strict:
            is_coded |= codes_in(column, codes, self._notation).is_not_null()
        return pl.select(pl.when(~is_coded.fill_null(False)).then(column)).to_series().alias(column.name)


def _kind_without_values(column: pl.Series, is_time: bool) -> Kind:
    """Return the kind of a column whose cells are all blank or words for a missing value."""
    if is_time:
        return "datetime"
    return "number" if column.is_null().all() else "text"


def _in_words(kind: Kind) -> str:
    if kind in TEMPORAL:
        return "a date"
    return "true or false" if kind == "boolean" else "a number"


def _are_strays(is_odd: pl.Series, column: pl.Series) -> bool:
    """Return whether the marked cells are few enough, among those that hold a value, to be mistakes."""
    return int(is_odd.sum()) <= _STRAY_SHARE * int((~is_missing(column)).sum())


def _as_integers_if_whole(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Return the values as integers if all are whole. Where a float would round them, they come from the cells."""
    if (values.abs() < _EXACT_IN_A_FLOAT).all():
        return values.cast(pl.Int64) if (values == values.floor()).all() else values
    exact = cells.cast(pl.Int64, strict=False)
    if exact.null_count() == values.null_count() and not cells.dtype.is_float():
        return exact
    return values
