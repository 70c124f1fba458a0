"""Proposal, recipe, event, brief and run state: the plain values that the other packages exchange."""
