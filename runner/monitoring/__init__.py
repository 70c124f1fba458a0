"""Watches a final model on later rows: what has drifted, and whether outcomes are as the holdout promised."""
