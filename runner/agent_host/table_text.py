"""The profiles of tables in words, for the brief and for the `profile` tool."""

from collections.abc import Iterable, Sequence

from runner.agent_host.disclosure import Privacy, may_show_aggregates
from runner.agent_host.truncation import ROOM_FOR_COUNT, truncate_lines
from runner.contract.codes import code_column
from runner.contract.data_section import BASE
from runner.errors import listed
from runner.records.brief import ColumnProfile, TableProfile
from runner.records.text import markdown

_LEAST_ROOM_FOR_A_TABLE = 200
_UNSHARED_ROOM = 40
_VALUES_TO_TELL_A_SIZE = 60


def describe_tables(tables: Sequence[TableProfile], privacy: Privacy, room: int) -> list[str]:
    """Describe tables in about `room` characters: with a line for each column if that fits, or else by names alone."""
    lines_by_table = {}
    # The narrowest come first, so that what they leave of their shares goes to the wide ones.
    for done, table in enumerate(sorted(tables, key=lambda table: len(table.columns))):
        share = (room - _UNSHARED_ROOM) // (len(tables) - done)
        lines = describe_table(table, privacy)
        if _characters(lines) > share - ROOM_FOR_COUNT:
            names_alone = [_heading(table, privacy), *_names_by_kind(table.columns)]
            lines = truncate_lines(names_alone, max(share, _LEAST_ROOM_FOR_A_TABLE))
        lines_by_table[table.name] = [*lines, ""]
        room -= _characters(lines_by_table[table.name])
    return [line for table in tables for line in lines_by_table[table.name]]


def describe_table(table: TableProfile, privacy: Privacy) -> list[str]:
    """Return a heading, and a line for each of the table's columns."""
    return [_heading(table, privacy), *(_column_line(column, privacy) for column in table.columns)]


def _heading(table: TableProfile, privacy: Privacy) -> str:
    if table.name == BASE:
        return "**base**: the rows to predict, with `_row`."
    heading = f"**{markdown(table.name)}**: `_row`, `_age_days` and these columns."
    if may_show_aggregates(privacy):
        heading += f" {table.coverage:.0%} of rows see any, {table.mean_rows:.1f} on average."
    return heading


def _column_line(column: ColumnProfile, privacy: Privacy) -> str:
    facts: list[str] = [column.kind]
    if column.is_key:
        facts.append("key")
    if column.shape:
        facts.append("a list of its cells (i, j, value) that are not zero")
        facts.append(f"i < {column.shape[0]}, j < {column.shape[1]}")
    else:
        if column.is_prose:
            facts.append("free text")
        if may_show_aggregates(privacy):
            facts += [f"{column.distinct:,} distinct", f"{column.missing:.0%} blank"]
            if column.kind in ("number", "integer") and not column.is_key:
                facts += _size(column)
    line = f"{column.name}: {', '.join(facts)}"
    if column.meaning:
        line += f'; "{column.meaning}"'
    if column.value_meanings:
        line += f"; {listed((f'{value} = {words[:40]}' for value, words in column.value_meanings), 12)}"
    # A brief holds no levels where the privacy level forbids them.
    levels = listed((str(level)[:40] for level in column.levels), 12)
    if column.kind == "text" and levels:
        line += f"; mostly {levels}"
    if column.codes:
        codes = listed(column.codes, 12)
        line += f"; NULL for the special values {codes}, which {code_column(column.name)} holds as text"
    return f"- {markdown(line)}"


def _size(column: ColumnProfile) -> list[str]:
    """Give a varied number's median size to one digit, which tells a fraction from a percentage."""
    if column.distinct < _VALUES_TO_TELL_A_SIZE or not column.scale:
        return []
    rounded = float(f"{column.scale:.1g}")
    return [f"of a size around {rounded:g}"]


def _names_by_kind(columns: Iterable[ColumnProfile]) -> list[str]:
    """Return a line of names for each type of column, the shortest first."""
    names_by_kind: dict[str, list[str]] = {}
    for column in columns:
        names_by_kind.setdefault(column.kind, []).append(column.name)
    lines = [f"- {len(names)} of type {kind}: {markdown(', '.join(names))}" for kind, names in names_by_kind.items()]
    return sorted(lines, key=len)


def _characters(lines: Iterable[str]) -> int:
    return sum(len(line) + 1 for line in lines)
