"""Finds how one column of the rows to score differs from what it was in training."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from enum import Enum

import numpy as np
import polars as pl

from runner.contract.data_section import BASE, FEATURES, HISTORY
from runner.data.columns import SHOWN_CHARACTERS, ColumnTyper
from runner.data.files import RawTable
from runner.data.frames import POSITION
from runner.data.layout import Layout, match_column
from runner.errors import counted
from runner.fitting.scorer import Scorer
from runner.serving.chance import is_beyond_chance
from runner.serving.older_profiles import filled_with_median
from runner.serving.ranges import DateRange, NumberRange
from runner.serving.seen_tables import SeenTable
from runner.serving.training_profile import TrainingProfile, codes_held, is_blank

_ALARMING_RISE_IN_SHARE = 0.5
_EPOCH = date(1970, 1, 1)


class Surprise(Enum):
    """The ways in which a column can differ, each as its warning begins."""

    UNREADABLE_DATES = "Dates that cannot be read are scored as missing"
    FAR_NUMBERS = "Numbers are far outside the training range, so check their units"
    OTHER_UNITS = "Numbers are of another size than in training, so check their units"
    ALL_ZEROS = "Columns that were seldom zero in training are zero in every row"
    FAR_DATES = "Dates are far outside the training range"
    ROUGH_TIMES = "Times are rougher than in training"
    UNSEEN_CATEGORIES = "Categories that were rare or unseen in training are scored as missing"
    UNSEEN_CODES = "Special values that no training row held are scored as blanks"
    MORE_CODES = "Columns hold special values far more often than in training"
    UNSEEN_BY_FEATURES = "Features read categories that were rare or unseen in training"
    BLANKS_AS_MEDIAN = "Blanks in columns that had none are scored as the training median"
    NEW_BLANKS = "Blanks are in columns that had none in training"
    MORE_BLANKS = "Columns are blank far more often than in training"


Finding = tuple[Surprise, str]
"""A surprise, and its particulars in a few words."""


class ColumnInspector:
    """Compares the columns of some rows to score with a model's training profile."""

    def __init__(
        self,
        scorer: Scorer,
        layout: Layout,
        profile: TrainingProfile,
        cells_of: Callable[[str], RawTable | None],
        last_decision: float | None,
    ) -> None:
        self._inputs = set(scorer.recipe.inputs)
        self._filled_with_median = filled_with_median(scorer)
        self._layout = layout
        self._profile = profile
        self._cells_of = cells_of
        self._last_decision = last_decision

    def findings(self, table: str, name: str, seen: SeenTable) -> Iterator[Finding]:
        """Yield all that is surprising in one column."""
        column = seen.frame[name]
        if column.is_empty():
            return
        usual = self._profile.column(table, name)
        are_blank = is_blank(seen.frame, name)
        blank_rows = int(are_blank.sum())
        if blank_rows and table != FEATURES and column.dtype.is_temporal():
            unreadable = self._unreadable_positions(table, name, seen.frame[POSITION].filter(are_blank))
            if len(unreadable):
                yield Surprise.UNREADABLE_DATES, self._describe_cells(table, name, unreadable)
            blank_rows -= len(unreadable)
        if blank_rows and usual.blank_share is not None:
            yield from self._of_blanks(table, name, seen, blank_rows, usual.blank_share)
        if usual.numbers:
            yield from _of_numbers(column, usual.numbers, seen.draws)
        if usual.zero_share is not None and _has_become_zero(column, usual.zero_share, seen.draws):
            yield Surprise.ALL_ZEROS, f"{usual.zero_share:.0%} in training"
        if usual.codes is not None and (rows := (~codes_held(seen.frame, name).is_in(list(usual.codes))).sum()):
            yield Surprise.UNSEEN_CODES, counted(int(rows), "row")
        if usual.coded_share:
            yield from _of_codes(codes_held(seen.frame, name), usual.coded_share, seen.draws)
        if usual.time_detail and table != FEATURES and (lost := usual.time_detail.what_is_lost(column)):
            yield Surprise.ROUGH_TIMES, lost
        if usual.dates:
            yield from self._of_dates(table, column, usual.dates)
        if usual.vocabulary and (unseen_rows := usual.vocabulary.surprising_rows(column, seen.draws)):
            surprise = Surprise.UNSEEN_CATEGORIES if self._is_input(table, name) else Surprise.UNSEEN_BY_FEATURES
            yield surprise, counted(unseen_rows, "row")

    def _is_input(self, table: str, name: str) -> bool:
        return table in (BASE, FEATURES) and name in self._inputs

    def _unreadable_positions(self, table: str, name: str, positions: pl.Series) -> pl.Series:
        """Return those of these rows whose cell holds something, and no word or code for a missing value."""
        raw = self._cells_of(table)
        if raw is None:
            return positions.clear()
        data = self._layout.data
        typer = ColumnTyper(raw, data.spelling_of(table), data.timezone, self._layout.edition)
        is_stated = typer.is_stated(str(match_column(name, raw.frame.columns)), self._layout.types[table][name])
        return positions.filter(is_stated.gather(positions))

    def _describe_cells(self, table: str, name: str, positions: pl.Series) -> str:
        raw = self._cells_of(table)
        assert raw is not None, "only a table whose cells are held has unreadable positions"
        first = int(positions.sort()[0])
        cell = str(raw.frame[str(match_column(name, raw.frame.columns))][first])
        return f"{counted(len(positions), 'row')}, such as {cell[:SHOWN_CHARACTERS]!r} at {raw.place(first)}"

    def _of_blanks(
        self, table: str, name: str, seen: SeenTable, blank_rows: int, usual_share: float
    ) -> Iterator[Finding]:
        share = blank_rows / seen.frame.height
        if self._is_filled_in_later(table, name):
            # A fresh extract rightly lacks some of these, and may be all that a few rows see.
            is_alarming = share == 1 and is_beyond_chance(share, max(usual_share, 0.5), seen.draws)
        elif usual_share == 0:
            as_median = self._is_input(table, name) and name in self._filled_with_median
            yield Surprise.BLANKS_AS_MEDIAN if as_median else Surprise.NEW_BLANKS, counted(blank_rows, "row")
            return
        else:
            is_alarming = _has_risen(share, usual_share, seen.draws)
        if is_alarming:
            yield Surprise.MORE_BLANKS, f"{share:.0%} of rows, against {usual_share:.0%}"

    def _is_filled_in_later(self, table: str, name: str) -> bool:
        if table in (BASE, FEATURES):
            return False
        data = self._layout.data
        spec = data.tables[table]
        is_outcome = table == HISTORY and name in data.targets
        return is_outcome or (name != spec.time and name in (*spec.known_at, *spec.known_at.values()))

    def _of_dates(self, table: str, column: pl.Series, usual: DateRange) -> Iterator[Finding]:
        in_training = self._profile.last_decision
        is_decision_time = table == BASE and column.name == self._layout.data.time
        last_decisions = None
        if in_training is not None and self._last_decision is not None and not is_decision_time:
            last_decisions = (in_training, self._last_decision)
        far = column.filter(usual.is_far(column, last_decisions))
        if len(far):
            example, _ = self._layout.span_in_words(far.head(1).cast(pl.Date))
            ends = pl.Series([_EPOCH + timedelta(usual.earliest), _EPOCH + timedelta(usual.latest)])
            span = " to ".join(self._layout.span_in_words(ends))
            yield Surprise.FAR_DATES, f"{counted(len(far), 'row')}, such as {example}, against {span}"


