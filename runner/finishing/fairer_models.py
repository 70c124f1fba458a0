"""Looks for models that score nearly as well as the champion and approve protected groups more alike.

It tries the run's own best rounds, and then takes from the champion, one raw column at a time, the inputs that carry
most of the gap between two groups. A protected column guides that search, and is never an input.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from runner.data.folds import Fold
from runner.data.labels import Floats, Rows
from runner.errors import RoundEnded, counted, listed
from runner.evaluation import conditions, diagnostics
from runner.evaluation.cross_validation import CvResult
from runner.finishing.comparing import Comparer
from runner.fitting.jobs import Job
from runner.fitting.scorer import Scorer
from runner.leaks.permitted import permitted_recipe
from runner.records.clock import awake_time
from runner.records.events import Alternative, ApprovalRatio, Compared
from runner.records.recipe import Recipe, qualified
from runner.referee.stopping import MOST_FAIRER_MODELS_FITTED
from runner.rounds import alternatives
from runner.rounds.early_endings import contained
from runner.serving.contributions import explain

_MOST_ROUNDS_TRIED = 20
_FEWEST_ROWS_IN_A_GROUP = 50
_LEAST_SHARE_OF_A_GROUP = 0.01
"""The lowest of many small groups' rates would mostly be noise."""
_MOST_ROWS_TO_LEARN_THE_GAP = 20_000
_MOST_ROWS_EXPLAINED = 500


def fairer_models(comparer: Comparer, seconds: float) -> Compared:
    """Return the champion's approval ratio and that of all that was tried. No fit begins that would pass `seconds`."""
    deadline = awake_time() + seconds
    try:
        with contained():
            return _FairnessSearch(comparer, deadline).run()
    except RoundEnded as ended:
        note = f"The search for fairer models failed. {ended.reason}"
        return Compared(champion=comparer.state.champion.round, notes=(note,))


