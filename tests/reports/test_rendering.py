"""Blocks as HTML: every kind has a template, and no text becomes markup."""

import io
import re
from html.parser import HTMLParser
from typing import get_args

import docx
import jinja2
import pytest

from runner.reports.blocks import Block, Bullets, Code, Folded, Heading, KeyFigure, KeyFigures, Paragraph, Table
from runner.reports.charts import Chart, PlotSeries
from runner.reports.html_rendering import as_html
from runner.reports.word_rendering import as_word

MARKUP = """</pre></title><img src=x> "' &amp; {{ 1 + 1 }}"""


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def blocks_holding(text):
    """Return a block of each kind, with this text in all the places that take any."""
    return [
        Heading(text),
        Paragraph(text),
        Bullets([text]),
        KeyFigures([KeyFigure(text, text, text)]),
        Table([text, text], [[text, text]]),
        Code(text, text),
        Folded(text, [Paragraph(text)]),
        Chart(text, text[:30], text[:30], [PlotSeries(text[:30], [0], [1])], [text[:20]]),
    ]


def test_text_stays_text_in_every_kind_of_block(real_charts):
    blocks = blocks_holding(MARKUP)
    assert {type(block) for block in blocks} == set(get_args(Block))
    page = ParsedPage(as_html(MARKUP, blocks))
    assert page.tags == ParsedPage(as_html("plain", blocks_holding("plain"))).tags
    # The title and the menu's link come on top of the blocks' own places.
    assert page.texts.count(MARKUP) == 14 + 2
    assert page.texts.count(MARKUP[:30].strip()) == 3


def test_a_block_with_no_template_is_an_error():
    with pytest.raises(jinja2.UndefinedError):
        as_html("title", ["not a block"])


def test_a_table_that_is_too_wide_for_paper_is_split_and_no_cell_is_lost():
    header = ["Name", *(f"Column {number}" for number in range(40))]
    table = Table(header, [[f"row {row}", *(f"{row}.{column}" for column in range(40))] for row in range(30)])
    parts = table.in_parts()
    assert len(parts) > 1 and {part.header[0] for part in parts} == {"Name"}
    assert [cell for part in parts for cell in part.rows[7][1:]] == table.rows[7][1:]
    assert ParsedPage(as_html("title", [table])).tags.count("td") == 30 * (40 + len(parts))


def test_text_stays_text_in_word():
    document = docx.Document(io.BytesIO(as_word(MARKUP, [*blocks_holding(MARKUP), Paragraph("\x00 \ud800 \uffff")])))
    texts = [paragraph.text.strip() for paragraph in document.paragraphs]
    texts += [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    assert texts.count(MARKUP) == 15 and "\ufffd \ufffd \ufffd" in texts
    assert len(document.inline_shapes) == 1


@pytest.mark.parametrize("values", [[0.0], [1e-9, 3e-9], [-1e15, 1e15], [None, 2.0], [float("nan"), float("inf"), 1]])
def test_any_values_and_any_script_are_drawn(real_charts, values):
    series = [PlotSeries("_名前 $x$", range(len(values)), values, style) for style in ("line", "bars", "steps")]
    page = ParsedPage(as_html("title", [Chart("title", "x", "y", series)]))
    assert page.texts.count("_名前 $x$") == 3
    assert not [text for text in page.texts if re.fullmatch(r"[-\d.]*e[-+]?\d+", text)]
