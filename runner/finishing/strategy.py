"""What each cut-off would approve, lose and earn on the audited rows, and the swap set against the incumbent."""

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.data.layout import match_column
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.calibration import CALIBRATION_KEY, uncalibrated
from runner.fitting.scorer import Scorer
from runner.records.stored_figures import StoredStrategy, StoredSwap
from runner.serving.points import points_at

_APPROVAL_RATES_SHOWN = np.arange(1, 21) / 20
_ROUNDING = 1e-9


def cut_offs(audited: AuditedRows, scorer: Scorer) -> pl.DataFrame:
    """Return a row for every probability that an audited row has: what comes of approving those up to it."""
    rows = audited.rows
    weights = audited.evaluator.dataset.weights[rows]
    is_bad = audited.is_bad(rows)
    risks = audited.risks(audited.predictions[rows])
    points = points_at(scorer.state, uncalibrated(audited.predictions[rows, 0], scorer.state.get(CALIBRATION_KEY)))
    # Rows of equal points may differ in a probability's last digit.
    _, level_of_row = np.unique(risks if points is None else -points, return_inverse=True)
    riskiest_first = np.argsort(-risks, kind="stable")
    riskiest_of_level = riskiest_first[np.unique(level_of_row[riskiest_first], return_index=True)[1]]

    def total_up_to_each(amounts: Floats) -> Floats:
        return np.cumsum(np.bincount(level_of_row, amounts))

    approved = total_up_to_each(weights)
    columns = {
        "cut_off": risks[riskiest_of_level],
        **({} if points is None else {"points": points[riskiest_of_level]}),
        "rows": np.cumsum(np.bincount(level_of_row)),
        "approval_rate": approved / approved[-1],
        "bad_rate": total_up_to_each(weights * is_bad) / approved,
    }
    if audited.contract.strategy.margin is not None:
        columns["profit"] = total_up_to_each(weights * np.nan_to_num(_profits(audited, rows)))
    return pl.DataFrame(columns)


def strategy(audited: AuditedRows, every_cut_off: pl.DataFrame) -> StoredStrategy:
    """Return the cut-offs that the model card shows: the first to reach each twentieth, and the most profitable."""
    rates = np.append(_APPROVAL_RATES_SHOWN, audited.contract.audit.approval_rate)
    places = np.searchsorted(every_cut_off["approval_rate"].to_numpy(), rates - _ROUNDING)
    figures = StoredStrategy(cut_offs=[], swaps=_swap_set(audited))
    if "profit" in every_cut_off:
        best = int(every_cut_off["profit"].to_numpy().argmax())
        places = np.append(places, best)
        figures["most_profitable"] = every_cut_off.row(best, named=True)
        figures["rows_without_profit"] = int(np.isnan(_profits(audited, audited.rows)).sum())
    figures["cut_offs"] = every_cut_off[np.unique(places)].to_dicts()
    return figures


def _profits(audited: AuditedRows, rows: Rows) -> Floats:
    """Return what each of these rows earned or lost, which is NaN where a figure that it needs is blank."""
    frame = audited.evaluator.dataset.rows
    terms = audited.contract.strategy

    def values_of(term: float | str) -> Floats:
        if isinstance(term, str):
            return frame[str(match_column(term, frame.columns))].gather(rows).cast(pl.Float64).to_numpy()
        return np.full(len(rows), term)

    shares = np.where(audited.is_bad(rows), -values_of(terms.loss), values_of(terms.margin or 0))
    profits = values_of(terms.amount or 1) * shares
    return np.where(np.isfinite(profits), profits, np.nan)


def _swap_set(audited: AuditedRows) -> list[StoredSwap]:
    """Return the four groups that the two scores make, each approving the contract's share of the rows."""
    incumbent = audited.incumbent()
    if incumbent is None:
        return []
    rows, their_predictions = incumbent
    weights = audited.evaluator.dataset.weights[rows]
    ours = audited.approved(rows, audited.predictions)
    theirs = audited.approved(rows, their_predictions)
    groups = {
        "Approved by both": ours * theirs,
        "Swapped in": ours * (1 - theirs),
        "Swapped out": (1 - ours) * theirs,
        "Declined by both": (1 - ours) * (1 - theirs),
    }
    swaps = []
    for name, membership in groups.items():
        weight = membership @ weights
        swap = StoredSwap(name=name, rows=float(membership.sum()), share=float(weight / weights.sum()))
        if swap["share"] > _ROUNDING:
            swap["bad_rate"] = float((membership * weights) @ audited.is_bad(rows) / weight)
        if audited.contract.strategy.margin is not None:
            swap["profit"] = float((membership * weights) @ np.nan_to_num(_profits(audited, rows)))
        swaps.append(swap)
    return swaps
