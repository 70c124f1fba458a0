"""Measures what the model card shows, once the holdout is open. Nothing here reaches an agent or a verdict."""

import importlib.metadata
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from runner._version import VERSION
from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.data.folds import Fold
from runner.data.labels import Floats, Rows
from runner.data.layout import match_column
from runner.evaluation import conditions, diagnostics
from runner.evaluation.diagnostics import CalibrationBand
from runner.evaluation.directions.checking import audit_directions
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.input_drift import MOST_ROWS, psi_of_inputs
from runner.evaluation.strength import CHANCE
from runner.families import linear
from runner.fitting.jobs import Job
from runner.fitting.scorer import Scorer
from runner.fitting.scoring import paired_error, score_folds
from runner.metrics.registry import CREDIT_METRICS, RANKING
from runner.records.recipe import Recipe
from runner.records.stored_figures import (
    StoredAudit,
    StoredRival,
    StoredScores,
    StoredStability,
)
from runner.referee.promotion import interval_margin
from runner.workers.limits import Limits

_LIBRARIES = ("duckdb", "lightgbm", "numpy", "polars", "scikit-learn", "scipy")
_ROWS_IN_A_PERIOD = 500
_MOST_HOLDOUT_PERIODS = 4
_MOST_SEGMENT_COLUMNS = 4
_MOST_VALUES_OF_A_SEGMENT_COLUMN = 8
_MOST_PROXIES = 40

_LaterPart = Literal["holdout", "test"]


