"""Reading and writing the tables of SQLite, DuckDB and a real PostgreSQL."""

import sys
import traceback
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import polars as pl
import pytest
from databases import PASSWORD, free_port, in_sqlite, postgres_server, store_in_sqlite
from projects import REPOSITORY

from runner import RunnerError
from runner.contract.addresses import database_at
from runner.contract.loading import load_contract
from runner.data.databases.writing import write_table
from runner.data.snapshots import TableCopy, copy_tables, sealed, take_snapshots

SCORES = pl.DataFrame({"id": [1, 2, 3], 'p(bad) 100%; :x "q"': [0.1, 0.2, None], "reason": ["it's", None, "=1"]})


@pytest.fixture(scope="module")
def server():
    with postgres_server() as server:
        yield server


@pytest.fixture
def postgres(server, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", server.url)
    server.run("DROP SCHEMA IF EXISTS public, risk CASCADE; CREATE SCHEMA public; CREATE SCHEMA risk")
    return server


@pytest.fixture(autouse=True)
def small_batches_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("runner.data.databases.spool._CELLS_IN_A_BATCH", 12)
    monkeypatch.chdir(tmp_path)


def copied(
    address,
):
    copy_tables([TableCopy(database_at(address), Path("copy.parquet").absolute(), "by id")], Path(), "id")
    return pl.read_parquet("copy.parquet")


def refusal(address):
    """Return the message, having checked that it is one line, leaves no file, and has no password behind it."""
    before = set(Path().iterdir())
    with pytest.raises(RunnerError) as caught:
        copied(address)
    assert "horse" not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value) and set(Path().iterdir()) == before
    return str(caught.value)


def test_the_types_of_postgresql(postgres):
    postgres.run("""
        CREATE TABLE risk."Loan % Book" (
            id bigint, amount numeric(12, 2), account numeric(19), card numeric(24), rate real, opened date,
            seen timestamptz, stamped timestamp, secured boolean, token uuid, notes jsonb, blank integer);
        INSERT INTO risk."Loan % Book" (id) VALUES (1), (2);
        INSERT INTO risk."Loan % Book" (id, amount, card, opened, seen) VALUES (3, 5, 7, 'infinity', '-infinity');
        INSERT INTO risk."Loan % Book" VALUES (
            9007199254740993, 10300.10, 1234567890123456789, 123456789012345678901234, 0.1, '2024-01-31',
            '2024-01-31 23:30-05', '2024-01-31 23:30', true, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": 1}', NULL)
    """)
    table = copied("env:WAREHOUSE:risk.Loan % Book")
    assert table.row(-1, named=True) == {
        "id": 9007199254740993,
        "amount": 10300.1,
        "account": 1234567890123456789,
        "card": "123456789012345678901234",
        "rate": 0.1,
        "opened": date(2024, 1, 31),
        "seen": datetime(2024, 2, 1, 4, 30, tzinfo=UTC),
        "stamped": datetime(2024, 1, 31, 23, 30),
        "secured": True,
        "token": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "notes": '{"a": 1}',
        "blank": None,
    }
    assert table["amount", "card", "opened", "seen"].row(2) == (5.0, "7", None, None)
    assert table["secured"].dtype == pl.Boolean


@pytest.mark.parametrize("name", ["a.sqlite", "a b?.sqlite3", "a.DB"])
def test_the_mixed_types_of_sqlite(name):
    in_sqlite(name, "CREATE TABLE t (id, late_fraction, late_word, late_value)")
    rows = [(number, number, number, None) for number in range(7)] + [(7, 0.4, "007", 2**62 + 1)]
    in_sqlite(name, "INSERT INTO t VALUES (?, ?, ?, ?)", *rows)
    table = copied(f"{name}:t")
    assert table.dtypes == [pl.Int64, pl.Float64, pl.String, pl.Int64]
    assert table.rows()[-2:] == [(6, 6.0, "6", None), (7, 0.4, "007", 2**62 + 1)]


