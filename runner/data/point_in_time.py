"""Cuts a related table in time: each row to predict sees only what was known when its decision was made.

This is the one place where that happens. Training, prediction and an export all run the SQL that is written here.

A *decision* is a row of `base`. A *cut* has one row for every pair of a decision and a row that it may see:

1. `joined` pairs a decision with the rows that share its key. For a nested table, the way leads through visible
   rows of the parent only.
2. `visible` keeps a pair if the row's time, plus the table's `lag`, is before the decision and within `max_age`.
   A time that stands for a period, such as a day or a year, is before the decision only once that period has ended.
3. `_cell` blanks a cell that was learned later than its row: one under `known_at`, or an outcome in `history`.

In the SQL, `p` is always the decision and `e` the row of the related table. In outline, a cut is:

    SELECT p._row, <age in days> AS _age_days, e.amount, CASE WHEN e.closed < p.decision THEN e.status END
    FROM (<the decisions>) p JOIN loans e ON e.key = p.link
    WHERE e.opened + <lag> < p.decision

A comparison with a missing time is never true, so whatever has no time stays hidden.
"""

import math
from collections.abc import Iterable, Sequence

from runner.contract import editions
from runner.contract.data_section import AGE, BASE, HISTORY, ROW, UNIT_DAYS, TimeUnit
from runner.contract.units import Span
from runner.data.column_types import NUMERIC
from runner.data.frames import KEY, link_column
from runner.data.history import ORIGIN
from runner.data.layout import Layout, fixed_date
from runner.data.period_sql import by_unit, earliest_time, end_of, interval, last_day_of, start_of
from runner.data.precision import SPANS, Precision, is_coarse
from runner.records.text import sql_name

ROWS = "_runner_rows"
"""The table of decisions that the SQL reads."""
DECISION = "_runner_decision"
"""Its column of decision times."""

_ALWAYS = "true"
_NEVER = "false"

_DIGITS_OF_A_LAG = 6
"""A lag in units is rounded to these, so that an error in a float's last bit does not add a unit."""


