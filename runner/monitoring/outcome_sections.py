"""The page's section on outcomes: the metrics, the calibration and the grades, each beside its promise."""

from collections.abc import Iterator

from runner.monitoring.findings import MonitorFindings
from runner.monitoring.results import CalibrationResult, MetricResult, OutcomeResults
from runner.records.text import figure
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.charts import calibration_chart
from runner.reports.vocabulary import is_about_lending

_HEADER_OF_MEANS = ["Predicted", "Observed", "Predicted before", "Observed before", "p"]


def outcome_section(findings: MonitorFindings) -> Iterator[Block]:
    """Yield the section, which says so if no outcome counts."""
    yield Heading("Outcomes")
    if findings.outcomes is None:
        yield Paragraph("None counts yet. Monitor these rows again when their outcomes are due, and this is updated.")
        return
    results = findings.outcomes.results
    yield Paragraph(
        f"The promise, and each figure of before, is from {results['promised_by']}. Intervals are of 95%. Each p-value "
        "allows for the error of both samples, and is blank where the outcomes are too few for a test.",
        "note",
    )
    header = ["Metric", "Flag", "Now", "Interval", "Promised", "Interval", "p"]
    yield Table(header, [_metric_row(metric) for metric in results["metrics"]], text_columns=2)
    if not results["metrics"]:
        yield Paragraph("These outcomes give no score.")
    yield from _calibration(findings, results)
    is_lending = is_about_lending(findings.contract, findings.model.layout.kinds())
    if is_lending or any(grade["flagged"] for grade in results["grades"]):
        yield from _grades(results)


def _metric_row(metric: MetricResult) -> list[str]:
    promise = ["", ""]
    if "promised" in metric:
        promise = [figure(metric["promised"]), " to ".join(map(figure, metric["promised_interval"]))]
    now = [figure(metric["value"]), " to ".join(map(figure, metric["interval"]))]
    return [metric["title"], "worse" if metric["flagged"] else "", *now, *promise, _p_value(metric.get("p_value"))]


def _calibration(findings: MonitorFindings, results: OutcomeResults) -> Iterator[Block]:
    if not results["calibration"]:
        return
    is_of_amounts = findings.model.manifest.target.task == "regression"
    words = "It is flagged where outcomes lie further from the predictions than they did before."
    if rate := findings.contract.calibration.long_run_rate:
        words += f" The probabilities are moved to a long-run rate of {rate:.2%}, so some gap is meant."
    rows = [
        [mean["name"], "off" if mean["flagged"] else "", *_mean_cells(mean, is_of_amounts)]
        for mean in results["calibration"]
    ]
    yield Heading("Calibration", level=3)
    yield Paragraph(words, "note")
    yield Table(["Mean of" if is_of_amounts else "Rate of", "Flag", *_HEADER_OF_MEANS], rows, text_columns=2)
    if results["bands"]:
        bands = [(int(rows), predicted, seen) for rows, predicted, seen in results["bands"]]
        yield calibration_chart(bands, not is_of_amounts, "the rows with outcomes")


def _grades(results: OutcomeResults) -> Iterator[Block]:
    if not results["grades"]:
        return
    rows = []
    for grade in results["grades"]:
        counts = [f"{grade['rows']:,}", f"{grade['adverse']:,}"]
        tested = [*_mean_cells(grade, is_of_amounts=False), _p_value(grade["jeffreys_p_value"])]
        rows.append([grade["name"], "too low" if grade["flagged"] else "", *counts, *tested])
    yield Heading("Grades", level=3)
    yield Paragraph(
        "Rates are of the adverse outcome. The Jeffreys test is one-sided, against the predicted rate alone, and one "
        "grade in twenty gets under 0.05 by chance. A grade is flagged if it fails that test by far, and has also done "
        "worse than it did before.",
        "note",
    )
    yield Table(["Grade", "Flag", "Rows", "Adverse", *_HEADER_OF_MEANS, "Jeffreys p"], rows, text_columns=2)


def _mean_cells(mean: CalibrationResult, is_of_amounts: bool) -> list[str]:
    values = (mean["predicted"], mean["observed"], mean.get("promised_predicted"), mean.get("promised_observed"))
    cells = ["" if value is None else figure(value) if is_of_amounts else f"{value:.2%}" for value in values]
    return [*cells, _p_value(mean.get("p_value"))]


def _p_value(chance: float | None) -> str:
    return "" if chance is None else f"{chance:.4f}"
