"""Tables of the audit's scores on parts of the rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.errors import counted, listed
from runner.metrics.registry import CREDIT_METRICS
from runner.records.stored_figures import StoredAudit, StoredScores
from runner.records.text import figure
from runner.reports.blocks import Paragraph, Table
from runner.reports.evidence import RunEvidence


class _ScoreColumn(NamedTuple):
    """A column of a table of scores, and the key under which the audit stores its figure."""

    key: str
    title: str
    is_share: bool = False


def score_table(
    evidence: RunEvidence, audit: StoredAudit, parts: Sequence[StoredScores], labels: dict[str, str]
) -> Table:
    """Return a table with a row for each part of the data. `labels` titles the keys that say which part it is.

    A label that no part has is left out. Periods each say whose rows they are, and for other parts the header does.
    """
    columns = _score_columns(evidence, audit, is_of_periods="span" in labels)
    labels = {key: title for key, title in labels.items() if any(part[key] for part in parts)}
    rows = []
    for part in parts:
        names = [part[key] for key in labels]
        scores = [score_cell(part, column.key, column.is_share) for column in columns]
        rows.append([*names, f"{part['rows']:,.0f}", *scores])
    header = [*labels.values(), "Rows", *(column.title for column in columns)]
    return Table(header, rows, text_columns=len(labels))


def _score_columns(evidence: RunEvidence, audit: StoredAudit, is_of_periods: bool) -> list[_ScoreColumn]:
    means = []
    if "mean" in audit["overall"]:
        means.append(_ScoreColumn("outcome", "Observed", is_share=audit["is_credit"]))
        means.append(_ScoreColumn("mean", "Predicted", is_share=audit["is_credit"]))
    keys_by_title = {}
    if audit["is_credit"]:
        keys_by_title = {metric.title: metric.name for metric in CREDIT_METRICS}
    keys_by_title.setdefault(evidence.metric_title, "metric")
    scores = [
        _ScoreColumn(key, title if is_of_periods else evidence.titled(title)) for title, key in keys_by_title.items()
    ]
    return means + scores


def rows_left_out(audit: StoredAudit, parts: Sequence[StoredScores]) -> Iterator[Paragraph]:
    """Count the audited rows of each column that are in none of its groups, if there are any."""
    left_out: dict[str, int] = {}
    for part in parts:
        left_out[part["column"]] = left_out.get(part["column"], int(audit["overall"]["rows"])) - int(part["rows"])
    if counts := [f"{counted(rows, 'row')} of {column}" for column, rows in left_out.items() if rows]:
        yield Paragraph(
            "A group needs 20 rows, and a column shows 20 values at most. That leaves out "
            f"{listed(counts, most=len(counts))}.",
            "note",
        )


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
