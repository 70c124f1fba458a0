"""Point-in-time aggregates on f1-dnf: Featuretools' own, and the same ones as proposals with their subset tests.

python benchmarks/aggregates.py ../shared [--peers FOLDER] [--keep FOLDER]
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from peers import add_peers_option, peer

from runner.contract.loading import load_contract
from runner.evaluation.evaluator import open_evaluator
from runner.features.sql_sets import describe_sql
from runner.leaks.visibility import Visibility
from runner.records.recipe import Recipe
from runner.records.workspace import Workspace
from runner.workers.limits import Limits

SQL = {
    "COUNT": "count(*)",
    "SUM": "sum({})",
    "MEAN": "avg({})",
    "MIN": "min({})",
    "MAX": "max({})",
    "STD": "stddev_samp({})",
    "SKEW": "CASE WHEN min({0}) < max({0}) THEN round(skewness({0}), 4) END",
    "NUM_UNIQUE": "count(DISTINCT {})",
    "MODE": "mode({0} ORDER BY {0})",
    "PERCENT_TRUE": "avg({}::INT)",
}


def queries(names: list[str]) -> list[str]:
    """Return a query for each table, from Featuretools' names such as `MEAN(results.grid)`."""
    items: dict[str, list[str]] = {}
    for name in names:
        if match := re.fullmatch(r"(\w+)\((\w+)\.?(\w*)\)", name):
            aggregate, table, column = match.groups()
            expression = SQL[aggregate].format(f'"{column}"')
            items.setdefault(table, []).append(f'{expression} AS "{name}"')
    return [f"SELECT _row, {', '.join(columns)} FROM {table} GROUP BY _row" for table, columns in items.items()]


def seconds_with_no_checks(folder: Path, written: list[str], row_count: int) -> float:
    """Time the same queries over joins written by hand, on both cores and in one process. This is the limit."""
    with duckdb.connect() as database:
        files = [str(folder / name) for name in ("train.csv", "test.csv")]
        database.read_csv(files, union_by_name=True).select("row_number() OVER () AS _row, driverId, date").create(
            "base"
        )
        for table in ("results", "qualifying", "standings", "drivers"):
            database.read_csv(str(folder / f"{table}.csv")).create(f"whole_{table}")
            is_earlier = "true" if table == "drivers" else "e.date < b.date"
            joined = f"FROM base b JOIN whole_{table} e ON e.driverId = b.driverId AND {is_earlier}"
            database.execute(f"CREATE VIEW {table} AS SELECT _row, e.* {joined}")
        began = time.monotonic()
        results = [database.sql(sql).to_arrow_table() for sql in written]
        seconds = time.monotonic() - began
    assert max(result.num_rows for result in results) == row_count
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/ and data/")
    parser.add_argument("--keep", type=Path, help="as for peers.py")
    add_peers_option(parser)
    options = parser.parse_args()
    file = load_contract(options.shared / "rules" / "f1-dnf.yaml")
    limits = Limits()
    with tempfile.TemporaryDirectory() as scratch, open_evaluator(file, Workspace(Path(scratch))) as evaluator:
        out = (options.keep or Path(scratch)) / "f1-dnf-peers" / "rows.parquet"
        their_seconds = peer(options.peers, out, "aggregates", file.path)
        theirs = pl.read_parquet(out)
        tables = Visibility(evaluator.dataset, file.contract, []).tables_over(Recipe())
        evaluator.workers.sql.run([], limits)  # Waits for the workers, as Featuretools' time leaves out its import.
        began = time.monotonic()
        ours = {}
        for sql in queries(theirs.columns):
            group = describe_sql(evaluator.store.engine, sql, tables, Recipe(), limits)
            ours |= evaluator.store.admit(group, Recipe(), evaluator.secret, limits).to_dict()
        our_seconds = time.monotonic() - began
    checked = [name for name in ours if name.startswith(("MEAN", "MIN", "MAX", "STD"))]
    for name in checked:
        ordered = (np.sort(column.drop_nulls().to_numpy()) for column in (ours[name], theirs[name]))
        np.testing.assert_allclose(*ordered, rtol=1e-5, atol=1e-5, err_msg=name)
    print(f"{len(ours)} aggregates for {theirs.height:,} rows; the {len(checked)} that were compared agree.")
    ratio = their_seconds / our_seconds
    print(f"Featuretools {their_seconds:.1f} s, runner {our_seconds:.2f} s: {ratio:.0f} times faster.")
    limit = seconds_with_no_checks(file.data_dir, queries(theirs.columns), theirs.height)
    print(f"DuckDB by hand, with no checks, {limit:.2f} s: {their_seconds / limit:.0f} times faster.")


if __name__ == "__main__":
    main()
