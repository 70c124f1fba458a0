"""The journal: an append-only record of a run's events, and the markdown that tells them in words."""
