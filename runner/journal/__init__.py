"""The append-only store and its markdown."""
