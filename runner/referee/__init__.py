"""The contract's clauses as pure functions, one module each."""
