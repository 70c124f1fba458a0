"""Measures the shapes of an additive model."""

from typing import Any

from runner.finishing.audited_rows import AuditedRows
from runner.fitting.scorer import Scorer


def shape_figures(audited: AuditedRows, scorer: Scorer) -> dict[str, Any] | None:
    """Return the shapes of an additive model as JSON, or None where there is none."""
    return None
