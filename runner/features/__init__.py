"""Features in SQL and Python: running their code in confinement, the subset test, the cache and the tool library.

A proposal's code becomes a `FeatureSet` in `sql_sets` or `python_sets`. `engine` computes a set's values in workers,
`subset_test` checks them, and `store` keeps them, in memory and in the `cache`.
"""
