"""Measures alternatives to the champion under the fixed CV. It reads no label of the holdout, and promotes nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.finishing.rating import out_of_fold_of
from runner.leaks.visibility import Visibility
from runner.records.events import Alternative
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.rounds.files import RoundFiles
from runner.rounds.imposed import within_contract
from runner.workers.limits import Limits


@dataclass(frozen=True)
class Comparer:
    """A run, as the searches for simpler and for fairer models need it."""

    evaluator: Evaluator
    state: RunState
    files: RoundFiles
    visibility: Visibility
    limits: Limits
    report: Callable[[str], None]
    """It is told what is being measured."""

    @property
    def seeks_fairer_models(self) -> bool:
        """Whether the contract protects a column, and the target is one that rows are approved or declined by."""
        return bool(self.state.contract.audit.protected) and self.evaluator.dataset.target.has_two_outcomes

    def champion(self) -> CvResult:
        """Return the champion's result."""
        round_ = self.state.champion
        recipe = self.files.recipe(round_)
        predictions = out_of_fold_of(round_, recipe, self.evaluator, self.files, self.limits)
        return cross_validation.from_predictions(self.evaluator, recipe, predictions)

    def measure(self, name: str, origin: str, recipe: Recipe) -> tuple[Alternative, CvResult]:
        """Cross-validate a recipe as the contract allows it, and keep it so that a person can choose it."""
        self.report(f"measuring an alternative: {origin}")
        recipe, _ = within_contract(recipe, self.evaluator, self.visibility, self.limits)
        result = cross_validation.measure(self.evaluator, recipe, self.limits)
        self.files.write_alternative(recipe)
        alternative = Alternative(
            name=name,
            origin=origin,
            recipe=recipe.hash,
            score=result.scored.score,
            inputs=len(recipe.inputs),
            models=recipe.families,
        )
        return alternative, result
