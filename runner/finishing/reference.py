"""Measures what later rows are compared with."""

from typing import Any

from runner.finishing.audited_rows import AuditedRows
from runner.fitting.scorer import Scorer


def monitoring_reference(audited: AuditedRows, scorer: Scorer) -> dict[str, Any] | None:
    """Return what later rows are compared with as JSON, or None where there is none."""
    return None
