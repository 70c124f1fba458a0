"""Finding leaks, and deciding what agents and models may see. `visibility` is where a column is shown or hidden."""
