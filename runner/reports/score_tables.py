"""Tables of the audit's scores on parts of the rows."""

from collections.abc import Sequence
from typing import NamedTuple

from runner.metrics.registry import CREDIT_METRICS
from runner.records.stored_figures import StoredAudit, StoredScores
from runner.records.text import figure
from runner.reports.blocks import Table
from runner.reports.evidence import RunEvidence


class _ScoreColumn(NamedTuple):
    """A column of a table of scores, and the key under which the audit stores its figure."""

    key: str
    title: str
    is_share: bool = False


def score_table(
    evidence: RunEvidence, audit: StoredAudit, parts: Sequence[StoredScores], labels: dict[str, str]
) -> Table:
    """Return a table with a row for each part of the data. `labels` titles the keys that say which part it is."""
    columns = _score_columns(audit, evidence.metric_title)
    if parts and "approved" in parts[0]:
        columns.append(_ScoreColumn("approved", "Approved", is_share=audit["is_credit"]))
    rows = []
    for part in parts:
        names = [part[key] for key in labels]
        scores = [score_cell(part, column.key, column.is_share) for column in columns]
        rows.append([*names, f"{part['rows']:,.0f}", *scores])
    header = [*labels.values(), "Rows", *(column.title for column in columns)]
    return Table(header, rows, text_columns=len(labels))


def _score_columns(audit: StoredAudit, metric_title: str) -> list[_ScoreColumn]:
    columns = []
    if "mean" in audit["overall"]:
        columns.append(_ScoreColumn("outcome", "Observed", is_share=audit["is_credit"]))
        columns.append(_ScoreColumn("mean", "Predicted", is_share=audit["is_credit"]))
    if audit["is_credit"]:
        columns += [_ScoreColumn(metric.name, metric.title) for metric in CREDIT_METRICS]
    if all(column.title != metric_title for column in columns):
        columns.append(_ScoreColumn("metric", metric_title))
    return columns


def format_cell(value: float | None, is_share: bool = False) -> str:
    """Return a figure, or nothing where the rows define none."""
    if value is None:
        return ""
    if is_share:
        return f"{value:.1%}"
    return figure(value)


def score_cell(scores: StoredScores, key: str, is_share: bool = False) -> str:
    """Return one of a part's scores, followed by its 95% interval if it has one."""
    cell = format_cell(scores[key], is_share)
    low, high = scores.get(f"{key}_low"), scores.get(f"{key}_high")
    return cell if low is None or high is None else f"{cell} ({low:.3f} to {high:.3f})"