def test_the_hash_does_not_depend_on_the_order_of_the_rows(postgres):
    table = pl.DataFrame({"x": [None, 1.5, 2.0, 2.0] * 20, "id": [number // 3 for number in range(80)]})
    hashes = set()
    for seed in range(3):
        postgres.store("events", table.sample(fraction=1, shuffle=True, seed=seed))
        assert copied("env:WAREHOUSE:events")["id"].is_sorted()
        hashes.add(sealed(Path("copy.parquet")).sha256)
    assert len(hashes) == 1


def test_a_query_is_sent_as_written_and_keeps_its_own_order(postgres):
    rows = "SELECT i AS id, '5% :name' AS note, rank() OVER (ORDER BY -i) FROM generate_series(1, 9) i"
    assert copied(f"env:WAREHOUSE:{rows} -- order by nothing")["id"].to_list() == list(range(1, 10))
    ordered = copied(f"env:WAREHOUSE: /* newest first */ {rows}\nORDER BY i DESC;")
    assert ordered.row(0) == (9, "5% :name", 1)


def test_rows_keep_their_order_where_there_is_no_id(project):
    store_in_sqlite(project.data / "a.db", "t", pl.DataFrame({"x": [3, 1, 2]}))
    file = load_contract(project.amend(data={"train": "a.db:t"}).rules)
    (snapshot,) = take_snapshots(file, Path("kept").absolute(), {}).contract.data.snapshots.values()
    assert pl.read_parquet(snapshot.path)["x"].to_list() == [3, 1, 2]


def test_rows_are_streamed_and_all_tables_are_read_at_one_moment(postgres, tmp_path):
    postgres.run("CREATE TABLE a AS SELECT generate_series(1, 30) AS id; CREATE TABLE b AS TABLE a")
    reports = []

    def write_meanwhile(text):
        reports.append(text)
        postgres.run("INSERT INTO b VALUES (0)")

    copies = [TableCopy(database_at(f"env:WAREHOUSE:{name}"), tmp_path / name, "by id") for name in "ab"]
    copy_tables(copies, tmp_path, None, write_meanwhile)
    assert pl.read_parquet("b").height == 30
    assert reports[:2] == ["copying env:WAREHOUSE:a: 12 rows", "copying env:WAREHOUSE:a: 24 rows"]


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg"])
def test_other_spellings_of_the_url(postgres, monkeypatch, scheme):
    monkeypatch.setenv("WAREHOUSE", postgres.url.replace("postgresql", scheme))
    assert copied("env:WAREHOUSE:SELECT 1 AS id").rows() == [(1,)]


def test_any_url_of_sqlalchemy(monkeypatch):
    store_in_sqlite("a.db", "t", pl.DataFrame({"id": [1]}))
    monkeypatch.setenv("WAREHOUSE", "sqlite:///a.db")
    assert copied("env:WAREHOUSE:t").rows() == [(1,)]


def test_reading_changes_nothing(postgres):
    postgres.run("""
        CREATE TABLE loans AS SELECT 1 AS id;
        CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM loans RETURNING id'
    """)
    store_in_sqlite("a.db", "loans", pl.DataFrame({"id": [1]}))
    assert "read-only" in refusal("env:WAREHOUSE:SELECT wipe()")
    assert "the query failed" in refusal("env:WAREHOUSE:SELECT 1; COMMIT; DROP TABLE loans")
    assert "readonly" in refusal("a.db:WITH x AS (SELECT 1) DELETE FROM loans RETURNING id")
    assert "there is no table" in refusal("env:WAREHOUSE:loans; DROP TABLE loans")
    assert postgres.run("TABLE loans") == in_sqlite("a.db", "SELECT * FROM loans") == [(1,)]


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("env:WAREHOUSE:loan", 'there is no table "loan". Did you mean "loans"?'),
        ("env:WAREHOUSE:loans", "the table has no rows"),
        ("env:WAREHOUSE:SELECT 1 WHERE false", "the query gives no rows"),
        ("env:WAREHOUSE:SELECT nothing FROM loans", 'the query failed (column "nothing" does not exist)'),
        ("env:WAREHOUSE:SELECT 1 AS id, 2 AS id", 'columns 1, 2 are all named "id"'),
        ("env:UNSET_WAREHOUSE:loans", "the environment variable UNSET_WAREHOUSE is not set"),
        ("gone.sqlite:loans", "there is no file"),
        ("text.db:loans", "file is not a database"),
    ],
)
def test_what_cannot_be_read(postgres, address, words):
    postgres.run("CREATE TABLE loans (id int)")
    Path("text.db").write_text("id,bad\n" * 100)
    message = refusal(address)
    assert message.startswith(address[:20]) and words in message


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://lender:wrong-horse@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://lender:horse@127.0.0.1:{closed}/postgres", "Connection refused"),
        ("postgresql://lender@127.0.0.1:{port}/postgres?password=horse&sslmode=horse", "no connection could be made"),
        ("postgresql://lender:{password}@127.0.0.1:{port}/postgres", "write an @ in the password as %40"),
        ("postgresql://lender:horse/postgres", "does not hold a URL"),
        ("host=127.0.0.1 password=horse", "does not hold a URL"),
        ("nosuchdb://lender:horse@127.0.0.1:{closed}/postgres", 'there is no driver for "nosuchdb"'),
    ],
)
def test_what_cannot_be_reached(postgres, monkeypatch, url, words):
    monkeypatch.setenv("WAREHOUSE", url.format(port=postgres.port, closed=free_port(), password=PASSWORD))
    assert words in refusal("env:WAREHOUSE:loans")


