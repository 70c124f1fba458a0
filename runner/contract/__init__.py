"""The contract as typed values: its sections, how it is read from YAML, and how it may be amended."""
