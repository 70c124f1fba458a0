"""SQL features: confinement, the subset test and the cache."""
