"""The data section with names as the files spell them, and each column's type. A model stores one."""

from collections.abc import Iterable
from datetime import datetime

import polars as pl
from pydantic import Field

from runner.contract import editions
from runner.contract.codes import code_column
from runner.contract.data_section import BASE, HISTORY, Data
from runner.contract.sections import Span
from runner.data.column_types import ColumnType
from runner.data.counted_times import counts_of_times
from runner.data.precision import Precision, earliest_times, latest_days
from runner.records.meanings import ColumnMeaning
from runner.records.recipe import Kind, Value, qualified


class Layout(Value):
    """All that is needed to read, join and cut later files as the training data was."""

    data: Data
    types: dict[str, dict[str, ColumnType]]
    """The type of each column, by table and then by column."""
    edition: int = editions.FIRST
    """The contract's edition, by whose rules files are read and tables are cut."""
    is_binary: bool = False
    label_delay: Span | None = None
    horizon: Span | None = None
    last_label: datetime | None = None
    """Under a horizon, forecast origins are counted back from this time."""
    extreme_outcomes: dict[str, float] = Field(default_factory=dict)
    """For each target that has extreme labels outside the holdout, the size from which `history` blanks an outcome."""

    @property
    def decision_precision(self) -> Precision:
        """How exactly the decision times are known. They count as exact where the run has not learned that."""
        time = self.data.time
        precision = self.types[BASE][time].precision if time else None
        return precision or Precision()

    def without_made_up_dates(self, column: pl.Series) -> pl.Series:
        """Return a column as people know it: times that have no origin as their counts, and all else as it is."""
        count = self.data.count_without_origin
        return counts_of_times(column, count) if count and column.dtype in (pl.Date, pl.Datetime) else column

    def span_in_words(self, times: pl.Series) -> tuple[str, str]:
        """Return the first and the last of some times, as dates or, if they have no origin, as in `day 690`."""
        ends = times.drop_nulls().sort().gather([0, -1])
        count = self.data.count_without_origin
        if count is None:
            return str(ends[0]), str(ends[1])
        first, last = (f"{count.unit} {number}".removesuffix(".0") for number in counts_of_times(ends, count))
        return first, last

    def meanings(self) -> dict[str, ColumnMeaning]:
        """Return what the files' labels say of the columns, under the names that the contract would use for them."""
        labelled = {qualified(table, column): self.types[table][column].meaning for table, column in self._columns()}
        return {name: meaning for name, meaning in labelled.items() if meaning}

    def earliest_decision_times(self, times: pl.Series) -> pl.Series:
        """Return the times from which decisions count: for one that is dated to a period, its start."""
        if self.horizon:
            return times
        return earliest_times(times, self.decision_precision)

    def latest_decision_days(self, times: pl.Series) -> pl.Series:
        """Return the times from which `label_delay` counts: for a decision that is dated to a period, its last day."""
        if not self.label_delay:
            return times
        return latest_days(times, self.decision_precision.certain)

    @property
    def caps_extremes(self) -> bool:
        """Whether a few labels or weights that dwarf the rest are kept from deciding every model."""
        return self.edition >= editions.TAMED_LABELS and self.data.extremes == "cap"

    @property
    def shows_outcomes(self) -> bool:
        """Whether there is a `history` with outcomes in it, which takes a contract that says when they are known."""
        return bool(self.data.history and (self.label_delay or self.horizon))

    def kinds(self) -> dict[str, Kind]:
        """Return the kind of every column, under the name that the contract would use for it."""
        return {qualified(table, column): self.kind(table, column) for table, column in self._columns()}

    def kind(self, table: str, name: str) -> Kind:
        """Return a column's kind as feature code sees it. In `history`, two labels show as 1 and 0."""
        if table == HISTORY and name in self.data.targets and self.is_binary:
            return "integer"
        return self.types[table][name].kind

    def links(self, table: str) -> set[str]:
        """Return the columns that join a table to its parent and to its children."""
        links = set() if table == BASE else set(self.data.tables[table].key)
        for child in self.data.children_of(table):
            links.update(self.data.tables[child].linked_by)
        return links

    def keys(self, table: str) -> set[str]:
        """Return the columns that name, link or date rows. Feature code sees them, but they are no inputs alone."""
        data = self.data
        if table == BASE:
            roles = [data.id, data.group, data.cohort, data.time]
            roles += [images.column for images in data.images.values()]
        else:
            roles = [data.tables[table].time, data.tables[table].offset]
        return self.links(table) | {name for name in roles if name}

    def offered(self, table: str) -> list[str]:
        """Return the columns that a table's `columns` admits. Keys, media and past outcomes need no listing."""
        data = self.data
        listed_columns = data.columns if table == BASE else data.tables[table].columns
        if listed_columns is None:
            return list(self.types[table])
        allowed: set[str | None] = {*listed_columns, *self.keys(table)}
        allowed.update(code_column(name) for name in listed_columns if name in data.codes_of(table))
        if table == BASE:
            allowed.update(data.media)
            allowed.update(sentences.column for sentences in data.sentences.values())
        elif table == HISTORY:
            allowed.update(data.targets)
        return [name for name in self.types[table] if name in allowed]

    def code_columns(self) -> dict[str, str]:
        """Return each column that holds special values, with the one that they come from. Both have their table."""
        return {
            qualified(table, code_column(name)): qualified(table, name)
            for table, types in self.types.items()
            for name in self.data.codes_of(table)
            if name in types
        }

    def with_copies(self, columns: Iterable[str]) -> set[str]:
        """Return these columns, and every key that a join matches with one of them and so shows the same values."""
        pairs = self._joined_pairs()
        reached = set(columns)
        while True:
            copies = {column for pair in pairs if pair & reached for column in pair} - reached
            if not copies:
                return reached
            reached |= copies

    def named(self, name: str) -> list[str]:
        """Return the column that `table.column` names or, for a bare name, that column in every table that has it."""
        return [qualified(table, column) for table, column in self._columns() if refers_to(name, table, column)]

    def _columns(self) -> list[tuple[str, str]]:
        """Return every column as its table and its name."""
        return [(table, column) for table, types in self.types.items() for column in types]

    def _joined_pairs(self) -> list[set[str]]:
        """Return each column of a table's key together with the parent's column that it matches."""
        pairs = []
        for name, table in self.data.tables.items():
            parent = self.data.parent_of(name)
            for column, parent_column in zip(table.key, table.linked_by, strict=True):
                pairs.append({qualified(name, column), qualified(parent, parent_column)})
        return pairs


def refers_to(name: str, table: str, column: str) -> bool:
    """Return whether a name from the contract means this column, with or without its table and in any case."""
    return name.strip().lower() in (column.lower(), f"{table}.{column}".lower())


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """Return the column that has this name in any case, or None."""
    wanted = name.strip().lower()
    return next((column for column in columns if column.lower() == wanted), None)


def fixed_date(when: str) -> datetime | None:
    """Return the time that a value under `known_at` states, or None if it is no date and so names a column."""
    try:
        return datetime.fromisoformat(when).replace(tzinfo=None)
    except ValueError:
        return None
