"""Fitting a recipe, and the cross-validation, leak probes and tuning built on that."""
