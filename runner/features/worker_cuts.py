"""Cuts that a SQL worker makes for itself: how they travel in a task, and how they are made.

They are made in a database of their own. The query's database is handed only their result, so that it cannot reach a
hidden row, nor learn of one through an error.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa

from runner.contract.data_section import AGE, ROW
from runner.data.cut_orders import CutOrder, cutting_database, sorted_cut, unsorted_cut
from runner.workers.messages import Message

_ROWS_IN_A_BATCH = 65_536


def with_cut(task: Message, table: str, order: CutOrder) -> Message:
    """Return a task that also orders the cut of this table."""
    cuts = task.values.get("cuts", {}) | {table: {"sql": order.sql, "files": order.files}}
    sources = {f"{table}/{name}": source for name, source in order.tables.items()}
    return Message(task.values | {"cuts": cuts}, task.tables | sources)


def ready_tables(task: Message) -> dict[str, pa.Table]:
    """Return the tables of a task that feature code may see as they are. No table's own name has a slash."""
    return {name: table for name, table in task.tables.items() if "/" not in name}


def whole_cut(task: Message, table: str) -> pa.Table:
    """Make a cut in the order of its content or, if the task has a seed to `shuffle` by, in a random one."""
    cut = sorted_cut(_order_in(task, table), _database())
    seed = task.values.get("shuffle")
    return cut if seed is None else shuffled(cut, seed)


@contextmanager
def streamed_cut(task: Message, table: str) -> Iterator[object]:
    """Yield a cut as an Arrow stream, which can be read once and makes its rows as they are read."""
    with unsorted_cut(_order_in(task, table), _database()) as cut:
        yield cut.to_arrow_reader(_ROWS_IN_A_BATCH).__arrow_c_stream__()


def shuffled(events: pa.Table, seed: int) -> pa.Table:
    """Return the events in a random order.

    Events of the same instant keep their order, which their content fixes, so `arg_max(x, time)` stays honest.
    """
    row_numbers = events[ROW].to_numpy()
    ages = events[AGE].to_numpy()
    starts_an_instant = (np.diff(row_numbers, prepend=-1) != 0) | (np.diff(ages, prepend=np.nan) != 0)
    instant_of_event = np.cumsum(starts_an_instant)
    place_of_instant = np.random.RandomState(seed).permutation(len(row_numbers) + 1)
    return events.take(np.argsort(place_of_instant[instant_of_event], kind="stable"))


def _order_in(task: Message, table: str) -> CutOrder:
    written = task.values["cuts"][table]
    prefix = f"{table}/"
    sources = {name.removeprefix(prefix): source for name, source in task.tables.items() if name.startswith(prefix)}
    return CutOrder(written["sql"], sources, written["files"])


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return cutting_database(threads=1)
