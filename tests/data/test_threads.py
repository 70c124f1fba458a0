"""Tables that are worked on at once give the results, and the first error, of working on them in turn."""

import threading

import duckdb
import polars as pl
import pytest
from simulated import lender

from runner.threads import map_in_threads


def test_results_and_the_first_error_follow_the_order_of_the_tables():
    second_is_done = threading.Event()

    def finish_in_reverse(table):
        if table == "second":
            second_is_done.set()
        assert second_is_done.wait(60)
        return table.upper()

    def fail_in_reverse(table):
        raise ValueError(finish_in_reverse(table))

    results = map_in_threads(finish_in_reverse, ["first", "second"], threads=2)
    assert list(results.items()) == [("first", "FIRST"), ("second", "SECOND")]
    second_is_done.clear()
    with pytest.raises(ValueError, match="FIRST"):
        map_in_threads(fail_in_reverse, ["first", "second"], threads=2)


def test_tables_of_one_database_are_read_alike_by_one_thread_and_by_several(project):
    lender(project, customers=50)
    with duckdb.connect(project.data / "all.duckdb") as database:
        for name, table in project.contract["data"]["tables"].items():
            database.from_arrow(pl.read_csv(project.data / table["path"]).to_arrow()).create(name)
            table["path"] = f"all.duckdb:{name}"
    at_once = project.amend(resources={"workers": 4}).load()
    in_turn = project.amend(resources={"workers": 1}).load()
    assert (at_once.layout, at_once.fingerprints) == (in_turn.layout, in_turn.fingerprints)
    assert all(frame.equals(in_turn.related.frames[name]) for name, frame in at_once.related.frames.items())
