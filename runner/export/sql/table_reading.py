"""One of the user's tables with typed columns, its codes taken out and its keys as text, as in `data/frames.py`."""

from collections.abc import Collection, Mapping

from runner.contract import editions
from runner.contract.codes import code_column, coded_column, number_of
from runner.contract.data_section import BASE
from runner.data import dates
from runner.data.column_types import TEMPORAL, ColumnType
from runner.data.frames import KEY_SEPARATOR
from runner.data.layout import Layout
from runner.export.sql import cells
from runner.export.sql.cells import CodedCell, KnownSpellings
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import SQL_TYPES, QuerySteps, RowSteps, SqlColumn, case
from runner.export.sql.time_cells import TimeColumn

Spellings = Mapping[tuple[str, str], KnownSpellings]
"""What is known of each column of text, by its table and its name."""

_EXACT_IN_A_FLOAT = 2**53
_BEYOND_AN_INTEGER = 9e18


class TableReading:
    """Defines the steps that read some columns of one table. Only those steps that are then named are written."""

    def __init__(
        self, query: QuerySteps, layout: Layout, table: str, columns: Collection[str], spellings: Spellings, source: str
    ) -> None:
        """`columns` are those whose values are needed. A key that is only joined on need not be among them.

        `source` is the table in the database that holds them.
        """
        self.steps = RowSteps(query, table, query.dialect.name(source))
        self.values: dict[str, str] = {}
        """Each column as a number in double precision, a text or a time, with NULL where it held a code."""
        self.code_numbers: dict[str, str] = {}
        """For each column that has special values, the place of each row's in the contract's list."""
        self.names_read: set[str] = set()
        self._dialect = query.dialect
        self._layout = layout
        self._table = table
        self._types = layout.types[table]
        self._spellings = spellings
        self._codes = layout.data.codes_of(table)
        self._texts: dict[str, str] = {}
        self._read({coded_column(name) if coded_column(name) in self._codes else name for name in columns})

    def plain(self, name: str) -> SqlColumn:
        """Return a column as a text, a time or a number, which any of its cells fits."""
        kind = self._types[name].kind
        return SqlColumn(self.values[name], "datetime" if kind in TEMPORAL else "text" if kind == "text" else "number")

    def identity(self, name: str) -> str:
        """Return the ids as the text that the file had."""
        self.names_read.add(name)
        width = self._spellings.get((self._table, name), KnownSpellings()).width
        return self.steps.read(name, cells.plain_text(self._dialect, self._dialect.name(name), width))

    def seen(self, name: str) -> SqlColumn:
        """Return a column in the type in which feature code sees it.

        Where `predict` would change that type for a cell that does not fit it, the query stops.
        """
        kind = self._types[name].kind
        value = self.values[name]
        dialect = self._dialect
        if kind == "boolean":
            return SqlColumn(self.steps.define(name, f"{value} <> 0"), kind)
        if kind == "integer":
            text = self._texts[name]
            is_long = f"abs({value}) >= {_EXACT_IN_A_FLOAT} AND {dialect.matches(text, '^-?[0-9]+([.]0+)?$')}"
            fitting = [
                (is_long, f"CAST(split_part({text}, '.', 1) AS bigint)"),
                (f"{value} = floor({value}) AND abs({value}) < {_BEYOND_AN_INTEGER}", f"CAST({value} AS bigint)"),
            ]
            fault = "is no whole number, as features expect"
        elif kind == "date":
            fitting = [(f"{value} = date_trunc('day', {value})", f"CAST({value} AS date)")]
            fault = "has a time of day, where features expect a date"
        else:
            return SqlColumn(value, kind)
        refusal = cells.refusal_of_cell(dialect, dialect.text(f"{self._table}.{name}"), value, fault, SQL_TYPES[kind])
        return SqlColumn(self.steps.define(name, case([*fitting, (f"{value} IS NOT NULL", refusal)])), kind)

    def key_of_join(self, child: str) -> str:
        """Return this table's side of the join of `child` to its parent, as one text."""
        layout = self._layout
        spec = layout.data.tables[child]
        parent = layout.data.parent_of(child)
        parts = []
        for in_child, in_parent in zip(spec.key, spec.linked_by, strict=True):
            name = in_child if self._table == child else in_parent
            sides = [(child, in_child), (parent, in_parent)]
            compared = sides if layout.edition >= editions.TIMES_HAVE_PRECISION else [(self._table, name)]
            if all(layout.types[table][column].kind in TEMPORAL for table, column in compared):
                self._read({name})
                parts.append(self._dialect.as_text(self._dialect.microseconds_since_1970(self.values[name])))
            else:
                are_texts = all(layout.types[table][column].kind == "text" for table, column in sides)
                widths = [self._spellings.get(side, KnownSpellings()).width for side in sides if are_texts]
                parts.append(self._key_text(name, next(filter(None, widths), None)))
        separator = f" || {self._dialect.text(KEY_SEPARATOR)} || "
        return self.steps.define(f"key of {child}", separator.join(parts) or "CAST('' AS text)")

    def _key_text(self, name: str, width: int | None) -> str:
        dialect = self._dialect
        column_type = self._types[name]
        self.names_read.add(name)
        text = self.steps.read(f"{name} as key", cells.plain_text(dialect, dialect.name(name), width))
        key = dialect.replaced(text, "^(-?[0-9]+)[.]0+$", r"\1")
        key = case([(f"strpos({text}, '.') > 0", key)], text)
        if column_type.missing or name in self._codes:
            self._read({name})
            return case([(f"{self.values[name]} IS NOT NULL", key)])
        if column_type.kind == "text":
            return key
        return case([(f"NOT {cells.is_missing_word(dialect, text, column_type)}", key)])

    def _read(self, names: Collection[str]) -> None:
        """Define the values of these columns. Numbers that are written alike are read together, by one expression."""
        alike: dict[tuple[str, str | None, bool], list[str]] = {}
        for name, column_type in self._types.items():
            if name not in names or name in self.values:
                continue
            self.names_read.add(name)
            if column_type.kind == "tensor":
                raise Inexpressible(f'"{name}" is a tensor or an embedding, which no table holds')
            if column_type.kind in TEMPORAL:
                self._read_times(name, column_type)
            elif column_type.kind == "text":
                self.values[name] = self._without_codes(name, self._text_of(name))
            else:
                text = cells.number_text(self._dialect, self._dialect.name(name), column_type)
                self._texts[name] = self._without_codes(name, self.steps.read(f"{name} text", text))
                is_lenient = name in self._layout.keys(self._table)
                alike.setdefault((column_type.decimal, column_type.letters, is_lenient), []).append(name)
        for (_, _, is_lenient), group in alike.items():
            texts = {f"{self._table}.{name}": self._texts[name] for name in group}
            array = self.steps.define(
                "numbers", cells.numbers_in(self._dialect, texts, self._types[group[0]], is_lenient)
            )
            for place, name in enumerate(group, start=1):
                self.values[name] = self._outside_missing_ranges(name, self.steps.define(name, f"{array}[{place}]"))

    def _text_of(self, name: str) -> str:
        known = self._spellings.get((self._table, name), KnownSpellings())
        text = cells.text_as_in_training(self._dialect, self._dialect.name(name), f"{self._table}.{name}", known)
        return self.steps.read(name, text)

    def _read_times(self, name: str, column_type: ColumnType) -> None:
        column = TimeColumn(self.steps, self._layout, self._table, name)
        text = self._without_codes(name, column.text, column.iso_text)
        self.values[name] = column.times(f"{text} IS NULL", self._amount(name, column.text))
        if column_type.count:
            self._texts[name] = text

    def count_of(self, name: str) -> SqlColumn:
        """Return a column of times that have no origin as the counts that were written, which `where` sees."""
        counts = case([(f"{self.values[name]} IS NOT NULL", self._amount(name, self._texts[name]))])
        return SqlColumn(self.steps.define(f"{name} count", counts), "number")

    def _amount(self, name: str, text: str) -> str:
        """Return a text as a number, or NULL if it is none."""
        array = cells.numbers_in(self._dialect, {name: text}, self._types[name], is_lenient=True)
        return self.steps.define(f"{name} amount", f"({array})[1]")

    def _without_codes(self, name: str, text: str, iso_text: str | None = None) -> str:
        """Return a text with NULL in place of its special and missing values, and note which special one it held."""
        dialect = self._dialect
        special = self._codes.get(name, ())
        missing = self._types[name].missing
        if not special and not missing:
            return text
        has_numbers = any(number_of(code) is not None for code in (*special, *missing))
        was_number = self.steps.read(f"{name} is typed", dialect.has_type(dialect.name(name), "number"))
        cell = CodedCell(text, self._amount(name, text) if has_numbers else "NULL", iso_text or text, was_number)
        stated_format = self._layout.data.spelling_of(self._table).written_format
        formats = [stated_format] if stated_format else list(dates.ORDERS)
        is_coded = [cells.holds_code(dialect, cell, code, formats, is_special=False) for code in missing]
        if special:
            holds = [cells.holds_code(dialect, cell, code, formats, is_special=True) for code in special]
            number = self.steps.define(f"{name} code", case((held, str(place)) for place, held in enumerate(holds)))
            spelled = case((f"{number} = {place}", dialect.text(code)) for place, code in enumerate(special))
            self.code_numbers[name] = number
            self.values[code_column(name)] = self.steps.define(code_column(name), spelled)
            is_coded.append(f"{number} IS NOT NULL")
        return self.steps.define(name, case([(" OR ".join(is_coded), "NULL")], text))

    def _outside_missing_ranges(self, name: str, value: str) -> str:
        number = self._dialect.number
        ranges = self._types[name].missing_ranges
        within = [(f"{value} BETWEEN {number(low)} AND {number(high)}", "NULL") for low, high in ranges]
        return self.steps.define(name, case(within, value))

    def decision_times(self, name: str) -> str:
        """Return the times of the decisions. A row that has none stops the query, as it stops `predict`."""
        assert self._table == BASE
        dialect = self._dialect
        value = self.values[name]
        cell = self.steps.read(name, f"coalesce({dialect.as_text(dialect.name(name))}, 'NULL')")
        refusal = cells.refusal_of_cell(
            dialect, dialect.text(f"{BASE}.{name}"), cell, "is no decision time", "timestamp"
        )
        return self.steps.define("decision", case([(f"{value} IS NULL", refusal)], value))