class PointInTimeCompiler:
    """Writes the SQL of a cut. It reads no data: the contract and the columns' types decide everything."""

    def __init__(self, layout: Layout, prefix: str = "", events_first: bool = False) -> None:
        """The SQL will look for each whole table under its name with `prefix` before it.

        With `events_first` the table is on the left of each join, so an engine that keeps that order scans it.
        """
        self._events_first = events_first
        self._layout = layout
        self._data = layout.data
        self._prefix = prefix

    def cut(self, table: str, columns: Sequence[str], oldest: float | None = None) -> str:
        """Return the query for a table as feature code sees it.

        `oldest` leaves out events of more than that many days, for code that would not look at them.
        """
        age = self._age_in_days(table)
        selected = [f"p.{ROW}", f"{age} AS {AGE}"]
        selected += [f"{self._cell(table, column)} AS {sql_name(column)}" for column in columns]
        condition = self.visible(table)
        if oldest is not None:
            condition += f" AND {age} <= {oldest!r}"
        return f"SELECT {', '.join(selected)} {self.joined(table)} WHERE {condition}"

    # Step 1: which rows belong to a decision.

    def joined(self, table: str) -> str:
        """Return the FROM clause that pairs each decision with the rows linked to it, whether visible or not."""
        whole_table = sql_name(self._prefix + table)
        if self._events_first:
            return f"FROM {whole_table} e JOIN ({self._decisions_with_links(table)}) p ON e.{KEY} = p.link"
        return f"FROM ({self._decisions_with_links(table)}) p JOIN {whole_table} e ON e.{KEY} = p.link"

    def _decisions_with_links(self, table: str) -> str:
        """Return a query that lists each decision with every key of this table that it can reach, as `link`."""
        parent = self._data.parent_of(table)
        link = sql_name(link_column(table))
        origin = f", {ORIGIN}" if self._layout.horizon else ""
        if parent == BASE:
            return f"SELECT {ROW}, {DECISION}{origin}, {link} AS link FROM {ROWS}"
        # A child's rows would give away a parent's row that is hidden, or a link that is not known yet.
        conditions = [self.visible(parent)]
        conditions += [self._is_known(parent, column) for column in self._data.tables[table].linked_by]
        selected = f"p.{ROW}, p.{DECISION}{origin}, e.{link} AS link"
        return f"SELECT DISTINCT {selected} {self.joined(parent)} WHERE {' AND '.join(conditions)}"

    # Step 2: which of those rows the decision may see.

    def visible(self, table: str) -> str:
        """Return the condition under which a decision may see a row that is linked to it."""
        spec = self._data.tables[table]
        conditions = [self._is_known(table, column) for column in spec.key]
        if clock := spec.time or spec.offset:
            conditions.append(self._is_past(table, clock))
            conditions.append(self._is_known(table, clock))
        conditions.append(self._is_within_max_age(table))
        return _all_of(conditions)

    def shows(self, table: str, column: str) -> str:
        """Return the condition under which a decision may see a column's cell, in a row that is linked to it."""
        return _all_of([self.visible(table), self._is_known(table, column)])

    def at_boundary(self, table: str) -> str:
        """Return the condition that an event falls on the decision time itself, where `inclusive` would admit it."""
        spec = self._data.tables[table]
        clock = spec.time or spec.offset
        if not clock:
            return _NEVER
        if precision := self._layout.types[table][clock].precision:
            with_ties = self._has_ended(table, clock, precision, admits_ties=True)
            return f"{with_ties} AND NOT ({self._has_ended(table, clock, precision, admits_ties=False)})"
        return self._compare_with_cutoff(table, clock, "=")

    def _is_within_max_age(self, table: str) -> str:
        spec = self._data.tables[table]
        if not spec.max_age:
            return _ALWAYS
        if spec.time:
            decision = self._rounded_down(f"p.{DECISION}", table, spec.time)
            return f"e.{sql_name(spec.time)} >= {decision} - {interval(spec.max_age)}"
        return f"{self._age_in_days(table)} <= {spec.max_age.days}"

    def _age_in_days(self, table: str) -> str:
        """Return the days from an event to the decision, which are NULL in a table without times."""
        spec = self._data.tables[table]
        if spec.time:
            return f"(epoch_us(p.{DECISION}) - epoch_us(e.{sql_name(spec.time)}::TIMESTAMP)) / 86400e6"
        if spec.offset:
            return f"0 - {self._offset_in_days(table, spec.offset)}"
        return "NULL::DOUBLE"

    # Step 3: which cells of a visible row the decision may see.

    def _cell(self, table: str, column: str) -> str:
        """Return a column's value, or NULL while it is not known."""
        is_known = self._is_known(table, column)
        if is_known == _ALWAYS:
            return f"e.{sql_name(column)}"
        return f"CASE WHEN {is_known} THEN e.{sql_name(column)} END"

    def _is_known(self, table: str, column: str) -> str:
        """Return the condition that a column's cell had been learned by the time of the decision."""
        label_delay = self._layout.label_delay
        if table == HISTORY and column in self._data.targets and label_delay:
            return self._is_outcome_due(label_delay)
        # The date on which something was learned gives it away too, so that date is hidden until then as well.
        known_at = self._data.tables[table].known_at
        moments = [when for late_column, when in known_at.items() if column in (late_column, when)]
        return _all_of(self._is_past(table, when) for when in dict.fromkeys(moments))

    def _is_outcome_due(self, label_delay: Span) -> str:
        """Return the condition that a past outcome is known. Its delay counts from its period's last day."""
        time = str(self._data.time)
        decided_at = f"e.{sql_name(time)}::TIMESTAMP"
        precision = self._layout.types[HISTORY][time].precision or Precision()

        def due_at(unit: TimeUnit) -> str:
            if is_coarse(unit):
                return last_day_of(decided_at, unit, precision, label_delay)
            return f"{decided_at} + {interval(label_delay)}"

        return f"{by_unit(decided_at, precision, due_at)} <= {self._decided_at}"

    # What "before the decision" means, for rows and cells alike.

    def _is_past(self, table: str, when: str) -> str:
        """Return the condition that a moment is early enough to be known.

        A tie is hidden unless the table is `inclusive`, or the run forecasts: a forecast knows its origin itself.
        """
        admits_ties = self._data.tables[table].inclusive or self._layout.horizon
        column_type = self._layout.types[table].get(when)
        if column_type and column_type.precision:
            return self._has_ended(table, when, column_type.precision, bool(admits_ties))
        return self._compare_with_cutoff(table, when, "<=" if admits_ties else "<")

    def _has_ended(self, table: str, when: str, precision: Precision, admits_ties: bool) -> str:
        """Return the condition that the period for which a time stands, and then the table's lag, is over.

        A period that is longer than a day, and than the decision's own, ties only with a decision on its last day.
        """
        time = f"e.{sql_name(when)}::TIMESTAMP"
        lag = self._data.lag_of(table)
        decision_unit = self._layout.decision_precision.units[-1]
        longest_tie = max(SPANS[decision_unit].days, 1)

        def is_over(unit: TimeUnit) -> str:
            if admits_ties and SPANS[unit].days <= longest_tie:
                # Times of the decisions' own unit tie by their stamps, wherever in the period those lie.
                cutoff = self._stamped_cutoff if unit == decision_unit else self._cutoff
                if not is_coarse(unit):
                    cutoff = start_of(cutoff, unit, precision)
                return f"{time} + {interval(lag)} <= {cutoff}"
            if admits_ties:
                return f"{last_day_of(time, unit, precision, lag)} <= {self._cutoff}"
            if unit == "exact":
                return f"{time} + {interval(lag)} < {self._cutoff}"
            return f"{end_of(time, unit, precision, lag)} <= {self._cutoff}"

        return by_unit(time, precision, is_over)

    @property
    def _cutoff(self) -> str:
        """The time at which a decision's knowledge ends. A forecast is made at its origin, and knows nothing later."""
        return f"p.{ORIGIN}" if self._layout.horizon else self._decided_at

    @property
    def _stamped_cutoff(self) -> str:
        """The cutoff, with a decision's time as it is written."""
        return f"p.{ORIGIN}" if self._layout.horizon else f"p.{DECISION}"

    @property
    def _decided_at(self) -> str:
        """The time from which a decision counts. A forecast has its origin instead, so its own time is left alone."""
        if self._layout.horizon:
            return f"p.{DECISION}"
        return earliest_time(f"p.{DECISION}", self._layout.decision_precision)

    def _compare_with_cutoff(self, table: str, when: str, operator: str) -> str:
        """Compare a moment, plus the table's lag, with the time at which a decision's knowledge ends.

        `when` is a fixed date, a column of offsets from the decision, or a column of times.
        """
        lag = self._data.lag_of(table)
        types = self._layout.types[table]
        cutoff = self._cutoff
        if when not in types:
            return f"TIMESTAMP '{fixed_date(when)}' + {interval(lag)} {operator} {cutoff}"
        if types[when].kind == "integer" and self._layout.edition >= editions.TIMES_HAVE_PRECISION:
            # An offset of -1 month may be yesterday, so a part of a month's lag takes a whole one.
            whole_units = math.ceil(round(lag.days / UNIT_DAYS[self._data.tables[table].unit], _DIGITS_OF_A_LAG))
            return f"e.{sql_name(when)}::DOUBLE + {whole_units} {operator} 0"
        if types[when].kind in NUMERIC:
            return f"{self._offset_in_days(table, when)} + {lag.days!r}::DOUBLE {operator} 0"
        rounded_cutoff = self._rounded_down(cutoff, table, when)
        return f"e.{sql_name(when)}::TIMESTAMP + {interval(lag)} {operator} {rounded_cutoff}"

    def _rounded_down(self, moment: str, table: str, column: str) -> str:
        """Round a moment down to the start of its period, if a column gives its times no more exactly than that.

        An event dated 31 March is stored as midnight, but may have come after a decision at 09:00 on that day.
        """
        column_type = self._layout.types[table][column]
        if precision := column_type.precision:
            time = f"e.{sql_name(column)}::TIMESTAMP"
            return by_unit(time, precision, lambda unit: start_of(moment, unit, precision))
        vague = column_type.vague
        if vague is None:
            return moment
        if vague == "some days":
            event_time = f"e.{sql_name(column)}"
            is_midnight = f"{event_time} = date_trunc('day', {event_time})"
            return f"CASE WHEN {is_midnight} THEN date_trunc('day', {moment}) ELSE {moment} END"
        return f"date_trunc('{vague}', {moment})"

    def _offset_in_days(self, table: str, column: str) -> str:
        days_per_unit = UNIT_DAYS[self._data.tables[table].unit]
        return f"e.{sql_name(column)}::DOUBLE * {days_per_unit!r}::DOUBLE"


def _all_of(conditions: Iterable[str]) -> str:
    return " AND ".join(condition for condition in conditions if condition != _ALWAYS) or _ALWAYS
