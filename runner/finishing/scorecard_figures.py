"""Measures the tables of a scorecard's inputs: on its training rows as its fit counted them, and period by period."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.evaluation.stability import shift_of_counts
from runner.families import scorecard
from runner.families.bins import bins_of
from runner.families.scorecards.cards import InputCard, groups_of_bins
from runner.families.scorecards.evidence import BinTotals, information_values
from runner.families.scorecards.trends import OPPOSITE
from runner.families.training import State
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.inputs import input_table
from runner.fitting.scorer import Scorer
from runner.records.stored_scorecard import (
    StoredBin,
    StoredBinFigures,
    StoredCardInput,
    StoredCardPeriod,
    StoredInputPeriod,
    StoredLeftInput,
    StoredScorecard,
)
from runner.serving.points import learned_scorecard
from runner.serving.points_table import PointsLine, base_points, lines_of_inputs, points_of_bins

_ROWS_IN_A_PERIOD = 500
_MOST_PERIODS_BEFORE_THE_HOLDOUT = 4
_LEAST_SHARE_OF_A_CLASS = 1e-12
"""Below this a bin's share of a class is the error of a sum, and the bin holds no row of it."""


class _Period(NamedTuple):
    name: str
    rows: Rows


def scorecard_figures(audited: AuditedRows, scorer: Scorer) -> StoredScorecard | None:
    """Return the tables of a scorecard's inputs as JSON, or None where there is none."""
    learned = learned_scorecard(scorer.state)
    fitted = scorer.fitted[0]
    if learned is None or fitted is None or not scorecard.keeps_its_rows(learned):
        return None
    dataset = audited.evaluator.dataset
    names = scorer.recipe.inputs
    columns = audited.evaluator.inputs(scorer.recipe, audited.limits).columns
    table = fitted.cleaned(input_table(columns[name].head(dataset.labelled) for name in names))
    matrix = fitted.encoding.matrix(table, dataset.labelled)
    periods = list(_periods(audited))
    labels = dataset.labels_with_holdout[: dataset.labelled]
    measurer = _Measurer(
        learned,
        periods,
        labels=np.log1p(labels) if fitted.logarithmic else labels,
        weights=dataset.weights,
        is_positive_good=learned["problem"] == "binary" and audited.contract.audit.adverse == "lower",
        has_outcomes=learned["problem"] != "multiclass" and fitted.is_its_margin,
    )
    lines = lines_of_inputs(scorer.recipe, scorer.state, dataset.layout)
    inputs = []
    left = []
    for position, (name, card) in enumerate(zip(names, learned["cards"], strict=True)):
        if "left" in card:
            left.append(_left_input(name, card, names))
        else:
            inputs.append(measurer.measure(name, card, lines[name], bins_of(card, matrix, position)))
    return StoredScorecard(
        problem=learned["problem"],
        classes=list(scorer.target.classes) if scorer.target.outputs > 1 else [],
        scale_of_amounts=("logarithm" if fitted.logarithmic else "plain") if fitted.is_its_margin else "other",
        rows=sum(learned["cards"][0]["rows"]),
        base_points=base_points(learned),
        periods=[_described(period, audited) for period in periods],
        inputs=sorted(inputs, key=lambda one: -(one["iv"] or 0)),
        left=left,
    )


