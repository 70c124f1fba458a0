"""What DuckDB and PostgreSQL spell differently. Every argument named for a cell, a text or a number is SQL.

Nothing written for PostgreSQL holds a percent sign, or a colon before a word, which drivers take for parameters.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal

from runner.contract.data_section import ROW
from runner.records.text import sql_name

CellType = Literal["number", "boolean", "time", "zoned time", "time of day"]
"""The groups of a database's column types that are read in a way of their own."""

_SPACES = " \t\n\r\u00a0\u3000"
_TERMS_IN_A_GROUP = 40
"""Both databases limit the depth of an expression, and a sum is as deep as it has terms."""
_EMPTY_SERIES = 6
_LIMITS = 13
"""The planner expects 1,000 rows of each series, and so 100,000 of the whole query."""
_SMALLEST_SINGLE = 1e-45
_BEYOND_SINGLE = 3.4028235677973366e38
"""From this size on, a number is infinite in single precision."""


class SqlDialect(ABC):
    """The spelling of one database."""

    key: str
    """Its name after `--dialect`."""
    title: str
    most_columns: float
    """How many columns one SELECT may have."""
    step_ending: str
    """What ends a SELECT whose columns are to be computed once, however often the next one names them."""
    join_on_rows: str
    """The join for a table that has at most one row for each row on its left, and no other."""

    @abstractmethod
    def name(self, name: str) -> str:
        """Return the name of a user's table or column as an identifier."""

    @abstractmethod
    def text(self, value: str) -> str:
        """Return a text as a literal, on one line."""

    @abstractmethod
    def number(self, value: float) -> str:
        """Return a number as a literal in double precision."""

    @abstractmethod
    def has_type(self, cell: str, cell_type: CellType) -> str:
        """Return the condition that a cell's column has a type of this group."""

    @abstractmethod
    def as_text(self, cell: str) -> str:
        """Return a cell of any type as text."""

    @abstractmethod
    def as_iso_text(self, cell: str) -> str:
        """Return a cell of any type as text, in which a date has its year first whatever the session's settings."""

    @abstractmethod
    def number_as_text(self, cell: str) -> str:
        """Return a number of any type as text, with every digit of a long whole number, or NULL for NaN."""

    @abstractmethod
    def trimmed(self, text: str) -> str:
        """Return a text without the spaces round it, or NULL if nothing is left."""

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Return the condition that a regular expression is found in a text."""

    @abstractmethod
    def failure(self, message: str, sql_type: str) -> str:
        """Return an expression of this type that stops the query. The message must depend on the row."""

    @abstractmethod
    def microseconds(self, number: str) -> str:
        """Return an interval of so many microseconds."""

    @abstractmethod
    def microseconds_since_1970(self, time: str) -> str:
        """Return a zoneless time as a whole number."""

    @abstractmethod
    def zone(self, name: str) -> str:
        """Return a time zone as a literal."""

    @abstractmethod
    def for_each(self, cells: Sequence[str], expression: str) -> str:
        """Return an array of an expression's values for these cells, which it knows as `cell`, with their `place`."""

    @abstractmethod
    def sum_of(self, terms: Sequence[str], as_column: Callable[[str], str]) -> str:
        """Return the sum of any number of large expressions. `as_column` has an earlier step compute one."""

    @abstractmethod
    def one_for_each_row(self, table: str) -> str:
        """Return a CTE that has no `_row` twice, for the right of a join."""

    @abstractmethod
    def whole_query(self, query: str, columns: Sequence[str]) -> str:
        """Return a query whose result has these identifiers as its columns, as it is to be run."""

    def replaced(self, text: str, pattern: str, replacement: str, everywhere: bool = False) -> str:
        """Return a text with the first match of a regular expression replaced, or every match."""
        flags = ", 'g'" if everywhere else ""
        return f"regexp_replace({text}, {self.text(pattern)}, {self.text(replacement)}{flags})"

    def single(self, number: str, noise_floor: float = _SMALLEST_SINGLE) -> str:
        """Return a number rounded to single precision, or NULL if it is not finite there."""
        return (
            f"CASE WHEN abs({number}) < {self.number(noise_floor)} THEN 0 "
            f"WHEN abs({number}) < {self.number(_BEYOND_SINGLE)} THEN CAST(CAST({number} AS float4) AS float8) END"
        )

    def finite(self, number: str) -> str:
        """Return a number, or NULL if it is infinite or NaN. Both databases put NaN above infinity."""
        return f"CASE WHEN abs({number}) < {self.number(math.inf)} THEN {number} END"


