"""A worker that is sent uncut rows gives a query only what its decision may see, streamed or sorted."""

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from projects import Project
from simulated import lender

from runner.errors import RoundEnded
from runner.features import confined, parse_tree
from runner.features.batches import Batch, BatchWriter
from runner.features.sql_streaming import can_stream
from runner.records.recipe import FeatureSet
from runner.workers.messages import Message


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("lender"))
    lender(project, customers=100)
    return project.load()


def task_for(dataset, sql, **reads):
    feature_set = FeatureSet(definition="", name="", hypothesis="", round=0, sql=sql, reads=reads)
    writer = BatchWriter(dataset.rows, dataset.related)
    rows = np.arange(dataset.rows.height)
    task = writer.sql_task(feature_set, {}, Batch(rows, rows), None, names_files=True)
    assert task.values["cuts"].keys() == reads.keys()
    return task, writer.tables(feature_set, {}, Batch(rows, rows))


def result_of(task):
    return pl.DataFrame(confined.compute(task).tables["result"]).sort("_row")


@pytest.mark.parametrize(
    ("outputs", "is_streamed"),
    [
        ("sum(late), stddev_samp(late), median(late), count(DISTINCT kind), count(DISTINCT late)", True),
        ("avg(late) FILTER (_age_days < 30) / nullif(count(*), 0), mode(kind ORDER BY kind)", True),
        ("first(late)", False),
        ("late.first()", False),
        ("arg_min(late, _age_days)", False),
        ("mode(kind)", False),
        ("list_sum(list(late)[:2])", False),
    ],
)
def test_a_query_gives_what_it_does_on_the_supervisors_cut(dataset, outputs, is_streamed):
    sql = f"SELECT _row, {outputs} FROM events GROUP BY _row"
    assert can_stream(parse_tree.parse(duckdb.connect(), sql), "events") == is_streamed
    task, cut_here = task_for(dataset, sql, events=("kind", "late"))
    expected = result_of(Message({"sql": sql, "memory": None, "rows": task.values["rows"]}, cut_here))
    assert expected.height > 200
    assert_frame_equal(result_of(task), expected, rel_tol=1e-12)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT _row, max(a.late - b.late) FROM events a JOIN events b USING (_row) GROUP BY _row",
        "WITH e AS (FROM events) SELECT _row, max(late) FROM e GROUP BY _row",
        "SELECT _row, max(late) FROM (FROM events LIMIT 5) GROUP BY _row",
        "SELECT DISTINCT ON (_row) _row, late FROM events",
        "SELECT _row, max(n) FROM (SELECT _row, row_number() OVER () AS n FROM events) GROUP BY _row",
    ],
)
def test_a_query_that_may_read_twice_or_by_position_is_not_streamed(sql):
    assert not can_stream(parse_tree.parse(duckdb.connect(), sql), "events")


def test_no_expression_is_tried_on_a_hidden_row_or_cell(dataset):
    sql = "SELECT _row, count(*) FROM events WHERE if(_age_days <= 0, error(kind), true) GROUP BY _row"
    task, cut_here = task_for(dataset, sql, events=("kind",))
    assert result_of(task)[:, 1].sum() == cut_here["events"].num_rows

    task, _ = task_for(dataset, "SELECT _row, count(outcome) FROM loans GROUP BY _row", loans=("outcome",))
    assert task.tables["loans/loans"]["outcome"].null_count == 0
    assert result_of(task)[:, 1].to_list() == [0] * dataset.rows.height


@pytest.mark.parametrize("table", ['"events/events"', "_runner_rows", "loans"])
def test_the_querys_database_holds_neither_uncut_rows_nor_an_earlier_tasks(dataset, table):
    sql = f"SELECT 0 AS _row, count(*) AS seen FROM {table}"
    if table == "loans":
        assert result_of(task_for(dataset, sql, loans=("size",))[0])["seen"][0] > 0
    with pytest.raises(RoundEnded) as ended:
        confined.compute(task_for(dataset, sql, events=("late",))[0])
    assert "does not exist" in ended.value.log or "Permission" in ended.value.log
