"""Renders blocks as markdown, in which users' text stays text."""

from collections.abc import Iterable

from runner.records.text import markdown, printable
from runner.reports.blocks import Block, Bullets, Code, Folded, Heading, KeyFigures, Paragraph, Table
from runner.reports.charts import Chart


def as_markdown(blocks: Iterable[Block]) -> str:
    """Return a document, without the blocks that have nothing to show."""
    texts = [_render_block(block) for block in blocks]
    return "\n\n".join(text for text in texts if text) + "\n"


def _render_block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {markdown(block.text)}"
        case Paragraph(style="quote"):
            return f"> {markdown(block.text)}"
        case Paragraph():
            return markdown(block.text)
        case Bullets():
            return "\n".join(f"- {markdown(item)}" for item in block.items)
        case KeyFigures():
            return _render_table(Table(["", "", ""], [figure.as_row() for figure in block.items], text_columns=3))
        case Table():
            return _render_table(block)
        case Code():
            indented = "\n".join(f"    {line}" for line in printable(block.text).splitlines())
            return f"{markdown(block.title)}\n\n{indented}"
        case Folded():
            return as_markdown([Heading(block.title, level=4), *block.blocks]).removesuffix("\n")
        case Chart():
            return f"*The HTML version has a chart here:* {markdown(block.title)}" if block.has_values else ""


def _render_table(table: Table) -> str:
    if not table.rows:
        return ""
    alignments = ["---" if column < table.text_columns else "--:" for column in range(len(table.header))]
    lines = [_join_cells(map(markdown, table.header)), _join_cells(alignments)]
    lines += [_join_cells(map(markdown, row)) for row in table.rows]
    return "\n".join(lines)


def _join_cells(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