class DuckdbDialect(SqlDialect):
    """DuckDB's spelling."""

    key = "duckdb"
    title = "DuckDB"
    most_columns = math.inf
    step_ending = ""
    join_on_rows = "LEFT JOIN"

    def name(self, name: str) -> str:
        return sql_name(name)

    def text(self, value: str) -> str:
        parts = re.split(r"([\x00-\x1f\x85\u2028\u2029])", value)
        quoted = ["'" + part.replace("'", "''") + "'" for part in parts]
        quoted[1::2] = [f"chr({ord(character)})" for character in parts[1::2]]
        joined = ", ".join(part for part in quoted if part != "''")
        return quoted[0] if len(quoted) == 1 else f"concat({joined})"

    def number(self, value: float) -> str:
        if not math.isfinite(value):
            return f"CAST('{float(value)}' AS float8)"
        digits = repr(float(value))
        # Without an exponent it would be a DECIMAL, whose conversion may miss the last bit.
        literal = digits if "e" in digits else f"{digits}e0"
        return f"({literal})" if literal.startswith("-") else literal

    def has_type(self, cell: str, cell_type: CellType) -> str:
        patterns = {
            "number": "INT|FLOAT|DOUBLE|DECIMAL",
            "boolean": "BOOLEAN",
            "time": "DATE|TIMESTAMP",
            "zoned time": "TIMESTAMP.* WITH TIME ZONE",
            "time of day": "TIME$",
        }
        return self.matches(f"typeof({cell})", f"^[A-Z]*({patterns[cell_type]})")

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS text)"

    def as_iso_text(self, cell: str) -> str:
        return self.as_text(cell)

    def number_as_text(self, cell: str) -> str:
        return f"nullif({self.as_text(cell)}, 'nan')"

    def trimmed(self, text: str) -> str:
        spaces = _SPACES.replace("\t", r"\t").replace("\n", r"\n").replace("\r", r"\r")
        return f"nullif(trim({text}, e'{spaces}'), '')"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"

    def failure(self, message: str, sql_type: str) -> str:
        return f"CAST(error({message}) AS {sql_type})"

    def microseconds(self, number: str) -> str:
        return f"to_microseconds(CAST({number} AS bigint))"

    def microseconds_since_1970(self, time: str) -> str:
        return f"epoch_us({time})"

    def zone(self, name: str) -> str:
        return self.text(name)

    def for_each(self, cells: Sequence[str], expression: str) -> str:
        return f"list_transform([{', '.join(cells)}], lambda cell, place: {expression})"

    def sum_of(self, terms: Sequence[str], as_column: Callable[[str], str]) -> str:
        """Return the sum of a column for each term, which DuckDB plans several times as fast as one expression."""
        sums = [as_column(term) for term in terms]
        while len(sums) > 1:
            sums = [f"({' + '.join(group)})" for group in _in_groups(sums)]
        return sums[0]

    def one_for_each_row(self, table: str) -> str:
        return table

    def whole_query(self, query: str, columns: Sequence[str]) -> str:
        return query