def test_a_connection_that_drops_halfway(postgres):
    dropped = "SELECT i, CASE WHEN i = 50 THEN pg_terminate_backend(pg_backend_pid()) END FROM generate_series(1, 99) i"
    assert "the connection was lost" in refusal(f"env:WAREHOUSE:{dropped}")


@pytest.mark.parametrize("library", ["sqlalchemy", "psycopg"])
def test_a_missing_extra(postgres, monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    assert "pip install 'governed-runner[databases]'" in refusal("env:WAREHOUSE:loans")


@pytest.mark.parametrize(
    "train",
    ["postgresql://me:horse@127.0.0.1/db", "env:postgresql://me:horse@127.0.0.1/db", "env:DB", {"url": "me:horse"}],
)
def test_a_contract_takes_no_url(project, train):
    with pytest.raises(RunnerError, match=r"line \d+: data.train: .* env:VARIABLE:table") as caught:
        load_contract(project.amend(data={"train": train}).rules)
    assert "horse" not in "".join(traceback.format_exception(caught.value))


@pytest.fixture(params=["env:WAREHOUSE", "out.sqlite", "out.duckdb"])
def target(request):
    """A table's address, and a function that runs SQL in its database."""

    def in_duckdb(statement):
        with duckdb.connect("out.duckdb") as database:
            return database.execute(statement).fetchall()

    address = database_at(f"{request.param}:scores")
    if address.kind == "server":
        return address, request.getfixturevalue("postgres").run
    return address, in_duckdb if address.kind == "duckdb" else lambda statement: in_sqlite("out.sqlite", statement)


def test_an_existing_table_is_written_to_only_on_request(target):
    address, run = target
    write_table(SCORES, address, "fail")
    with pytest.raises(RunnerError, match="exists already"):
        write_table(SCORES, address, "fail")
    write_table(SCORES, address, "append")
    assert run("SELECT * FROM scores") == SCORES.rows() * 2
    run("CREATE VIEW latest AS SELECT * FROM scores")
    write_table(SCORES.head(1), address, "replace")
    with pytest.raises(RunnerError, match="also holds reason"):
        write_table(SCORES.drop("reason"), address, "replace")
    with pytest.raises(RunnerError, match="lacks more"):
        write_table(SCORES.with_columns(more=1), address, "append")
    assert run("SELECT * FROM latest") == SCORES.rows()[:1]


@pytest.mark.parametrize("if_exists", ["append", "replace"])
def test_a_failed_write_leaves_the_table_as_it_was(target, if_exists):
    address, run = target
    run("CREATE TABLE scores (id bigint CHECK (id < 40))")
    run("INSERT INTO scores VALUES (-1)")
    with pytest.raises(RunnerError, match="nothing was written"):
        write_table(pl.DataFrame({"ID": range(50)}), address, if_exists)
    assert run("SELECT * FROM scores") == [(-1,)]


def test_a_failed_write_leaves_no_new_table_and_no_new_file(postgres):
    with pytest.raises(RunnerError, match="nothing was written"):
        write_table(pl.DataFrame({"id": ["fine"] * 30 + ["\0"]}), database_at("env:WAREHOUSE:scores"), "fail")
    assert postgres.run("SELECT to_regclass('scores')") == [(None,)]
    for name in ("new.sqlite", "new.duckdb"):
        with pytest.raises(RunnerError, match="nothing was written"):
            write_table(SCORES, database_at(f"{name}:no_schema.scores"), "fail")
    assert list(Path().iterdir()) == []


def test_the_contract_in_the_docs(tmp_path):
    page = (REPOSITORY / "docs/databases.md").read_text()
    (tmp_path / "rules.yaml").write_text(page.partition("```yaml\n")[2].partition("```")[0])
    addresses = map(database_at, load_contract(tmp_path / "rules.yaml").contract.data.snapshot_keys)
    assert [(address.location, address.is_query) for address in addresses] == [
        ("WAREHOUSE", False),
        ("new.sqlite", False),
        ("WAREHOUSE", True),
    ]
