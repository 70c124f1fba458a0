"""Reads a column of times of any type as zoneless times in the run's zone, as `data/time_cells.py` reads a file's."""

from runner.contract import editions
from runner.contract.data_section import TimeUnit
from runner.contract.time_counts import TimeCount, parse_count
from runner.data.column_types import ColumnType
from runner.data.layout import Layout
from runner.data.precision import SPANS, Precision
from runner.export.sql import time_spellings
from runner.export.sql.cells import PLAIN_NUMBER, refusal_of_cell
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.steps import RowSteps, case
from runner.export.sql.time_spellings import USUAL_SPELLING, ZONED_TIME

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_USUAL_SECONDS = "315532800 AND 4102444800"
"""The years 1980 to 2099, within which a count from 1970 tells its unit by its size."""
_POSSIBLE_SECONDS = "-30610224000 AND 253402300799"
_SHAPE_OF_A_DATE = "^[0-9]+-[0-9a-z]+-[0-9]+( |T|$)"
_MONTH_THAT_IS_A_DAY = "^[0-9]+-(1[3-9]|2[0-9]|3[01])-(0[1-9]|1[0-2])"


class TimeColumn:
    """The steps from one column's cells to its times. Codes for a missing value are looked for in between."""

    def __init__(self, steps: RowSteps, layout: Layout, table: str, name: str) -> None:
        self._steps = steps
        self._dialect = steps.dialect
        self._name = name
        self._label = f"{table}.{name}"
        self._type: ColumnType = layout.types[table][name]
        self._is_first_edition = layout.edition < editions.STRICTER_READING
        self._zone = layout.data.timezone or "UTC"
        self._file_zone = layout.data.spelling_of(table).timezone or self._zone
        self._spellings = time_spellings.spellings_of(self._type)
        has_format = "%" in self._type.spelled and "%s" not in self._type.spelled
        self._stated = [time_spellings.spelling_of_format(self._type.spelled)] if has_format else []
        self._epoch = self._type.epoch or ("s" if "%s" in self._type.spelled else None)

        cell = self._dialect.name(name)
        self._was_time = steps.read(f"{name} is typed", self._dialect.has_type(cell, "time"))
        self.text = steps.read(f"{name} text", self._text_of(cell))
        """The cell as it is written."""
        self.iso_text = self._rewritten()
        """The cell as ISO text, or as it is written if it has no known spelling."""

    def times(self, is_blank: str, amount: str) -> str:
        """Return the column of times. `amount` is the cell as a number, in a column that counts."""
        dialect = self._dialect
        iso = self.iso_text
        branches = [(is_blank, "NULL")]
        if self._type.count:
            branches.append((f"{amount} IS NOT NULL", self._counted(amount, parse_count(self._type.count))))
        elif self._epoch:
            branches.append((self._is_epoch, self._from_1970(f"CAST({self.text} AS float8)", self._epoch)))
        branches += time_spellings.time_in(dialect, iso)
        is_zoned = dialect.matches(iso, ZONED_TIME)
        branches.append((is_zoned, f"timezone({dialect.zone(self._zone)}, CAST({iso} AS timestamptz))"))
        # A word, or a day that no calendar has, is missing. Anything else may be a spelling that `predict` reads.
        is_unknown = f"{dialect.matches(iso, '[1-9]')} AND NOT {dialect.matches(iso, _SHAPE_OF_A_DATE)}"
        is_swapped = dialect.matches(iso, _MONTH_THAT_IS_A_DAY)
        fault = "is no date in a spelling that this query reads. Load it as a date"
        refusal = refusal_of_cell(dialect, dialect.text(self._label), self.text, fault, "timestamp")
        branches.append((f"({is_unknown} AND {self.text} NOT IN ('-1', '#DIV/0!')) OR {is_swapped}", refusal))
        times = self._steps.define(self._name, case(branches))
        if self._type.precision and self._type.precision.moves_coarser:
            times = self._with_coarser_at_their_ends(times, amount, self._type.precision)
        return self._in_the_zone_of_the_run(times, is_zoned)

    @property
    def _is_epoch(self) -> str:
        return self._dialect.matches(self.text, PLAIN_NUMBER)

    def _text_of(self, cell: str) -> str:
        """Return the cell as text that does not depend on the session's time zone."""
        dialect = self._dialect
        text = dialect.as_iso_text(cell)
        instant = f"CAST({text} AS timestamptz)"
        in_utc = dialect.as_iso_text(f"timezone('UTC', {instant})")
        zoned = f"{in_utc} || '+00'"
        if self._type.kind == "date" and not self._type.zoned:
            # A loader made each day a midnight, in the session's zone or in UTC.
            midnights = [
                (dialect.matches(clock, "[ T]00:00:00($|[-+])"), f"left({clock}, 10)") for clock in (text, in_utc)
            ]
            zoned = case(midnights, zoned)
        whole = dialect.replaced(dialect.number_as_text(cell), "[.]0+$", "")
        branches = [(dialect.has_type(cell, "zoned time"), zoned), (dialect.has_type(cell, "number"), whole)]
        return case(branches, dialect.trimmed(text))

    def _rewritten(self) -> str:
        dialect = self._dialect
        is_usual = dialect.matches(self.text, USUAL_SPELLING)
        if self._stated:  # A format such as %Y-%d-%m holds for text, and not for what the database has read already.
            is_usual += f" AND ({self._was_time} OR NOT {dialect.matches(self.text, self._stated[0].pattern)})"
        lower = dialect.replaced(f"lower({self.text})", "^([0-9]+)[.]0+$", r"\1")
        self._lower = self._steps.define(f"{self._name} unusual", case([(f"NOT ({is_usual})", lower)]))
        reordered = time_spellings.in_order(dialect, self._lower, self._stated + self._spellings)
        ordered = self._steps.define(f"{self._name} in order", case([(f"{self._lower} IS NOT NULL", reordered)]))
        iso = case([(f"{ordered} IS NOT NULL", time_spellings.as_iso(dialect, ordered))], self.text)
        return self._steps.define(f"{self._name} iso", iso)

    def _from_1970(self, count: str, unit: str) -> str:
        def time_of(size: float) -> str:
            microseconds = f"{count} * 1e6 / {self._dialect.number(size)}"
            return f"TIMESTAMP '1970-01-01' + {self._dialect.microseconds(microseconds)}"

        def seconds(size: float) -> str:
            return f"{count} / {self._dialect.number(size)}"

        branches = [(f"{seconds(size)} BETWEEN {_USUAL_SECONDS}", time_of(size)) for size in _PER_SECOND.values()]
        size = _PER_SECOND[unit]
        branches.append((f"{seconds(size)} BETWEEN {_POSSIBLE_SECONDS} AND {count} NOT IN (0, -1)", time_of(size)))
        return case(branches)

    def _counted(self, amount: str, count: TimeCount) -> str:
        """Return the time at which a count falls, or NULL outside the years 1000 to 9999."""
        dialect = self._dialect
        start, length = _start_and_length(dialect, f"floor({amount})", count)
        time = f"{start} + {dialect.microseconds(f'({amount} - floor({amount})) * {length}')}"
        if count.months:
            first, last = (
                ((year - count.start.year) * 12 + 1 - count.start.month) / count.months for year in (1000, 10000)
            )
        else:
            ends = (count.start.replace(1000, 1, 1, 0, 0, 0), count.start.replace(9999, 12, 31, 23, 59, 59))
            first, last = ((end - count.start).total_seconds() / count.seconds for end in ends)
        return case([(f"{amount} >= {dialect.number(first)} AND {amount} < {dialect.number(last)}", time)])

    def _with_coarser_at_their_ends(self, times: str, amount: str, precision: Precision) -> str:
        """Move each time that is written more roughly than the column's precision to the end of its period."""
        finest = SPANS[precision.units[-1]]
        count = parse_count(self._type.count) if self._type.count else None
        branches = []
        for unit, span in SPANS.items():
            if unit in precision.units or span.days <= finest.days or span.days < 1:
                continue
            conditions = self._is_spelled_as(unit)
            if count:
                conditions = [f"{amount} IS NULL AND {condition}" for condition in conditions]
                conditions += [f"{amount} = floor({amount})"] if count.unit == unit else []
            elif self._epoch:
                conditions = [f"NOT {self._is_epoch} AND {condition}" for condition in conditions]
            length = f"{span.months} months" if span.months else f"{span.days:g} days"
            end = f"{times} + INTERVAL '{length}' - INTERVAL '1 {'second' if finest.days < 1 else 'day'}'"
            branches += [(condition, end) for condition in conditions]
        return self._steps.define(self._name, case(branches, times))

    def _is_spelled_as(self, unit: TimeUnit) -> list[str]:
        dialect = self._dialect
        if unit == "day":  # The coarser units have been asked for first, but for those that the column has.
            coarser = [one.pattern for one in self._stated + self._spellings if SPANS[one.unit].days > 1]
            is_coarser = f"coalesce({dialect.matches(self._lower, '|'.join(coarser))}, false)"
            return [f"length({self.iso_text}) = 10 AND NOT {is_coarser}"]
        patterns = [spelling.pattern for spelling in self._stated + self._spellings if spelling.unit == unit]
        return [f"{self._lower} IS NOT NULL AND {dialect.matches(self._lower, '|'.join(patterns))}"] if patterns else []

    def _in_the_zone_of_the_run(self, times: str, is_zoned: str) -> str:
        """Convert the times from the file's zone, unless any cell of the column states its own."""
        kept = [f"bool_or({is_zoned}) OVER ()"]
        is_midnight = f"{times} = date_trunc('day', {times})"
        precision = self._type.precision
        if self._is_first_edition:
            kept.append(f"bool_and({is_midnight}) OVER ()")
        elif self._type.vague or (precision and precision.has_days and not precision.is_shifted):
            kept.append(is_midnight)
        branches = []
        if self._type.epoch and self._zone != "UTC":
            is_kept = " OR ".join(kept[1:]) or "false"
            branches.append((f"{self._is_epoch} AND NOT ({is_kept})", self._converted(times, "UTC")))
        if self._file_zone != self._zone:
            kept += [self._is_epoch] if self._type.epoch else []
            branches.append((f"NOT ({' OR '.join(kept)})", self._converted(times, self._file_zone)))
        return self._steps.define(self._name, case(branches, times))

    def _converted(self, times: str, own_zone: str) -> str:
        """Return times of another zone in the run's. A repeated hour is the later one, and a skipped one NULL."""
        own = self._dialect.zone(own_zone)
        instant = f"timezone({own}, {times})"
        converted = f"timezone({self._dialect.zone(self._zone)}, {instant})"
        return case([(f"timezone({own}, {instant}) = {times} AND {converted} < TIMESTAMP '10000-01-01'", converted)])


def _start_and_length(dialect: SqlDialect, whole: str, count: TimeCount) -> tuple[str, str]:
    """Return the start of a whole count's period, and its length in microseconds."""
    origin = f"TIMESTAMP '{count.start:%Y-%m-%d %H:%M:%S.%f}'"
    if not count.months:
        length = round(count.seconds * 1e6)
        return f"{origin} + {dialect.microseconds(f'CAST({whole} AS bigint) * {length}')}", str(length)
    start, end = (
        f"({origin} + CAST({number} * {count.months} AS integer) * INTERVAL '1 month')"
        for number in (whole, f"({whole} + 1)")
    )
    return start, f"({dialect.microseconds_since_1970(end)} - {dialect.microseconds_since_1970(start)})"
