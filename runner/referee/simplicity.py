"""A simpler model that scores about as well wins, and no model grows past a limit."""

from runner.contract.schema import Contract, Simplicity
from runner.errors import RoundEnded, counted
from runner.records.events import Comparison
from runner.records.text import figure
from runner.referee.promotion import Decision


def check_size(inputs: int, simplicity: Simplicity) -> None:
    if inputs > simplicity.max_features:
        reason = (
            f"It would have {inputs} features, and the limit is {simplicity.max_features}. Add fewer, "
            "or use `replaces`."
        )
        raise RoundEnded("refused", "simplicity.max_features", reason)


def reconsider(decision: Decision, test: Comparison, best: float, contract: Contract) -> Decision:
    """A loss is measured from the best score so far and not the champion's, or many small ones would add up."""
    if decision.promoted or test.inputs >= test.inputs_against:
        return decision
    fewer, tolerance = counted(test.inputs_against - test.inputs, "feature"), contract.simplicity.tolerance.of(best)
    loss = contract.evaluation.sign * (best - test.score)
    if loss <= tolerance:
        return Decision(True, "simplicity.tolerance", f"As good as the best score so far, with {fewer} fewer.")
    shortfall = (
        f"{figure(loss, like=best)} short of the best score, and the tolerance is {figure(tolerance, like=best)}"
    )
    return Decision(False, "simplicity.tolerance", f"{decision.reason} It is simpler, but {shortfall}.")
