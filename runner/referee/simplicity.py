"""A simpler model that scores about as well wins, and no model grows past a limit."""

from runner.contract.schema import Contract, Simplicity
from runner.errors import RoundEnded, counted
from runner.records.events import PairedTest
from runner.records.recipe import Recipe
from runner.records.text import figure
from runner.referee.promotion import Decision


def check_size(recipe: Recipe, simplicity: Simplicity) -> None:
    if (models := len(recipe.models)) > simplicity.max_models:
        reason = f"It would have {models} models, and the limit is {simplicity.max_models}."
        raise RoundEnded("refused", "simplicity.max_models", reason)
    if (inputs := len(recipe.inputs)) > simplicity.max_features:
        reason = (
            f"It would have {inputs} features, and the limit is {simplicity.max_features}. Add fewer, "
            "or use `replaces`."
        )
        raise RoundEnded("refused", "simplicity.max_features", reason)


def reconsider(decision: Decision, test: PairedTest, best: float, contract: Contract) -> Decision:
    """A loss is measured from the best score so far and not the champion's, or many small ones would add up."""
    saved = {"feature": test.inputs_against - test.inputs, "model": test.models_against - test.models}
    if decision.promoted or min(saved.values()) < 0 or not any(saved.values()):
        return decision
    fewer = " and ".join(counted(count, noun) for noun, count in saved.items() if count)
    tolerance = contract.simplicity.tolerance.of(best)
    loss = contract.evaluation.sign * (best - test.score)
    if loss <= tolerance:
        return Decision(True, "simplicity.tolerance", f"As good as the best score so far, with {fewer} fewer.")
    shortfall = (
        f"{figure(loss, like=best)} short of the best score, and the tolerance is {figure(tolerance, like=best)}"
    )
    return Decision(False, "simplicity.tolerance", f"{decision.reason} It is simpler, but {shortfall}.")
