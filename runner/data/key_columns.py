"""Tells the columns that are named as keys are, and keeps those that `data.columns` leaves out."""

import re

import polars as pl

from runner.contract.data_section import BASE
from runner.data.column_types import as_text
from runner.data.files import RawTable
from runner.data.frames import POSITION
from runner.data.layout import Layout, match_column

_NAMED_LIKE_A_KEY = re.compile(
    r"(?i:(^|[ _.-])(id|no|number|key|ref)$)|[a-z]I[Dd]$"
    r"|(?i:^(subject|patient|participant|person|speaker|user|customer|client|account|household)[ _.-]?(id|code|name)?$)"
)


def is_named_as_key(name: str) -> bool:
    """Return whether a column is named as the key of a person or a thing is, such as `subject_id` or `patient`."""
    return _NAMED_LIKE_A_KEY.search(name) is not None


def unlisted_keys(
    rows: pl.DataFrame, labelled: int, layout: Layout, train: RawTable, test: RawTable | None
) -> list[pl.Series]:
    """Return as text, for each of these rows, the keys that no model is offered. They may still tie rows together."""
    listed_names = {*layout.offered(BASE), *layout.data.unseen}
    test_positions = rows[POSITION].slice(labelled)
    keys = []
    for column in train.frame:
        is_plain = column.dtype == pl.String or column.dtype.is_numeric()
        if column.name in listed_names or not is_plain or not is_named_as_key(column.name):
            continue
        in_test = pl.repeat(None, len(test_positions), dtype=pl.String, eager=True)
        if test and (name_in_test := match_column(column.name, test.frame.columns)):
            in_test = as_text(test.frame[name_in_test].gather(test_positions))
        keys.append(pl.concat([as_text(column.gather(rows[POSITION].head(labelled))), in_test]))
    return keys
