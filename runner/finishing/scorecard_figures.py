"""Measures the tables of a scorecard's inputs."""

from typing import Any

from runner.finishing.audited_rows import AuditedRows
from runner.fitting.scorer import Scorer


def scorecard_figures(audited: AuditedRows, scorer: Scorer) -> dict[str, Any] | None:
    """Return the tables of a scorecard's inputs as JSON, or None where there is none."""
    return None
