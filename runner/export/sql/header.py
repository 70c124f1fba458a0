"""The comment above the query: what it is, what it reads and returns, and the mark by which an export knows its own."""

import re
import textwrap
from collections.abc import Sequence

from runner.contract.data_section import BASE, HISTORY
from runner.data.column_types import TEMPORAL
from runner.data.layout import Layout
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.scoring_query import ScoringQuery
from runner.records.storage import digest
from runner.records.text import printable
from runner.serving.final_model import FinalModel

_FIRST_LINE = "-- Written by `runner export`. Checksum of the other lines: "
_WIDTH = 117
_KINDS_IN_WORDS = {
    "integer": "whole number",
    "number": "number",
    "boolean": "flag",
    "text": "text",
    "date": "date",
    "datetime": "time",
}


def with_header(query: ScoringQuery, model: FinalModel, dialect: SqlDialect, notes: Sequence[str]) -> str:
    """Return the text of the file."""
    manifest = model.manifest
    returned = ", ".join(map(dialect.name, query.columns))
    paragraphs = [
        f"The model of run {dialect.name(manifest.run)}, round {manifest.round}, as one query for {dialect.title}. "
        f"It returns {returned} for each row of the table {BASE}.",
        *notes,
        "It reads the tables below. A column may have its natural type, any wider one, or hold the file's text. "
        "A cell that it cannot read stops it, with the name of the column.",
    ]
    lines = []
    for paragraph in paragraphs:
        lines += [*textwrap.wrap(paragraph, _WIDTH), ""]
    for table, names in query.names_read.items():
        lines += [*_table_lines(dialect, model.layout, table, names), ""]
    body = "".join(f"-- {_as_comment(line)}".rstrip() + "\n" for line in lines) + query.sql
    return f"{_FIRST_LINE}{digest(body.encode())}\n{body}"


def is_unedited_export(text: str) -> bool:
    """Return whether a file's text is as an export wrote it."""
    first_line, _, body = text.partition("\n")
    return first_line == _FIRST_LINE + digest(body.encode())


def _as_comment(line: str) -> str:
    """Return a line that stays a comment, and in which no driver finds a parameter or the end of a statement."""
    one_line = printable(line.replace("\n", " "))
    return re.sub(r":(?=\w)", ": ", one_line).replace("%", "\uff05").replace(";", ",")


def _table_lines(dialect: SqlDialect, layout: Layout, table: str, names: set[str]) -> list[str]:
    data = layout.data
    if table == BASE:
        role = "the rows to score"
    elif table == HISTORY:
        role = "the training rows and any later ones, with their outcomes"
    else:
        spec = data.tables[table]
        key, parent_key = (", ".join(map(dialect.name, columns)) for columns in (spec.key, spec.linked_by))
        role = f"all its rows, which are joined by {key} to {parent_key} of {dialect.name(data.parent_of(table))}"
    lines = [f"{dialect.name(table)}: {role}"]
    types = layout.types[table]
    for name in [*(name for name in types if name in names), *sorted(names - types.keys())]:
        column_type = types.get(name)
        words = _KINDS_IN_WORDS[column_type.kind] if column_type else "any type"
        if column_type and column_type.count:
            words = f"count of {column_type.count}"
        elif column_type and column_type.kind == "datetime":
            words += f", in {data.spelling_of(table).timezone or 'UTC'} unless it states a zone"
        if column_type and column_type.kind in TEMPORAL and column_type.epoch:
            words += f", or a count of {column_type.epoch} since 1970"
        lines.append(f"  {dialect.name(name)}: {words}")
    return lines
