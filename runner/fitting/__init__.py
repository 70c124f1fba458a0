"""Fitting a recipe on a fold, with its fitted features and its thresholds, and applying and scoring what was fitted."""
