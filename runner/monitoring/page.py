"""The page of one monitored input."""

from collections.abc import Iterator, Sequence

from runner.monitoring.drift import FALSE_ALARM_RATE
from runner.monitoring.findings import MonitorFindings
from runner.monitoring.history import HistoryEntry
from runner.monitoring.outcome_sections import outcome_section
from runner.monitoring.results import DriftResult, DriftStatus
from runner.monitoring.trend_sections import history_section, months_section
from runner.records.text import figure
from runner.reports.blocks import Block, Bullets, Heading, KeyFigure, KeyFigures, Paragraph, Table
from runner.reports.charts import Chart, PlotSeries
from runner.reports.html_rendering import as_html

_MOST_CHARTS_OF_INPUTS = 6
_MOST_CHARTS_OF_SCORES = 3
_MEANINGS: dict[DriftStatus, str] = {
    "within chance": "Within chance: its PSI is over the limit, but so few rows could give that with no drift.",
    "moves with time": "Moves with time: it follows the calendar or grows, as it did in training.",
    "unused": "Unused: it has moved, but no score depends on it.",
    "unconfirmed": "Unconfirmed: it has moved from a reference that is only approximate, and nothing behind it has.",
    "not seen": "Not seen: none of these rows sees a row of its table.",
}


def monitoring_page(findings: MonitorFindings, history: Sequence[HistoryEntry]) -> str:
    """Return a page that holds all it shows."""
    title = f"Monitoring: {findings.model.manifest.run}"
    blocks = [
        Heading(title, level=1),
        Paragraph(findings.conclusion(), "lead"),
        KeyFigures(list(_key_figures(findings))),
        Paragraph(
            f"{findings.rows_in_words()} The model is final model {findings.model_number}, from round "
            f"{findings.model.manifest.round}."
        ),
        *_flags(findings),
        *_score(findings),
        *_inputs(findings),
        *_joins(findings),
        *outcome_section(findings),
        *months_section(findings),
        *history_section(findings, history),
    ]
    return as_html(title, blocks)


def _key_figures(findings: MonitorFindings) -> Iterator[KeyFigure]:
    counts = findings.counts
    yield KeyFigure("Rows compared", f"{counts['compared']:,}", f"{counts['with_outcome']:,} with an outcome")
    yield KeyFigure(
        "Flagged", str(len(findings.drifted) + len(findings.degraded)), f"{len(findings.drifted)} for drift"
    )
    statuses = [score["status"] for score in findings.drift.scores]
    status = "drifted" if "drifted" in statuses else max(findings.drift.scores, key=lambda one: one["psi"])["status"]
    yield KeyFigure("PSI of the score", f"{findings.figures.score_psi:.3f}", status)
    for metric in findings.outcomes.results["metrics"] if findings.outcomes else ():
        promise = f"{figure(metric['promised'])} was promised" if "promised" in metric else "nothing was promised"
        yield KeyFigure(metric["title"], figure(metric["value"]), promise)


def _flags(findings: MonitorFindings) -> Iterator[Block]:
    yield Heading("Flags")
    yield Bullets(findings.flags_in_words(), "concerns") if findings.flags else Paragraph("None.")
    if findings.warnings:
        yield Heading("Warnings", level=3)
        yield Bullets(findings.warnings)


def _score(findings: MonitorFindings) -> Iterator[Block]:
    scores = sorted(findings.drift.scores, key=lambda score: -score["psi"])
    yield Heading("The score")
    yield Paragraph(
        "A model may score its training rows more boldly than new ones. So the PSI is against the nearest of those, "
        "its out-of-fold predictions and the holdout.",
        "note",
    )
    rows = [[one.get("output", "The score"), one["status"], one["against"], *_test_cells(one)] for one in scores]
    yield Table(["Output", "Status", "Against", "PSI", "Limit", "p"], rows, text_columns=3)
    for score in scores[:_MOST_CHARTS_OF_SCORES]:
        yield _bins_chart(score.get("output", "The score"), score)


def _inputs(findings: MonitorFindings) -> Iterator[Block]:
    columns = findings.drift.columns
    inputs = findings.model.recipe.inputs
    yield Heading("Inputs")
    yield Paragraph(
        "Each input, and each raw column that is a feature's source, is compared with training. A flag needs a PSI "
        f"of {findings.psi_limit:g}, more blanks or unseen values, or other units, and a p-value so small that all the "
        f"tests together would flag {FALSE_ALARM_RATE:.0%} of the months with no drift. A share is that in the model "
        "of all the inputs that depend on it.",
        "note",
    )
    rows = []
    for column in columns:
        kind = column["kind"] if column["name"] in inputs else "source"
        cells = [""] * 6
        if "psi" in column:
            shares = (column["blank_share"], column["usual_blank_share"], column["unseen_share"])
            cells = [*_test_cells(column), *(f"{share:.1%}" for share in shares)]
        rows.append([column["name"], kind, column["status"], f"{column['share']:.1%}", *cells])
    header = ["Name", "Kind", "Status", "Share", "PSI", "Limit", "p", "Blank", "Blank before", "Unseen"]
    yield Table(header, rows, text_columns=3)
    statuses = {one["status"] for one in (*columns, *findings.drift.scores, *findings.drift.joins)}
    yield Bullets([meaning for status, meaning in _MEANINGS.items() if status in statuses])
    for column in [column for column in columns if column["status"] == "drifted"][:_MOST_CHARTS_OF_INPUTS]:
        yield _bins_chart(column["name"], column)


def _test_cells(result: DriftResult) -> list[str]:
    limit = f"{result['limit']:.2f}" if "limit" in result else ""
    return [f"{result['psi']:.3f}", limit, f"{result['p_value']:.4f}"]


def _bins_chart(name: str, result: DriftResult) -> Chart:
    bins = result["bins"]
    places = range(len(bins))
    series = [
        PlotSeries(result["against"], places, [one["usual"] for one in bins], "bars"),
        PlotSeries("these rows", places, [one["now"] for one in bins], "points"),
    ]
    labels = [one["bin"] for one in bins]
    return Chart(f"{name}, by bin", "bin", "share of the rows", series, labels, "y", names_every_place=True)


def _joins(findings: MonitorFindings) -> Iterator[Block]:
    if not findings.drift.joins:
        return
    rows = []
    for join in findings.drift.joins:
        cells = [""] * 5
        if "psi" in join:
            visible = (join["visible_share"], join["usual_visible_share"])
            matched = (join["matched_share"], join["usual_matched_share"])
            cells = [*(f"{share:.1%}" for share in (*visible, *matched)), f"{join['psi']:.3f}"]
        rows.append([join["name"], join["status"], *cells])
    yield Heading("Joins")
    yield Paragraph(
        "The shares are of the decisions that see a table's parent. Only what is visible at a decision's time is "
        "judged, since an older extract also matches rows that came later.",
        "note",
    )
    header = ["Table", "Status", "See a row", "Before", "Key matches", "Before", "PSI of rows seen"]
    yield Table(header, rows, text_columns=2)
