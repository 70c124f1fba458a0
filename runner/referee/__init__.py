"""The contract's clauses as pure functions, one module each. `decision` is where a round is decided."""
