"""Reads the table in an Excel workbook."""

from dataclasses import dataclass

import fastexcel
import polars as pl

from runner.data.headers import ROWS_TO_FIND_A_HEADER, header_position


@dataclass(frozen=True)
class Worksheet:
    """One sheet, split into its header and the cells under it."""

    header: list[str]
    cells: pl.DataFrame
    label: str
    """The file, and the sheet's name if there are several."""
    first_row: int
    """The number that Excel shows for the row under the header."""


def parse_workbook(content: bytes, label: str) -> Worksheet:
    """Return the first sheet that holds a table, and not a mere cover note. `label` names the file in messages."""
    book = fastexcel.read_excel(content)
    tops = {name: _top_of(book, name) for name in book.sheet_names}
    with_tables = [name for name, top in tops.items() if top.height > 1 and top.width > 1]
    sheet = (with_tables or book.sheet_names)[0]
    if len(tops) > 1:
        label = f'{label}, sheet "{sheet}"'
    top_rows = tops[sheet].fill_null("").rows()
    filled = [index for index, row in enumerate(top_rows) if any(row)]
    if not filled:
        raise ValueError("its first sheet is empty")
    header_index = filled[header_position([top_rows[index] for index in filled])]
    rows_above = header_index + 1
    cells = book.load_sheet(sheet, header_row=None, skip_rows=rows_above, schema_sample_rows=None).to_polars()
    return Worksheet(list(top_rows[header_index]), cells, label, first_row=rows_above + 1)


def _top_of(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    top = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=ROWS_TO_FIND_A_HEADER, dtypes="string")
    return top.to_polars()
