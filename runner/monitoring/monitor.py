"""`runner monitor`: compares later rows with what a run's final model was trained on, and with what it promised."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from runner.commands.predict import FrameReader, GivenTable, OpenInput, open_input
from runner.commands.run_models import model_warnings
from runner.contract.addresses import label_of
from runner.data.column_types import days_since_1970
from runner.data.large.store import say_nothing
from runner.data.layout import Layout
from runner.errors import RoundEnded, RunnerError, counted
from runner.metrics.registry import RANKING
from runner.monitoring import history
from runner.monitoring.drift import find_drift
from runner.monitoring.findings import MonitorFindings
from runner.monitoring.later_rows import LaterRows, RowGatherer, rows_with_outcomes
from runner.monitoring.metrics import metrics_of, with_errors
from runner.monitoring.options import MonitoredDays, MonitorOptions
from runner.monitoring.page import monitoring_page
from runner.monitoring.performance import judge_outcomes
from runner.monitoring.periods import period_result, results_by_month
from runner.monitoring.references import Yardstick, yardstick_of
from runner.records.storage import write_whole
from runner.records.workspace import RunPaths


@dataclass(frozen=True)
class MonitoredRows:
    """What was found in some later rows, with the model's history up to them and the page that shows both."""

    findings: MonitorFindings
    history: list[history.HistoryEntry]
    page: Path

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        findings = self.findings
        outcomes = findings.outcomes.results if findings.outcomes else None
        ranking = next((one for one in outcomes["metrics"] if one["name"] == RANKING.name), None) if outcomes else None
        return {
            "run": findings.model.manifest.run,
            "model": findings.model_number,
            "input": findings.input,
            "period": findings.period,
            "as_of": findings.as_of and findings.as_of.isoformat(),
            "rows": findings.counts,
            RANKING.name: ranking and ranking["value"],
            f"{RANKING.name}_interval": ranking and ranking["interval"],
            "drifted": findings.drifted,
            "degraded": findings.degraded,
            "flags": findings.flags,
            "score_psi": findings.figures.score_psi,
            "scores": findings.drift.scores,
            "columns": findings.drift.columns,
            "joins": findings.drift.joins,
            "outcomes": outcomes,
            "months": [month.model_dump(mode="json") for month in findings.months],
            "history": [entry.model_dump(mode="json") for entry in self.history],
            "warnings": findings.warnings,
            "page": str(self.page),
        }


def monitor(
    paths: RunPaths,
    rows: FrameReader | str,
    tables: Mapping[str, GivenTable],
    options: MonitorOptions,
    report: Callable[[str], None] = say_nothing,
) -> MonitoredRows:
    """Compare the rows with the final model's reference, add them to its history, and write their page.

    `rows` and `tables` are as for `predict`.
    """
    psi_limit = options.psi_limit()
    label = label_of(rows) if isinstance(rows, str) else "frame"
    with open_input(paths, rows, tables, report=report, with_outcomes=True) as opened:
        days = options.days(opened.model.layout, opened.warnings)
        yardstick = yardstick_of(paths, opened.state, opened.model)
        later = _gather(opened, yardstick, days, label)
    try:
        findings = _judge(paths, opened, yardstick, later, label, days.as_of, psi_limit)
    except RoundEnded as ended:
        raise RunnerError(f"{label}: {ended.reason} {ended.log}") from None
    return _record(paths, findings, f"{later.sum_of_hashes:016x}")


def _gather(opened: OpenInput, yardstick: Yardstick, days: MonitoredDays, label: str) -> LaterRows:
    """Score the new rows. If all were trained on, there is nothing for those to hide, and they are compared."""
    for keeps_trained in (False, True):
        gatherer = RowGatherer(opened.model, opened.sandbox, yardstick, days, keeps_trained)
        _, warnings = opened.score(gatherer.score)
        later = gatherer.gathered
        counts = later.counts
        later.warnings += warnings
        if counts["compared"]:
            if keeps_trained:
                later.warnings.append(
                    "The model was trained on every one of these rows, so they are no test of it. Their inputs are "
                    "compared, and their outcomes are left out."
                )
            return later
        if not counts["trained_on"]:
            break
    if not counts["read"]:
        raise RunnerError(f"{label}: it has no rows, so there is nothing to monitor.")
    if counts["earlier"] == counts["read"]:
        raise RunnerError(f"{label}: none of its {counted(counts['read'], 'row')} is from {days.since} or later.")
    rows = counted(counts["outside_where"], "row")
    raise RunnerError(f"{label}: `data.where` admits none of its {rows}. Check the input.")


def _judge(
    paths: RunPaths,
    opened: OpenInput,
    yardstick: Yardstick,
    later: LaterRows,
    label: str,
    as_of: date | None,
    psi_limit: float,
) -> MonitorFindings:
    model = opened.model
    contract = opened.state.contract
    reference = yardstick.reference
    warnings = [*opened.warnings, *later.warnings, *model_warnings(model, opened.state)]
    frame = later.frame()
    period, mean_day = _period_of(frame, model.layout)
    rows = rows_with_outcomes(frame, model.layout.caps_extremes)
    metrics = metrics_of(paths, opened.state, model.manifest.target, warnings) if rows else []
    outcomes = None
    if rows:
        adverse, predicts_labels = contract.audit.adverse, contract.evaluation.wants_labels
        outcomes = judge_outcomes(rows, reference, model, with_errors(metrics, rows), adverse, predicts_labels)
    name = " to ".join(dict.fromkeys(period)) if period else label
    return MonitorFindings(
        contract=contract,
        model=model,
        model_number=opened.state.stops[-1].model,
        reference=reference,
        input=label,
        period=period,
        mean_day=mean_day,
        as_of=as_of,
        psi_limit=psi_limit,
        counts=dict(later.counts),
        figures=period_result(name, frame, reference, model, metrics),
        months=results_by_month(frame, reference, model, metrics),
        drift=find_drift(later, yardstick, model, psi_limit, mean_day or 0),
        outcomes=outcomes,
        warnings=list(dict.fromkeys(warnings)),
    )


def _period_of(frame: pl.DataFrame, layout: Layout) -> tuple[list[str] | None, float | None]:
    """Return the first and the last day of the compared rows in words, and their mean in days since 1970."""
    if "time" not in frame.columns:
        return None, None
    times = frame["time"]
    return list(layout.span_in_words(times.cast(pl.Date))), float(days_since_1970(times).to_numpy().mean())


def _record(paths: RunPaths, findings: MonitorFindings, key: str) -> MonitoredRows:
    """Add the findings to the history and write their page. Monitors take turns, so the last page shows them all."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    entry = history.HistoryEntry(
        key=key,
        input=findings.input,
        first_monitored=now,
        monitored=now,
        mean_day=findings.mean_day,
        figures=findings.figures,
        psi={column["name"]: column["psi"] for column in findings.drift.columns if "psi" in column},
        drifted=findings.drifted,
        degraded=findings.degraded,
    )
    folder = paths.monitoring(findings.model_number)
    folder.mkdir(parents=True, exist_ok=True)
    page = folder / f"{key}.html"
    with FileLock(folder / ".turn"):
        entries = history.record(folder, entry, findings.warnings)
        content = monitoring_page(findings, entries).encode(errors="replace")
        write_whole(page, content)
        write_whole(paths.monitoring_page, content)
    return MonitoredRows(findings, entries, page)
