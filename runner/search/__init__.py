"""The searches that run on discovery rows: screening candidates, tuning, blending and selection."""
