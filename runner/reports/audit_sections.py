"""The sections of the model card that show the audit's figures: performance, calibration and stability."""

from collections.abc import Iterator, Sequence
from typing import Literal

from runner.errors import listed
from runner.journal.run_account import suspicion_of
from runner.metrics.registry import RANKING
from runner.records.stored_figures import StoredAudit, StoredRival, StoredStability, drifts, worst_psi
from runner.records.text import figure, format_interval
from runner.reports import directions, lending_sections, picture_sections, protected_section
from runner.reports.blocks import Block, Bullets, Heading, Paragraph, Table
from runner.reports.charts import calibration_chart
from runner.reports.evidence import RunEvidence
from runner.reports.score_tables import format_cell, rows_left_out, score_cell, score_table

_LaterRows = Literal["holdout", "test"]
_LATER_ROWS: tuple[_LaterRows, ...] = ("holdout", "test")


def all_sections(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    """Yield each section for which the audit has figures."""
    yield from _performance(evidence, audit)
    yield from _segments(evidence, audit)
    yield from picture_sections.performance(evidence)
    yield from _rivals(evidence, audit)
    if audit["calibration"]:
        yield from _calibration(evidence, audit)
    if evidence.is_lending:
        yield from lending_sections.grades(evidence, audit)
        yield from lending_sections.strategy(evidence, audit)
    yield from _stability(evidence, audit)
    yield from directions.section(evidence, audit)
    yield from protected_section.section(evidence, audit)


def _performance(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    if audit["on_holdout"]:
        measured_on = "the holdout, by a model fitted without it"
        name_of_whole = "Whole holdout"
    else:
        measured_on = "out-of-fold predictions"
        name_of_whole = "All CV folds"
    periods = list(audit["periods"])
    last_period_is_whole = periods[-1]["rows"] == audit["overall"]["rows"]
    if not last_period_is_whole:
        periods.append({"name": name_of_whole, "span": "", **audit["overall"]})
    yield Heading("Performance", level=3)
    if suspicion_of(evidence.state):
        yield Bullets(["The champion's score is suspect, and so is each of its figures from here on."], "concerns")
    method = (
        f"Measured on {measured_on}. CV folds were used to choose the champion, and flatter it. "
        f"A {evidence.state.contract.evaluation.traits.better} {evidence.metric_title} is better."
    )
    if "mean" in audit["overall"] and evidence.overview:
        kind = "rate" if audit["is_credit"] else "mean"
        method += f" Observed and predicted are the {kind} of {evidence.overview['outcome']['name']}."
    if f"{RANKING.name}_low" in audit["overall"]:
        method += " Intervals are DeLong's, at 95%, and allow for rows that are not independent."
    yield Paragraph(method)
    yield score_table(evidence, audit, periods, labels={"name": "Part", "span": "Period"})


def _segments(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    segments = audit["segments"]
    asked_for = evidence.state.contract.audit.segments
    shown = {segment["column"].lower() for segment in segments}
    yield Heading("Segments", level=3)
    if not asked_for:
        outcome = "so up to four columns with few values were picked" if segments else "and no column suits"
        yield Paragraph(f"The contract has no audit.segments, {outcome}.")
    yield score_table(evidence, audit, segments, labels={"column": "Segment", "name": "Value"})
    yield from rows_left_out(audit, segments)
    if lacking := [name for name in asked_for if name.lower() not in shown]:
        yield Paragraph(f"No group of {listed(lacking)} has 20 rows on {evidence.audited_rows}.", "note")


def _compared_by(evidence: RunEvidence, audit: StoredAudit) -> tuple[str, str]:
    """Return the key and the title of the score by which rivals are compared."""
    return (RANKING.name, RANKING.title) if audit["is_credit"] else ("metric", evidence.metric_title)


def _rivals(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    key, title = _compared_by(evidence, audit)
    header = ["Rival", "Rows", f"{evidence.titled(title)}, rival", "Champion", "Gain (95% interval)"]
    if evidence.is_lending:
        header += [
            f"Rival's bad rate at {evidence.state.contract.audit.approval_rate:.0%} approval",
            "Champion's bad rate",
        ]
    yield Heading("Against simpler scores", level=3)
    yield Table(header, [_rival_row(rival, key)[: len(header)] for rival in audit["rivals"]])
    if comparison := against_predecessor(evidence):
        yield Heading("Against the model that it refits", level=3)
        yield Paragraph(comparison)
        if rival := audit["predecessor"].get("rival"):
            yield Table(header, [_rival_row(rival, key)[: len(header)]])


def _rival_row(rival: StoredRival, score_key: str) -> list[str]:
    our_score = rival["ours"][score_key]
    gain_cell = ""
    if rival["gain"]:
        low, gain, high = rival["gain"]
        gain_cell = f"{figure(gain, signed=True, like=our_score)} ({format_interval(low, high, our_score)})"
    row_count = f"{rival['theirs']['rows']:,.0f}"
    row = [
        rival["name"],
        row_count,
        score_cell(rival["theirs"], score_key),
        score_cell(rival["ours"], score_key),
        gain_cell,
    ]
    for scores in (rival["theirs"], rival["ours"]):
        if "bad_rate" in scores:
            row.append(format_cell(scores["bad_rate"], is_share=True))
    return row


def _calibration(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    is_share = audit["is_credit"]
    rows = [
        [str(band), f"{row_count:,}", format_cell(predicted, is_share), format_cell(observed, is_share)]
        for band, (row_count, predicted, observed) in enumerate(audit["calibration"], start=1)
    ]
    yield Heading("Calibration", level=3)
    if "grades" in audit:
        yield Paragraph(lending_sections.calibration_in_words(evidence, audit))
    yield calibration_chart(audit["calibration"], is_share, evidence.audited_rows)
    yield Table(["Band of the score", "Rows", "Predicted", "Observed"], rows)


def _stability(evidence: RunEvidence, audit: StoredAudit) -> Iterator[Block]:
    score, *inputs = audit["stability"]
    measured_on = [later_rows for later_rows in _LATER_ROWS if later_rows in score]
    yield Heading("Stability", level=3)
    if not measured_on:
        yield Paragraph("There are too few holdout or test rows for a PSI: it needs 200.")
        return
    limit = evidence.psi_limit
    method = f"PSI against the rows outside the holdout, over their deciles. Above {limit:g} is flagged"
    if "beyond_chance" in score:
        method += (
            ", unless it is explained: by the size of the sample, or by the model having been trained on the earlier "
            "rows. The score is the shipped model's, on both sets of rows"
        )
    yield Paragraph(f"{method}.")
    yield _psi_table([score, *sorted(inputs, key=worst_psi, reverse=True)], measured_on, limit)


def _psi_table(stabilities: Sequence[StoredStability], measured_on: Sequence[_LaterRows], limit: float) -> Table:
    rows = []
    for stability in stabilities:
        flag = "drift" if drifts(stability, limit) else ""
        if not flag and worst_psi(stability) > limit:
            flag = "explained"
        rows.append([stability["name"], flag, *(f"{stability[later_rows]:.3f}" for later_rows in measured_on)])
    header = ["Of", "Flag", *(f"PSI, {later_rows} rows" for later_rows in measured_on)]
    return Table(header, rows, text_columns=2)


def against_predecessor(evidence: RunEvidence) -> str | None:
    """Say how a refitted model compares with the old one, or why that is not known. Other runs have nothing to say."""
    predecessor = evidence.audit.get("predecessor") if evidence.audit else None
    if predecessor is None or evidence.audit is None:
        return None
    if "rival" not in predecessor:
        return f"It could not be compared with the model of run {predecessor['run']}. {predecessor['why_not']}"
    rival = predecessor["rival"]
    key, title = _compared_by(evidence, evidence.audit)
    rows, theirs, ours, gain = _rival_row(rival, key)[1:5]
    if not gain:
        return (
            f"The {rows} rows that neither it nor the model of run {predecessor['run']} was trained on give no score."
        )
    return (
        f"On {rows} rows that neither was trained on, the model of run {predecessor['run']} has {title} {theirs}, and "
        f"the refitted one {ours}. The gain is {gain}."
    )
