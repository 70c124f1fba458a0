"""Which set of many candidate features deserves a round. Every label that it uses is a discovery row's.

A score test sifts the candidates, and the set that is left is halved for as long as that costs no score.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.contract.schema import Contract, Direction
from runner.data.folds import Fold
from runner.data.labels import Floats, Rows
from runner.evaluation.threads import measure_columns
from runner.fitting.fitter import Fitter
from runner.fitting.inputs import Inputs, input_table
from runner.fitting.jobs import Job
from runner.fitting.scoring import Scored, score_folds
from runner.metrics.metric import Objective
from runner.models.task_messages import SiftReply, SiftTask
from runner.records.recipe import Recipe
from runner.search import over_time
from runner.workers.limits import Limits

_ROWS_FOR_A_SECOND = 100
"""A search on discovery rows takes this many for each second of `max_time`, within the limits below."""
_FEWEST_ROWS = 15_000
_MOST_ROWS = 200_000
_FOLDS = 4
_LEADING_INPUTS = 20
"""The candidates are sifted in the company of this many of the parent's most important inputs."""
_SMALLEST_SET_TO_HALVE = 6
_MOST_WINNERS_OF_THE_TIME = 4
_STDERRS_OF_A_WINNER = 0.5
"""The winners were chosen on these rows, which flatters them. So a bare gain is not worth a round."""
_SIFTED_CELLS_IN_A_UNIT_OF_WORK = 1e7


class _OutOfFold(NamedTuple):
    """How a model does on the rows that some folds score, in ascending order."""

    predictions: Floats
    importances: dict[str, float]
    """Its importances, summed over the folds."""
    merit: float
    """The guide's score, signed so that more is better."""
    influence: Floats

    def beats(self, other: "_OutOfFold") -> bool:
        stderr = float(np.linalg.norm(self.influence - other.influence))
        return self.merit - other.merit > _STDERRS_OF_A_WINNER * stderr


def rows_for_a_search(fitter: Fitter, contract: Contract) -> Rows:
    """Return as many of the discovery rows as the length of the run allows a search to use."""
    wanted = round(_ROWS_FOR_A_SECOND * contract.stopping.max_time)
    return fitter.splits.discovery[: min(max(wanted, _FEWEST_ROWS), _MOST_ROWS)]


def screen_rows(fitter: Fitter, contract: Contract) -> Rows:
    """Return the rows on which candidates are screened, in ascending order."""
    return np.sort(rows_for_a_search(fitter, contract))


