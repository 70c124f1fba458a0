"""The compiled joins agree with a naive one in plain Python, and scrambling what is not yet known changes nothing."""

import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import Project

from runner import RunnerError

START = datetime(2024, 1, 1, 6)
moments = st.integers(0, 14).map(lambda step: START + timedelta(hours=12 * step))
timings = st.fixed_dictionaries(
    {"lag": st.sampled_from([None, 0, 1, 2]), "inclusive": st.booleans(), "max_age": st.sampled_from([None, 2, 4])}
)
loans = st.lists(
    st.fixed_dictionaries(
        {
            "customer": st.integers(1, 2),
            "loan": st.integers(1, 3),
            "at": st.none() | moments,
            "closed": st.none() | moments,
        }
    ),
    max_size=10,
)
payments = st.lists(st.fixed_dictionaries({"loan": st.integers(1, 4), "at": st.none() | moments}), max_size=12)


def is_past(moment, decision, timing, lag):
    if moment is None:
        return False
    known = moment + timedelta(lag)
    return known <= decision if timing["inclusive"] else known < decision


def is_visible(row, decision, timing, lag):
    if not is_past(row["at"], decision, timing, lag):
        return False
    return timing["max_age"] is None or decision - row["at"] <= timedelta(timing["max_age"])


def naive(decision, world):
    """Return the rows of each table that one decision may see, as (position, age, *cells)."""
    when = decision["when"]
    parent = world["parent"]
    child = world["child"]
    lag = parent["lag"] or 0
    child_lag = lag if child["lag"] is None else child["lag"]
    seen = {"loans": [], "payments": []}
    for position, loan in enumerate(world["loans"]):
        if loan["customer"] == decision["customer"] and is_visible(loan, when, parent, lag):
            late = (loan["status"], loan["closed"]) if is_past(loan["closed"], when, parent, lag) else (None, None)
            seen["loans"].append((position, (when - loan["at"]) / timedelta(1), loan["loan"], *late))
    for position, payment in enumerate(world["payments"]):
        if payment["loan"] in [loan[2] for loan in seen["loans"]] and is_visible(payment, when, child, child_lag):
            seen["payments"].append(
                (position, (when - payment["at"]) / timedelta(1), payment["loan"], payment["amount"])
            )
    return seen


def compiled(decisions, world):
    """Return for each decision the rows of each table that the product shows it, as (age, *cells)."""

    def keys(timing):
        spans = {key: f"{timing[key]}d" for key in ("lag", "max_age") if timing[key] is not None}
        return spans | {"inclusive": timing["inclusive"], "time": "at"}

    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        tables = {
            "loans": {"path": "loans.csv", "key": "customer", "known_at": {"status": "closed"}} | keys(world["parent"]),
            "payments": {"path": "payments.csv", "parent": "loans", "key": "loan"} | keys(world["child"]),
        }
        project.amend(data={"id": "id", "time": "when", "tables": tables})
        train = pl.DataFrame([row | {"id": position, "bad": position % 2} for position, row in enumerate(decisions)])
        frames = {name: pl.DataFrame(world[name], infer_schema_length=None) for name in tables}
        dataset = project.write(train=train, **frames).load()
    cuts = {"loans": ["loan", "status", "closed"], "payments": ["loan", "amount"]}
    cuts = {name: pl.DataFrame(dataset.related.cut(dataset.rows, name, columns)) for name, columns in cuts.items()}
    numbers = dataset.rows.sort("id")["_row"]
    return [
        {name: cut.filter(pl.col("_row") == row).drop("_row").rows() for name, cut in cuts.items()} for row in numbers
    ]


@pytest.mark.slow
@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 2), moments), min_size=2, max_size=4), loans, payments, timings, timings)
def test_a_decision_sees_what_was_known_and_nothing_else_matters(asked, loans, payments, parent, child):
    decisions = [{"customer": customer, "when": when} for customer, when in asked]
    # One loan and payment for each customer, so that no join is empty and every column has a type.
    loans = [{"customer": number, "loan": number, "at": START, "closed": START} for number in (1, 2)] + loans
    world = {
        "parent": parent,
        "child": child,
        "loans": [loan | {"status": f"s{position}"} for position, loan in enumerate(loans)],
        "payments": [
            payment | {"amount": position} for position, payment in enumerate([{"loan": 1, "at": START}, *payments])
        ],
    }
    shown = compiled(decisions, world)
    for decision, tables in zip(decisions, shown, strict=True):
        for name, expected in naive(decision, world).items():
            assert sorted(tables[name], key=str) == sorted((row[1:] for row in expected), key=str)

    when = decisions[0]["when"]
    known = naive(decisions[0], world)
    chance = random.Random(0)

    def later():
        return when + timedelta(hours=12 * chance.randint(1, 9))

    masked = {row[0]: row[3] is None for row in known["loans"]}
    for position, loan in enumerate(world["loans"]):
        if position not in masked:
            loan |= {
                "at": later(),
                "closed": later(),
                "status": "scrambled",
                "loan": loan["loan"] if position < 2 else chance.randint(1, 4),
            }
        elif masked[position]:
            loan |= {"closed": later(), "status": "scrambled"}
    for position, payment in enumerate(world["payments"]):
        if position not in [row[0] for row in known["payments"]]:
            payment |= {"at": later(), "amount": -1}
    chance.shuffle(world["loans"])
    chance.shuffle(world["payments"])
    assert compiled(decisions, world)[0] == shown[0]


