"""Cross-validation, the comparison of two models, and drift and proxies."""
