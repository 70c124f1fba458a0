"""The rows on which a final model is audited, and the scores of any of them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from runner.contract.schema import Contract
from runner.data.folds import Fold
from runner.data.labels import Floats, Rows
from runner.data.layout import match_column
from runner.evaluation import diagnostics
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import CHANCE
from runner.fitting.scoring import paired_error, score_folds
from runner.metrics.metric import Metric
from runner.metrics.registry import CREDIT_METRICS, LOWEST_SCORES_WITH_INTERVALS, RANKING
from runner.records.stored_figures import StoredScores
from runner.referee.promotion import interval_margin
from runner.serving.grades import adverse_part
from runner.workers.limits import Limits


@dataclass(frozen=True)
class AuditedRows:
    """A champion's predictions for rows that it did not train on. Nothing here reaches an agent or a verdict."""

    evaluator: Evaluator
    contract: Contract
    folds: list[Fold]
    """The folds whose scored rows are audited: the holdout or, in a run without one, the CV's."""
    predictions: Floats
    """For every row, from a model that did not train on it: out of fold, in the holdout and on the test rows.

    They are calibrated as the final model's are. A row that no fold scores has NaN.
    """
    limits: Limits

    @property
    def rows(self) -> Rows:
        """The rows that are audited."""
        return np.concatenate([fold.scored for fold in self.folds])

    @property
    def is_credit(self) -> bool:
        """Whether the model has one target with two classes, so that rows can be approved by their risk."""
        return self.evaluator.dataset.target.has_two_outcomes

    def risks(self, predictions: Floats) -> Floats:
        """Return each row's probability of the adverse outcome, given its prediction."""
        return adverse_part(predictions[:, 0], self.contract.audit.adverse)

    def is_bad(self, rows: Rows) -> Floats:
        """Return 1 for each of these rows that had the adverse outcome, and 0 for the others."""
        return adverse_part(self.evaluator.dataset.labels_with_holdout[rows], self.contract.audit.adverse)

    def approved(self, rows: Rows, all_predictions: Floats) -> Floats:
        """Return how far each of these rows is approved, at the contract's approval rate."""
        audit = self.contract.audit
        # To take the predictions from 1 would make ties of the very small ones.
        risks = all_predictions[rows, 0] if audit.adverse == "higher" else -all_predictions[rows, 0]
        return diagnostics.approved_shares(risks, self.evaluator.dataset.weights[rows], audit.approval_rate)

    def scores(self, rows: Rows, all_predictions: Floats | None = None) -> StoredScores:
        """Score these rows, given predictions for every row, which by default are the champion's."""
        if all_predictions is None:
            all_predictions = self.predictions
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
                score = credit_metric.measure(labels, predictions, weights)
                scores[credit_metric.name] = score.value
                if credit_metric.name in LOWEST_SCORES_WITH_INTERVALS:
                    margin = diagnostics.margin_of_score(score.influence, self.evaluator.splits.clusters[rows])
                    lowest = LOWEST_SCORES_WITH_INTERVALS[credit_metric.name]
                    low, high = np.clip([score.value - margin, score.value + margin], lowest, 1)
                    scores |= {f"{credit_metric.name}_low": low, f"{credit_metric.name}_high": high}
            scores["cases"] = int(labels.sum())
            scores["bad_rate"] = np.average(self.is_bad(rows), weights=weights * self.approved(rows, all_predictions))
        return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}

    def gain_interval(self, rival_predictions: Floats, rows: Rows) -> tuple[float, float, float] | None:
        """Return the champion's gain over a rival between the ends of its 95% interval, if the rows define one.

        Two classes are compared by their ranking, since an incumbent's score need be no probability.
        """
        dataset = self.evaluator.dataset
        metric: Metric = RANKING if self.is_credit else self.evaluator.fitter.metric
        one_fold = [[Fold(rows, rows)]]
        champion = score_folds(metric, one_fold, self.predictions[None], dataset.labels_with_holdout, dataset.weights)
        rival = score_folds(metric, one_fold, rival_predictions[None], dataset.labels_with_holdout, dataset.weights)
        gain = metric.sign * (champion.score - rival.score)
        if not np.isfinite(gain):
            return None
        margin = interval_margin(*paired_error(champion, rival, self.evaluator.splits.clusters))
        return gain - margin, gain, gain + margin

    def incumbent(self) -> tuple[Rows, Floats] | None:
        """Return the audited rows that have a score in `audit.incumbent`, and every row's as a prediction.

        The score need be no probability, so its rank, scaled to lie between 0 and 1, stands in for one.
        """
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
        return rows, pl.Series(rising_scores).rank().to_numpy()[:, None] / (len(scores) + 1)