class PostgresDialect(SqlDialect):
    """PostgreSQL's spelling."""

    key = "postgres"
    title = "PostgreSQL"
    most_columns = 1600
    step_ending = " OFFSET 0"
    # The planner has no statistics of a CTE, and may choose a nested loop for any join but this one.
    join_on_rows = "FULL JOIN"

    def name(self, name: str) -> str:
        if not re.search(r"[%:\x00-\x1f]", name):
            return sql_name(name)
        return "U&" + sql_name(re.sub(r"[%:\\\x00-\x1f]", lambda match: f"\\{ord(match[0]):04x}", name))

    def text(self, value: str) -> str:
        # No text of PostgreSQL's can hold a NUL, so whatever stands for one here matches nothing either.
        quoted = value.replace("'", "''").replace("\0", "\uffff")
        escaped = re.sub(
            r"[%\x01-\x1f\x85\xa0\u2028\u2029]|(?<!\w):(?=\w)|(?<=\\):",
            lambda match: f"\\u{ord(match[0]):04x}",
            quoted.replace("\\", "\\\\"),
        )
        return f"'{quoted}'" if escaped == quoted else f"E'{escaped}'"

    def number(self, value: float) -> str:
        digits = repr(float(value)).replace("inf", "Infinity").replace("nan", "NaN")
        return f"'{digits}'::float8"

    def has_type(self, cell: str, cell_type: CellType) -> str:
        types = {
            "number": "int2,int4,int8,float4,float8,numeric",
            "boolean": "bool",
            "time": "date,timestamp,timestamptz",
            "zoned time": "timestamptz",
            "time of day": "time",
        }
        return f"pg_typeof({cell}) = ANY ('{{{types[cell_type]}}}'::regtype[])"

    def as_text(self, cell: str) -> str:
        return f'CAST({cell} AS text) COLLATE "C"'

    def as_iso_text(self, cell: str) -> str:
        return f"(to_json({cell}) #>> '{{}}') COLLATE \"C\""

    def number_as_text(self, cell: str) -> str:
        return self.as_text(f"nullif(CAST(CAST({cell} AS text) AS numeric), 'NaN')")

    def trimmed(self, text: str) -> str:
        return f"nullif(btrim({text}, {self.text(_SPACES)}), '')"

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} ~ {self.text(pattern)})"

    def failure(self, message: str, sql_type: str) -> str:
        # A query cannot raise an error of its own, but that of a failed cast quotes the text.
        failing = f"CAST({message} AS integer)"
        return f"CAST(CAST({failing} AS text) AS {sql_type})"

    def microseconds(self, number: str) -> str:
        return f"(CAST({number} AS bigint) * INTERVAL '1 microsecond')"

    def microseconds_since_1970(self, time: str) -> str:
        return f"CAST(extract(epoch FROM {time}) * 1000000 AS bigint)"

    def zone(self, name: str) -> str:
        # PostgreSQL takes these names for abbreviations, which have no summer time.
        cities = {"CET": "Brussels", "MET": "Brussels", "EET": "Athens", "WET": "Lisbon"}
        return self.text(f"Europe/{cities[name]}" if name in cities else name)

    def for_each(self, cells: Sequence[str], expression: str) -> str:
        source = f"unnest(ARRAY[{', '.join(cells)}]) WITH ORDINALITY AS cells (cell, place)"
        return f"ARRAY(SELECT {expression} FROM {source} ORDER BY place)"

    def sum_of(self, terms: Sequence[str], as_column: Callable[[str], str]) -> str:
        """Return the sum as one over a VALUES list, since compiling its terms just in time would take hours.

        PostgreSQL compiles no row of such a list, and prepares one that holds a subquery only once.
        """
        groups = ["\n      + ".join(group) for group in _in_groups(terms)]
        rows = ",\n      ".join(f"({group}, 0 IN (SELECT 0))" for group in groups)
        return f"(SELECT sum(term) FROM (VALUES (0, true),\n      {rows}) AS terms (term, unused))"

    def one_for_each_row(self, table: str) -> str:
        # Unless it is told so, the planner expects each of these joins to multiply the rows.
        return f"(SELECT DISTINCT ON ({ROW}) * FROM {table}) AS {table}"

    def whole_query(self, query: str, columns: Sequence[str]) -> str:
        """Return the query inside others that change no row, and keep its estimated cost below `jit_above_cost`.

        A query cannot turn JIT off for itself, and compiling it takes many times as long as running it. The planner
        takes each unknown LIMIT for a tenth of the cost after the first row, which the empty SELECT seems to give.
        """
        blanks = ", ".join(f"NULL AS {column}" for column in columns)
        empty = ", ".join(f"generate_series(1, (SELECT 0)) AS none_{number}" for number in range(_EMPTY_SERIES))
        return (
            "-- The SELECTs round the WITH change no row. They keep PostgreSQL from compiling the query just in time.\n"
            f"{'SELECT * FROM (' * _LIMITS}\nSELECT {blanks} FROM {empty}\nUNION ALL (\n{query})\n"
            + "\n".join([") AS scores LIMIT (SELECT CAST(NULL AS bigint))"] * _LIMITS)
            + "\n"
        )


def _in_groups(terms: Sequence[str]) -> list[Sequence[str]]:
    return [terms[start : start + _TERMS_IN_A_GROUP] for start in range(0, len(terms), _TERMS_IN_A_GROUP)]


DUCKDB = DuckdbDialect()
POSTGRES = PostgresDialect()
DIALECTS: dict[str, SqlDialect] = {dialect.key: dialect for dialect in (DUCKDB, POSTGRES)}