class _FairnessSearch:
    def __init__(self, comparer: Comparer, deadline: float) -> None:
        self._comparer = comparer
        self._evaluator = comparer.evaluator
        self._contract = comparer.state.contract
        self._deadline = deadline
        self._champion = comparer.champion()
        self._rows = self._champion.scored.rows
        self._groups = self._large_groups()
        self._tried: list[Alternative] = []
        self._names = alternatives.names_of_options(comparer.state)

    def run(self) -> Compared:
        champion_round = self._comparer.state.champion.round
        approval = self._approval_ratio(self._champion.predictions)
        if approval is None:
            note = "No protected column has two groups that are large enough to compare, so no fairer model was sought."
            return Compared(champion=champion_round, notes=(note,))
        self._try_rounds()
        notes: list[str] = []
        try:
            with contained():
                notes += self._try_without_inputs(approval)
        except RoundEnded as ended:
            notes.append(f"The search for fairer models ended early. {ended.reason}")
        return Compared(
            champion=champion_round,
            approval=approval,
            max_loss=self._max_loss,
            fairer=tuple(self._tried),
            notes=tuple(notes),
        )

    @property
    def _max_loss(self) -> float:
        return self._contract.audit.max_loss.of(self._champion.scored.score)

    def _is_within_the_loss(self, score: float) -> bool:
        return self._contract.evaluation.sign * (self._champion.scored.score - score) <= self._max_loss

    def _next_name(self) -> str:
        return f"option-{len(self._names) + 1}"

    def _add(self, alternative: Alternative, approval: ApprovalRatio | None) -> None:
        """Record what was tried. A recipe keeps its name for the whole run, so that a name means one model."""
        name = self._names.setdefault(alternative.recipe, alternative.name)
        if all(one.name != name for one in self._tried):
            self._tried.append(alternative.model_copy(update={"name": name, "approval": approval}))

    def _try_rounds(self) -> None:
        state = self._comparer.state
        files = self._comparer.files
        others = (round_ for round_ in alternatives.eligible_rounds(state) if round_.round != state.champion.round)
        for round_ in islice(others, _MOST_ROUNDS_TRIED):
            if not self._is_within_the_loss(round_.score or 0) or not files.has_recipe(round_):
                continue
            recipe = files.recipe(round_)
            predictions = files.predictions(round_)
            if predictions is not None and permitted_recipe(recipe, self._comparer.visibility) == recipe:
                self._add(alternatives.of_round(self._next_name(), round_, recipe), self._approval_ratio(predictions))

    def _try_without_inputs(self, approval: ApprovalRatio) -> Iterator[str]:
        """Drop what carries the gap, and go on from each model that is fairer within the loss. Yield any note."""
        recipe = self._champion.recipe.parts()[0]
        whose = "Its first member" if self._champion.recipe.members else "The champion"
        dropped: list[str] = []
        passed_over: set[frozenset[str]] = set()
        carriers = self._carriers_of_the_gap(recipe, approval)
        seconds_for_one = 0.0
        for fitted in range(MOST_FAIRER_MODELS_FITTED):
            source = next((name for name, inputs in carriers.items() if inputs not in passed_over), None)
            if source is None:
                return
            began = awake_time()
            if began + seconds_for_one > self._deadline:
                yield f"Time ran out after {counted(fitted, 'fit')}. `runner compare` makes the whole search."
                return
            origin = f"{whose} without {listed([*dropped, source])}"
            alternative, result = self._comparer.measure(self._next_name(), origin, recipe.without(carriers[source]))
            reached = self._approval_ratio(result.predictions)
            self._add(alternative, reached)
            passed_over.add(carriers[source])
            if self._is_a_step_forward(result, reached, approval):
                recipe, approval = result.recipe, reached or approval
                dropped.append(source)
                carriers = self._carriers_of_the_gap(recipe, approval)
            seconds_for_one = awake_time() - began

    def _is_a_step_forward(self, result: CvResult, reached: ApprovalRatio | None, before: ApprovalRatio) -> bool:
        return reached is not None and reached.ratio > before.ratio and self._is_within_the_loss(result.scored.score)

    def _large_groups(self) -> dict[str, dict[str, Rows]]:
        """Return the groups of each protected column, as positions among the scored rows. A blank is no group."""
        fewest = max(_FEWEST_ROWS_IN_A_GROUP, _LEAST_SHARE_OF_A_GROUP * len(self._rows))
        groups = {}
        for name, column in conditions.protected_columns(self._evaluator, self._contract, self._rows).items():
            of_column = diagnostics.rows_by_group(column)
            of_column.pop(diagnostics.BLANK_GROUP, None)
            groups[name] = {group: positions for group, positions in of_column.items() if len(positions) >= fewest}
        return groups

    def _approval_ratio(self, predictions: Floats) -> ApprovalRatio | None:
        """Return the lowest ratio of two groups' approval rates. Each fold has a cut-off of its own."""
        audit = self._contract.audit
        weights = self._evaluator.dataset.weights
        sign = 1 if audit.adverse == "higher" else -1
        approved = np.concatenate(
            [
                diagnostics.approved_shares(
                    sign * predictions[0, fold.scored, 0], weights[fold.scored], audit.approval_rate
                )
                for fold in self._evaluator.splits.repeats[0]
            ]
        )
        weights = weights[self._rows]
        ratios = []
        for column, groups in self._groups.items():
            rates = {name: float(np.average(approved[rows], weights=weights[rows])) for name, rows in groups.items()}
            if len(rates) > 1 and max(rates.values()) > 0:
                lowest, *_, highest = sorted(rates, key=lambda name: rates[name])
                ratio = rates[lowest] / rates[highest]
                low_variance, high_variance = (
                    rates[name] * (1 - rates[name]) / len(groups[name]) for name in (lowest, highest)
                )
                stderr = (low_variance + ratio**2 * high_variance) ** 0.5 / rates[highest]
                ratios.append(ApprovalRatio(column=column, group=lowest, against=highest, ratio=ratio, stderr=stderr))
        return min(ratios, key=lambda one: one.ratio, default=None)

    def _carriers_of_the_gap(self, recipe: Recipe, approval: ApprovalRatio) -> dict[str, frozenset[str]]:
        """Return the raw columns that widen the gap, the most first, each with the inputs that are made from it."""
        if len(recipe.inputs) < 2:
            return {}
        layout = self._evaluator.dataset.layout
        keys = {qualified(table, name) for table in layout.types for name in layout.keys(table)}
        inputs_by_source: dict[str, set[str]] = {}
        for name, sources in recipe.sources().items():
            for source in [source for source in sources if source not in keys and not source.endswith("*")] or [name]:
                inputs_by_source.setdefault(source, set()).add(name)
        gaps = self._gap_in_each_input(recipe, approval)
        gap_of = {source: sum(gaps[name] for name in sorted(inputs)) for source, inputs in inputs_by_source.items()}
        return {
            source: frozenset(inputs_by_source[source])
            for source in sorted(gap_of, key=lambda source: -gap_of[source])
            if gap_of[source] > 0 and len(inputs_by_source[source]) < len(recipe.inputs)
        }

    def _gap_in_each_input(self, recipe: Recipe, approval: ApprovalRatio) -> dict[str, float]:
        """Return how much more each input counts against the one group than the other, in a quick model.

        That model learns from discovery rows alone.
        """
        evaluator = self._evaluator
        limits = self._comparer.limits
        stand_in = evaluator.fitter.with_stand_in(recipe)
        inputs = evaluator.inputs(stand_in, limits)
        discovery = evaluator.splits.discovery[:_MOST_ROWS_TO_LEARN_THE_GAP]
        job = Job(stand_in, inputs, Fold(discovery, discovery[:0]), stopping="quick", keep=True)
        (fit,) = evaluator.fitter.fit([job], limits)
        state = (fit.state or {}) | {"typical": dict.fromkeys(stand_in.inputs)}
        objective = evaluator.fitter.metric.objective
        scorer = Scorer(stand_in, state, evaluator.dataset.target, objective)

        def mean_contributions(group: str) -> Floats:
            rows = conditions.evenly_spaced(self._rows[self._groups[approval.column][group]], _MOST_ROWS_EXPLAINED)
            columns = {name: column.gather(rows) for name, column in inputs.columns.items()}
            return np.asarray(explain(scorer, columns, len(rows)).contributions.mean(axis=0))

        sign = 1 if self._contract.audit.adverse == "higher" else -1
        gaps = sign * (mean_contributions(approval.group) - mean_contributions(approval.against))
        return dict(zip(stand_in.inputs, gaps.tolist(), strict=True))
