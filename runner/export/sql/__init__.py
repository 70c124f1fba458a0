"""`runner export --format sql`: a final model as one query, for DuckDB or PostgreSQL.

`file` is the command. It has `scoring_query` put the query together, and `trial` try it on what `run_data` reads.
In the order in which the query works:

1. `tables` types the user's tables, with `table_reading`, `cells` and `time_cells`, and cuts them in time.
2. `feature_sets` computes the features. `duckdb_queries` and `postgres/` embed feature code in each dialect, and
   `statistics` and `earlier_rows` write statistics, with the keys that `training_keys` finds again.
3. `members` applies each model, with `trees` and `additive_terms`.
4. `predictions` combines the members, and fills the submission's columns.

`dialects` holds what the two databases spell differently, `steps` writes the CTEs, and `header` the comment above them.
"""