def seen(project, train, table, events, columns=("v",), **data):
    """Return the rows of table `t` that the row with id 1 sees."""
    (project.data / "train.csv").write_text(train)
    (project.data / "t.csv").write_text(events)
    dataset = project.amend(data={"id": "id", "tables": {"t": {"path": "t.csv", "key": "id"} | table}} | data).load()
    cut = pl.DataFrame(dataset.related.cut(dataset.rows.filter(pl.col("id") == 1), "t", columns))
    return cut.drop("_row").rows()


DATED = "id,when,bad\n1,2024-03-31,0\n2,2024-04-01,1\n"


@pytest.mark.parametrize("decision", ["2024-03-31", "2024-03-31 15:00"])
def test_an_event_dated_to_the_day_of_the_decision_is_hidden(project, decision):
    train = DATED.replace("2024-03-31", decision)
    rows = seen(project, train, {"time": "at"}, "id,at,v\n1,2024-03-30,1\n1,2024-03-31,2\n", time="when")
    assert [row[1] for row in rows] == [1]


@pytest.mark.parametrize(
    ("earlier", "vague", "table", "data"),
    [
        ("2024-02", "2024-03", {}, {}),
        ("Feb-2024", "Mar-2024", {}, {}),
        ("202402", "202403", {"date_format": "%Y%m"}, {}),
        ("2024-03-31 08:00", "2024-03-31", {}, {}),
        ("2024-03-30", "2024-03-31", {"timezone": "Europe/Prague"}, {"timezone": "UTC"}),
    ],
)
def test_an_event_whose_day_or_month_holds_the_decision_is_hidden(project, earlier, vague, table, data):
    train = DATED.replace("2024-03-31", "2024-03-31 09:00")
    events = f"id,at,v\n1,{earlier},1\n1,{vague},2\n"
    assert [row[1] for row in seen(project, train, {"time": "at"} | table, events, time="when", **data)] == [1]


def test_a_lag_in_months_follows_the_calendar(project):
    events = "id,at,v\n1,2024-01-30,1\n1,2024-01-31,2\n"
    assert seen(project, DATED, {"time": "at", "lag": "2mo"}, events, time="when") == [(61.0, 1)]


def test_offsets_count_from_the_decision(project):
    table = {"offset": "month", "unit": "months", "max_age": "3mo", "known_at": {"v": "paid"}}
    events = "id,month,paid,v\n1,-4,-4,1\n1,-3,-2,2\n1,-1,1,3\n1,0,-1,4\n1,,-1,5\n"
    assert seen(project, "id,bad\n1,0\n2,1\n", table, events) == [(30.4375, None), (91.3125, 2)]


def test_a_timeless_column_can_be_known_from_a_date(project):
    table = {"timeless": True, "known_at": {"v": "2024-03-31", "u": "2024-03-30"}}
    assert seen(project, DATED, table, "id,v,u\n1,5,6\n", ("v", "u"), time="when") == [(None, None, 6)]


def test_where_and_missing_values_apply_to_a_table(project):
    table = {"time": "at", "where": "kind <> 'test'", "columns": ["v"], "missing_values": {"v": [999]}}
    events = "id,at,kind,v\n1,2024-03-30,real,999\n1,2024-03-29,test,2\n1,2024-03-28,real,3\n"
    assert seen(project, DATED, table, events, time="when") == [(1.0, None), (3.0, 3)]
    assert project.load().layout.offered("t") == ["id", "at", "v"]


def test_zoned_events_need_one_declared_zone(project, monkeypatch):
    train = "id,when,bad\n1,2024-01-10 12:00,0\n2,2024-01-11 12:00,1\n"
    events = "id,at,v\n1,2024-01-10T10:30:00Z,1\n1,2024-01-10T11:30:00Z,2\n"
    with pytest.raises(RunnerError, match=r"data\.timezone"):
        seen(project, train, {"time": "at"}, events, time="when")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert seen(project, train, {"time": "at"}, events, timezone="Europe/Prague") == [(0.5 / 24, 1)]


def test_keys_stay_exact(project):
    big = "1234567890123456789"
    train = f"id,k,part,bad\n1,7,a,0\n2,{big},a,1\n"
    events = f"k,part,v\n007,a,1\n7,a,2\n7,b,3\n{big[:-1]}8,a,4\n{big},a,5\nx,a,6\n"
    assert seen(project, train, {"key": ["k", "part"]}, events) == [(None, 2)]
    assert seen(project, train.replace("1,7,", "3,7,").replace("\n2,", "\n1,"), {"key": ["k", "part"]}, events) == [
        (None, 5)
    ]


@pytest.mark.parametrize(
    ("table", "events", "message"),
    [
        ({}, "id,opened,v\n1,2024-01-01,1\n", r'(?s)line \d+: table "t" has no time column.*Add `time: opened`'),
        ({"timeless": True}, "id,v\n001,1\n", "no row of table .t. matches"),
        ({"time": "v"}, "id,v\n1,5\n", "does not hold dates"),
        ({"time": "v"}, "id,v\n1,soon\n", "no readable"),
        ({"offset": "v", "key": "v", "parent_key": "same"}, "v\n1\n", "several rows to predict share"),
        ({"timeless": True, "key": "v", "parent_key": "bad"}, "v\n1\n", "would show it to the model"),
        (
            {"time": "at", "known_at": {"v": "at2"}, "where": "v > 0"},
            "id,at,at2,v\n1,2024-01-01,2024-01-01,1\n",
            "learned later",
        ),
    ],
)
def test_a_table_that_would_leak_or_be_lost_is_refused(project, table, events, message):
    with pytest.raises(RunnerError, match=message):
        seen(project, "id,when,same,bad\n1,2024-03-31,1,0\n2,2024-04-01,1,1\n", table, events, time="when")
