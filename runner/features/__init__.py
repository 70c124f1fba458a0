"""Features in SQL and Python: confinement, the subset test, the cache and the tool library."""
