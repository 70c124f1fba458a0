"""Keeps DuckDB from drawing its own progress bar among a run's output."""

import duckdb


def hide_progress_bar(database: duckdb.DuckDBPyConnection) -> None:
    """Turn a connection's progress bar off.

    In a notebook without ipywidgets it is off already, and DuckDB raises at any attempt to set it, even to false.
    """
    if database.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
        database.execute("SET enable_progress_bar = false")