@dataclass(frozen=True)
class ModelAudit:
    """A champion's predictions for rows that it did not train on, and the figures that follow from them."""

    evaluator: Evaluator
    contract: Contract
    folds: list[Fold]
    """The folds whose scored rows are audited: the holdout or, in a run without one, the CV's."""
    predictions: Floats
    """For every row, from a model that did not train on it: out of fold, in the holdout and on the test rows."""
    limits: Limits

    @property
    def rows(self) -> Rows:
        """The rows that are audited."""
        return np.concatenate([fold.scored for fold in self.folds])

    @property
    def is_credit(self) -> bool:
        """Whether the model has one target with two classes, so that rows can be approved by their risk."""
        target = self.evaluator.dataset.target
        return target.task == "binary" and target.outputs == 1

    def figures(self, scorer: Scorer, raw_columns: tuple[str, ...]) -> StoredAudit:
        """Measure everything. `scorer` is the final model, and `raw_columns` are the inputs of its plain rival."""
        columns = self.evaluator.inputs(scorer.recipe, self.limits).columns
        return {
            "versions": _versions(),
            "on_holdout": len(self.evaluator.splits.holdout.scored) > 0,
            "is_credit": self.is_credit,
            "overall": self._scores(self.rows, self.predictions),
            "periods": list(self._periods()),
            "segments": list(self._segments()),
            "calibration": self._calibration(),
            "stability": self._stability(scorer.recipe),
            "rivals": self._rivals(raw_columns),
            "monotone": audit_directions(self.evaluator, self.contract, scorer, self.limits),
            "proxies": conditions.proxies(self.evaluator, self.contract, columns)[:_MOST_PROXIES],
            "groups": list(self._protected_groups()),
        }

    def _scores(self, rows: Rows, all_predictions: Floats) -> StoredScores:
        """Score these rows, given predictions for every row."""
        dataset = self.evaluator.dataset
        labels = dataset.labels_with_holdout[rows]
        weights = dataset.weights[rows]
        predictions = all_predictions[rows]
        metric = self.evaluator.own_metric or self.evaluator.fitter.metric
        scores = {"rows": len(rows), "metric": metric.measure(labels, predictions, weights).value}
        if dataset.target.outputs == 1:
            scores["outcome"] = np.average(labels, weights=weights)
            scores["mean"] = np.average(predictions[:, 0], weights=weights)
        if self.is_credit:
            for credit_metric in CREDIT_METRICS:
                scores[credit_metric.name] = credit_metric.measure(labels, predictions, weights).value
            is_bad = labels if self.contract.audit.adverse == "higher" else 1 - labels
            scores["cases"] = int(labels.sum())
            scores["bad_rate"] = np.average(is_bad, weights=weights * self._approved(predictions, weights))
        return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}

    def _approved(self, predictions: Floats, weights: Floats) -> Floats:
        """Return how far each of these rows is approved, at the contract's approval rate."""
        audit = self.contract.audit
        risks = predictions[:, 0] if audit.adverse == "higher" else -predictions[:, 0]
        return diagnostics.approved_shares(risks, weights, audit.approval_rate)

    def _periods(self) -> Iterator[StoredScores]:
        for number, fold in enumerate(self.evaluator.splits.repeats[0], start=1):
            yield self._period(f"CV fold {number}", fold.scored)
        for rows in self._holdout_periods():
            yield self._period("Holdout", rows)

    def _period(self, name: str, rows: Rows) -> StoredScores:
        dataset = self.evaluator.dataset
        span = ""
        if dataset.layout.data.time:
            dates = dataset.rows[dataset.layout.data.time].gather(rows).cast(pl.Date)
            span = " to ".join(dataset.layout.span_in_words(dates))
        return {"name": name, "span": span, **self._scores(rows, self.predictions)}

    def _holdout_periods(self) -> list[Rows]:
        """Cut the holdout into periods of about equal size. Rows of one time stay together."""
        dataset = self.evaluator.dataset
        rows = self.evaluator.splits.holdout.scored
        if not len(rows):
            return []
        if not dataset.layout.data.time:
            return [rows]
        periods = min(max(len(rows) // _ROWS_IN_A_PERIOD, 1), _MOST_HOLDOUT_PERIODS)
        ranks = dataset.rows[dataset.layout.data.time].gather(rows).rank("min").to_numpy().astype(np.int64)
        period_of_row = (ranks - 1) * periods // len(rows)
        return [rows[period_of_row == period] for period in np.unique(period_of_row)]

    def _segments(self) -> Iterator[StoredScores]:
        rows = self.rows
        dataset = self.evaluator.dataset
        for name in self._segment_columns():
            column = dataset.layout.without_made_up_dates(dataset.rows[name].gather(rows))
            for group, positions in diagnostics.rows_by_group(column).items():
                yield {"column": name, "name": group, **self._scores(rows[positions], self.predictions)}

    def _segment_columns(self) -> list[str]:
        """Return the columns of `audit.segments` or, where it names none, a few that have few values, text first."""
        if self.contract.audit.segments:
            base_columns = self.evaluator.dataset.rows.columns
            return [str(match_column(name, base_columns)) for name in self.contract.audit.segments]
        forbidden = {name.lower() for name in self.contract.scope.forbidden_columns}
        candidates = []
        for column in self.evaluator.profiles[BASE].columns:
            has_few_values = 1 < column.distinct <= _MOST_VALUES_OF_A_SEGMENT_COLUMN
            if column.levels and has_few_values and column.name.lower() not in forbidden:
                candidates.append(column)
        text_first = sorted(candidates, key=lambda column: column.kind != "text")
        return [column.name for column in text_first[:_MOST_SEGMENT_COLUMNS]]

    def _calibration(self) -> list[CalibrationBand]:
        dataset = self.evaluator.dataset
        if dataset.target.outputs != 1:
            return []
        rows = self.rows
        return diagnostics.calibration(
            dataset.labels_with_holdout[rows], self.predictions[rows, 0], dataset.weights[rows]
        )

    def _stability(self, recipe: Recipe) -> list[StoredStability]:
        """Return the PSI of the score and then of each input, against the rows outside the holdout."""
        splits = self.evaluator.splits
        parts = self._later_parts()
        later_rows = list(parts.values())
        scores = pl.Series(self.predictions[:, 0])
        out_of_fold = scores.gather(np.concatenate([fold.scored for fold in splits.repeats[0]])[:MOST_ROWS])
        of_the_score = [diagnostics.psi(out_of_fold, scores.gather(rows)) for rows in later_rows]
        of_inputs = psi_of_inputs(self.evaluator, recipe, recipe.inputs, splits.development, later_rows, self.limits)
        stabilities = []
        for name, figures in [(conditions.SCORE, of_the_score), *of_inputs.items()]:
            stability: StoredStability = {"name": name}
            for part, psi in zip(parts, figures, strict=True):
                stability[part] = psi
            stabilities.append(stability)
        return stabilities

    def _later_parts(self) -> dict[_LaterPart, Rows]:
        """Return a sample of the holdout and one of the test rows, each if it has enough rows for a PSI."""
        parts: dict[_LaterPart, Rows] = {
            "holdout": self.evaluator.splits.holdout.scored,
            "test": self.evaluator.test_rows,
        }
        return {
            part: conditions.evenly_spaced(rows, MOST_ROWS)
            for part, rows in parts.items()
            if len(rows) >= conditions.FEWEST_ROWS_FOR_PSI
        }

    def _rivals(self, raw_columns: tuple[str, ...]) -> list[StoredRival]:
        rivals = [self._against_regression(raw_columns)]
        incumbent = self._against_incumbent()
        if incumbent is not None:
            rivals.append(incumbent)
        return rivals

    def _against_regression(self, raw_columns: tuple[str, ...]) -> StoredRival:
        """Compare the champion with a linear or logistic regression on the raw columns, fitted on the same folds."""
        evaluator = self.evaluator
        model = evaluator.fitter.default_model(linear.FAMILY.name).changed(knots=0)
        recipe = Recipe(columns=raw_columns, model=model)
        inputs = evaluator.inputs(recipe, self.limits)
        # Only a careful fit chooses a threshold, which a metric of labels needs.
        stopping: Literal["careful", "quick"] = "careful" if self.contract.evaluation.wants_labels else "quick"
        folds = [Fold(fold.train[:MOST_ROWS], fold.scored) for fold in self.folds]
        fits = evaluator.fitter.fit([Job(recipe, inputs, fold, stopping=stopping) for fold in folds], self.limits)
        rows = self.rows
        rival_predictions = self.predictions.copy()
        rival_predictions[rows] = np.concatenate([fit.predictions for fit in fits])
        kind = "Linear" if evaluator.dataset.target.task == "regression" else "Logistic"
        gain = self._gain_interval(rival_predictions, rows)
        return {
            "name": f"{kind} regression on the raw columns",
            "theirs": self._scores(rows, rival_predictions),
            "ours": self._scores(rows, self.predictions),
            "gain": gain,
        }

    def _against_incumbent(self) -> StoredRival | None:
        """Compare a model of two classes with the score in `audit.incumbent`, on the rows that have one."""
        dataset = self.evaluator.dataset
        name = match_column(self.contract.audit.incumbent or "", dataset.rows.columns)
        if not self.is_credit or not name:
            return None
        scores = dataset.rows[name].cast(pl.Float64).to_numpy()
        has_score = np.isfinite(scores)
        development = self.evaluator.splits.development
        earlier_rows = development[has_score[development]]
        rows = self.rows[has_score[self.rows]]
        if not len(earlier_rows) or not len(rows):
            return None
        # The score may rise or fall with the target. The rows outside the holdout say which.
        area = RANKING.measure(
            dataset.labels_with_holdout[earlier_rows], scores[earlier_rows, None], dataset.weights[earlier_rows]
        )
        rising_scores = scores if area.value >= CHANCE else -scores
        gain = self._gain_interval(rising_scores[:, None], rows)
        # The score need be no probability, so its rank, scaled to lie between 0 and 1, stands in for one.
        scaled_ranks = pl.Series(rising_scores).rank().to_numpy()[:, None] / (len(scores) + 1)
        return {
            "name": f"Incumbent: {name}",
            "theirs": self._scores(rows, scaled_ranks),
            "ours": self._scores(rows, self.predictions),
            "gain": gain,
        }

    def _gain_interval(self, rival_predictions: Floats, rows: Rows) -> tuple[float, float, float] | None:
        """Return the champion's gain over a rival between the ends of its 95% interval, if the rows define one.

        Two classes are compared by their ranking, since an incumbent's score need be no probability.
        """
        dataset = self.evaluator.dataset
        metric = RANKING if self.is_credit else self.evaluator.fitter.metric
        one_fold = [[Fold(rows, rows)]]
        champion = score_folds(metric, one_fold, self.predictions[None], dataset.labels_with_holdout, dataset.weights)
        rival = score_folds(metric, one_fold, rival_predictions[None], dataset.labels_with_holdout, dataset.weights)
        gain = metric.sign * (champion.score - rival.score)
        if not np.isfinite(gain):
            return None
        stderr, freedom = paired_error(champion, rival, self.evaluator.splits.clusters)
        margin = interval_margin(stderr, freedom)
        return gain - margin, gain, gain + margin

    def _protected_groups(self) -> Iterator[StoredScores]:
        """Yield the scores of each group of each forbidden column. One cut-off for all rows decides who is approved."""
        rows = self.rows
        weights = self.evaluator.dataset.weights[rows]
        approved = self._approved(self.predictions[rows], weights)
        for name, column in conditions.protected_columns(self.evaluator, self.contract, rows).items():
            for group, positions in diagnostics.rows_by_group(column).items():
                scores: StoredScores = {
                    "column": name,
                    "name": group,
                    **self._scores(rows[positions], self.predictions),
                }
                if self.is_credit:
                    scores["approved"] = float(np.average(approved[positions], weights=weights[positions]))
                yield scores


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"runner": VERSION, "Python": platform.python_version(), **libraries}
