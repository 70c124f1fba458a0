"""The plain values that the other packages exchange: proposal, recipe, event, brief and run state."""