class CandidateScreen:
    """Compares sets of candidates on these discovery rows, which are in ascending order."""

    def __init__(self, fitter: Fitter, rows: Rows, limits: Limits, threads: int = 1) -> None:
        self._threads = threads
        self._fitter = fitter
        self._rows = rows
        self._limits = limits
        self._folds = fitter.splits.quick_folds(rows, _FOLDS, fitter.evaluation.seed)
        self._judging_folds = self._folds
        """The folds on which sets are compared. Over time they look forward, so that a feature which drifts loses."""
        if fitter.splits.by_time and len(self._folds) == _FOLDS:
            spans = [fold.scored for fold in self._folds]
            later = range(_FOLDS - 1, _FOLDS // 2 - 1, -1)
            self._judging_folds = [Fold(np.sort(np.concatenate(spans[:place])), spans[place]) for place in later]

    def winners(
        self,
        parent: Recipe,
        inputs: Inputs,
        candidates: Mapping[str, pl.Series],
        directions: Mapping[str, Direction],
        keep: int,
    ) -> list[str]:
        """Return the names of up to `keep` candidates that together improve the parent. There may be none.

        `candidates` are model inputs for the screen's rows, and `inputs` are the parent's for every row.
        `directions` are those that some of the candidates would have to keep.
        """
        periods = over_time.periods_of(self._rows, self._fitter.splits)
        of_rows, of_the_time = self._by_what_they_tell(candidates, periods)
        if not self._folds or not (of_rows or of_the_time):
            return []
        stand_in = self._fitter.with_stand_in(parent)
        known = self._out_of_fold(stand_in, inputs, self._folds)
        leading = [inputs.columns[name].gather(self._rows) for name in _leading_inputs(parent, known.importances)]
        sifted = self._sift(leading, of_rows, known.predictions, periods, keep)
        timely = self._sift(leading, of_the_time, known.predictions, np.zeros_like(periods), keep)
        timely = timely[:_MOST_WINNERS_OF_THE_TIME]
        if not sifted and not timely:
            return []
        best = known
        if self._judging_folds is not self._folds:
            best = self._out_of_fold(stand_in, inputs, self._judging_folds)
        wider_inputs = self._with_candidates(inputs, {name: candidates[name] for name in [*sifted, *timely]})

        def with_set(names: list[str]) -> _OutOfFold:
            monotone = stand_in.monotone | {name: directions[name] for name in names if name in directions}
            wider = stand_in.model_copy(update={"columns": (*stand_in.columns, *names), "monotone": monotone})
            return self._out_of_fold(wider, wider_inputs, self._judging_folds)

        chosen: list[str] = []
        if sifted:
            halved, with_halved = _halved(sifted, with_set)
            if with_halved.beats(best):
                chosen, best = halved, with_halved
        together = [*chosen, *timely][:keep]
        return together if together != chosen and with_set(together).beats(best) else chosen

    def _by_what_they_tell(
        self, candidates: Mapping[str, pl.Series], periods: Rows
    ) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
        """Return the candidates that tell rows apart, and those that tell periods apart. Some do neither for long."""
        is_latest = np.isin(self._rows, over_time.latest_of(self._rows, self._fitter.splits))

        def what_it_tells(name: str) -> str:
            column = candidates[name]
            if column.n_unique() < 2 or over_time.is_new_in_the_latest(column, is_latest):
                return "nothing"
            return "time" if over_time.goes_with_the_time(column, periods) else "rows"

        tells = measure_columns(what_it_tells, list(candidates), rows=len(self._rows), threads=self._threads)
        of_rows = {name: column for name, column in candidates.items() if tells[name] == "rows"}
        of_the_time = {name: column for name, column in candidates.items() if tells[name] == "time"}
        return of_rows, of_the_time

    def _out_of_fold(self, recipe: Recipe, inputs: Inputs, folds: list[Fold]) -> _OutOfFold:
        fitter = self._fitter
        fits = fitter.fit([Job(recipe, inputs, fold, stopping="quick") for fold in folds], self._limits)
        scored = np.concatenate([fold.scored for fold in folds])
        order = np.argsort(scored)
        predictions = np.concatenate([fit.predictions for fit in fits])[order]
        importances = {name: sum(fit.importances[name] for fit in fits) for name in recipe.inputs}
        score = self._score(scored[order], predictions, folds)
        return _OutOfFold(predictions, importances, fitter.guide.sign * score.score, score.influence)

    def _score(self, rows: Rows, predictions: Floats, folds: list[Fold]) -> Scored:
        """Score the folds' rows together or, over time, fold by fold, so that knowing a base rate earns nothing."""
        fitter = self._fitter
        labels = fitter.splits.labels
        parts = [Fold(rows[:0], rows)]
        if fitter.splits.by_time and all(np.ptp(labels[fold.scored], axis=0).all() for fold in folds):
            parts = folds
        of_every_row = np.zeros((1, len(labels), predictions.shape[1]))
        of_every_row[0, rows] = predictions
        return score_folds(fitter.guide, [parts], of_every_row, labels, fitter.dataset.weights)

    def _sift(
        self, leading: list[pl.Series], candidates: dict[str, pl.Series], predictions: Floats, periods: Rows, keep: int
    ) -> list[str]:
        """Have a model worker choose the candidates that best explain these predictions' errors within periods."""
        if not candidates:
            return []
        fitter = self._fitter
        labels = fitter.splits.labels[self._rows]
        # Errors are taken on the scale on which models are trained.
        objective = Objective(logarithmic=fitter.metric.objective.trains_on_logarithms(labels))
        task = SiftTask(
            inputs=input_table([*leading, *candidates.values()]),
            model_inputs=len(leading),
            labels=objective.to_scale(labels),
            weights=fitter.dataset.weights[self._rows],
            predictions=objective.to_scale(predictions),
            periods=periods,
            problem=fitter.dataset.target.task,
            outputs=fitter.dataset.target.outputs,
            seed=fitter.evaluation.seed,
            keep=keep,
        )
        (message,) = fitter.pool.run([task.as_message()], self._limits)
        fitter.work += len(self._rows) * len(candidates) / _SIFTED_CELLS_IN_A_UNIT_OF_WORK
        names = list(candidates)
        return [names[number] for number in SiftReply.from_message(message).chosen]

    def _with_candidates(self, inputs: Inputs, candidates: dict[str, pl.Series]) -> Inputs:
        """Return the inputs and the candidates for every row. Outside the screen's rows, a candidate is filler."""
        every_row = np.arange(self._fitter.dataset.rows.height)
        places = pl.Series(np.minimum(np.searchsorted(self._rows, every_row), len(self._rows) - 1))
        return Inputs(dict(inputs.columns) | {name: column.gather(places) for name, column in candidates.items()})


def _halved(names: list[str], with_set: Callable[[list[str]], _OutOfFold]) -> tuple[list[str], _OutOfFold]:
    """Keep the better half of a ranked set for as long as that costs no score. Return it, and how it does."""
    with_all = with_set(names)
    while len(names) >= _SMALLEST_SET_TO_HALVE:
        better_half = names[: len(names) // 2]
        with_half = with_set(better_half)
        if with_half.merit < with_all.merit:
            break
        names, with_all = better_half, with_half
    return names, with_all


def _leading_inputs(parent: Recipe, importances: dict[str, float]) -> list[str]:
    # Outside a fold, the values of a feature that is fitted on labels draw on the scored rows' labels too.
    usable = importances.keys() - parent.fitted_on_labels()
    return sorted(usable, key=lambda name: (-importances[name], name))[:_LEADING_INPUTS]
