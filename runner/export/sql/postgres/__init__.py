"""Translates a query in DuckDB's SQL to PostgreSQL's, with the same values or not at all.

sqlglot parses the query. Its own generator keeps each function's name and not its meaning: PostgreSQL raises on a
division by zero, rounds halves to even, sorts text by locale and lacks `arg_min`. So every construct that is allowed is
written here, by the types that DuckDB would give it, and any other is refused by name.

`selects` translates queries and `expressions` what is in them, through `operators`, `functions`, `aggregates` and
`patterns`. `values` holds a typed expression and its casts.
"""