def _of_numbers(column: pl.Series, usual: NumberRange, draws: int) -> Iterator[Finding]:
    far = usual.far_values(column)
    if len(far):
        span = f"{_shown(usual.low)} to {_shown(usual.high)}"
        yield Surprise.FAR_NUMBERS, f"{counted(len(far), 'row')}, such as {_shown(far[0])}, against {span}"
    elif usual.sizes and (change := usual.change_of_units(column, draws)):
        sizes = np.abs(column.filter(column != 0).cast(pl.Float64).to_numpy())
        middle = _shown(float(np.median(sizes)))
        yield Surprise.OTHER_UNITS, f"many are far {change}; typically {middle}, against {_shown(usual.sizes.middle)}"


def _of_codes(codes: pl.Series, usual_share: float, draws: int) -> Iterator[Finding]:
    share = codes.count() / len(codes)
    if _has_risen(share, usual_share, draws):
        yield Surprise.MORE_CODES, f"{share:.0%} of rows, against {usual_share:.0%}"


def _has_risen(share: float, usual_share: float, draws: int) -> bool:
    is_large = share == 1 or share - usual_share >= _ALARMING_RISE_IN_SHARE
    return is_large and is_beyond_chance(share, usual_share, draws)


def _has_become_zero(column: pl.Series, usual_share: float, draws: int) -> bool:
    """Return whether every row is zero, as after blanks were filled, in a column where most were not."""
    if usual_share > _ALARMING_RISE_IN_SHARE or not (column == 0).fill_null(False).all():
        return False
    return is_beyond_chance(1, _ALARMING_RISE_IN_SHARE, draws)


def _shown(number: float) -> str:
    return f"{number:,.6g}"
