"""The loop, and a run's life: starting, resuming, amending and finishing."""