def _periods(audited: AuditedRows) -> Iterator[_Period]:
    """Cut the labelled rows outside the holdout into periods of about equal size, and yield the holdout last."""
    dataset = audited.evaluator.dataset
    holdout = audited.evaluator.splits.holdout.scored
    rows = np.setdiff1d(np.arange(dataset.labelled), holdout)
    if time := dataset.layout.data.time:
        count = min(max(len(rows) // _ROWS_IN_A_PERIOD, 1), _MOST_PERIODS_BEFORE_THE_HOLDOUT)
        # Rows of one time have one rank, and so stay together.
        ranks = dataset.rows[time].gather(rows).rank("min").to_numpy().astype(np.int64)
        period_of_row = (ranks - 1) * count // len(rows)
        for number, period in enumerate(np.unique(period_of_row), start=1):
            yield _Period(f"Period {number}", rows[period_of_row == period])
    elif len(holdout):
        yield _Period("Development", rows)
    if len(holdout):
        yield _Period("Holdout", holdout)


def _described(period: _Period, audited: AuditedRows) -> StoredCardPeriod:
    dataset = audited.evaluator.dataset
    span = ""
    if time := dataset.layout.data.time:
        span = " to ".join(dataset.layout.span_in_words(dataset.rows[time].gather(period.rows).cast(pl.Date)))
    return StoredCardPeriod(name=period.name, span=span, rows=len(period.rows))


def _left_input(name: str, card: InputCard, names: tuple[str, ...]) -> StoredLeftInput:
    left = card["left"]
    rival = names[left["rival"]] if "rival" in left else None
    return StoredLeftInput(
        name=name, iv=card.get("iv"), why=left["why"], rival=rival, correlation=left.get("correlation")
    )


@dataclass(frozen=True)
class _Measurer:
    """Measures any input of one scorecard."""

    learned: State
    periods: list[_Period]
    labels: Floats
    weights: Floats
    is_positive_good: bool
    has_outcomes: bool
    """Whether the labels that the model learned have a mean that can be set beside those of `labels`."""

    def measure(self, name: str, card: InputCard, lines: list[PointsLine], bin_of_row: Rows) -> StoredCardInput:
        """Return an input's table, given the bin of every labelled row."""
        groups = groups_of_bins(card)
        weights = np.array(card["weights"])
        training = BinTotals(np.array(card["rows"]), weights, weights[:, None] * np.array(card["means"])).grouped(
            groups
        )
        evidence = np.zeros(len(training.rows))
        evidence[groups] = np.array(card["evidence"])[:, 0]
        of_training = self._figures(training, evidence)
        points = np.array(points_of_bins(self.learned, card))

        of_periods = []
        totals = []
        for period in self.periods:
            rows = period.rows
            of_bins = BinTotals.of(bin_of_row[rows], len(groups), self.labels[rows, None], self.weights[rows])
            tally = of_bins.grouped(groups)
            of_periods.append(self._figures(tally, _observed_evidence(tally)))
            parts_of_iv = [figures["iv"] for figures in of_periods[-1] if figures["iv"] is not None]
            totals.append(
                StoredInputPeriod(
                    iv=sum(parts_of_iv) if parts_of_iv else None,
                    psi=shift_of_counts(training.rows, tally.rows).psi,
                    mean_points=np.average(points, axis=0, weights=of_bins.weights).tolist(),
                )
            )

        bins = []
        for members in _lines_by_group(lines, groups):
            # A group's note is that of its commonest value, since another may have no row of its own.
            line = max(members, key=lambda member: card["rows"][member.bin])
            group = groups[line.bin]
            bins.append(
                StoredBin(
                    names=[member.name for member in members],
                    points=points[line.bin].tolist(),
                    note=line.note,
                    training=of_training[group] if line.is_own_bin else None,
                    periods=[figures[group] for figures in of_periods] if line.is_own_bin else [],
                )
            )
        trend = card.get("trend")
        return StoredCardInput(
            name=name,
            iv=card.get("iv"),
            trend=OPPOSITE[trend] if trend and self.is_positive_good else trend,
            is_set=card.get("is_set", False),
            bins=bins,
            periods=totals,
        )

    def _figures(self, tally: BinTotals, evidence: Floats) -> list[StoredBinFigures]:
        """Return the figures of each group, given its evidence for the positive class, which is NaN if it has none."""
        is_binary = self.learned["problem"] == "binary"
        outcomes = 1 - tally.means[:, 0] if self.is_positive_good else tally.means[:, 0]
        woe = evidence if self.is_positive_good else 0 - evidence
        parts_of_iv = information_values(tally.weights, tally.sums[:, 0], evidence)
        figures = []
        for group, rows in enumerate(tally.rows.tolist()):
            has_evidence = is_binary and rows and np.isfinite(evidence[group])
            figures.append(
                StoredBinFigures(
                    rows=rows,
                    share=float(tally.weights[group] / tally.weights.sum()),
                    outcome=float(outcomes[group]) if rows and self.has_outcomes else None,
                    woe=float(woe[group]) if has_evidence else None,
                    iv=float(parts_of_iv[group]) if has_evidence else None,
                )
            )
        return figures


def _observed_evidence(tally: BinTotals) -> Floats:
    """Return each group's weight of evidence for the positive class, with no smoothing, or NaN if it lacks a class."""
    cases = tally.sums[:, 0]
    others = tally.weights - cases
    has_both = np.minimum(cases, others) > _LEAST_SHARE_OF_A_CLASS * tally.weights
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(has_both, np.log((cases / cases.sum()) / (others / others.sum())), np.nan)


def _lines_by_group(lines: list[PointsLine], groups: Rows) -> list[list[PointsLine]]:
    """Put the lines of each group together. A line that is scored as another stays alone, and such lines come last."""
    by_group: dict[int, list[PointsLine]] = {}
    for line in sorted((line for line in lines if line.is_own_bin), key=lambda line: groups[line.bin]):
        by_group.setdefault(groups[line.bin], []).append(line)
    return [*by_group.values(), *([line] for line in lines if not line.is_own_bin)]
