"""Measures what the model card shows, once the holdout is open. Nothing here reaches an agent or a verdict."""

import importlib.metadata
import json
import platform
from collections.abc import Iterator

import numpy as np
import polars as pl

from runner._version import VERSION
from runner.contract.data_section import BASE
from runner.data.labels import Rows
from runner.data.layout import match_column
from runner.evaluation import conditions, diagnostics
from runner.evaluation.directions.checking import audit_directions
from runner.finishing import protected_groups, strategy
from runner.finishing.audited_rows import AuditedRows
from runner.finishing.drift import stability
from runner.finishing.pictures import pictures
from runner.finishing.reference import monitoring_reference
from runner.finishing.rivals import rivals
from runner.finishing.scorecard_figures import scorecard_figures
from runner.finishing.shape_figures import shape_figures
from runner.finishing.shares import shares
from runner.fitting.calibration import CALIBRATION_KEY
from runner.fitting.scorer import Scorer
from runner.records.stored_figures import StoredAudit, StoredPredecessor, StoredScores
from runner.serving.grades import MasterScale, grade_results

_LIBRARIES = ("duckdb", "lightgbm", "numpy", "optbinning", "polars", "scikit-learn", "scipy")

_ROWS_IN_A_PERIOD = 500
_MOST_HOLDOUT_PERIODS = 4
_MOST_SEGMENT_COLUMNS = 4
_MOST_VALUES_OF_A_SEGMENT_COLUMN = 8


def audit_files(
    audited: AuditedRows, scorer: Scorer, raw_columns: tuple[str, ...], predecessor: StoredPredecessor | None
) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each file of figures that goes with the final model, which is `scorer`.

    `raw_columns` are the inputs of its plain rival.
    """
    figures = _figures(audited, scorer, raw_columns)
    if predecessor:
        figures["predecessor"] = predecessor
    if scale := MasterScale.of_model(scorer.state):
        dataset = audited.evaluator.dataset
        rows = audited.rows
        labels = dataset.labels_with_holdout[rows]
        figures["grades"] = grade_results(scale, labels, audited.predictions[rows, 0], dataset.weights[rows])
        if CALIBRATION_KEY in scorer.state:
            figures["line"] = scorer.state[CALIBRATION_KEY]
        cut_offs = strategy.cut_offs(audited, scorer)
        figures["strategy"] = strategy.strategy(audited, cut_offs)
        yield "cut-offs.csv", cut_offs.write_csv()
    yield "audit.json", _as_json(figures)

    measures = {
        "reference.json": monitoring_reference,
        "scorecard.json": scorecard_figures,
        "shapes.json": shape_figures,
    }
    for name, measure in measures.items():
        if measured := measure(audited, scorer):
            yield name, _as_json(measured)


def _as_json(figures: object) -> str:
    return json.dumps(figures, indent=1, allow_nan=False) + "\n"


def _figures(audited: AuditedRows, scorer: Scorer, raw_columns: tuple[str, ...]) -> StoredAudit:
    """Measure what the card shows of a model for any task."""
    evaluator = audited.evaluator
    columns = evaluator.inputs(scorer.recipe, audited.limits).columns
    measured_shares = shares(audited, scorer)
    proxies = conditions.proxies(evaluator, audited.contract, columns)
    return {
        "versions": _versions(),
        "on_holdout": len(evaluator.splits.holdout.scored) > 0,
        "is_credit": audited.is_credit,
        "shares": measured_shares,
        "pictures": pictures(audited, scorer, measured_shares),
        "overall": audited.scores(audited.rows),
        "periods": list(_periods(audited)),
        "segments": list(_segments(audited)),
        "calibration": _calibration(audited),
        "stability": stability(audited, scorer),
        "rivals": rivals(audited, raw_columns),
        "monotone": audit_directions(evaluator, audited.contract, scorer, audited.limits),
        "proxies": proxies,
        "proxy_groups": list(protected_groups.proxy_groups(audited, scorer.recipe, proxies)),
        "groups": list(protected_groups.group_scores(audited)),
        "rebuilding": list(protected_groups.rebuilding(audited, scorer.recipe)),
    }


def _periods(audited: AuditedRows) -> Iterator[StoredScores]:
    for number, fold in enumerate(audited.evaluator.splits.repeats[0], start=1):
        yield _period(audited, f"CV fold {number}", fold.scored)
    for rows in _holdout_periods(audited):
        yield _period(audited, "Holdout", rows)


def _period(audited: AuditedRows, name: str, rows: Rows) -> StoredScores:
    dataset = audited.evaluator.dataset
    span = ""
    if dataset.layout.data.time:
        dates = dataset.rows[dataset.layout.data.time].gather(rows).cast(pl.Date)
        span = " to ".join(dataset.layout.span_in_words(dates))
    return {"name": name, "span": span, **audited.scores(rows)}


def _holdout_periods(audited: AuditedRows) -> list[Rows]:
    """Cut the holdout into periods of about equal size. Rows of one time stay together."""
    dataset = audited.evaluator.dataset
    rows = audited.evaluator.splits.holdout.scored
    if not len(rows):
        return []
    if not dataset.layout.data.time:
        return [rows]
    periods = min(max(len(rows) // _ROWS_IN_A_PERIOD, 1), _MOST_HOLDOUT_PERIODS)
    ranks = dataset.rows[dataset.layout.data.time].gather(rows).rank("min").to_numpy().astype(np.int64)
    period_of_row = (ranks - 1) * periods // len(rows)
    return [rows[period_of_row == period] for period in np.unique(period_of_row)]


def _segments(audited: AuditedRows) -> Iterator[StoredScores]:
    rows = audited.rows
    dataset = audited.evaluator.dataset
    for name in _segment_columns(audited):
        column = dataset.layout.without_made_up_dates(dataset.rows[name].gather(rows))
        for group, positions in diagnostics.rows_by_group(column).items():
            yield {"column": name, "name": group, **audited.scores(rows[positions])}


def _segment_columns(audited: AuditedRows) -> list[str]:
    """Return the columns of `audit.segments` or, where it names none, a few that have few values, text first."""
    contract = audited.contract
    if contract.audit.segments:
        base_columns = audited.evaluator.dataset.rows.columns
        return [str(match_column(name, base_columns)) for name in contract.audit.segments]

    closed = {name.lower() for name in contract.closed_columns}
    candidates = []
    for column in audited.evaluator.profiles[BASE].columns:
        has_few_values = 1 < column.distinct <= _MOST_VALUES_OF_A_SEGMENT_COLUMN
        if column.levels and has_few_values and column.name.lower() not in closed:
            candidates.append(column)
    text_first = sorted(candidates, key=lambda column: column.kind != "text")
    return [column.name for column in text_first[:_MOST_SEGMENT_COLUMNS]]


def _calibration(audited: AuditedRows) -> list[diagnostics.CalibrationBand]:
    dataset = audited.evaluator.dataset
    if dataset.target.outputs != 1:
        return []
    rows = audited.rows
    return diagnostics.calibration(
        dataset.labels_with_holdout[rows], audited.predictions[rows, 0], dataset.weights[rows]
    )


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"runner": VERSION, "Python": platform.python_version(), **libraries}
