"""The page's sections on how figures move: over the months of one input, and over all that a model was given."""

from collections.abc import Iterator, Sequence
from typing import Literal

from runner.errors import listed
from runner.metrics.registry import traits_of
from runner.monitoring.findings import MonitorFindings
from runner.monitoring.history import HistoryEntry
from runner.monitoring.periods import PeriodResult
from runner.records.text import figure
from runner.reports.blocks import Block, Heading, Paragraph, Table
from runner.reports.charts import Chart, PlotSeries

_MOST_INPUTS_DRAWN = 5
_MOST_NAMES_IN_A_CELL = 4


def months_section(findings: MonitorFindings) -> Iterator[Block]:
    """Yield the figures of each month of the input, if it has several."""
    if not findings.months:
        return
    yield Heading("By month")
    yield Paragraph("Flags are of the input as a whole. To have a month judged, monitor it alone.", "note")
    header, rows = _figures_table(findings, findings.months)
    yield Table(["Month", *header], [[month.name, *row] for month, row in zip(findings.months, rows, strict=True)])


def history_section(findings: MonitorFindings, history: Sequence[HistoryEntry]) -> Iterator[Block]:
    """Yield all the inputs that this final model has been monitored on, with charts once there are several."""
    periods = [entry.figures for entry in history]
    header, figures = _figures_table(findings, periods)
    rows = [
        [entry.figures.name, listed([*entry.drifted, *entry.degraded], _MOST_NAMES_IN_A_CELL), *row]
        for entry, row in zip(history, figures, strict=True)
    ]
    yield Heading("History")
    if len(history) > 1:
        yield from _charts(findings, history)
    yield Table(["Period" if findings.period else "Input", "Flagged", *header], rows[::-1], text_columns=2)


def _metric_names(periods: Sequence[PeriodResult]) -> list[str]:
    return list(dict.fromkeys(name for period in periods for name in period.outcomes.metrics))


def _figures_table(findings: MonitorFindings, periods: Sequence[PeriodResult]) -> tuple[list[str], list[list[str]]]:
    """Return a header and a row for each period, without the columns that none of them has."""
    is_of_amounts = findings.model.manifest.target.task == "regression"

    def mean(value: float | None) -> str:
        return "" if value is None else figure(value) if is_of_amounts else f"{value:.2%}"

    columns = {
        "Rows": [f"{period.rows:,}" for period in periods],
        "PSI of the score": [f"{period.score_psi:.3f}" for period in periods],
        "Mean prediction": [mean(period.mean_prediction) for period in periods],
        "Outcomes": [f"{period.outcomes.rows:,}" for period in periods],
        "Observed": [mean(period.outcomes.observed) for period in periods],
    }
    for name in _metric_names(periods):
        columns[traits_of(name).title] = [
            figure(one.outcomes.metrics[name]) if name in one.outcomes.metrics else "" for one in periods
        ]
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return list(filled), [list(row) for row in zip(*filled.values(), strict=True)]


def _charts(findings: MonitorFindings, history: Sequence[HistoryEntry]) -> Iterator[Chart]:
    periods = [entry.figures for entry in history]
    places = range(len(history))
    labels = [period.name.partition(" to ")[0] if findings.period else period.name for period in periods]

    def chart(title: str, y_title: str, lines: dict[str, list[float | None]], shares: Literal["", "y"] = "") -> Chart:
        series = [PlotSeries(name, places, values) for name, values in lines.items()]
        x_title = "start of the period" if findings.period else "input"
        return Chart(title, x_title, y_title, series, labels, shares)

    limit: list[float | None] = [findings.psi_limit] * len(history)
    yield chart("PSI of the score", "PSI", {"the score": [period.score_psi for period in periods], "limit": limit})
    if names := _inputs_to_draw(findings, history):
        yield chart("PSI of inputs", "PSI", {name: [entry.psi.get(name) for entry in history] for name in names})
    for name in _metric_names(periods):
        promised = findings.reference.promise.scores.get(name)
        title = traits_of(name).title
        lines = {title: [period.outcomes.metrics.get(name) for period in periods]}
        yield chart(title, title, lines | {"promised": [promised.value if promised else None] * len(history)})
    if any(period.outcomes.observed is not None for period in periods):
        means = {
            "predicted": [one.outcomes.predicted for one in periods],
            "observed": [one.outcomes.observed for one in periods],
        }
        shares: Literal["", "y"] = "" if findings.model.manifest.target.task == "regression" else "y"
        yield chart("Predicted and observed, on the rows with outcomes", "mean", means, shares)


def _inputs_to_draw(findings: MonitorFindings, history: Sequence[HistoryEntry]) -> list[str]:
    """Return those that were most often flagged, and then those that the model depends on most."""
    columns = [column for column in findings.drift.columns if column["status"] != "moves with time"]
    columns.sort(key=lambda column: (-sum(column["name"] in entry.drifted for entry in history), -column["share"]))
    return [column["name"] for column in columns[:_MOST_INPUTS_DRAWN]]
