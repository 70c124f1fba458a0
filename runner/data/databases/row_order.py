"""Decides the order of a snapshot's rows.

A server returns rows in any order, so they are sorted wherever their order tells nothing. The same rows then have the
same hash and give the same run.
"""

import re
from typing import Literal

from runner.contract.addresses import DatabaseAddress
from runner.contract.data_section import Data

RowOrder = Literal["as read", "by id", "by row number"]
"""The last is by id too, unless a column numbers the rows. Only in its own order is that seen to be a row number."""

_COMMENT_OR_TEXT = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'|\"[^\"]*\"", re.DOTALL)
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)")


def order_for(data: Data, key: tuple[str, ...]) -> RowOrder:
    """Return the order for the table at a key under `data`."""
    if key[0] == "tables":
        return "by id"
    are_known_by_position = not data.id or data.tensors
    if are_known_by_position or key[0] == "sample_submission":
        return "as read"
    return "by row number" if key[0] == "train" else "by id"


def orders_its_rows(address: DatabaseAddress) -> bool:
    """Return whether a query has an ORDER BY of its own, and not merely one in a window or a subquery."""
    if not address.is_query:
        return False
    outermost = _COMMENT_OR_TEXT.sub(" ", address.part)
    while _INNERMOST_BRACKETS.search(outermost):
        outermost = _INNERMOST_BRACKETS.sub(" ", outermost)
    return re.search(r"\border\s+by\b", outermost, re.IGNORECASE) is not None
