"""Blocks as HTML: every kind has a template, and no text becomes markup."""

from html.parser import HTMLParser
from typing import get_args
from xml.etree import ElementTree

import jinja2
import pytest

from runner.records.events import Champion, Round
from runner.reports.blocks import Block, Bullets, Chart, Code, Heading, KeyFigure, KeyFigures, Paragraph, Table
from runner.reports.charts import calibration_chart, score_chart
from runner.reports.html_rendering import as_html, as_svg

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
    """Return a block of each kind, with this text in all 12 places that take any."""
    return [
        Heading(text),
        Paragraph(text),
        Bullets([text]),
        KeyFigures([KeyFigure(text, text, text)]),
        Table([text, text], [[text, text]]),
        Code(text, text),
        Chart(calibration_chart([(10, 0.1, 0.2), (10, 0.5, 0.4)])),
    ]


def test_text_stays_text_in_every_kind_of_block():
    blocks = blocks_holding(MARKUP)
    assert {type(block) for block in blocks} == set(get_args(Block))
    page = ParsedPage(as_html(MARKUP, blocks))
    assert page.tags == ParsedPage(as_html("plain", blocks_holding("plain"))).tags
    # The title and the menu's link come on top of the blocks' own places.
    assert page.texts.count(MARKUP) == 12 + 2


def test_a_block_with_no_template_is_an_error():
    with pytest.raises(jinja2.UndefinedError):
        as_html("title", ["not a block"])


@pytest.mark.parametrize(("rows", "tables"), [(0, 0), (24, 1), (25, 2)])
def test_only_a_long_table_is_folded_and_no_row_is_lost(rows, tables):
    page = ParsedPage(as_html("title", [Table(["Number"], [[str(number)] for number in range(rows)])]))
    assert (page.tags.count("table"), page.tags.count("td")) == (tables, rows)


def test_the_live_chart_is_well_formed_xml():
    baseline = Round(
        round=0,
        proposal={},
        author="supervisor",
        verdict="promoted",
        rule="baseline",
        reason="",
        score=0.7,
        champion=Champion(round=0, score=0.7, features=()),
        seconds=1,
    )
    svg = ElementTree.fromstring(as_svg(score_chart([baseline])))
    assert len(svg.findall("{http://www.w3.org/2000/svg}circle")) == 1
