"""Confined Python: each call of an agent's code runs in a process that can reach no file and no network."""
