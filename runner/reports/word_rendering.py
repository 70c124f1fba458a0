"""Renders blocks as a Word document, with Word's own headings, lists and tables, so that it can be edited."""

import io
import re
from collections.abc import Sequence

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.parser import OxmlElement
from docx.shared import Cm, Pt

from runner.records.text import one_line, printable
from runner.reports.blocks import Block, Bullets, Code, Folded, Heading, KeyFigures, Paragraph, Table
from runner.reports.charts import Chart
from runner.reports.drawing import as_png

_NOT_IN_XML = re.compile(r"[\ud800-\udfff\ufffe\uffff]")
_MINUS = re.compile(r"(?<=[ (])-(?=\d+\.\d)")
"""Word would break a line between a hyphen and its number."""
_MARGIN = Cm(2)
_WIDTH_OF_TEXT = Cm(17)
"""It fits A4, and so Letter too."""
_PIXELS_OF_A_CHART = 520
_WIDTH_OF_A_CHART = Cm(13)
_CHARACTERS_ACROSS = 100
_MOST_CHARACTERS_OF_A_COLUMN = 60
_STYLES_OF_PARAGRAPHS = {"": "Normal", "lead": "Intense Quote", "note": "Note", "quote": "Quote"}


def as_word(title: str, blocks: Sequence[Block]) -> bytes:
    """Return the content of a .docx file."""
    document = _empty_document(_line(title))
    for block in blocks:
        _add(document, block)
    output = io.BytesIO()
    document.save(output)
    return output.getvalue()


def _empty_document(title: str) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = title, "runner", ""
    section = document.sections[0]
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = _MARGIN
    section.footer.paragraphs[0].text = title
    document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Arial", Pt(10)
    for name, font, size, space in (("Note", None, 9, 8), ("Cell", None, 8, 1), ("Code", "Courier New", 8, 0)):
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = document.styles["Normal"]
        style.font.name, style.font.size = font, Pt(size)
        style.paragraph_format.space_after = Pt(space)
    document.styles["Caption"].paragraph_format.keep_with_next = True
    return document


def _add(document: Document, block: Block) -> None:
    match block:
        case Heading():
            # Word's level 0 is the document's title.
            document.add_heading(_line(block.text), block.level - 1)
        case Paragraph():
            document.add_paragraph(_MINUS.sub("−", _line(block.text)), _STYLES_OF_PARAGRAPHS[block.style])
        case Bullets():
            for item in block.items:
                document.add_paragraph(_line(item), "List Bullet")
        case KeyFigures():
            _add_table(document, Table(["Figure", "Value", "Remark"], [one.as_row() for one in block.items], 3))
        case Table():
            for part in block.in_parts():
                _add_table(document, part)
        case Code():
            document.add_paragraph(_line(block.title), "Caption")
            document.add_paragraph(_NOT_IN_XML.sub("\ufffd", printable(block.text)) + "\n", "Code")
        case Folded():
            for inner in (Heading(block.title, level=4), *block.blocks):
                _add(document, inner)
        case Chart() if block.has_values:
            document.add_paragraph(_line(block.title), "Caption")
            document.add_picture(io.BytesIO(as_png(block, _PIXELS_OF_A_CHART)), width=_WIDTH_OF_A_CHART)


def _add_table(document: Document, table: Table) -> None:
    added = document.add_table(rows=0, cols=len(table.header), style="Table Grid")
    added.autofit = False
    for column, share in zip(added.columns, _shares_of_width(table), strict=True):
        column.width = Cm(share * _WIDTH_OF_TEXT.cm)
    # A style that is given by its name is searched for again in every cell.
    style_id = document.styles["Cell"].style_id
    for texts in (table.header, *table.rows):
        row = added.add_row()
        row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
        for number, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style_id
            paragraph.add_run(_line(text)).bold = texts is table.header
            if number >= table.text_columns:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    # python-docx has no call that repeats a header on every page.
    added.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    document.add_paragraph(style="Cell")


def _shares_of_width(table: Table) -> list[float]:
    """Return each column's share: room for its longest word, and a part of the rest if it has longer cells."""
    least = [width + 1 for width in table.least_widths()]
    longest = [max(map(len, cells)) for cells in zip(table.header, *table.rows, strict=True)]
    wanted = [max(min(cell, _MOST_CHARACTERS_OF_A_COLUMN) - word, 1) for cell, word in zip(longest, least, strict=True)]
    spare = max(_CHARACTERS_ACROSS - sum(least), 0)
    widths = [word + spare * more / sum(wanted) for word, more in zip(least, wanted, strict=True)]
    return [width / sum(widths) for width in widths]


def _line(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", one_line(text))
