"""Worker processes that do a run's heavy work within limits of time and memory, here or on a Dask cluster."""
