"""Measures what the model card shows, once the holdout is open. Nothing here reaches an agent or a verdict."""

import importlib.metadata
import platform
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from runner._version import VERSION
from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.data.labels import Floats, Rows
from runner.data.layout import match_column
from runner.data.splits import Fold
from runner.evaluation import conditions, diagnostics
from runner.evaluation.evaluator import Evaluator
from runner.fitting.fitter import Job
from runner.fitting.scorer import Scorer
from runner.fitting.scoring import paired_error, score_folds
from runner.metrics.metric import Metric
from runner.metrics.registry import CREDIT_METRICS, RANKING
from runner.records.recipe import Recipe
from runner.referee.promotion import margin_of_error
from runner.workers.pool import Limits

_LIBRARIES = ("duckdb", "lightgbm", "numpy", "polars", "scikit-learn", "scipy")
_SEGMENTS, _ROWS_TO_SWEEP, _STEPS, _ROWS_IN_A_PERIOD = 4, 100, 15, 500


@dataclass(frozen=True)
class ModelAudit:
    evaluator: Evaluator
    contract: Contract
    folds: list[Fold]
    """The holdout or, in a run without one, the CV's."""
    predictions: Floats
    """For every row, from a model that did not train on it: out of fold, in the holdout and on the test rows."""
    limits: Limits

    @property
    def rows(self) -> Rows:
        return np.concatenate([fold.scored for fold in self.folds])

    @property
    def is_credit(self) -> bool:
        target = self.evaluator.dataset.target
        return target.task == "binary" and target.outputs == 1

    def figures(self, scorer: Scorer, raw_columns: tuple[str, ...]) -> dict[str, Any]:
        dataset, rows = self.evaluator.dataset, self.rows
        columns = self.evaluator.inputs(scorer.recipe, self.limits).columns
        known = dataset.labels[rows], self.predictions[rows, 0], dataset.weights[rows]
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        return {
            "versions": {"runner": VERSION, "Python": platform.python_version(), **versions},
            "on_holdout": bool(len(self.evaluator.splits.holdout.scored)),
            "is_credit": self.is_credit,
            "overall": self._scores(rows),
            "periods": list(self._periods()),
            "segments": list(self._segments()),
            "calibration": diagnostics.calibration(*known) if dataset.target.outputs == 1 else [],
            "stability": list(self._stability(columns)),
            "rivals": list(self._rivals(raw_columns)),
            "monotone": [self._sweep(scorer, columns, name) for name in scorer.recipe.monotone],
            "proxies": conditions.proxies(self.evaluator, self.contract, columns)[:40],
            "groups": list(self._groups()),
        }

    def _scores(self, rows: Rows, predictions: Floats | None = None) -> dict[str, Any]:
        dataset, own = self.evaluator.dataset, (self.predictions if predictions is None else predictions)[rows]
        labels, weights, metric = (
            dataset.labels[rows],
            dataset.weights[rows],
            self.evaluator.own_metric or self.evaluator.fitter.metric,
        )
        found = {"rows": len(rows), "metric": metric.measure(labels, own, weights)[0]}
        if dataset.target.outputs == 1:
            found |= {"outcome": np.average(labels, weights=weights), "mean": np.average(own[:, 0], weights=weights)}
        if self.is_credit:
            risks = own if self.contract.audit.adverse == "higher" else -own
            taken = weights * diagnostics.approved(risks[:, 0], weights, self.contract.audit.approval_rate)
            bad = labels if self.contract.audit.adverse == "higher" else 1 - labels
            found |= {credit.name: credit.measure(labels, own, weights).value for credit in CREDIT_METRICS}
            found |= {"cases": int(labels.sum()), "bad_rate": np.average(bad, weights=taken)}
        return {name: float(value) if np.isfinite(value) else None for name, value in found.items()}

    def _periods(self) -> Iterator[dict[str, Any]]:
        splits, time = self.evaluator.splits, self.evaluator.dataset.layout.data.time
        named = [(f"CV fold {number}", fold.scored) for number, fold in enumerate(splits.repeats[0], start=1)]
        if len(rows := splits.holdout.scored):
            count = min(max(len(rows) // _ROWS_IN_A_PERIOD, 1), 4) if time else 1
            ranks = (
                self.evaluator.dataset.rows[time].gather(rows).rank("min").to_numpy() if time else np.ones(len(rows))
            )
            part = (ranks.astype(np.int64) - 1) * count // len(rows)
            named += [("Holdout", rows[part == number]) for number in np.unique(part)]
        for name, own in named:
            times = self.evaluator.dataset.rows[time].gather(own).cast(pl.Date).sort() if time else None
            yield {"name": name, "span": "" if times is None else f"{times[0]} to {times[-1]}", **self._scores(own)}

    def _segments(self) -> Iterator[dict[str, Any]]:
        dataset, profiles = self.evaluator.dataset, self.evaluator.profiles[BASE].columns
        names = [str(match_column(name, dataset.rows.columns)) for name in self.contract.audit.segments]
        forbidden = {name.lower() for name in self.contract.scope.forbidden_columns}
        usual = [c for c in profiles if c.levels and 1 < c.distinct <= 8 and c.name.lower() not in forbidden]
        for name in names or [c.name for c in sorted(usual, key=lambda c: c.kind != "text")[:_SEGMENTS]]:
            for group, at in diagnostics.groups(dataset.rows[name].gather(self.rows)).items():
                yield {"column": name, "name": group, **self._scores(self.rows[at])}

    def _stability(self, columns: Mapping[str, pl.Series]) -> Iterator[dict[str, Any]]:
        """Against the rows outside the holdout."""
        splits, dataset = self.evaluator.splits, self.evaluator.dataset
        later = {"holdout": splits.holdout.scored, "test": np.arange(dataset.labelled, dataset.rows.height)}
        scored = np.concatenate([fold.scored for fold in splits.repeats[0]])
        for name, column in [(conditions.SCORE, pl.Series(self.predictions[:, 0])), *columns.items()]:
            known = column.gather((scored if name == conditions.SCORE else splits.development)[: conditions.MOST_ROWS])
            yield {"name": name} | {
                part: diagnostics.psi(known, column.gather(rows[:: len(rows) // conditions.MOST_ROWS + 1]))
                for part, rows in later.items()
                if len(rows) >= conditions.FEWEST_ROWS
            }

    def _rivals(self, raw_columns: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        evaluator, dataset, rows = self.evaluator, self.evaluator.dataset, self.rows
        plain = Recipe(columns=raw_columns, model=evaluator.fitter.default_model("linear").changed(knots=0))
        inputs, theirs = evaluator.inputs(plain, self.limits), self.predictions.copy()
        folds = [Fold(fold.train[: conditions.MOST_ROWS], fold.scored) for fold in self.folds]
        stopping: Any = "careful" if self.contract.evaluation.wants_labels else "quick"
        fits = evaluator.fitter.fit([Job(plain, inputs, fold, 0, stopping) for fold in folds], self.limits)
        theirs[rows] = np.concatenate([fit.predictions for fit in fits])
        kind = "Linear" if dataset.target.task == "regression" else "Logistic"
        yield {"name": f"{kind} regression on the raw columns", **self._against(theirs, rows)}
        if self.is_credit and (name := match_column(self.contract.audit.incumbent or "", dataset.rows.columns)):
            scores, known = dataset.rows[name].cast(pl.Float64).to_numpy(), evaluator.splits.development
            known, rows = known[np.isfinite(scores[known])], rows[np.isfinite(scores[rows])]
            if len(known) and len(rows):
                rises = RANKING.measure(dataset.labels[known], scores[known, None], dataset.weights[known])[0] >= 0.5
                found = self._against((scores if rises else -scores)[:, None], rows, RANKING)
                yield {"name": f"Incumbent: {name}", **found}

    def _against(self, theirs: Floats, rows: Rows, metric: Metric | None = None) -> dict[str, Any]:
        """Two classes are compared by their ranking, since an incumbent's score need be no probability."""
        evaluator, dataset, chosen = self.evaluator, self.evaluator.dataset, RANKING if self.is_credit else metric
        ours, rival = (
            score_folds(
                chosen or evaluator.fitter.metric, [[Fold(rows, rows)]], own[None], dataset.labels, dataset.weights
            )
            for own in (self.predictions, theirs)
        )
        gain = (1 if chosen else self.contract.evaluation.sign) * (ours.score - rival.score)
        margin = margin_of_error(*paired_error(ours, rival, evaluator.splits.clusters), 0.975)
        interval = [gain - margin, gain, gain + margin] if np.isfinite(gain) else None
        ranks = theirs if not metric else pl.Series(theirs[:, 0]).rank().to_numpy()[:, None] / (len(theirs) + 1)
        return {"theirs": self._scores(rows, ranks), "ours": self._scores(rows), "gain": interval}

    def _sweep(self, scorer: Scorer, columns: Mapping[str, pl.Series], name: str) -> dict[str, Any]:
        """Moves one input over its range with the others held, on the very model that is shipped."""
        rows, known = self.evaluator.splits.development[:_ROWS_TO_SWEEP], columns[name].drop_nulls().to_numpy()
        grid = np.unique(np.quantile(known, np.linspace(0, 1, _STEPS))) if len(known) else np.zeros(1)
        swept = {other: column.gather(np.repeat(rows, len(grid))) for other, column in columns.items()}
        swept[name] = pl.Series(np.tile(grid, len(rows)), dtype=pl.Float32)
        scores = scorer.predict(swept, len(rows) * len(grid)).reshape(len(rows), len(grid), -1)
        direction = scorer.recipe.monotone[name]
        steps = np.diff(scores, axis=1) * (1 if direction == "increasing" else -1)
        wrong = int((steps < -1e-6 * np.abs(scores).max()).sum())
        return {"name": name, "direction": direction, "steps": steps.size, "violations": wrong}

    def _groups(self) -> Iterator[dict[str, Any]]:
        rows, weights, audit = self.rows, self.evaluator.dataset.weights[self.rows], self.contract.audit
        risks = self.predictions[rows, 0] * (1 if audit.adverse == "higher" else -1)
        taken = diagnostics.approved(risks, weights, audit.approval_rate)
        for name, column in conditions.protected_columns(self.evaluator, self.contract, rows).items():
            for group, at in diagnostics.groups(column).items():
                share = {"approved": float(np.average(taken[at], weights=weights[at]))} if self.is_credit else {}
                yield {"column": name, "name": group, **self._scores(rows[at]), **share}
